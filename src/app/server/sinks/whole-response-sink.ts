import type { GatewayError } from '../../../core/errors.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { StreamSource } from '../../../core/model/model-client.js'
import { buildResponseBody, type FinalResponse } from '../../../core/repair/final-response.js'
import type { Attempt, RepairState } from '../../../core/repair/state.js'
import type { RequestContext } from '../../gateway/request-context.js'
import { type ClientSink, type SaveResponse, STREAM_HEADERS } from './client-sink.js'

/** Sends a whole response at the end. With `relaysStreams`, an upstream's stream is relayed byte for byte instead. */
export class WholeResponseSink implements ClientSink {
  readonly isContentSent = false
  commitState: 'none' | 'text' = 'none'
  textAttempt: Attempt | undefined
  #source: StreamSource | undefined
  /** The end of a relayed stream, which waits until the response is stored. */
  #finalChunk: Buffer | undefined

  constructor(
    readonly context: RequestContext,
    readonly relaysStreams: boolean,
  ) {}

  beginAttempt(attempt: Attempt, source: StreamSource): void {
    if (!this.relaysStreams) return
    const { context } = this
    this.commitState = 'text'
    this.textAttempt = attempt
    this.#source = source
    context.record.outcome = 'unchecked'
    context.writeHead(200, { ...source.headers, ...STREAM_HEADERS }, true)
    context.response.on('drain', source.resume)
  }

  writePart(): void {}

  flush(chunk: Buffer): void {
    const source = this.#source
    if (source?.reader.hasGeneratedId && source.reader.hasEnded) this.#finalChunk ??= chunk
    else if (source && !this.context.response.write(chunk)) source.pause()
  }

  writeResponse(
    finalResponse: FinalResponse,
    state: RepairState,
    sumsUsage: boolean,
    saveResponse?: SaveResponse,
  ): Promise<void> | void {
    const body = buildResponseBody(finalResponse, state, { sumsUsage })
    if (!saveResponse || (this.#source && !this.#finalChunk)) return this.#end(finalResponse, body)
    return saveResponse(body).then(() => this.#end(finalResponse, body))
  }

  #end(finalResponse: FinalResponse, body: RawJson): void {
    if (this.#source) {
      this.context.response.end(this.#finalChunk)
      return
    }
    const { headers } = finalResponse.source
    // Without a JSON content-type, some SDKs return a string.
    if (!headers['content-type']?.includes('json')) headers['content-type'] = 'application/json'
    this.context.sendBody(200, headers, body.bytes)
  }

  writeError(error: GatewayError): void {
    if (this.#finalChunk) this.context.response.write(this.#finalChunk)
    this.context.sendError(error)
  }
}
