// Classifies and builds Responses output items.
import { randomUUID } from 'node:crypto'
import { asString, type JsonObject } from '../../../core/json/plain.js'
import type { ToolCall } from '../../../core/model/choice.js'

/** Built-in tool calls that the client executes. The provider has already executed every other `*_call` item. */
const CLIENT_CALL_TYPE = /^(computer|local_shell|shell|apply_patch)_call$|^mcp_approval_request$/

const ID_PREFIXES = new Map<unknown, string>([
  ['message', 'msg'],
  ['reasoning', 'rs'],
  ['function_call', 'fc'],
  ['custom_tool_call', 'ctc'],
])

/** Tells emend's ids from an upstream's without a lookup. Stored ids contain it, so it must not change. */
export const GENERATED_ID_MARKER = '_emend'
const GENERATED_ID = new RegExp(`^[a-z]{1,16}${GENERATED_ID_MARKER}[\\da-f]{32}$`)

export const generateId = (prefix: string): string => prefix + GENERATED_ID_MARKER + randomUUID().replaceAll('-', '')

export const isGeneratedId = (id: unknown): boolean => GENERATED_ID.test(asString(id))

/** OpenAI rejects a replayed item whose id lacks the prefix of its type. */
export const generateItemId = (type: unknown): string => generateId(ID_PREFIXES.get(type) ?? 'item')

/** An absent namespace, an empty one and `functions` all name the default namespace, which is `undefined`. */
export const normalizeNamespace = (namespace: unknown): string | undefined =>
  namespace === 'functions' ? undefined : asString(namespace) || undefined

export function parseCallItem({
  type,
  name,
  namespace,
  execution,
}: JsonObject): Pick<ToolCall, 'kind' | 'name' | 'namespace'> | undefined {
  if (type === 'function_call' || type === 'custom_tool_call') {
    const kind = type === 'function_call' ? 'function' : 'custom'
    return { kind, name: asString(name), namespace: normalizeNamespace(namespace) }
  }
  const isRunByClient = CLIENT_CALL_TYPE.test(asString(type)) || (type === 'tool_search_call' && execution === 'client')
  return isRunByClient ? { kind: 'builtin', name: asString(type).replace(/_(call|approval_request)$/, '') } : undefined
}

export const isHostedToolCall = (item: JsonObject): boolean =>
  item.type === 'shell_call_output' || (asString(item.type).endsWith('_call') && !parseCallItem(item))

/** Whether an item is a message of the final answer, as opposed to `phase: commentary`. */
export const isAnswerMessage = ({ type, phase }: JsonObject): boolean => type === 'message' && phase !== 'commentary'

/** The name of a call's input field, and the type prefix of the events that stream it. */
export const getCallInputNames = (type: unknown) =>
  type === 'custom_tool_call'
    ? ({ field: 'input', events: 'response.custom_tool_call_input' } as const)
    : ({ field: 'arguments', events: 'response.function_call_arguments' } as const)

export const buildTextPart = (text: string): JsonObject => ({ type: 'output_text', text, annotations: [] })

export const buildMessageItem = (text: string): JsonObject => ({
  type: 'message',
  id: generateItemId('message'),
  role: 'assistant',
  status: 'completed',
  content: [buildTextPart(text)],
})

export const createEmptyResponse = (model: string): JsonObject => ({
  id: generateId('resp'),
  object: 'response',
  created_at: Math.floor(Date.now() / 1000),
  model,
  status: 'in_progress',
  output: [],
})
