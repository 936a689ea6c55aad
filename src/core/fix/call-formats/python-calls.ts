import type { LosslessObject } from '../../json/lossless.js'
import { asArray, asObject } from '../../json/plain.js'
import {
  addMember,
  CLOSE_BRACKET,
  CLOSE_PARENTHESIS,
  consumeCloser,
  OPEN_BRACE,
  readItemDelimiter,
  readValue,
  skipSurplusClosers,
} from '../syntax/value.js'
import { getDeclaredParameters } from './json-calls.js'
import {
  addCall,
  type CallFormat,
  compileSticky,
  type ParserState,
  readWithNativeSyntax,
  stripCallSuffix,
  TOOL_NAME_PATTERN,
} from './parser-state.js'

const CALL_START = compileSticky(String.raw`(${TOOL_NAME_PATTERN})\(`)
const KEYWORD = /([\p{L}_$][\p{L}\d_$.-]{0,199})[ \t]*=(?!=)/uy
const WORD_AT_END = /[\w.]{1,200}\s*$/y
const KEYWORD_SYNTAX = 'each argument as name=value'

/** `ping(host="a")`, alone or in a list, and Llama's `ping.call(host="a")`. */
export const PYTHON_FORMAT: CallFormat = {
  start: compileSticky(String.raw`(\[\s{0,400})?(?=${TOOL_NAME_PATTERN}\()`),
  readCalls(state, [, bracket]) {
    const { cursor } = state
    cursor.isPython = true
    const isParsed = readWithNativeSyntax(cursor, ['quotes', 'python_literals'], () =>
      bracket ? readCallList(state) : readCall(state),
    )
    cursor.isPython = false
    if (isParsed) skipSurplusClosers(cursor)
    return isParsed
  },
}

function readCallList(state: ParserState): boolean {
  let hasMore: boolean | undefined = true
  while (hasMore) hasMore = readCall(state) && readItemDelimiter(state.cursor, CLOSE_BRACKET, null)
  return hasMore === false
}

export function readCall(state: ParserState): true | undefined {
  const { cursor, tools } = state
  cursor.peekNonSpace()
  const rawName = cursor.consumePattern(CALL_START)?.[1]
  if (rawName === undefined) {
    cursor.consumePattern(WORD_AT_END)
    return cursor.failExpected('a call such as name(key="value")')
  }
  const name = stripCallSuffix(rawName, tools)
  const values = cursor.peekNonSpace() === OPEN_BRACE ? readPositionalObject(state, name) : readKeywordArguments(state)
  return values && addCall(state, name, values)
}

function readKeywordArguments({ cursor }: ParserState): LosslessObject | undefined {
  const values: LosslessObject = new Map()
  let hasMore: boolean | undefined = !consumeCloser(cursor, CLOSE_PARENTHESIS)
  while (hasMore) {
    cursor.peekNonSpace()
    const key = cursor.consumePattern(KEYWORD)?.[1]
    if (key === undefined) {
      cursor.consumePattern(WORD_AT_END)
      return cursor.failExpected(KEYWORD_SYNTAX)
    }
    const value = readValue(cursor, 1, 'in_parentheses')
    if (value === undefined || !addMember(cursor, values, key, value)) return undefined
    hasMore = readItemDelimiter(cursor, CLOSE_PARENTHESIS, value)
  }
  return hasMore === undefined ? undefined : values
}

/** `ping({"host": "a"})`: the object holds all arguments, unless a parameter of the tool accepts an object. */
function readPositionalObject(state: ParserState, name: string): LosslessObject | undefined {
  const { cursor } = state
  const values = readValue(cursor)
  if (!(values instanceof Map)) return undefined
  const hasMore = readItemDelimiter(cursor, CLOSE_PARENTHESIS, values)
  if (hasMore !== false) return hasMore ? cursor.failExpected(KEYWORD_SYNTAX) : undefined
  const parameters = Object.values(getDeclaredParameters(state, name))
  if (!parameters.some((schema) => canBeObject(schema, 0))) return values
  return cursor.recordFailure('ambiguous', 'It is unclear which parameter the object is for', `write ${KEYWORD_SYNTAX}`)
}

function canBeObject(schema: unknown, depth: number): boolean {
  const { type, properties, $ref, anyOf, oneOf, allOf } = asObject(schema)
  if (type !== undefined) return type === 'object' || asArray(type).includes('object')
  if (properties !== undefined || $ref !== undefined || depth > 8) return true
  return [anyOf, oneOf, allOf].some((branches) => asArray(branches).some((branch) => canBeObject(branch, depth + 1)))
}
