import { isSpace } from '../syntax/cursor.js'

const NEWLINE = 10
const BACKTICK = 96
const TILDE = 126
const QUOTE = 34
const GREATER_THAN = 62
const OPENING_QUOTES = [0x201c, 0x201e, 0xab, 0x300c]
const CLOSING_QUOTES = [0x201d, 0xbb, 0x300d]
/** The first characters of chat template tokens. */
export const TOKEN_STARTS = [...'<[]◁'].map((character) => character.charCodeAt(0))
const BEFORE_INNER_QUOTE = [...' \n\t([{=:'].map((character) => character.charCodeAt(0))

/** Flags the character codes that can change the scanner's state in the middle of a line. */
const SIGNIFICANT_CODES = new Uint8Array(0x3010)
for (const code of [NEWLINE, BACKTICK, QUOTE, ...TOKEN_STARTS, ...OPENING_QUOTES, ...CLOSING_QUOTES])
  SIGNIFICANT_CODES[code] = 1

const isLetter = (code: number): boolean => (code | 32) >= 97 && (code | 32) <= 122
const isDigit = (code: number): boolean => code >= 48 && code <= 57

/** Tracks, character by character, whether Markdown text is inside code, a quotation or a block quote. */
export class MarkdownState {
  /** The current line has only whitespace so far. */
  isAtLineStart = true
  #previousCode = NEWLINE
  #isInBlockQuote = false
  #quoteDepth = 0
  #isInGermanQuote = false
  /** The current line starts with `>`, or opened a quotation that is still open. */
  #isLineQuoted = false
  /** The length of the current run of backticks or tildes. */
  #runLength = 0
  #isRunAtLineStart = false
  /** The run that opened the code span or fence that the text is in. */
  #codeDelimiter = 0
  #codeDelimiterLength = 0
  #isCodeMultiline = false
  #nestedFenceCount = 0

  get isInQuotation(): boolean {
    return this.#quoteDepth > 0 || this.#isInBlockQuote
  }

  /** Stricter than `isInQuotation`, which one unbalanced quote keeps true for the rest of the text. */
  get isInSingleLineQuotation(): boolean {
    return this.#isLineQuoted && this.isInQuotation
  }

  /** Whether `code`, as the next character, is inside a code span or fence. */
  isInCode(code: number): boolean {
    if (this.#runLength > 0) this.#endRun(code)
    return this.#codeDelimiterLength > 0
  }

  /** Fast path: consumes `chunk` if it has no significant character. */
  trySkipChunk(chunk: string): boolean {
    if (this.isAtLineStart || this.#runLength > 0 || chunk === '') return false
    let code = 0
    for (let index = 0; index < chunk.length; index++) {
      code = chunk.charCodeAt(index)
      if (code < SIGNIFICANT_CODES.length && SIGNIFICANT_CODES[code] === 1) return false
    }
    this.#previousCode = code
    return true
  }

  consumeCharacter(code: number): void {
    if (this.#runLength > 0 && code !== this.#previousCode) this.#endRun(code)
    if (code === BACKTICK || (code === TILDE && (this.isAtLineStart || this.#runLength > 0))) {
      if (this.#runLength++ === 0) this.#isRunAtLineStart = this.isAtLineStart
    } else if (code === NEWLINE) this.#endLine()
    else if (this.#codeDelimiterLength === 0) this.#consumeTextCharacter(code)
    this.isAtLineStart = code === NEWLINE || (this.isAtLineStart && isSpace(code))
    this.#previousCode = code
  }

  #consumeTextCharacter(code: number): void {
    if (code === GREATER_THAN && this.isAtLineStart) this.#isInBlockQuote = this.#isLineQuoted = true
    else if (code === QUOTE) {
      // After a letter or digit, an unpaired quote is an inch sign.
      const isOpening =
        this.#quoteDepth > 0
          ? BEFORE_INNER_QUOTE.includes(this.#previousCode)
          : !isLetter(this.#previousCode) && !isDigit(this.#previousCode)
      this.#countQuote(isOpening)
    } else if (code > 0xa0 && SIGNIFICANT_CODES[code] === 1 && !TOKEN_STARTS.includes(code)) {
      // German closes „ with the quote that opens in English.
      this.#countQuote(OPENING_QUOTES.includes(code) && !(this.#isInGermanQuote && code === 0x201c))
      this.#isInGermanQuote = code === 0x201e
    }
  }

  #countQuote(isOpening: boolean): void {
    this.#quoteDepth = Math.max(0, this.#quoteDepth + (isOpening ? 1 : -1))
    this.#isLineQuoted = isOpening || (this.#isLineQuoted && this.isInQuotation)
  }

  #endLine(): void {
    this.#isCodeMultiline = true
    this.#isLineQuoted = false
    if (!this.isAtLineStart) return
    // A blank line ends a block quote and a code span, but neither a fence nor a quotation.
    this.#isInBlockQuote = false
    if (this.#codeDelimiterLength < 3) this.#codeDelimiterLength = 0
  }

  #endRun(nextCode: number): void {
    const runLength = this.#runLength
    const delimiter = this.#previousCode
    this.#runLength = 0
    if (delimiter === TILDE && runLength < 3) return
    if (this.#codeDelimiterLength === 0) {
      this.#codeDelimiter = delimiter
      this.#codeDelimiterLength = runLength
      this.#isCodeMultiline = false
    } else if (
      delimiter === this.#codeDelimiter &&
      (this.#codeDelimiterLength < 3
        ? runLength === this.#codeDelimiterLength
        : this.#tryCloseFence(runLength, nextCode))
    ) {
      this.#codeDelimiterLength = 0
    }
  }

  #tryCloseFence(runLength: number, nextCode: number): boolean {
    if (runLength < this.#codeDelimiterLength) return false
    if (!this.#isCodeMultiline) return true
    if (!this.#isRunAtLineStart) return false
    // Models nest fences of equal length. A fence with a language tag is an opening fence.
    if (isLetter(nextCode)) this.#nestedFenceCount++
    else if (this.#nestedFenceCount === 0) return true
    else this.#nestedFenceCount--
    return false
  }
}
