import type { LosslessValue } from '../json/lossless.js'
import type { FixName } from './names.js'
import { isStandaloneValue, type ValueSpan } from './standalone-value.js'
import { Cursor, findNonSpace, matchAt, type ParseErrorKind, type ParseFailure } from './syntax/cursor.js'
import { isEqualValue } from './syntax/equality.js'
import { hasUnmatchedCloser, isValueContinuation, isValuePrefix } from './syntax/fragments.js'
import { isQuote } from './syntax/string.js'
import { readValue, skipSurplusClosers } from './syntax/value.js'
import { buildTokenPattern, findImplicitReasoningEnd, REASONING_DELIMITERS } from './text/reasoning.js'

export type ParseResult =
  | { ok: true; value: LosslessValue; fixes: FixName[] }
  | { ok: false; violationKind: 'no_json' | ParseErrorKind; reason: string }

const CLOSER_BY_OPENER = new Map([...REASONING_DELIMITERS, ['<|channel|>analysis', '<|end|>']])
const NEXT_TOKEN = new RegExp(
  `${buildTokenPattern([...CLOSER_BY_OPENER.keys(), ...REASONING_DELIMITERS.values()])}|\`{3,}|[{[]`,
  'g',
)
const CLOSING_FENCE = /`{3,16}[ \t]*(?:[\r\n]|$)/y
const LANGUAGE = /[A-Za-z][\w+#-]*/y
/** Brackets with no string or member: `[1]`, `{name}`, `[see below]`, or an unclosed bracket in a sentence. */
const PLAIN_BRACKETS =
  /\{\{?[^[\]{}"':\n]{0,200}\}\}?|\[(?:[^[\]{}"'\n]|\b'\b){0,200}\]|[[{](?=`| ?[a-z]+ [a-z]+[^[\]{}":\n]{0,200}$)|(?<=(["']))[[{](?=\1[\s.,])/my
const SUBSCRIPT = /\[(["'])\w{1,64}\1\]/y
const LABEL = /^[[{]+ *[A-Za-z.][A-Za-z .]*[\]}]+$/
const CITATION = /^(?:\[[\d, ]*\]|\{\})$/
const VALUE_INTRODUCTION = /(?:[:=]|\b(?:is|are))[\s`*]*$/
const NO_JSON: ParseResult = {
  ok: false,
  violationKind: 'no_json',
  reason: 'The reply holds no JSON: write the JSON value alone.',
}
const IN_SENTENCE: ParseResult = {
  ok: false,
  violationKind: 'ambiguous',
  reason: 'The JSON is part of a sentence, so it may not be the answer: write the JSON value alone.',
}

/** Collects every JSON value outside reasoning in one pass, and succeeds only if all are equal. */
export class ValueSearch {
  readonly #cursor: Cursor
  #value: LosslessValue | undefined
  /** Values such as `[1, 2]` in a sentence. The arrays are treated as citations if the text also has an object. */
  #citationValues: LosslessValue[] = []
  /** The parse failure of bracketed text at the start of the answer. Reported if no value is found. */
  #fallbackFailure: ParseFailure | undefined
  #isInFence = false
  /** Only whitespace, fences and reasoning precede the cursor. */
  #isAtAnswerStart = true
  /** The answer starts with a value, so a later closing tag does not reclassify it as reasoning. */
  #hasLeadingValue = false
  #hasTrailingText = false
  #stepStartIndex = 0
  /** Each occurrence of the value. */
  #spans: ValueSpan[] = []
  #textStart = 0

  constructor(
    readonly text: string,
    isComplete: boolean,
    readonly escapeUsage: number,
  ) {
    this.#cursor = new Cursor(text, 0, isComplete, CLOSING_FENCE)
    this.#cursor.escapeUsage = escapeUsage
  }

  findValue(): ParseResult {
    const cursor = this.#cursor
    if (!this.#scanText()) {
      const answerIndex = this.#hasLeadingValue ? undefined : findImplicitReasoningEnd(this.text, this.#stepStartIndex)
      if (answerIndex === undefined) return { ok: false, ...cursor.failure }
      this.#restartAfterReasoning(answerIndex)
      if (!this.#scanText()) return { ok: false, ...cursor.failure }
    }
    const endsInText = this.#hasTrailingText || this.#value === undefined
    const candidates =
      this.#value instanceof Map
        ? this.#citationValues.filter((candidate) => candidate instanceof Map)
        : this.#citationValues
    if (!candidates.every((candidate) => this.#acceptValue(candidate))) return { ok: false, ...cursor.failure }
    if (this.#value === undefined) return this.#fallbackFailure ? { ok: false, ...this.#fallbackFailure } : NO_JSON
    if (endsInText && !cursor.isComplete) {
      cursor.failTruncated()
      return { ok: false, ...cursor.failure }
    }
    if (cursor.fixes.has('surrounding_prose') && !this.#spans.some((span) => isStandaloneValue(this.text, span)))
      return IN_SENTENCE
    return { ok: true, value: this.#value, fixes: [...cursor.fixes] }
  }

  #scanText(): boolean {
    const { text } = this
    const cursor = this.#cursor
    this.#readTopLevelScalar()
    while (!cursor.isAtEnd) {
      this.#stepStartIndex = cursor.index
      const tokenMatch = matchAt(NEXT_TOKEN, text, cursor.index)
      const token = tokenMatch?.[0] ?? ''
      const plainText = text.slice(cursor.index, tokenMatch?.index)
      cursor.index += plainText.length
      if (!this.#skipText(plainText, token)) return false
      if (token === '{' || token === '[') {
        if (!this.#readBrackets(plainText)) return false
      } else if (token.startsWith('`')) {
        if (!this.#skipFence(token)) return false
      } else if (token && !this.#skipReasoning(token)) return false
    }
    return true
  }

  #skipText(plainText: string, nextToken: string): boolean {
    if (findNonSpace(plainText, 0) === plainText.length) return true
    const opensValue = nextToken === '{' || nextToken === '['
    const isAfterValue = this.#value !== undefined
    if (
      (isAfterValue && ((!this.#hasTrailingText && isValueContinuation(plainText)) || hasUnmatchedCloser(plainText))) ||
      (opensValue && isValuePrefix(plainText))
    ) {
      const problem = 'Part of the JSON lies outside its brackets'
      this.#cursor.recordFailure('invalid_json', problem, 'write one whole JSON value')
      return false
    }
    this.#recordSurroundingText()
    return true
  }

  #recordSurroundingText(): void {
    this.#cursor.fixes.add('surrounding_prose')
    this.#isAtAnswerStart = false
    this.#hasTrailingText = this.#value !== undefined
  }

  #readBrackets(plainText: string): boolean {
    const { text } = this
    const cursor = this.#cursor
    if (/\w/.test(plainText.slice(-1)) && cursor.consumePattern(SUBSCRIPT)) return true
    const plainBrackets = matchAt(PLAIN_BRACKETS, text, cursor.index)?.[0]
    if (plainBrackets && !this.#isOnOwnLine(plainText, plainBrackets)) {
      const innerCursor = new Cursor(plainBrackets)
      const value = readValue(innerCursor)
      if (value === undefined || CITATION.test(plainBrackets)) {
        if (value === undefined && this.#isAtAnswerStart) this.#fallbackFailure = innerCursor.failure
        if (value !== undefined && VALUE_INTRODUCTION.test(plainText.slice(-12))) this.#citationValues.push(value)
        cursor.index += plainBrackets.length
        this.#recordSurroundingText()
        return true
      }
    }
    this.#hasLeadingValue ||= this.#isAtAnswerStart
    const start = cursor.index
    const value = readValue(cursor)
    if (value === undefined) return false
    skipSurplusClosers(cursor)
    this.#recordSpan(start)
    return this.#acceptValue(value)
  }

  #recordSpan(start: number): void {
    this.#spans.push({ textStart: this.#textStart, start, end: this.#cursor.index })
    this.#textStart = this.#cursor.index
  }

  /** Whether `brackets`, at the cursor, fill a line or code fence and are not a label such as `[Answer]`. */
  #isOnOwnLine(plainText: string, brackets: string): boolean {
    const startsLine =
      plainText.trim() === ''
        ? this.#isAtAnswerStart || this.#isInFence || !this.#hasTrailingText
        : /\n[ \t]*$/.test(plainText.slice(-40))
    const end = this.#cursor.index + brackets.length
    const endsLine = /^[ \t)\]}]*(?:[\r\n]|```|$)/.test(this.text.slice(end, end + 40))
    return startsLine && endsLine && !LABEL.test(brackets)
  }

  #acceptValue(value: LosslessValue): boolean {
    if (this.#value !== undefined) {
      if (!isEqualValue(value, this.#value)) {
        this.#cursor.recordFailure('ambiguous', 'The reply holds a second, different JSON value', 'write exactly one')
        return false
      }
      this.#cursor.fixes.add('repeated_value')
    }
    this.#value ??= value
    this.#isAtAnswerStart = false
    this.#hasTrailingText = false
    return true
  }

  #skipFence(fence: string): boolean {
    const { text } = this
    const cursor = this.#cursor
    cursor.index += fence.length
    this.#cursor.fixes.add('code_fence')
    this.#isInFence = !this.#isInFence
    if (!this.#isInFence) {
      this.#textStart = cursor.index
      return true
    }
    const language = cursor.consumePattern(LANGUAGE)?.[0] ?? ''
    const firstCharacter = text.charAt(findNonSpace(text, cursor.index))
    if (firstCharacter === '{' || firstCharacter === '[') return true
    if (language === '' || /^json/i.test(language)) {
      const scalar = this.#readScalarUntil((index) => text.startsWith(fence, index))
      return scalar === undefined || this.#acceptValue(scalar)
    }
    // Skip code in another language: its brackets are not JSON.
    const end = text.indexOf(fence, cursor.index)
    cursor.index = end < 0 ? text.length : end
    this.#recordSurroundingText()
    return true
  }

  #skipReasoning(token: string): boolean {
    const { text } = this
    const cursor = this.#cursor
    const closer = CLOSER_BY_OPENER.get(token)
    cursor.index += token.length
    if (closer === undefined) {
      if (this.#hasLeadingValue || text[cursor.index] === '`') this.#recordSurroundingText()
      else this.#restartAfterReasoning(cursor.index)
    } else if (text[cursor.index] === '`') this.#recordSurroundingText()
    else {
      const end = text.indexOf(closer, cursor.index)
      if (end < 0) return cursor.failTruncated() ?? false
      cursor.index = this.#textStart = end + closer.length
      this.#cursor.fixes.add('reasoning_tags')
    }
    this.#readTopLevelScalar()
    return true
  }

  /** Discards the state for the text before `index`, which is reasoning. */
  #restartAfterReasoning(index: number): void {
    this.#cursor.index = this.#textStart = index
    this.#cursor.escapeUsage = this.escapeUsage
    this.#spans = []
    this.#cursor.fixes.clear()
    this.#cursor.fixes.add('reasoning_tags')
    this.#value = this.#fallbackFailure = undefined
    this.#citationValues = []
    this.#isInFence = this.#hasTrailingText = false
    this.#isAtAnswerStart = true
  }

  /** A string, number, keyword or tuple counts as a value only if it is the entire answer. */
  #readTopLevelScalar(): void {
    if (this.#isAtAnswerStart) this.#value = this.#readScalarUntil((index) => index === this.text.length)
  }

  #readScalarUntil(isEnd: (index: number) => boolean): LosslessValue | undefined {
    const { text } = this
    const cursor = this.#cursor
    const lookaheadCursor = new Cursor(text, findNonSpace(text, cursor.index))
    const firstCharacter = text.charAt(lookaheadCursor.index)
    // A tuple is parsed only at index 0: a failed parse may read the entire text, so retries would be quadratic.
    const isTuple = firstCharacter === '(' && cursor.index === 0
    if (!isTuple && !isQuote(firstCharacter.charCodeAt(0)) && !/[\dtfnTFN-]/.test(firstCharacter)) return undefined
    const value = readValue(lookaheadCursor)
    lookaheadCursor.skipSpace()
    if (value === undefined || !isEnd(lookaheadCursor.index)) return undefined
    for (const fix of lookaheadCursor.fixes) this.#cursor.fixes.add(fix)
    const start = cursor.index
    cursor.index = lookaheadCursor.index
    this.#recordSpan(start)
    return value
  }
}
