import { matchHeader, type PrefixMatch } from '../call-formats/header.js'
import { ARGUMENT_KEYS, ENVELOPE_KEYS, NAME_KEYS } from '../call-formats/json-calls.js'
import { stripCallSuffix, TOOL_NAME_PATTERN, type ToolLookup } from '../call-formats/parser-state.js'
import { HEADER_FORMATS } from '../call-formats/registry.js'
import { OPENERS } from '../call-formats/wrappers.js'

/** The most characters that a prefix match reads. Bounds both its cost and the text that a stream buffers. */
export const MAX_LOOKAHEAD_LENGTH = 512

export type { PrefixMatch }

const FENCE = /^`{3,16}(?:(?:json\w?|python|py|xml|text|plaintext|tool_?(?:calls?|code))(?=[\s{[<]))?\s*/i
const INCOMPLETE_FENCE = /^(?:`{1,2}|`{3,16}[\w-]*)$/
const LEADING_NAME = new RegExp(`^${TOOL_NAME_PATTERN}`)
const MEMBER = /^[{,]\s*["'“]?(\w*)["'”]?\s*(?::\s*(?:["'“]([^"'”]*)(?:["'”]\s*)?)?)?/
const CALL_KEYS = new Set([...NAME_KEYS, ...ARGUMENT_KEYS, ...ENVELOPE_KEYS])
const BODY = new RegExp(String.raw`^\s*(?:[{[\]<\`]|${TOOL_NAME_PATTERN}(?:[([<]|\s*(?:\{|<\||\n *<)))`)
const INCOMPLETE_BODY = new RegExp(String.raw`^\s*(?:${TOOL_NAME_PATTERN}\s*<?)?$`)

const toPrefixMatch = (isMatch: boolean): PrefixMatch => (isMatch ? 'yes' : 'no')

/** Whether `text`, which follows a wrapper's opener, starts a call body and not a sentence about the token. */
export function matchBodyPrefix(text: string): PrefixMatch {
  return BODY.test(text) ? 'yes' : INCOMPLETE_BODY.test(text) ? 'incomplete' : 'no'
}

/**
 * Whether `text` may be only calls: JSON, Python, a format with a header, or one code fence of calls.
 * `followsProse`: `text` starts a later line of the response, where the first call must name an offered tool.
 */
export function matchCallOnlyPrefix(text: string, tools: ToolLookup, followsProse = false): PrefixMatch {
  if (INCOMPLETE_FENCE.test(text)) return 'incomplete'
  const fence = FENCE.exec(text)?.[0] ?? ''
  const body = text.slice(fence.length)
  if (fence && OPENERS.some((opener) => body.startsWith(opener))) return toPrefixMatch(!followsProse)
  if (fence && OPENERS.some((opener) => opener.startsWith(body))) return 'incomplete'

  // XML in a code fence is a document.
  for (const format of fence && body.startsWith('<') ? [] : HEADER_FORMATS) {
    const match = matchHeader(format, body, 0, tools)
    if (match !== 'no') return match
  }

  const isInList = body.startsWith('[') && !followsProse
  const item = body.startsWith('[') ? body.slice(1).trimStart() : body
  if (item === '') return 'incomplete'
  if (item.startsWith('{')) return matchJsonCallPrefix(item, isInList, tools, followsProse)
  const name = LEADING_NAME.exec(item)?.[0]
  if (name === undefined || (name !== item && item[name.length] !== '(')) return 'no'
  if (!isInList && !canStartToolName(name, tools)) return 'no'
  return name === item ? 'incomplete' : toPrefixMatch(isInList || isKnownTool(name, tools))
}

const toAlphanumeric = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '')

/** Whether `word` can extend to a variant of a tool name, with or without a prefix or suffix. */
function canStartToolName(word: string, tools: ToolLookup): boolean {
  if (!tools.listToolNames) return true
  const normalizedWord = toAlphanumeric(word)
  return ['functions', ...tools.listToolNames()]
    .map(toAlphanumeric)
    .some((name) => name.startsWith(normalizedWord) || normalizedWord.startsWith(name))
}

const isKnownTool = (name: string, tools: ToolLookup): boolean =>
  tools.findTool(stripCallSuffix(name, tools)) !== undefined

function matchJsonCallPrefix(text: string, isInList: boolean, tools: ToolLookup, followsProse: boolean): PrefixMatch {
  const [member = '', key = '', value] = MEMBER.exec(text) ?? []
  if (member.length === text.length) return 'incomplete'
  if (followsProse && (!NAME_KEYS.includes(key) || value === undefined)) return 'no'
  if (key === 'type') return toPrefixMatch(value === 'function')
  if (key === 'id') return toPrefixMatch(value?.startsWith('call') === true)
  if (!NAME_KEYS.includes(key) || value === undefined) return toPrefixMatch(CALL_KEYS.has(key))
  // A later array item may name a known tool although the first does not.
  if (!isInList && !tools.findTool(value)) return 'no'
  const rest = text.slice(member.length)
  const [nextMember = '', nextKey = ''] = MEMBER.exec(rest) ?? []
  return nextMember.length === rest.length
    ? 'incomplete'
    : toPrefixMatch(CALL_KEYS.has(nextKey) || nextKey === 'id' || nextKey === 'type')
}

const JSON_ATTEMPT = new RegExp(
  String.raw`(?:${NAME_KEYS.join('|')})["'”]?\s*:\s*["'“](${TOOL_NAME_PATTERN})["'”]\s*,\s*["'“]?(?:${ARGUMENT_KEYS.join('|')})\b`,
)
const PYTHON_ATTEMPT = new RegExp(
  String.raw`^(?:\[\s*(${TOOL_NAME_PATTERN})\(|(${TOOL_NAME_PATTERN})\(\s*(?:\w+\s*=|[{"'\d]))`,
)

/** Whether the unparseable `text` starts like a call of a known tool. */
export function isCallAttempt(text: string, tools: ToolLookup): boolean {
  const start = text.slice(0, MAX_LOOKAHEAD_LENGTH).trimStart()
  const attempt = PYTHON_ATTEMPT.exec(start) ?? (/^[{[]/.test(start) ? JSON_ATTEMPT.exec(start) : null)
  return attempt !== null && isKnownTool(attempt[1] ?? attempt[2] ?? '', tools)
}
