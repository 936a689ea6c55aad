import { asArray, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { Choice, FinishReason, ToolCall } from '../../../core/model/choice.js'
import type { ModelResponse, SelectedChoice } from '../../../core/model/protocol.js'
import { parseUsage } from '../../../core/model/usage.js'
import { ProviderError } from '../provider-error.js'
import { getContentText } from '../request-fields.js'
import {
  buildMessageItem,
  createEmptyResponse,
  generateItemId,
  getCallInputNames,
  isAnswerMessage,
  isHostedToolCall,
  normalizeNamespace,
  parseCallItem,
} from './items.js'

function parseFinishReason({ status, incomplete_details }: JsonObject): FinishReason {
  if (status === 'completed') return 'stop'
  if (status === 'incomplete') return asObject(incomplete_details).reason === 'content_filter' ? 'declined' : 'length'
  return status ? 'cut' : 'unknown'
}

export function parseResponsesResponse(body: RawJson): ModelResponse {
  const response = asObject(body.value)
  if (!Array.isArray(response.output) || response.status === 'failed')
    throw ProviderError.fromBody(response) ?? new ProviderError('`output` is not an array, or `status` is "failed"')

  const calls: ToolCall[] = []
  const choice: Choice = {
    text: '',
    calls,
    finish: parseFinishReason(response),
    ranHostedTool: false,
    hasOtherOutput: false,
  }
  let hasCompactionItem = false
  for (const [itemIndex, item] of response.output.map(asObject).entries()) {
    const call = parseCallItem(item)
    if (call) {
      const { field } = getCallInputNames(item.type)
      const input = call.kind === 'builtin' ? '' : (item[field] ?? '')
      const isUnquoted = typeof input !== 'string'
      const text = isUnquoted ? (body.fields.output?.items[itemIndex]?.fields[field]?.text ?? '') : input
      calls.push({ ...call, id: asString(item.call_id), arguments: text, isUnquoted, itemIndex })
      if (item.status === 'incomplete' && choice.finish === 'stop') choice.finish = 'length'
    } else if (isAnswerMessage(item)) {
      choice.text += getContentText(item.content)
      const hasRefusal = asArray(item.content).some((part) => asObject(part).type === 'refusal')
      if (hasRefusal && choice.finish !== 'cut') choice.finish = 'declined'
    } else if (item.type === 'reasoning') {
      choice.reasoning = (choice.reasoning ?? '') + (getContentText(item.content) || getContentText(item.summary))
    } else if (item.type !== 'mcp_list_tools') {
      choice.hasOtherOutput = true
      hasCompactionItem ||= item.type === 'compaction'
      choice.ranHostedTool ||= isHostedToolCall(item)
    }
  }
  if (hasCompactionItem && !choice.text && !calls.length) choice.isCompaction = true
  return { body, choices: [choice], usage: parseUsage(response.usage, 'input_tokens', 'output_tokens') }
}

export const buildResponsesTextResponse = (text: string, model: string): RawJson =>
  RawJson.of({ ...createEmptyResponse(model), status: undefined, output: [buildMessageItem(text)] })

export function serializeCallItem({ kind, id, name, namespace, arguments: text }: ToolCall): JsonObject {
  const type = kind === 'custom' ? 'custom_tool_call' : 'function_call'
  return { type, call_id: id, name, namespace, [getCallInputNames(type).field]: text }
}

/**
 * Distributes `text` over the answer's parts. Parts that are still a prefix of `text` are unchanged. The remainder goes
 * to the next part if there are calls, and otherwise to the last part, where models put the final answer.
 */
function rewriteText(items: readonly RawJson[], { text, calls }: Choice): unknown[] {
  const getAnswerParts = (item: RawJson) =>
    isAnswerMessage(asObject(item.value)) ? (item.fields.content?.items ?? []) : []
  let remainingPartCount = items.flatMap(getAnswerParts).filter(({ fields }) => fields.text).length
  let remainingText = text
  const rewritePart = (part: RawJson): unknown[] => {
    if (!part.fields.text) return [part]
    const originalText = asString(part.fields.text.value)
    const isLast = --remainingPartCount === 0
    const partText =
      !isLast && remainingText.startsWith(originalText) ? originalText : isLast || calls.length ? remainingText : ''
    remainingText = remainingText.slice(partText.length)
    if (partText === originalText) return [part]
    return partText ? [{ ...part.fields, text: partText, logprobs: part.fields.logprobs && [] }] : []
  }
  const rewritten = items.flatMap((item): unknown[] => {
    if (!isAnswerMessage(asObject(item.value))) return [item]
    const content = getAnswerParts(item).flatMap(rewritePart)
    return content.length ? [{ ...item.fields, content }] : []
  })
  return remainingText ? [...rewritten, buildMessageItem(remainingText)] : rewritten
}

/** Keeps the upstream's spelling of the default namespace. */
function rewriteCallItem(call: ToolCall, item: RawJson | undefined): RawJson {
  const rawNamespace = item?.fields.namespace
  const namespace = normalizeNamespace(rawNamespace?.value) === call.namespace ? rawNamespace : call.namespace
  const isConverted = call.kind === 'custom' && item?.fields.type?.value === 'function_call'
  const convertedFields = isConverted && { id: generateItemId('custom_tool_call'), arguments: undefined }
  return RawJson.of({ ...item?.fields, ...serializeCallItem(call), ...convertedFields, namespace })
}

export function buildResponsesResponseFields(choices: readonly SelectedChoice[], base: ModelResponse): JsonObject {
  const { fields } = base.body
  const [original] = base.choices
  const choice = choices[0]?.choice
  if (!choice || choice === original) return { ...fields }

  const allItems = [...(fields.output?.items ?? [])]
  const removedIndexes = new Set(original?.calls.map(({ itemIndex }) => itemIndex))
  const extractedCalls: JsonObject[] = []
  for (const call of choice.calls) {
    removedIndexes.delete(call.itemIndex)
    if (call.kind === 'builtin') continue
    if (call.itemIndex === undefined) {
      const item = serializeCallItem(call)
      extractedCalls.push({ ...item, id: generateItemId(item.type), status: 'completed' })
    } else allItems[call.itemIndex] = rewriteCallItem(call, allItems[call.itemIndex])
  }
  const items = allItems.filter((_, index) => !removedIndexes.has(index))
  return {
    ...fields,
    status: fields.status ?? 'completed',
    output: [...(choice.text === original?.text ? items : rewriteText(items, choice)), ...extractedCalls],
    output_text: fields.output_text && choice.text,
  }
}
