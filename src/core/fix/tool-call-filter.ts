import type { ToolLookup } from './call-formats/parser-state.js'
import { TextScanner } from './text/scanner.js'

/** Forwards streamed text immediately, and withholds everything from the possible start of a call written as text. */
export class ToolCallFilter {
  readonly #scanner: TextScanner
  /** Buffered text that may be the start of markup. Bounded by the scanner's lookahead. */
  #pendingText = ''
  /** Leading whitespace is buffered until the first word, because a response with only calls has no text. */
  #leadingSpace: string | undefined = ''
  #isBlocked = false

  constructor(tools: ToolLookup) {
    this.#scanner = new TextScanner(tools)
    this.#scanner.stopsAtStrayMarkup = true
  }

  /** Consumes the next `chunk` of content, and returns the text that can be sent to the client. */
  push(chunk: string): string {
    if (this.#isBlocked) return ''
    const safeText =
      this.#pendingText === '' && this.#scanner.trySkipChunk(chunk) ? chunk : this.#scanText(this.#pendingText + chunk)
    if (this.#leadingSpace === undefined) return safeText
    this.#leadingSpace += safeText
    if (safeText.trim() === '') return ''
    const releasedText = this.#leadingSpace
    this.#leadingSpace = undefined
    return releasedText
  }

  #scanText(text: string): string {
    const scanner = this.#scanner
    let index = 0
    do index = scanner.scanText(text, index, false)
    while (scanner.stopReason === 'reasoning')
    this.#isBlocked = scanner.stopReason !== 'end' && scanner.stopReason !== 'incomplete'
    this.#pendingText = scanner.stopReason === 'incomplete' ? text.slice(index) : ''
    return text.slice(0, index)
  }
}
