// Rewrites calls and results as text. Text stays JSON-escaped throughout, so that it is copied without decoding.
import { asString } from '../../../core/json/plain.js'
import { encodeJsonLine, RawJson } from '../../../core/json/raw.js'

/** JSON-escaped text, or a content part that is not plain text. */
type Fragment = string | RawJson

interface Turn {
  role: string
  /** The first of the messages that are merged into this turn. */
  first?: RawJson
  /** Undefined while the turn is one unchanged message. */
  fragments: Fragment[] | undefined
}

const QUOTE = 0x22
const PARAGRAPH_BREAK = String.raw`\n\n`
const WRAPPER_TAG = /<(?=\s{0,16}(?:\/\s{0,16})?tool_(?:response|call))/gi
/** Matches escaped text that may decode to a wrapper tag's name. */
const POSSIBLE_TAG_NAME = /tool_(?:response|call)|\\u00[4-7]/i

const escapeText = (text: string) => JSON.stringify(text).slice(1, -1)
const getEscapedText = (value: RawJson | undefined) => (value?.bytes[0] === QUOTE ? value.text.slice(1, -1) : undefined)
const getRole = ({ fields }: RawJson) => asString(fields.role?.value)
const isResult = (message: RawJson) => /^(tool|function)$/.test(getRole(message))

/** A text part with other fields, such as `cache_control`, stays a part unless `flattensText` is set. */
function readContent({ fields: { content } }: RawJson, flattensText = false): Fragment[] {
  if (content?.isObject) return [escapeText(content.text)]
  if (!content?.isArray) return [getEscapedText(content) ?? ''].filter(Boolean)
  return content.items.flatMap((part, index): Fragment[] => {
    const text = flattensText || Object.keys(part.fields).length <= 2 ? getEscapedText(part.fields.text) : undefined
    return text === undefined ? [part] : [index ? String.raw`\n` : '', text]
  })
}

function getCalls({ fields: { tool_calls, function_call } }: RawJson): readonly RawJson[] {
  const calls = tool_calls?.items ?? []
  return !calls.length && function_call?.isObject ? [function_call] : calls
}

function renderCall(call: RawJson): string {
  const { name, arguments: args, input } = (call.fields.function ?? call.fields.custom ?? call).fields
  const argumentsText = input
    ? escapeText(`{"input": ${input.text}}`)
    : (getEscapedText(args) ?? (args?.isObject ? escapeText(encodeJsonLine(args)) : ''))
  const opening = escapeText(`<tool_call>{"name": ${name?.text ?? '""'}, "arguments": `)
  return `${opening}${argumentsText || '{}'}}</tool_call>`
}

/** A result is untrusted, so it must neither close its wrapper nor hold a call that the model could copy. */
function escapeWrapperTags(fragment: Fragment): Fragment {
  if (typeof fragment !== 'string' || !POSSIBLE_TAG_NAME.test(fragment)) return fragment
  return escapeText(asString(JSON.parse(`"${fragment}"`)).replace(WRAPPER_TAG, '&lt;'))
}

function joinAdjacentText(fragments: readonly Fragment[]): Fragment[] {
  const joined: Fragment[] = []
  for (const fragment of fragments) {
    const last = joined.at(-1)
    if (typeof fragment === 'string' && typeof last === 'string') joined[joined.length - 1] = last + fragment
    else if (fragment) joined.push(fragment)
  }
  return joined
}

/** Returns undefined for a message that needs no rewriting. */
function rewriteMessage(message: RawJson): Fragment[] | undefined {
  if (isResult(message)) {
    const content = joinAdjacentText(readContent(message, true)).map(escapeWrapperTags)
    return [String.raw`<tool_response>\n`, ...content, String.raw`\n</tool_response>`]
  }
  if (!message.fields.tool_calls && !message.fields.function_call) return undefined
  const content = readContent(message)
  const calls = getCalls(message).map(renderCall).join(String.raw`\n`)
  return [...content, content.length && calls ? String.raw`\n` : '', calls]
}

/** The text has no call ids, so only their order pairs results with calls. */
function sortResults(messages: readonly RawJson[]): RawJson[] {
  let callIndexes = new Map<unknown, number>()
  let groupIndex = 0
  const ranked = messages.map((message, index) => {
    if (isResult(message))
      return { message, groupIndex, rank: callIndexes.get(message.fields.tool_call_id?.value) ?? callIndexes.size }
    callIndexes = new Map(getCalls(message).map(({ fields }, callIndex) => [fields.id?.value, callIndex]))
    groupIndex = index
    return { message, groupIndex, rank: -1 }
  })
  return ranked.sort((a, b) => a.groupIndex - b.groupIndex || a.rank - b.rank).map(({ message }) => message)
}

function appendFragments(turn: Turn, added: readonly Fragment[]): void {
  turn.fragments ??= turn.first ? readContent(turn.first) : []
  if (turn.fragments.length) turn.fragments.push(PARAGRAPH_BREAK)
  for (const fragment of added) turn.fragments.push(fragment)
}

function serializeTurn({ role, first, fragments }: Turn): unknown {
  if (!fragments) return first
  const quoteText = (text: string) => RawJson.fromText(`"${text}"`)
  const joined = joinAdjacentText(fragments)
  const [text = ''] = joined
  const content =
    typeof text === 'string' && joined.length <= 1
      ? quoteText(text)
      : joined.map((part) => (typeof part === 'string' ? { type: 'text', text: quoteText(part) } : part))
  const fields = first && !isResult(first) ? first.fields : {}
  return { ...fields, role, content, tool_calls: undefined, function_call: undefined }
}

export const hasToolMessages = (messages: readonly RawJson[]): boolean =>
  messages.some((message) => isResult(message) || getCalls(message).length > 0)

/** Appends `toolPrompt` to the system prompt. Adjacent messages of one role merge, as strict chat templates require. */
export function rewriteHistory(messages: readonly RawJson[], toolPrompt: string | undefined): unknown[] {
  const turns: Turn[] = []
  for (const message of sortResults(messages)) {
    const last = turns.at(-1)
    const isLeading = !last || (turns.length === 1 && last.role === 'system')
    const originalRole = getRole(message)
    const role = isResult(message) ? 'user' : isLeading && originalRole === 'developer' ? 'system' : originalRole
    const fragments = rewriteMessage(message)
    if (last?.role === role) appendFragments(last, fragments ?? readContent(message))
    else turns.push({ role, first: message, fragments })
  }
  if (toolPrompt) {
    if (turns[0]?.role !== 'system') turns.unshift({ role: 'system', fragments: [] })
    appendFragments(turns[0] as Turn, [escapeText(toolPrompt)])
  }
  return turns.map(serializeTurn)
}
