import type { Readable } from 'node:stream'
import { createDecoder, isEncoded } from '../../adapters/http/encodings.js'
import { addAbortListener } from '../../core/abort.js'
import { GatewayError, getErrorMessage } from '../../core/errors.js'
import { RawJson } from '../../core/json/raw.js'
import type { RequestContext } from '../gateway/request-context.js'

const createTooLargeError = (maxBytes: number) =>
  new GatewayError('request_too_large', `The request is larger than ${maxBytes} bytes (server.max_body_bytes).`)

/** The decompressed request body. Its bytes count against `server.max_buffered_bytes` as they arrive. */
export function readBody(context: RequestContext): Promise<Buffer> {
  const { request, reservation, config } = context
  const maxBytes = config.server.max_body_bytes
  const encoding = request.headers['content-encoding']
  return new Promise((resolve, reject) => {
    if (Number(request.headers['content-length']) > maxBytes) throw createTooLargeError(maxBytes)
    const decoder = isEncoded(encoding) ? createDecoder(encoding) : undefined
    if (isEncoded(encoding) && !decoder)
      throw new GatewayError('unsupported_encoding', `The content-encoding "${encoding}" is not supported.`)
    const source: Readable = decoder ? request.pipe(decoder) : request

    let chunks: Buffer[] = []
    let byteCount = 0
    // The rest is read and discarded, because many clients read no response until they have sent everything.
    const fail = (error: unknown) => {
      chunks = []
      source.removeListener('data', addChunk)
      if (decoder) request.unpipe(decoder.destroy())
      request.resume()
      reject(error)
    }
    const addChunk = (chunk: Buffer) => {
      try {
        byteCount += chunk.length
        if (byteCount > maxBytes) throw createTooLargeError(maxBytes)
        reservation.reserveBytes(chunk.length)
        chunks.push(chunk)
      } catch (error) {
        fail(error)
      }
    }
    const removeAbortListener = addAbortListener(context.signal, fail)
    decoder?.on('error', (error) =>
      fail(new GatewayError('invalid_request', `The body is not valid ${encoding}: ${error.message}.`)),
    )
    source.on('data', addChunk).on('end', () => {
      removeAbortListener()
      resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks))
      chunks = []
    })
  })
}

/** Checks that a body is one JSON object, without decoding it. */
export function scanJsonBody(bytes: Buffer): RawJson {
  const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf
  const body = new RawJson(hasByteOrderMark ? bytes.subarray(3) : bytes)
  try {
    if (body.fields && body.isObject) return body
  } catch (error) {
    const cause = bytes.length ? getErrorMessage(error) : 'it is empty'
    throw new GatewayError('invalid_request', `The body is not valid JSON: ${cause}.`)
  }
  throw new GatewayError('invalid_request', 'The body must be a JSON object.')
}
