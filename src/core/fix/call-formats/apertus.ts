import { readValue } from '../syntax/value.js'
import { addCall, type CallFormat } from './parser-state.js'

/** `<|tools_prefix|>[{"ping": {"host": "a"}}]<|tools_suffix|>`: the tool's name is the only key of each item. */
export const APERTUS_FORMAT: CallFormat = {
  wrappers: [['<|tools_prefix|>', '<|tools_suffix|>']],
  start: /(?<=<\|tools_prefix\|>\s{0,8})(?=\[\s*\{\s*"[^"]{1,200}"\s*:\s*\{)/y,
  readCalls(state) {
    const items = readValue(state.cursor)
    if (!Array.isArray(items)) return undefined
    return items.every((item) => {
      const [name = '', values] = item instanceof Map && item.size === 1 ? ([...item][0] ?? []) : []
      if (values instanceof Map) return addCall(state, name, values)
      return state.cursor.recordFailure('invalid_json', 'The tool call has the wrong shape', 'write one call per item')
    })
  },
}
