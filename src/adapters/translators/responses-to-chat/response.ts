import { generateCallId } from '../../../core/contract/calls.js'
import { isJsonObject, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { buildTextPart, createEmptyResponse, generateItemId } from '../../protocols/responses/items.js'
import type { CallBlock, OutputBlock, OutputSummary, TextBlock, TokenCounts } from '../to-chat/output.js'
import { wrapReasoningState } from '../to-chat/reasoning-state.js'
import type { TranslationContext } from '../to-chat/request.js'

const INCOMPLETE_REASONS = new Map([
  ['length', 'max_output_tokens'],
  ['declined', 'content_filter'],
])

/** Returns undefined unless `text` is an object whose only member is the string `input`: another would be lost. */
function parseCustomInput(text: string): string | undefined {
  const literal = /^\s*\{\s*"input"\s*:(.*)\}\s*$/s.exec(text)?.[1]
  const input = literal && parseJson(literal)
  return typeof input === 'string' ? input : undefined
}

/** A call whose arguments do not fit its tool's item type stays a `function_call`, which the contract rejects. */
function buildCallItem(block: CallBlock, { toolTable }: TranslationContext): JsonObject {
  const { call } = block
  const tool = toolTable.findByChatName(call.name)
  // The contract supplies a missing id only for function and custom calls.
  if (tool?.kind === 'tool_search') block.id ||= generateCallId()
  const call_id = block.id
  const { name, namespace } = tool ?? call
  const text = call.arguments
  const input = call.kind === 'custom' ? text : tool?.kind === 'custom' ? parseCustomInput(text) : undefined
  if (input !== undefined) return { type: 'custom_tool_call', call_id, name, namespace, input }
  if (tool?.kind === 'tool_search' && isJsonObject(parseJson(text)))
    return {
      type: 'tool_search_call',
      call_id,
      execution: 'client',
      arguments: RawJson.fromText(text),
    }
  const isJsonValue = call.isUnquoted && parseJson(text) !== undefined
  return { type: 'function_call', call_id, name, namespace, arguments: isJsonValue ? RawJson.fromText(text) : text }
}

export function buildContentPart({ kind, text }: TextBlock): JsonObject {
  if (kind === 'text') return buildTextPart(text)
  return kind === 'refusal' ? { type: 'refusal', refusal: text } : { type: 'reasoning_text', text }
}

/** The item of `block` so far, without `id` and `status`. */
export function buildItemFields(block: OutputBlock, context: TranslationContext): JsonObject {
  if (block.kind === 'call') return buildCallItem(block, context)
  const content = block.text ? [buildContentPart(block)] : []
  if (block.kind !== 'reasoning') return { type: 'message', role: 'assistant', content }
  return { type: 'reasoning', summary: [], content, encrypted_content: block.state && wrapReasoningState(block.state) }
}

function buildUsage({ input, cached, output, reasoning }: TokenCounts): JsonObject {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  }
}

/** Echoes the request's settings. `tools` and `instructions` are large, so a stream has them only in its last event. */
export const createResponseHeader = (model: string, { fields, options }: TranslationContext): JsonObject => ({
  ...createEmptyResponse(model),
  error: null,
  incomplete_details: null,
  max_output_tokens: fields.max_output_tokens ?? null,
  metadata: fields.metadata ?? {},
  parallel_tool_calls: fields.parallel_tool_calls?.value ?? true,
  previous_response_id: options.previousResponseId ?? null,
  reasoning: fields.reasoning,
  temperature: fields.temperature ?? null,
  text: fields.text,
  tool_choice: fields.tool_choice?.value ?? 'auto',
  top_p: fields.top_p ?? null,
})

/** The fields that only a finished response has. `items` are those of `blocks`, each with its `id`. */
export function buildFinalFields(
  items: readonly JsonObject[],
  blocks: readonly OutputBlock[],
  { finish, tokenCounts }: OutputSummary,
  { fields }: TranslationContext,
): JsonObject {
  // A refusal is a completed response. Only a content filter makes it incomplete.
  const isRefusal = finish === 'declined' && blocks.some(({ kind }) => kind === 'refusal')
  const reason = isRefusal ? undefined : INCOMPLETE_REASONS.get(finish)
  const status = reason ? 'incomplete' : finish === 'cut' ? 'cancelled' : 'completed'
  const getItemStatus = (index: number) =>
    status !== 'completed' && index === items.length - 1 ? 'incomplete' : 'completed'
  return {
    status,
    incomplete_details: reason ? { reason } : null,
    instructions: fields.instructions ?? null,
    output: items.map((item, index) => ({ ...item, status: getItemStatus(index) })),
    store: fields.store?.value !== false,
    tools: fields.tools?.isArray ? fields.tools : [],
    usage: tokenCounts && buildUsage(tokenCounts),
  }
}

export function buildResponse(
  blocks: readonly OutputBlock[],
  summary: OutputSummary,
  context: TranslationContext,
): JsonObject {
  const items = blocks.map((block) => {
    const item = buildItemFields(block, context)
    return { id: generateItemId(item.type), ...item }
  })
  return { ...createResponseHeader(summary.model, context), ...buildFinalFields(items, blocks, summary, context) }
}
