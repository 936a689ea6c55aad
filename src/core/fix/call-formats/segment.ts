import { type Cursor, matchAt } from '../syntax/cursor.js'
import { hasUnmatchedCloser, isValueContinuation } from '../syntax/fragments.js'
import { buildTokenPattern } from '../text/reasoning.js'
import { TOOL_RESULT_START } from '../text/tool-results.js'
import { KEY_VALUE_FORMATS } from './glm.js'
import { matchHeader } from './header.js'
import { JSON_FORMAT } from './json-calls.js'
import { type CallFormat, CLOSING_FENCE, OPENING_FENCE, type ParserState } from './parser-state.js'
import { PYTHON_FORMAT } from './python-calls.js'
import { CALL_FORMATS, HEADER_FORMATS } from './registry.js'
import { OPENERS, WRAPPER_CLOSER, WRAPPER_CLOSERS, WRAPPER_OPENER } from './wrappers.js'

const SELF_DELIMITING_FORMATS = CALL_FORMATS.filter(({ openers }) => openers)
const UNWRAPPED_FORMATS = [...HEADER_FORMATS, JSON_FORMAT, PYTHON_FORMAT]
const WRAPPED_FORMATS = CALL_FORMATS.filter(({ requiresHeader }) => !requiresHeader)

const SEPARATORS = /[\s,;]*/y
const NEXT_TOKEN = new RegExp(
  `${buildTokenPattern(OPENERS)}|(?<!\`)(${buildTokenPattern([...WRAPPER_CLOSERS, '</function>', '</invoke>'])})`,
  'g',
)
const INCOMPLETE_CALL = /(?:[\w.:-]{0,200}(?:[<[][^>\n]{0,300})?|[<[][^\n{]{0,400})\s{0,8}$/y
const TAG_AT_END = /\s*<[^\s>]{0,40}$/y
const LINE_END = /[ \t]*(?:[\r\n]|$)/y
const EXPECTED_CALL = 'one whole tool call, with its name and arguments,'

/** Whether the last wrapper of a markup segment has its closer. */
export type WrapperState = 'closed' | 'open'

/** Reads consecutive wrapper tokens and call bodies, and leaves the cursor after the last one. */
export function readMarkupSegment(state: ParserState): WrapperState | undefined {
  const { cursor, isUnwrapped } = state
  let isWrapperOpen = isUnwrapped
  let isBodyExpected = true
  let isInFence = false
  for (;;) {
    const endIndex = cursor.index
    cursor.consumePattern(SEPARATORS)
    if (!isUnwrapped && cursor.consumePattern(WRAPPER_OPENER)) isWrapperOpen = isBodyExpected = true
    else if (cursor.consumePattern(WRAPPER_CLOSER)) isWrapperOpen = isBodyExpected = false
    else if (!isUnwrapped && isBodyExpected && !isInFence && cursor.consumePattern(OPENING_FENCE)) isInFence = true
    else if (isInFence && cursor.consumePattern(CLOSING_FENCE)) isInFence = false
    else {
      const formats = isUnwrapped ? UNWRAPPED_FORMATS : isWrapperOpen ? WRAPPED_FORMATS : SELF_DELIMITING_FORMATS
      const status = readBody(state, formats)
      if (status === 'failed') return undefined
      if (status === 'none') {
        if (isBodyExpected) {
          cursor.consumePattern(INCOMPLETE_CALL)
          return cursor.failExpected(EXPECTED_CALL)
        }
        cursor.index = endIndex
        return isWrapperOpen ? 'open' : 'closed'
      }
      isBodyExpected = false
    }
  }
}

function readBody(state: ParserState, formats: readonly CallFormat[]): 'read' | 'failed' | 'none' {
  const { cursor, calls, callTexts } = state
  // `Observation: {…}` would otherwise parse as a tool name and its arguments.
  if (cursor.isAtPattern(TOOL_RESULT_START)) return 'none'
  const startIndex = cursor.index
  const callCount = calls.length
  for (const format of formats) {
    if (state.isUnwrapped && format.header && matchHeader(format, cursor.text, startIndex, state.tools) !== 'yes')
      continue
    const start = cursor.consumePattern(format.start)
    if (!start) continue
    if (!format.readCalls(state, start)) return 'failed'
    // A body that is only a tool name is call text only together with its closer.
    const closer = KEY_VALUE_FORMATS.includes(format)
      ? (matchAt(WRAPPER_CLOSER, cursor.text, cursor.index)?.[0] ?? '')
      : ''
    if (calls.length > callCount) callTexts.push(cursor.text.slice(startIndex, cursor.index) + closer)
    return 'read'
  }
  return 'none'
}

/** Records a failure if unparsed markup follows the segment, since it would be returned as plain text. */
export function checkSegmentEnd(cursor: Cursor, wrapperState: WrapperState): boolean {
  if (cursor.consumePattern(TAG_AT_END)) return cursor.failTruncated() ?? false
  const nextToken = matchAt(NEXT_TOKEN, cursor.text, cursor.index)
  const followingText = cursor.text.slice(cursor.index, nextToken?.index)
  const hasContinuation =
    wrapperState === 'open' &&
    (!cursor.isAtPattern(LINE_END) || isValueContinuation(followingText) || hasUnmatchedCloser(followingText))
  if (nextToken?.[1] === undefined && !hasContinuation) return true
  cursor.recordFailure('invalid_json', 'The tool call is followed by stray text', 'write each call whole and alone')
  return false
}
