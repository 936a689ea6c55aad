import { type CallFormat, compileSticky, readJsonArguments, TOOL_NAME, TOOL_NAME_PATTERN } from './parser-state.js'

/** `Action: ping`, then `Action Input: {"host": "a"}`. */
export const REACT_FORMAT: CallFormat = {
  header: ['Action:', TOOL_NAME, 'Action Input:'],
  requiresHeader: true,
  start: compileSticky(String.raw`Action:\s*(${TOOL_NAME_PATTERN})\s*Action Input:`),
  readCalls: (state, [, name = '']) => readJsonArguments(state, name),
}
