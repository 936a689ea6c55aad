import { findNonSpace, matchAt } from '../syntax/cursor.js'
import { type CallFormat, compileSticky, TOOL_NAME, TOOL_NAME_PATTERN, type ToolLookup } from './parser-state.js'

/** `incomplete`: more text is needed. `yes` and `no` do not change when the text grows. */
export type PrefixMatch = 'yes' | 'no' | 'incomplete'

const NAME = compileSticky(TOOL_NAME_PATTERN)

/** Whether `text` has the format's `header` at `startIndex`. */
export function matchHeader({ header }: CallFormat, text: string, startIndex: number, tools: ToolLookup): PrefixMatch {
  if (!header) return 'no'
  let index = startIndex
  for (const part of header) {
    index = findNonSpace(text, index)
    if (index >= text.length) return 'incomplete'
    const expected = part === TOOL_NAME ? matchAt(NAME, text, index)?.[0] : part
    if (expected === undefined || !expected.startsWith(text.slice(index, index + expected.length))) return 'no'
    index += expected.length
    if (part === TOOL_NAME && index < text.length && !tools.findTool(expected)) return 'no'
  }
  return index > text.length ? 'incomplete' : 'yes'
}
