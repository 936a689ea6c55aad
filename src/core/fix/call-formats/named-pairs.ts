import type { LosslessValue } from '../../json/lossless.js'
import { readValue } from '../syntax/value.js'
import { getDeclaredParameters } from './json-calls.js'
import { addCall, type CallFormat, type ParserState, readWithNativeSyntax, TOOL_NAME } from './parser-state.js'

/** Only an offered tool and its declared parameters distinguish a pair from data. */
function addPair(state: ParserState, item: LosslessValue): boolean | undefined {
  const pair = item instanceof Map && item.size === 1 ? [...item][0] : item
  const [name, values] = Array.isArray(pair) && pair.length === 2 ? pair : []
  if (typeof name !== 'string' || !(values instanceof Map) || !state.tools.findTool(name))
    return state.cursor.failExpected('a tool name and its arguments')
  const declared = getDeclaredParameters(state, name)
  const isCall = values.size > 0 && [...values.keys()].every((key) => Object.hasOwn(declared, key))
  return isCall ? addCall(state, name, values) : state.cursor.failExpected('a declared parameter')
}

const createPairFormat = (opener: string, quote: string, separator: string): CallFormat => ({
  header: ['[', opener, quote, TOOL_NAME, quote, separator, '{'],
  requiresHeader: true,
  start: /(?=\[)/y,
  readCalls(state) {
    const items = readWithNativeSyntax(state.cursor, ['quotes', 'python_literals'], () => readValue(state.cursor))
    return Array.isArray(items) && items.every((item) => addPair(state, item))
  },
})

/** `[{"ping": {"host": "a"}}]` and `[("ping", {"host": "a"})]`, with either kind of quote. */
export const NAMED_PAIR_FORMATS = ['"', "'"].flatMap((quote) => [
  createPairFormat('{', quote, ':'),
  createPairFormat('(', quote, ','),
])
