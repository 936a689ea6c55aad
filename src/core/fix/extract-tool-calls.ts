import {
  CLOSING_FENCE,
  OPENING_FENCE,
  type ParserState,
  type TextToolCall,
  type ToolLookup,
} from './call-formats/parser-state.js'
import { HEADER_FORMATS } from './call-formats/registry.js'
import { checkSegmentEnd, readMarkupSegment } from './call-formats/segment.js'
import { MARKUP_BOUNDARY, OPENERS, WRAPPER_CLOSER } from './call-formats/wrappers.js'
import type { FixName } from './names.js'
import { Cursor, findNonSpace, MAX_FIXABLE_LENGTH, type ParseErrorKind } from './syntax/cursor.js'
import { isCallAttempt, MAX_LOOKAHEAD_LENGTH, matchCallOnlyPrefix } from './text/call-prefix.js'
import { mentionsIllustration, startsWithDisclaimer } from './text/examples.js'
import { isAllowedAfterCalls, isAllowedBeforeCalls, isAllowedBetweenCalls } from './text/intent.js'
import { hasUnrecognisedText } from './text/malformed.js'
import { buildTokenPattern, findImplicitReasoningEnd, REASONING_DELIMITERS } from './text/reasoning.js'
import { TextScanner } from './text/scanner.js'
import { findToolResult } from './text/tool-results.js'

export type { TextToolCall, ToolLookup }

/** `callTexts` is the source text of the calls, for comparison with the request's messages. */
export type ExtractionResult =
  | { kind: 'text' }
  /** Markup with no evidence that the model meant to make the call. */
  | { kind: 'unconfirmed' }
  | { kind: 'calls'; calls: TextToolCall[]; callTexts: string[]; text: string; fixes: FixName[] }
  | { kind: 'malformed'; callTexts: string[]; violationKind: ParseErrorKind; reason: string }

const PLAIN_TEXT: ExtractionResult = { kind: 'text' }
const UNCONFIRMED: ExtractionResult = { kind: 'unconfirmed' }
const ANY_TOKEN = new RegExp(buildTokenPattern([...OPENERS, ...REASONING_DELIMITERS.values()]))
const HEADER_STARTS = HEADER_FORMATS.flatMap(({ header = [] }) => (typeof header[0] === 'string' ? header[0] : []))
/** A necessary condition for an unwrapped call after prose. */
const CALL_LINE = new RegExp(String.raw`\n[^\S\n]*(?:[{[\`]|${buildTokenPattern(HEADER_STARTS)}|[\w.:/-]{1,200}\()`)

/** Extracts the tool calls written in `text`. `isComplete`: generation ended normally, not at a token limit. */
export function extractToolCalls(text: string, tools: ToolLookup, options: { isComplete: boolean }): ExtractionResult {
  const start = findNonSpace(text, 0)
  if (
    !ANY_TOKEN.test(text) &&
    !CALL_LINE.test(text) &&
    matchCallOnlyPrefix(text.slice(start, start + MAX_LOOKAHEAD_LENGTH), tools) === 'no'
  )
    return PLAIN_TEXT
  return new ToolCallExtractor(text, tools, options.isComplete).extractCalls()
}

class ToolCallExtractor {
  readonly #scanner: TextScanner
  #state: ParserState
  #firstMarkupIndex = -1
  #lastMarkupEnd = 0
  #hasRestarted = false
  /** The index after reasoning that has no opening token. */
  #answerIndex = 0
  /** Some text before or between the calls is not on the allowlist. */
  #isUnconfirmed = false

  constructor(
    readonly text: string,
    readonly tools: ToolLookup,
    readonly isComplete: boolean,
  ) {
    this.#scanner = new TextScanner(tools)
    this.#state = this.#createParserState(0, false)
  }

  extractCalls(): ExtractionResult {
    const { text } = this
    const scanner = this.#scanner
    let index = 0
    for (;;) {
      index = scanner.scanText(text, index, true)
      if (scanner.stopReason === 'end') return this.#finishExtraction()
      if (scanner.stopReason === 'reasoning') {
        this.#discardCalls(scanner.isInQuotation ? this.#answerIndex : index)
        continue
      }
      const outcome =
        scanner.stopReason === 'markup'
          ? this.#readMarkup(index)
          : this.#readUnwrappedCalls(index, scanner.stopReason === 'call_line')
      if (typeof outcome === 'number') {
        index = outcome
        continue
      }
      // A closing token inside a call's arguments does not end reasoning.
      const searchIndex = outcome.kind === 'calls' ? this.#lastMarkupEnd : index
      const answerIndex = findImplicitReasoningEnd(text, searchIndex)
      if (answerIndex === undefined) return outcome
      if (this.#hasRestarted) return outcome.kind === 'calls' ? UNCONFIRMED : outcome
      this.#hasRestarted = true
      this.#discardCalls(answerIndex)
      scanner.resumeAfter('reasoning')
      index = answerIndex
    }
  }

  #createParserState(index: number, isUnwrapped: boolean): ParserState {
    const cursor = new Cursor(this.text, index, this.isComplete, MARKUP_BOUNDARY)
    return {
      cursor,
      tools: this.tools,
      isUnwrapped,
      wrapperCloser: WRAPPER_CLOSER,
      calls: [],
      callTexts: [],
      textSegments: [],
    }
  }

  /** Discards the calls read so far, which were part of reasoning. The answer starts at `answerIndex`. */
  #discardCalls(answerIndex: number): void {
    if (this.#firstMarkupIndex >= 0) this.#state = this.#createParserState(0, false)
    this.#firstMarkupIndex = -1
    this.#answerIndex = answerIndex
    this.#isUnconfirmed = false
  }

  /** Returns the index at which scanning continues, or the result for the whole response. */
  #readMarkup(index: number): number | ExtractionResult {
    const { text } = this
    const state = this.#state
    const { cursor, textSegments } = state
    const segmentCount = textSegments.length
    if (this.#firstMarkupIndex < 0) {
      this.#firstMarkupIndex = index
      this.#isUnconfirmed = !isAllowedBeforeCalls(text.slice(this.#answerIndex, index))
    } else textSegments.push(text.slice(this.#lastMarkupEnd, index))
    cursor.index = index
    const wrapperState = readMarkupSegment(state)
    this.#isUnconfirmed ||=
      this.#scanner.hasSkippedExample ||
      this.#scanner.isInQuotation ||
      !textSegments.slice(segmentCount).every(isAllowedBetweenCalls)
    if (!wrapperState) return this.#buildMalformedResult(state, index)
    this.#lastMarkupEnd = cursor.index
    const followingText = text.slice(cursor.index, cursor.index + MAX_LOOKAHEAD_LENGTH)
    if (
      this.#firstMarkupIndex === index &&
      startsWithDisclaimer(followingText) &&
      !ANY_TOKEN.test(text.slice(cursor.index))
    )
      return PLAIN_TEXT
    if (state.calls.length > 0 && this.#isFollowedByToolOutput())
      return this.#buildResultBeforeToolOutput(state, this.#firstMarkupIndex)
    if (!checkSegmentEnd(cursor, wrapperState)) return this.#buildMalformedResult(state, index)
    if (isCallAttempt(followingText, this.tools)) {
      cursor.recordFailure(
        'ambiguous',
        'It is unclear which tool calls are meant',
        'write only the calls to make, all in one form',
      )
      return this.#buildMalformedResult(state, index)
    }
    this.#scanner.resumeAfter('markup')
    return cursor.index
  }

  /** A hard violation tells the model to make the call, so it needs the same evidence of intent as a call. */
  #buildMalformedResult({ cursor, callTexts }: ParserState, index: number): ExtractionResult {
    // Unparsed markup is analysed up to the size limit only, which bounds memory.
    const markup = this.text.slice(index, index + MAX_FIXABLE_LENGTH)
    // At a token or size limit, all remaining text is inside the unfinished call.
    const { violationKind } = cursor.failure
    const isTruncated = violationKind === 'too_large' || (!this.isComplete && violationKind === 'cut_short')
    if (this.#isUnconfirmed || (!isTruncated && hasUnrecognisedText(markup))) return UNCONFIRMED
    return { kind: 'malformed', callTexts: [...callTexts, markup], ...cursor.failure }
  }

  /** Whether a tool result that the model fabricated follows the latest call. */
  #isFollowedByToolOutput(): boolean {
    const followingText = this.text.slice(this.#lastMarkupEnd, this.#lastMarkupEnd + MAX_LOOKAHEAD_LENGTH)
    const resultIndex = findToolResult(followingText)
    return resultIndex >= 0 && isAllowedAfterCalls(followingText.slice(0, resultIndex))
  }

  /** Returns the calls before a fabricated tool result, and omits that result and everything after it. */
  #buildResultBeforeToolOutput(state: ParserState, startIndex: number): ExtractionResult {
    if (this.#isUnconfirmed || mentionsIllustration(this.text.slice(this.#lastMarkupEnd))) return UNCONFIRMED
    return this.#buildCallsResult(state, startIndex)
  }

  #readUnwrappedCalls(index: number, followsProse: boolean): number | ExtractionResult {
    const { text, tools } = this
    const fence = new Cursor(text, index).consumePattern(OPENING_FENCE)?.[0] ?? ''
    const bodyIndex = findNonSpace(text, index + fence.length)
    const isUnwrapped = !OPENERS.some((opener) => text.startsWith(opener, bodyIndex))
    const state = this.#createParserState(bodyIndex, isUnwrapped)
    const { cursor, calls } = state
    const isCode = /py/i.test(fence) && text[bodyIndex] !== '['
    if (readMarkupSegment(state)) {
      if (fence && cursor.consumePattern(CLOSING_FENCE)) cursor.fixes.add('code_fence')
      this.#lastMarkupEnd = cursor.index
      if (calls.some(({ name }) => !isUnwrapped || tools.findTool(name))) {
        const isLast = /^[\s,;]*$/.test(text.slice(cursor.index))
        if (isLast || this.#isFollowedByToolOutput()) {
          if (followsProse && (isCode || !this.#followsIntent(index))) return UNCONFIRMED
          return isLast ? this.#buildResult(state, index) : this.#buildResultBeforeToolOutput(state, index)
        }
      }
    } else if (!followsProse && (!isUnwrapped || isCallAttempt(text.slice(bodyIndex), tools))) {
      // Python code that uses a tool's name is plain text, and so is a malformed call with text after it.
      const fenceEnd = fence ? text.indexOf('```', cursor.index) : -1
      const hasNoTrailingText = fenceEnd < 0 ? /[)\]}>]$/.test(text.trimEnd()) : text.slice(fenceEnd + 3).trim() === ''
      if (!isCode && (hasNoTrailingText || cursor.failure.violationKind === 'cut_short'))
        return this.#buildMalformedResult(state, index)
    }
    this.#scanner.leaveAnswerStart()
    return index
  }

  #followsIntent(index: number): boolean {
    const { hasSkippedExample, isInQuotation } = this.#scanner
    return !hasSkippedExample && !isInQuotation && isAllowedBeforeCalls(this.text.slice(this.#answerIndex, index))
  }

  #finishExtraction(): ExtractionResult {
    if (this.#state.calls.length === 0) return PLAIN_TEXT
    const followingText = this.text.slice(this.#lastMarkupEnd)
    if (this.#isUnconfirmed || !isAllowedAfterCalls(followingText)) return UNCONFIRMED
    this.#state.textSegments.push(followingText)
    return this.#buildResult(this.#state, this.#firstMarkupIndex)
  }

  #buildResult(state: ParserState, startIndex: number): ExtractionResult {
    const { cursor, callTexts, textSegments } = state
    if (!textSegments.every(isAllowedBetweenCalls)) return UNCONFIRMED
    if (this.isComplete) return this.#buildCallsResult(state, startIndex)
    // A truncated response may be missing further calls, and a partial set of calls is never returned.
    cursor.failTruncated()
    return { kind: 'malformed', callTexts, ...cursor.failure }
  }

  #buildCallsResult({ cursor, calls, callTexts, textSegments }: ParserState, startIndex: number): ExtractionResult {
    const precedingText = this.text.slice(0, startIndex)
    const followingText = textSegments.filter((segment) => segment.trim() !== '').join('')
    const text = precedingText.trim() === '' ? followingText.trimStart() : precedingText + followingText
    return { kind: 'calls', calls, callTexts, text, fixes: ['text_call', ...cursor.fixes] }
  }
}
