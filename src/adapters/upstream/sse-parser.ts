import { createParser } from 'eventsource-parser'
import type { SseEvent } from '../../core/model/translator.js'

/** Turns a stream's bytes into its server-sent events. */
export class SseParser {
  readonly #decoder = new TextDecoder()
  readonly #parser
  /** Bytes since the last complete event, and their maximum so far. */
  #pendingBytes = 0
  #maxPendingBytes = 0

  /** `reserveBytes` is called whenever an incomplete event exceeds that maximum. */
  constructor(
    onEvent: (event: SseEvent) => void,
    readonly reserveBytes: (bytes: number) => void,
  ) {
    const emitEvent = (event: SseEvent) => {
      this.#pendingBytes = 0
      onEvent(event)
    }
    this.#parser = createParser({
      onEvent: emitEvent,
      // Older llama.cpp writes `error:` in place of `data:`, and then `[DONE]`.
      onError: ({ field, value = '' }) => field === 'error' && emitEvent({ event: field, data: value }),
    })
  }

  push(chunk: Buffer): void {
    this.#pendingBytes += chunk.length
    if (this.#pendingBytes > this.#maxPendingBytes) this.reserveBytes(this.#pendingBytes - this.#maxPendingBytes)
    this.#maxPendingBytes = Math.max(this.#pendingBytes, this.#maxPendingBytes)
    this.#parser.feed(this.#decoder.decode(chunk, { stream: true }))
  }

  /** The last event may lack its blank line. */
  end(): void {
    this.#parser.feed(`${this.#decoder.decode()}\n\n`)
  }
}
