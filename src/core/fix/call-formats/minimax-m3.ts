import { buildTokenPattern } from '../text/reasoning.js'
import { readElementArguments } from './element-arguments.js'
import { addCall, type CallFormat, compileSticky, TOOL_NAME_PATTERN } from './parser-state.js'

const NAMESPACE = ']<]minimax[>['

/** `<invoke name="ping"><host>a</host></invoke>`, with the namespace token before every tag. */
export const MINIMAX_M3_FORMAT: CallFormat = {
  wrappers: [[`${NAMESPACE}<tool_call>`, `${NAMESPACE}</tool_call>`]],
  openers: [`${NAMESPACE}<invoke `],
  start: compileSticky(`${buildTokenPattern([NAMESPACE])}<invoke name="(${TOOL_NAME_PATTERN})">`),
  readCalls(state, [, name = '']) {
    const values = readElementArguments(state, '</invoke>', NAMESPACE)
    return values && addCall(state, name, values, new Set(values.keys()))
  },
}
