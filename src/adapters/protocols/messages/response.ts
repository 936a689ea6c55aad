import { asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { Choice, FinishReason, ToolCall } from '../../../core/model/choice.js'
import type { ModelResponse, SelectedChoice, Usage } from '../../../core/model/protocol.js'
import { parseUsage } from '../../../core/model/usage.js'
import { ProviderError } from '../provider-error.js'
import {
  buildTextBlock,
  buildToolUseBlock,
  createEmptyMessage,
  getBlockType,
  isHostedToolType,
  isObjectText,
  isSignedThinking,
  isThinkingType,
} from './blocks.js'

export const EMPTY_USAGE = { input_tokens: 0, output_tokens: 0 }

function parseFinishReason(stopReason: unknown): FinishReason {
  if (stopReason === 'max_tokens' || stopReason === 'model_context_window_exceeded') return 'length'
  if (stopReason === 'refusal') return 'declined'
  return stopReason ? 'stop' : 'unknown'
}

/** `input_tokens` excludes the tokens that were read from the cache or written to it. */
function parseMessagesUsage(value: unknown): Usage | undefined {
  const usage = parseUsage(value, 'input_tokens', 'output_tokens')
  const { cache_read_input_tokens, cache_creation_input_tokens, estimated } = asObject(value)
  if (usage && estimated === true) usage.isEstimated = true
  for (const count of [cache_read_input_tokens, cache_creation_input_tokens])
    if (usage && Number.isSafeInteger(count)) usage.input += Math.max(asNumber(count) ?? 0, 0)
  return usage
}

/** A string in `input` is the text of the arguments. If it holds an object, only its encoding needs a fix. */
function parseToolUse({ fields: { id, name, input, toolset_name } }: RawJson, itemIndex: number): ToolCall {
  const encodedText = input && !input.isObject && typeof input.value === 'string' ? input.value : undefined
  return {
    kind: 'function',
    id: asString(id?.value),
    name: asString(name?.value),
    namespace: asString(toolset_name?.value) || undefined,
    arguments: encodedText ?? input?.text ?? '',
    isUnquoted: encodedText !== undefined && isObjectText(encodedText),
    itemIndex,
  }
}

export function parseMessagesResponse(body: RawJson): ModelResponse {
  const { content, stop_reason, usage } = body.fields
  if (!content?.isArray) throw ProviderError.fromBody(body.value) ?? new ProviderError('`content` is not an array')

  const stopReason = stop_reason?.value
  const calls: ToolCall[] = []
  const choice: Choice = { text: '', calls, finish: parseFinishReason(stopReason) }
  let hasSignedReasoning = false
  for (const [itemIndex, block] of content.items.entries()) {
    const type = getBlockType(block)
    if (type === 'text') choice.text += asString(block.fields.text?.value)
    else if (type === 'tool_use') calls.push(parseToolUse(block, itemIndex))
    else if (isThinkingType(type)) hasSignedReasoning ||= isSignedThinking(block)
    else {
      choice.hasOtherOutput = true
      choice.ranHostedTool ||= isHostedToolType(type)
    }
  }
  if (!calls.length && !choice.text.trim())
    choice.reasoning = content.items.map(({ fields }) => asString(fields.thinking?.value)).join('')
  if (stopReason === 'tool_use') choice.reportsCalls = true
  if (stopReason === 'schema_enforcement_failed') choice.isMalformed = true
  if ((stopReason === 'pause_turn' || stopReason === 'server_timeout') && !calls.length) choice.isPaused = true
  if (stopReason === 'compaction' && !calls.length && !choice.text) choice.isCompaction = true
  return { body, choices: [choice], usage: parseMessagesUsage(usage?.value), hasSignedReasoning }
}

export const buildMessagesTextResponse = (text: string, model: string): RawJson =>
  RawJson.of({ ...createEmptyMessage(model), content: text ? [buildTextBlock(text)] : [] })

/**
 * Text blocks that are still a prefix of `text` are unchanged, and the next one takes the remainder. A blank remainder
 * is omitted, because the API rejects a blank text block in the client's next request.
 */
function rewriteText(blocks: readonly RawJson[], text: string): unknown[] {
  const lastTextIndex = blocks.findLastIndex((block) => getBlockType(block) === 'text')
  let remainingText = text
  const rewritten = blocks.flatMap((block, index): unknown[] => {
    if (getBlockType(block) !== 'text') return [block]
    const originalText = asString(block.fields.text?.value)
    const blockText = index < lastTextIndex && remainingText.startsWith(originalText) ? originalText : remainingText
    remainingText = remainingText.slice(blockText.length)
    if (blockText === originalText && blockText) return [block]
    return blockText.trim() ? [{ ...block.fields, text: blockText }] : []
  })
  return remainingText.trim() ? [...rewritten, buildTextBlock(remainingText)] : rewritten
}

function resolveStopReason(stopReason: unknown, { calls, finish }: Choice): unknown {
  if (finish === 'length' || finish === 'declined') return stopReason
  if (calls.length) return 'tool_use'
  return !stopReason || stopReason === 'tool_use' ? 'end_turn' : stopReason
}

export function buildMessagesResponseFields(choices: readonly SelectedChoice[], base: ModelResponse): JsonObject {
  const { fields } = base.body
  const [original] = base.choices
  const choice = choices[0]?.choice ?? original
  if (!choice) return { ...fields }

  const blocks = [...(fields.content?.items ?? [])]
  const extractedCalls: JsonObject[] = []
  const removedIndexes = new Set(original?.calls.map(({ itemIndex }) => itemIndex))
  for (const call of choice.calls) {
    removedIndexes.delete(call.itemIndex)
    const block = buildToolUseBlock(call)
    if (call.itemIndex === undefined) extractedCalls.push(block)
    else blocks[call.itemIndex] = RawJson.of({ ...blocks[call.itemIndex]?.fields, ...block })
  }
  // These signatures cover a prompt that is not the client's history, so its next request would be rejected.
  const retained = blocks.filter(
    (block, index) => !removedIndexes.has(index) && !(base.isPromptRevised && isSignedThinking(block)),
  )
  const stopReason = resolveStopReason(fields.stop_reason?.value, choice)
  return {
    ...fields,
    content: [...(choice.text === original?.text ? retained : rewriteText(retained, choice.text)), ...extractedCalls],
    stop_reason: stopReason,
    stop_sequence: stopReason === 'stop_sequence' ? fields.stop_sequence : null,
    usage: fields.usage ?? EMPTY_USAGE,
  }
}
