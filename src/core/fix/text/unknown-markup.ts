// Decides whether a stream buffers markup that no parser reads, so that a re-ask can replace it.
import type { PrefixMatch } from '../call-formats/header.js'
import type { ToolLookup } from '../call-formats/parser-state.js'

/** The most characters that are buffered while no tool name has occurred. */
export const MAX_UNKNOWN_PREFIX_LENGTH = 200

/** The name of a tag, the label in a bracket, or the first key of an object. */
const LABEL = /^(?:<{1,3}|\[{1,2}|\{\s{0,8}"?)([\w:.-]{0,40})/
const CALL_WORD = /tool|call|func|action|invoke|recipient/i
const TEMPLATE_TOKEN = /^<[|｜]/

/** Whether `text` starts with a template token or a label for calls, and then names an offered tool. */
export function matchUnknownMarkup(text: string, tools: ToolLookup): PrefixMatch {
  const [prefix = '', label = ''] = LABEL.exec(text) ?? []
  if (prefix.length === text.length) return 'incomplete'
  if (!TEMPLATE_TOKEN.test(text) && !CALL_WORD.test(label)) return 'no'
  for (const name of tools.listToolNames?.() ?? []) if (text.includes(name)) return 'yes'
  return text.length < MAX_UNKNOWN_PREFIX_LENGTH ? 'incomplete' : 'no'
}
