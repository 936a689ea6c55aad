// Gives an error that an upstream sent under HTTP 200 the status that it stands for.
import type { Headers } from '../../core/errors.js'
import { asObject, asString, type JsonObject, parseJson } from '../../core/json/plain.js'
import { isOverflowMessage } from './context-overflow.js'
import { matchesErrorPattern } from './profiles.js'
import type { ResponseHandler } from './upstream-request.js'

/** The start of an error body or a first error event, without whitespace. */
const ERROR_PREFIXES = ['{"error"', 'data:{"error"', 'event:error']
const PREFIX_BYTES = 24
const MAX_ERROR_BYTES = 8192

const STANDARD_ERRORS = [
  { matches: (message: string) => matchesErrorPattern('missingEndpoint', message), status: 404, code: 'unknown_url' },
  { matches: isOverflowMessage, status: 400, code: 'context_length_exceeded' },
] as const

/** The status and the OpenAI `error` object for `message`, if it is a known error. */
export function normalizeInBandError(message: string): { status: number; error: JsonObject } | undefined {
  const match = STANDARD_ERRORS.find(({ matches }) => matches(message))
  if (!match) return undefined
  return { status: match.status, error: { message, type: 'invalid_request_error', param: null, code: match.code } }
}

function canStartError(bytes: Buffer): boolean {
  const start = bytes.toString('latin1', 0, PREFIX_BYTES).replace(/\s/g, '')
  return start !== '' && ERROR_PREFIXES.some((prefix) => prefix.startsWith(start) || start.startsWith(prefix))
}

function parseErrorMessage(text: string): string {
  const { error, message } = asObject(parseJson(/^data:(.*)/m.exec(text)?.[1] ?? text))
  return asString(error) || asString(asObject(error).message) || asString(message)
}

/** Defers the head of a 200 response until its first bytes rule out a known error. Other responses pass unchanged. */
export class InBandErrorFilter implements ResponseHandler {
  #pendingHeaders: Headers | undefined
  #pendingBytes: Buffer | undefined
  #isReplaced = false

  constructor(readonly handler: ResponseHandler) {}

  onHead(status: number, headers: Headers): void {
    if (status === 200) this.#pendingHeaders = headers
    else this.handler.onHead(status, headers)
  }

  onData(chunk: Buffer): void {
    if (!this.#pendingHeaders) {
      if (!this.#isReplaced) this.handler.onData(chunk)
      return
    }
    const bytes = this.#pendingBytes ? Buffer.concat([this.#pendingBytes, chunk]) : chunk
    this.#pendingBytes = bytes
    if (bytes.length > MAX_ERROR_BYTES || !canStartError(bytes)) this.#flushPending()
    else if (/\n\r?\n/.test(bytes.toString())) this.#resolvePending()
  }

  onEnd(): void {
    this.#resolvePending()
    if (!this.#isReplaced) this.handler.onEnd()
  }

  onError(error: Error): void {
    this.#flushPending()
    if (!this.#isReplaced) this.handler.onError(error)
  }

  #resolvePending(): void {
    const normalized = this.#pendingBytes && normalizeInBandError(parseErrorMessage(this.#pendingBytes.toString()))
    if (!normalized) {
      this.#flushPending()
      return
    }
    const headers = { ...this.#pendingHeaders, 'content-type': 'application/json' }
    this.#pendingHeaders = this.#pendingBytes = undefined
    this.#isReplaced = true
    this.handler.onHead(normalized.status, headers)
    this.handler.onData(Buffer.from(JSON.stringify({ error: normalized.error })))
    this.handler.onEnd()
  }

  #flushPending(): void {
    const headers = this.#pendingHeaders
    const bytes = this.#pendingBytes
    this.#pendingHeaders = this.#pendingBytes = undefined
    if (headers) this.handler.onHead(200, headers)
    if (bytes) this.handler.onData(bytes)
  }
}
