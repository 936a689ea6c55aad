import { type CallFormat, TOOL_NAME } from './parser-state.js'
import { PYTHON_FORMAT } from './python-calls.js'

/** `[Calling tool: ping({"host": "a"})]`, which is a list of Python calls with a label. */
export const CALLING_TOOL_FORMAT: CallFormat = {
  header: ['[Calling tool:', TOOL_NAME, '('],
  requiresHeader: true,
  start: /(\[)Calling tool:\s*/y,
  readCalls: PYTHON_FORMAT.readCalls,
}
