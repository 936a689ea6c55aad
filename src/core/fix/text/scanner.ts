import type { ToolLookup } from '../call-formats/parser-state.js'
import { BODY_OPENERS, CALL_CLOSERS, OPENERS } from '../call-formats/wrappers.js'
import { isSpace } from '../syntax/cursor.js'
import { MAX_LOOKAHEAD_LENGTH, matchBodyPrefix, matchCallOnlyPrefix, type PrefixMatch } from './call-prefix.js'
import { introducesExample } from './examples.js'
import { MarkdownState, TOKEN_STARTS } from './markdown-state.js'
import { REASONING_DELIMITERS } from './reasoning.js'
import { MAX_UNKNOWN_PREFIX_LENGTH, matchUnknownMarkup } from './unknown-markup.js'

/** Why a scan stopped. `incomplete`: more text is needed. `call_line`: an unwrapped call after prose. `reasoning`: all preceding text is reasoning. */
export type StopReason = 'end' | 'incomplete' | 'markup' | 'call_only' | 'call_line' | 'reasoning'

const QUOTATION_TAGS = ['example', 'code', 'pre', 'blockquote', 'quote', 'tool_response', 'tools']
/** Blocks in which nothing is a call, by opening token. */
const CLOSER_BY_OPENER = new Map([
  ...REASONING_DELIMITERS,
  ...QUOTATION_TAGS.map((tag): [string, string] => [`<${tag}>`, `</${tag}>`]),
  ['<!--', '-->'],
])
const REASONING_CLOSERS = [...REASONING_DELIMITERS.values()]
const TOKENS = [...OPENERS, ...CALL_CLOSERS, ...CLOSER_BY_OPENER.keys(), ...REASONING_CLOSERS]
const MAX_TOKEN_LENGTH = Math.max(...TOKENS.map((token) => token.length))
const TOKEN_SET = new Set(TOKENS)
const TOKEN_PREFIXES = new Set(TOKENS.flatMap((token) => Array.from(token, (_, i) => token.slice(0, i + 1))))
const MAX_LOOKBEHIND_LENGTH = 240
const ENDS_IN_MARKUP = /(?:[>}\])]|<\|start\|>assistant)$/

/**
 * Scans text, complete or in chunks, for the first markup outside quotations, examples and reasoning.
 * Its results do not depend on chunk boundaries, so `extractToolCalls` and `ToolCallFilter` agree.
 */
export class TextScanner {
  stopReason: StopReason = 'end'
  hasSkippedExample = false
  /** In a stream: stop at a line that starts with unreadable markup, which a re-ask may replace. */
  stopsAtStrayMarkup = false
  #markdown = new MarkdownState()
  /** The last characters of the scanned text. */
  #lookbehind = ''
  /** The closing token of the block that the scan is in. */
  #blockCloser = ''
  /** Only whitespace and reasoning have been scanned. */
  #isAtAnswerStart = true
  #hasSeenReasoning = false
  /** False after the first markup or candidate, so that at most one unwrapped parse can fail. */
  #checksLines = true

  constructor(readonly tools: ToolLookup) {}

  get isInQuotation(): boolean {
    return this.#markdown.isInQuotation
  }

  /** Fast path: consumes `chunk` if it has no significant character. */
  trySkipChunk(chunk: string): boolean {
    if (this.#isAtAnswerStart || this.#blockCloser || !this.#markdown.trySkipChunk(chunk)) return false
    this.#appendLookbehind(chunk)
    return true
  }

  /** Scans from `startIndex`, and returns the index at which it stopped. `isFinal`: no more text follows. */
  scanText(text: string, startIndex: number, isFinal: boolean): number {
    let index = startIndex
    this.stopReason = 'end'
    while (index < text.length && this.stopReason === 'end') {
      const code = text.charCodeAt(index)
      if (this.#blockCloser) index = this.#skipBlock(text, index, isFinal)
      else if (this.#isAtAnswerStart && !isSpace(code) && this.#stopAtCallOnlyPrefix(text, index, isFinal)) break
      else if (this.#markdown.isAtLineStart && this.#stopAtCallLine(text, startIndex, index, isFinal)) break
      else if (this.#canStartToken(code)) index = this.#consumeToken(text, startIndex, index, isFinal)
      else {
        this.#markdown.consumeCharacter(code)
        if (!isSpace(code)) this.#isAtAnswerStart = false
        index++
      }
    }
    this.#appendLookbehind(text.slice(Math.max(startIndex, index - MAX_LOOKBEHIND_LENGTH), index))
    return index
  }

  /** Continues as plain text after a `call_only` or `call_line` stop that did not yield a call. */
  leaveAnswerStart(): void {
    this.#checksLines = false
    this.#isAtAnswerStart = false
  }

  /** Continues after markup or reasoning that the calling code has consumed. */
  resumeAfter(skippedKind: 'markup' | 'reasoning'): void {
    this.#markdown = new MarkdownState()
    this.#lookbehind = ''
    this.hasSkippedExample = false
    this.#checksLines &&= skippedKind === 'reasoning'
    this.#isAtAnswerStart = skippedKind === 'reasoning' && !this.#hasSeenReasoning
    this.#hasSeenReasoning ||= skippedKind === 'reasoning'
  }

  #appendLookbehind(text: string): void {
    this.#lookbehind += text
    if (this.#lookbehind.length > 8 * MAX_LOOKBEHIND_LENGTH)
      this.#lookbehind = this.#lookbehind.slice(-MAX_LOOKBEHIND_LENGTH)
  }

  #canStartToken(code: number): boolean {
    // At the start of a line, also `{` and the first letters of `functools[` and `to=functions.`.
    const isCandidate =
      TOKEN_STARTS.includes(code) || (this.#markdown.isAtLineStart && (code === 102 || code === 116 || code === 123))
    return isCandidate && !this.#markdown.isInCode(code)
  }

  #stopAtCallOnlyPrefix(text: string, index: number, isFinal: boolean): boolean {
    const match = this.#resolvePrefixMatch(text, index, isFinal, (lookahead) =>
      matchCallOnlyPrefix(lookahead, this.tools),
    )
    if (match !== 'no') this.stopReason = match === 'yes' ? 'call_only' : 'incomplete'
    return match !== 'no'
  }

  #stopAtCallLine(text: string, startIndex: number, index: number, isFinal: boolean): boolean {
    const code = text.charCodeAt(index)
    if (!this.#checksLines || this.#isAtAnswerStart || isSpace(code) || this.#markdown.isInCode(code)) return false
    const match = matchCallOnlyPrefix(text.slice(index, index + MAX_LOOKAHEAD_LENGTH), this.tools, true)
    if (match === 'incomplete' && !isFinal && text.length - index < MAX_LOOKAHEAD_LENGTH) this.stopReason = 'incomplete'
    else if (match === 'yes') {
      if (this.#trySkipExample(text.slice(Math.max(startIndex, index - MAX_LOOKBEHIND_LENGTH), index))) return false
      this.stopReason = 'call_line'
    }
    return this.stopReason !== 'end'
  }

  /** A match that is incomplete at the end of the text or lookahead becomes `yes`, so that the parser decides. */
  #resolvePrefixMatch(
    text: string,
    index: number,
    isFinal: boolean,
    matchPrefix: (lookahead: string) => PrefixMatch,
  ): PrefixMatch {
    const match = matchPrefix(text.slice(index, index + MAX_LOOKAHEAD_LENGTH))
    return match === 'incomplete' && (isFinal || text.length - index >= MAX_LOOKAHEAD_LENGTH) ? 'yes' : match
  }

  #skipBlock(text: string, index: number, isFinal: boolean): number {
    const closer = this.#blockCloser
    const end = text.indexOf(closer, index)
    if (end >= 0) {
      this.#blockCloser = ''
      return end + closer.length
    }
    let pendingLength = isFinal ? 0 : Math.min(closer.length - 1, text.length - index)
    while (pendingLength > 0 && !text.endsWith(closer.slice(0, pendingLength))) pendingLength--
    if (pendingLength > 0) this.stopReason = 'incomplete'
    return text.length - pendingLength
  }

  #consumeToken(text: string, startIndex: number, index: number, isFinal: boolean): number {
    const token = findToken(text, index)
    if (token === undefined && !isFinal) {
      this.stopReason = 'incomplete'
      return index
    }
    if (token && REASONING_CLOSERS.includes(token)) {
      // A closer in a quotation may be quoted text: it discards earlier calls, but does not start a new answer.
      if (!this.#markdown.isInQuotation) this.resumeAfter('reasoning')
      this.stopReason = 'reasoning'
      return index + token.length
    }
    const closer = CLOSER_BY_OPENER.get(token ?? '')
    if (token && closer) {
      this.#blockCloser = closer
      this.#isAtAnswerStart &&= REASONING_DELIMITERS.has(token)
      this.#hasSeenReasoning ||= REASONING_DELIMITERS.has(token)
      return index + token.length
    }
    if (token && CALL_CLOSERS.includes(token)) {
      if (this.#stopAtStrayMarkup()) return index
    } else if (token) {
      const isSelfDelimiting = BODY_OPENERS.includes(token)
      const bodyIndex = index + token.length - (token === 'functools[' ? 1 : 0)
      const bodyMatch = isSelfDelimiting ? 'yes' : this.#resolvePrefixMatch(text, bodyIndex, isFinal, matchBodyPrefix)
      if (bodyMatch === 'incomplete') this.stopReason = 'incomplete'
      else if (
        bodyMatch === 'yes' &&
        !this.#trySkipExample(text.slice(Math.max(startIndex, index - MAX_LOOKBEHIND_LENGTH), index))
      )
        this.stopReason = 'markup'
      else if (bodyMatch === 'no' && !isSpace(text.charCodeAt(bodyIndex))) this.#stopAtStrayMarkup()
      if (this.stopReason !== 'end') return index
    }
    if (this.stopsAtStrayMarkup && this.#stopAtUnknownMarkup(text, index, token)) return index
    this.#markdown.consumeCharacter(text.charCodeAt(index))
    this.#isAtAnswerStart = false
    return index + 1
  }

  #stopAtUnknownMarkup(text: string, index: number, token: string | undefined): boolean {
    // Inside a line, a known token is the subject of a sentence and a bracket starts a link.
    const isCandidate = this.#markdown.isAtLineStart || (!token && text[index] === '<')
    if (!isCandidate || this.hasSkippedExample || this.#markdown.isInSingleLineQuotation) return false
    const match = matchUnknownMarkup(text.slice(index, index + MAX_UNKNOWN_PREFIX_LENGTH), this.tools)
    if (match !== 'no') this.stopReason = match === 'yes' ? 'markup' : 'incomplete'
    return match !== 'no'
  }

  #stopAtStrayMarkup(): boolean {
    const isStray = this.stopsAtStrayMarkup && this.#markdown.isAtLineStart && !this.hasSkippedExample
    if (isStray) this.stopReason = 'markup'
    return isStray
  }

  /** Whether the markup after `recentText` is a recognised example. If so, sets `hasSkippedExample`. */
  #trySkipExample(recentText: string): boolean {
    const precedingText = sliceAfterReasoning((this.#lookbehind + recentText).slice(-MAX_LOOKBEHIND_LENGTH))
    // The inner tags of an example, and the next example, follow with no text between.
    const continuesExample = this.hasSkippedExample && ENDS_IN_MARKUP.test(precedingText.trimEnd())
    const isExample = continuesExample || this.#markdown.isInSingleLineQuotation || introducesExample(precedingText)
    this.hasSkippedExample ||= isExample
    return isExample
  }
}

/** The token at `index`: '' if there is none, undefined if `text` ends with a prefix of one. */
function findToken(text: string, index: number): string | undefined {
  for (let end = index + 1; end <= index + MAX_TOKEN_LENGTH; end++) {
    if (end > text.length) return undefined
    const prefix = text.slice(index, end)
    if (TOKEN_SET.has(prefix)) return prefix
    if (!TOKEN_PREFIXES.has(prefix)) break
  }
  return ''
}

/** The part of `text` after its last reasoning closer. Reasoning does not introduce the markup after it. */
function sliceAfterReasoning(text: string): string {
  const ends = REASONING_CLOSERS.map((closer) => (text.includes(closer) ? text.lastIndexOf(closer) + closer.length : 0))
  return text.slice(Math.max(...ends))
}
