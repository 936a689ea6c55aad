import { asNumber, asObject, asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import {
  buildCompletion,
  buildUsage,
  type Completion,
  type OutputCall,
  type ResponseOptions,
} from '../from-chat/completion.js'

export const REASONING_FORMAT = 'anthropic-claude-v1'

const FINISH_REASONS = new Map<unknown, string>([
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['refusal', 'content_filter'],
  // The output is incomplete or invalid, so it must fail validation.
  ['pause_turn', 'error'],
  ['server_timeout', 'error'],
  ['schema_enforcement_failed', 'error'],
])

export const translateStopReason = (reason: unknown): string => FINISH_REASONS.get(reason) ?? 'stop'

/** `input_tokens` excludes cached tokens, and `prompt_tokens` includes them. */
export function translateUsage(usage: JsonObject): JsonObject | undefined {
  const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens } = usage
  if (input_tokens === undefined && output_tokens === undefined) return undefined
  const promptTokens = [input_tokens, cache_read_input_tokens, cache_creation_input_tokens]
    .map((count) => asNumber(count) ?? 0)
    .reduce((sum, count) => sum + count)
  const reasoningTokens = asObject(usage.output_tokens_details).thinking_tokens
  return buildUsage(promptTokens, output_tokens, cache_read_input_tokens, reasoningTokens)
}

/** Returns undefined for a block that the client cannot replay. */
export function buildReasoningDetail(
  block: JsonObject,
  index: number,
  options: ResponseOptions,
): JsonObject | undefined {
  // The signature covers a prompt that is not the client's history, so its next request would be rejected.
  if (options.isPromptRevised) return undefined
  const { type, thinking, signature, data } = block
  if (type === 'redacted_thinking') return { type: 'reasoning.encrypted', data, format: REASONING_FORMAT, index }
  if (type !== 'thinking' || !signature) return undefined
  return { type: 'reasoning.text', text: asString(thinking), signature, format: REASONING_FORMAT, index }
}

/** A custom tool's call stays a function call, which validation rejects, unless its only argument is a string `input`. */
export function buildCall({ id, name }: JsonObject, argumentsText: string, options: ResponseOptions): OutputCall {
  if (options.customToolNames?.has(asString(name))) {
    const { input, ...otherArguments } = asObject(parseJson(argumentsText))
    if (typeof input === 'string' && !Object.keys(otherArguments).length) return { id, name, isCustom: true, input }
  }
  return { id, name, isCustom: false, input: argumentsText }
}

/** A string `input` is the text of arguments that the server could not parse. */
export function getArgumentsText(block: RawJson | undefined): string {
  const input = block?.fields.input
  return input?.isString ? asString(input.value) : (input?.text ?? '{}')
}

/** Returns any other body than a message unchanged, so that the Chat protocol reports it. */
export function translateResponse(body: RawJson, options: ResponseOptions): RawJson {
  const { content, model, stop_reason, usage } = asObject(body.value)
  if (!Array.isArray(content)) return body
  const completion: Completion = {
    text: '',
    reasoning: '',
    reasoningDetails: [],
    calls: [],
    finishReason: translateStopReason(stop_reason),
    usage: translateUsage(asObject(usage)),
  }
  for (const [index, block] of content.map(asObject).entries()) {
    if (block.type === 'text') completion.text += asString(block.text)
    else if (block.type === 'thinking') completion.reasoning += asString(block.thinking)
    else if (block.type === 'tool_use')
      completion.calls.push(buildCall(block, getArgumentsText(body.fields.content?.items[index]), options))
    const detail = buildReasoningDetail(block, index, options)
    if (detail) completion.reasoningDetails.push(detail)
  }
  return buildCompletion(completion, model, options)
}
