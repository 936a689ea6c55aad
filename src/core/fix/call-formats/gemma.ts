import {
  type CallFormat,
  compileSticky,
  readJsonArguments,
  readWithNativeSyntax,
  TOOL_NAME,
  TOOL_NAME_PATTERN,
} from './parser-state.js'
import { readCall } from './python-calls.js'

const FUNCTION_GEMMA_OPENER = /<start_function_call>\s*$/

/** `call:ping{host:<escape>a<escape>}` from FunctionGemma, and the same with `<|"|>` from Gemma 4, which also writes `call:ping(host=…)`. */
export const GEMMA_FORMAT: CallFormat = {
  wrappers: [
    ['<start_function_call>', '<end_function_call>'],
    ['<|tool_call>', '<tool_call|>'],
  ],
  header: ['call:', TOOL_NAME, '{'],
  start: compileSticky(String.raw`call:(?:(${TOOL_NAME_PATTERN})(?=\s{0,8}\{)|(?=${TOOL_NAME_PATTERN}\())`),
  readCalls(state, start) {
    const { cursor } = state
    const precedingText = cursor.text.slice(Math.max(0, start.index - 40), start.index)
    cursor.rawQuote = FUNCTION_GEMMA_OPENER.test(precedingText) ? '<escape>' : '<|"|>'
    const isParsed = readWithNativeSyntax(cursor, ['bare_keys'], () =>
      start[1] ? readJsonArguments(state, start[1]) : readCall(state),
    )
    cursor.rawQuote = ''
    return isParsed
  },
}
