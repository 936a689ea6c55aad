import { asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { getArgumentsObject, type HistoryCall, type HistoryMessage } from '../from-chat/history.js'
import { concatTexts, type Text } from '../to-chat/json-strings.js'
import { translateParts } from './content.js'

interface Turn {
  role: 'user' | 'assistant'
  /** The `tool_result` blocks, which must precede all others. */
  results: JsonObject[]
  blocks: JsonObject[]
}

export interface TranslatedHistory {
  system: JsonObject[]
  messages: JsonObject[]
  hasPrefill: boolean
  /** The request continues a tool turn that does not start with signed thinking. */
  lacksThinking: boolean
}

/** Omitting an empty user turn would turn the preceding response into a prefill. */
const EMPTY_TURN_BLOCKS = [{ type: 'text', text: '(empty message)' }]

/** Streamed entries may be fragments, of which the last has the signature. Unsigned text is omitted. */
function translateReasoning(details: readonly JsonObject[]): JsonObject[] {
  const blocks: JsonObject[] = []
  let thinking = ''
  for (const { type, text, signature, data } of details) {
    if (type === 'reasoning.encrypted' && data) blocks.push({ type: 'redacted_thinking', data })
    if (type !== 'reasoning.text') continue
    thinking += asString(text)
    if (!signature) continue
    blocks.push({ type: 'thinking', thinking, signature })
    thinking = ''
  }
  return blocks
}

const translateCall = (call: HistoryCall): JsonObject => ({
  type: 'tool_use',
  id: call.id,
  name: call.name,
  input: call.isCustom ? { input: call.input ?? '' } : getArgumentsObject(call),
})

/** Only the newest models accept a `system` message within the conversation. */
const tagSystemBlock = (block: JsonObject): JsonObject => ({
  ...block,
  text: concatTexts('<system>\n', block.text as Text, '\n</system>'),
})

/** Messages rejects a prefill that ends in whitespace. */
function trimPrefill({ blocks }: Turn): void {
  const block = blocks.at(-1)
  if (block?.text instanceof RawJson) block.text = asString(block.text.value).trimEnd()
}

export function translateHistory(history: readonly HistoryMessage[]): TranslatedHistory {
  const system: JsonObject[] = []
  const turns: Turn[] = []

  function appendBlocks(role: Turn['role'], blocks: readonly JsonObject[]): Turn {
    const lastTurn = turns.at(-1)
    const turn: Turn = lastTurn?.role === role ? lastTurn : { role, results: [], blocks: [] }
    if (turn !== lastTurn) turns.push(turn)
    for (const block of blocks) turn.blocks.push(block)
    return turn
  }

  for (const message of history) {
    const blocks = translateParts(message.parts)
    if (message.role === 'tool') {
      const content = blocks.length ? blocks : undefined
      appendBlocks('user', []).results.push({ type: 'tool_result', tool_use_id: message.call.id, content })
    } else if (message.role === 'assistant') {
      const output = [...blocks, ...message.calls.map(translateCall)]
      if (output.length) appendBlocks('assistant', [...translateReasoning(message.reasoningDetails), ...output])
    } else if (message.role === 'user') appendBlocks('user', blocks)
    else if (!turns.length) for (const block of blocks) system.push(block)
    else if (blocks.length) appendBlocks('user', blocks.map(tagSystemBlock))
  }

  // Messages requires a turn, so a conversation of only system messages becomes the user turn.
  if (!turns.length && system.length) appendBlocks('user', system.splice(0).map(tagSystemBlock))
  const lastTurn = turns.at(-1)
  if (!lastTurn) throw createFieldError('messages', 'must have a message with content')
  const hasPrefill = lastTurn.role === 'assistant'
  if (hasPrefill) trimPrefill(lastTurn)
  const loopStart = turns.findLastIndex(({ role, results }) => role === 'user' && !results.length) + 1
  return {
    system,
    messages: turns.map(({ role, results, blocks }) => ({
      role,
      content: results.length || blocks.length ? [...results, ...blocks] : EMPTY_TURN_BLOCKS,
    })),
    hasPrefill,
    lacksThinking: lastTurn.results.length > 0 && !asString(turns[loopStart]?.blocks[0]?.type).endsWith('thinking'),
  }
}
