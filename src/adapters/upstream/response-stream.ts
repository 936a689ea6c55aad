import type { GatewayError } from '../../core/errors.js'
import { encodeJsonLine, RawJson } from '../../core/json/raw.js'
import type { GenerationOptions } from '../../core/model/model-client.js'
import type { ModelRequest, ModelResponse, StreamReader } from '../../core/model/protocol.js'
import type { SseEvent, Translator } from '../../core/model/translator.js'
import { ProviderError } from '../protocols/provider-error.js'
import { SseParser } from './sse-parser.js'
import type { UpstreamAttempt } from './upstream-attempt.js'

const formatEvent = ({ event, data }: SseEvent) =>
  `${event ? `event: ${event}\n` : ''}data: ${data.replaceAll('\n', '\ndata: ')}\n\n`

/** Turns the bytes of a streamed response into stream parts: SseParser, then Translator, then StreamReader. */
export class ResponseStream {
  readonly reader: StreamReader
  readonly #parser: SseParser
  readonly #translator: Translator
  /** The translated events that the listener has yet to receive. Undefined unless it relays them. */
  #pendingFrames: string | undefined
  #readerBytes = 0
  #reservedBytes = 0
  #hasRelayedError = false
  hasCall = false

  constructor(
    readonly request: ModelRequest,
    { translator, isTranslated }: UpstreamAttempt,
    readonly options: GenerationOptions,
    readonly reserveBytes: (bytes: number) => void,
  ) {
    this.#translator = translator
    if (isTranslated && options.isPassthrough) this.#pendingFrames = ''
    this.reader = request.protocol.createStreamReader((part) => {
      this.hasCall ||= part.call !== undefined
      options.listener?.onPart(part)
    }, request)
    this.#parser = new SseParser((event) => this.#readEvents(translator.translateEvent(event)), reserveBytes)
  }

  push(chunk: Buffer): void {
    try {
      this.#parser.push(chunk)
      this.#reserveRetainedBytes()
    } finally {
      if (this.#pendingFrames === undefined) this.options.listener?.onChunk(chunk)
      else this.#flushFrames()
    }
  }

  end(): ModelResponse {
    try {
      this.#parser.end()
    } catch (error) {
      // An incomplete last event means an interrupted stream, not a response of the wrong kind.
      if (!(error instanceof ProviderError) || error.detail) throw error
    }
    this.#readEvents(this.#translator.finishStream())
    this.#flushFrames()
    return this.reader.getResponse()
  }

  /** Without an error event, a client would take the end of a relayed translation for the end of the response. */
  reportInterruption(error: GatewayError): void {
    if (this.#pendingFrames === undefined || this.#hasRelayedError || this.reader.hasEnded) return
    const { fields } = new RawJson(this.request.protocol.serializeError(error).body)
    const data = encodeJsonLine({ type: 'error', code: error.code, message: error.message, ...fields })
    this.#pendingFrames += formatEvent({ event: 'error', data })
    this.#flushFrames()
  }

  /** Reserves the peak of the sum, so that content which moves from the translator to the reader counts once. */
  #reserveRetainedBytes(): void {
    const addedBytes = this.#readerBytes + (this.#translator.bufferedBytes ?? 0) - this.#reservedBytes
    if (addedBytes <= 0) return
    this.#reservedBytes += addedBytes
    this.reserveBytes(addedBytes)
  }

  #flushFrames(): void {
    if (!this.#pendingFrames) return
    this.options.listener?.onChunk(Buffer.from(this.#pendingFrames))
    this.#pendingFrames = ''
  }

  #readEvents(events: readonly SseEvent[]): void {
    const { listener, isPassthrough } = this.options
    for (const { event, data } of events) {
      if (listener?.shouldCancel) return
      if (this.#pendingFrames !== undefined) this.#pendingFrames += formatEvent({ event, data })
      try {
        if (event === 'error') throw ProviderError.fromText(data)
        this.#readerBytes += this.reader.readEvent(data)
        this.#reserveRetainedBytes()
      } catch (error) {
        // In a relayed stream, the client handles error events.
        if (!isPassthrough || !(error instanceof ProviderError)) throw error
        this.#hasRelayedError = true
      }
    }
  }
}
