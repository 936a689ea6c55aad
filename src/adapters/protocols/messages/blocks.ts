// Classifies and builds Messages content blocks.
import { randomUUID } from 'node:crypto'
import { asString, isJsonObject, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ToolCall } from '../../../core/model/choice.js'
import { WRAPPED_REASONING_PREFIX } from '../wrapped-reasoning.js'

/** Marks a thinking block that the client received in part. It is removed from the client's later requests. */
export const INTERRUPTED_SIGNATURE = `${WRAPPED_REASONING_PREFIX}interrupted`

export const getBlockType = (block: RawJson): string => asString(block.fields.type?.value)

export const isThinkingType = (type: unknown): boolean => type === 'thinking' || type === 'redacted_thinking'

export const isProviderSignature = (signature: unknown): boolean =>
  typeof signature === 'string' && signature !== '' && !signature.startsWith(WRAPPED_REASONING_PREFIX)

/** Whether a provider verifies the block against the prompt that precedes it. */
export function isSignedThinking(block: RawJson): boolean {
  const { signature, data } = block.fields
  return isThinkingType(getBlockType(block)) && isProviderSignature((signature ?? data)?.value)
}

/** `server_tool_use`, `mcp_tool_use` and their results. */
export const isHostedToolType = (type: string): boolean => /._tool_(use|result)$/.test(type)

export const isObjectText = (text: string): boolean => isJsonObject(parseJson(text))

/** `input` must be an object, so other text is wrapped in the form that Anthropic documents for invalid JSON. */
export const buildToolUseBlock = ({ id, name, arguments: text }: ToolCall): JsonObject => ({
  type: 'tool_use',
  id,
  name,
  input: isObjectText(text) ? RawJson.fromText(text) : text.trim() ? { INVALID_JSON: text } : {},
})

export const buildTextBlock = (text: string): JsonObject => ({ type: 'text', text })

export const createEmptyMessage = (model: string): JsonObject => ({
  id: `msg_${randomUUID().replaceAll('-', '')}`,
  type: 'message',
  role: 'assistant',
  model,
  content: [],
  stop_reason: null,
  stop_sequence: null,
})
