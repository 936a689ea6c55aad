import type { FixName } from '../names.js'

export type ParseErrorKind = 'invalid_json' | 'cut_short' | 'ambiguous' | 'too_deep' | 'too_large'

/** Why a text has no unambiguous parse. `reason` is one sentence of feedback for the model. */
export interface ParseFailure {
  violationKind: ParseErrorKind
  reason: string
}

/** The longest response that is parsed for fixes, in characters. Parsing and coercion block the event loop. */
export const MAX_FIXABLE_LENGTH = 1_000_000
export const TOO_LARGE: ParseFailure = {
  violationKind: 'too_large',
  reason: `The reply needs a fix and is longer than ${MAX_FIXABLE_LENGTH} characters: write it again, strictly valid.`,
}

const UNICODE_SPACE = /[\s\u200b]/
const CLOSERS = /[\s)\]}]*/y
const EXCERPT_RADIUS = 30

export const isSpace = (code: number): boolean => code === 32 || code === 10 || code === 9 || code === 13

/** The index of the first non-whitespace character at or after `startIndex`. */
export function findNonSpace(text: string, startIndex: number): number {
  let index = startIndex
  while (isSpace(text.charCodeAt(index))) index++
  return index
}

/** Matches the sticky or global `pattern` from `index`. */
export function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index
  return pattern.exec(text)
}

/** An index into a text, with the fixes applied so far. Parsers return undefined after setting `failure`. */
export class Cursor {
  readonly fixes = new Set<FixName>()
  failure: ParseFailure = { violationKind: 'invalid_json', reason: 'The JSON is not valid.' }
  /** Inside a Python call, where `//` is an operator and strings use Python escapes. */
  isPython = false
  /** The delimiter token of Gemma's raw strings, which have no escapes. */
  rawQuote = ''
  /** The `ESCAPE_USAGE` bits of every string read so far. */
  escapeUsage = 0
  /** No value is read from a `text` that is longer than this. */
  maxLength = MAX_FIXABLE_LENGTH
  /** Caches the last run of closing brackets, because each nesting level queries it. */
  #closersStart = 0
  #closersEnd = -1

  constructor(
    readonly text: string,
    public index = 0,
    /** Generation ended normally, so final closing brackets may be added or removed. */
    readonly isComplete = false,
    /** Sticky: tokens that terminate a value, like the end of the text. */
    readonly boundary?: RegExp,
  ) {}

  get isAtEnd(): boolean {
    return this.index >= this.text.length
  }

  isBoundary(index: number): boolean {
    return (
      index >= this.text.length || (this.boundary !== undefined && matchAt(this.boundary, this.text, index) !== null)
    )
  }

  /** Whether only closing brackets and whitespace remain before the next boundary. */
  hasOnlyClosersLeft(): boolean {
    if (this.index < this.#closersStart || this.index > this.#closersEnd) {
      this.#closersStart = this.index
      this.#closersEnd = this.index + (matchAt(CLOSERS, this.text, this.index)?.[0].length ?? 0)
    }
    return this.isBoundary(this.#closersEnd)
  }

  isAtPattern(pattern: RegExp): boolean {
    return matchAt(pattern, this.text, this.index) !== null
  }

  /** Advances past the sticky `pattern` if it matches at `index`. */
  consumePattern(pattern: RegExp): RegExpExecArray | null {
    const match = matchAt(pattern, this.text, this.index)
    if (match) this.index += match[0].length
    return match
  }

  skipSpace(): void {
    this.index = findNonSpace(this.text, this.index)
  }

  /** Skips whitespace, including Unicode spaces, and returns the next character code (NaN at the end). */
  peekNonSpace(): number {
    for (;;) {
      const code = this.text.charCodeAt(this.index)
      if (isSpace(code)) this.index++
      else if (code >= 0xa0 && UNICODE_SPACE.test(this.text.charAt(this.index))) {
        this.fixes.add('control_characters')
        this.index++
      } else return code
    }
  }

  isCommentStart(index: number): boolean {
    const next = this.text.charAt(index + 1)
    if (this.text[index] === '#') return next === ' '
    return this.text[index] === '/' && !this.isPython && (next === '/' || next === '*')
  }

  /** Whether `text` is within `maxLength`. Records a failure if it is not. */
  checkLength(): boolean {
    if (this.text.length <= this.maxLength) return true
    this.failure = TOO_LARGE
    return false
  }

  /** Sets `failure` to one sentence made of `problem`, an excerpt around `index`, and `advice`. */
  recordFailure(violationKind: ParseErrorKind, problem: string, advice: string): undefined {
    const { text, index } = this
    const context = text.slice(Math.max(0, index - EXCERPT_RADIUS), index + EXCERPT_RADIUS).toWellFormed()
    const excerpt = context.replace(/\s+/g, ' ').trim()
    this.failure = {
      violationKind,
      reason: `${problem} ${this.isAtEnd ? 'after' : 'near'} \`${excerpt}\`: ${advice}.`,
    }
    return undefined
  }

  failTruncated(): undefined {
    this.index = this.text.length
    return this.recordFailure('cut_short', 'The reply breaks off', 'write all of it again, through to the end')
  }

  /** Records a syntax error that names `expectedSyntax`, or a truncation if the cursor is at the end. */
  failExpected(expectedSyntax: string): undefined {
    if (this.isCommentStart(this.index))
      return this.recordFailure(
        'invalid_json',
        'A comment may stand for content',
        'write every value in full, with no comments',
      )
    return this.isAtEnd
      ? this.failTruncated()
      : this.recordFailure('invalid_json', 'The syntax is wrong', `write ${expectedSyntax} there`)
  }
}
