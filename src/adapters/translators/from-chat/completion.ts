// Writes a Chat completion, whole or as chunks.
import { asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { SseEvent } from '../../../core/model/translator.js'
import { createCompletionHeader } from '../../protocols/chat/response.js'
import type { Fields } from '../to-chat/json-strings.js'
import type { ToolSettings } from './tools.js'

/** What the request determines about its response. */
export interface ResponseOptions {
  model: string
  isLegacy: boolean
  includesUsage: boolean
  isPromptRevised?: boolean | undefined
  /** Custom tools that the upstream sees as functions. */
  customToolNames?: ReadonlySet<string> | undefined
}

export interface OutputCall {
  id: unknown
  name: unknown
  isCustom: boolean
  input: string
}

export interface Completion {
  text: string
  refusal?: string
  reasoning: string
  reasoningDetails: JsonObject[]
  calls: OutputCall[]
  logprobs?: unknown[]
  finishReason: string
  usage: JsonObject | undefined
}

export const readResponseOptions = (fields: Fields, { isLegacy }: ToolSettings): ResponseOptions => ({
  model: asString(fields.model?.value),
  isLegacy,
  includesUsage: asObject(fields.stream_options?.value).include_usage === true,
})

export function buildUsage(
  promptTokens: number,
  outputTokens: unknown,
  cachedTokens: unknown,
  reasoningTokens: unknown,
): JsonObject {
  const completionTokens = asNumber(outputTokens) ?? 0
  return {
    prompt_tokens: promptTokens,
    completion_tokens: completionTokens,
    total_tokens: promptTokens + completionTokens,
    prompt_tokens_details: { cached_tokens: asNumber(cachedTokens) ?? 0 },
    ...(typeof reasoningTokens === 'number' && { completion_tokens_details: { reasoning_tokens: reasoningTokens } }),
  }
}

const serializeCall = ({ id, name, isCustom, input }: OutputCall): JsonObject =>
  isCustom
    ? { id, type: 'custom', custom: { name, input } }
    : { id, type: 'function', function: { name, arguments: input } }

function selectFinishReason(reason: string, callCount: number, { isLegacy }: ResponseOptions): string {
  if (reason !== 'stop' || !callCount) return reason
  return isLegacy ? 'function_call' : 'tool_calls'
}

export function buildCompletion(completion: Completion, model: unknown, options: ResponseOptions): RawJson {
  const { text, refusal, reasoning, reasoningDetails, calls, logprobs, finishReason, usage } = completion
  // Further calls under legacy `functions` stay in `tool_calls`, so that validation reports them.
  const legacyCall = options.isLegacy ? calls[0] : undefined
  const toolCalls = calls.slice(legacyCall ? 1 : 0).map(serializeCall)
  const message = {
    role: 'assistant',
    content: text || (calls.length || refusal ? null : ''),
    refusal: refusal || null,
    reasoning_content: reasoning || undefined,
    reasoning_details: reasoningDetails.length ? reasoningDetails : undefined,
    function_call: legacyCall && serializeCall(legacyCall).function,
    tool_calls: toolCalls.length ? toolCalls : undefined,
  }
  const choice = {
    index: 0,
    message,
    logprobs: logprobs?.length ? { content: logprobs, refusal: null } : null,
    finish_reason: selectFinishReason(finishReason, calls.length, options),
  }
  const header = createCompletionHeader(asString(model) || options.model)
  return RawJson.fromText(JSON.stringify({ ...header, choices: [choice], usage }))
}

/** Queues the chunks of one streamed completion. */
export class ChunkWriter {
  #events: SseEvent[] = []
  /** The JSON text that precedes `choices` in every chunk. */
  #prefix = ''
  #callCount = 0

  constructor(readonly options: ResponseOptions) {}

  takeEvents(): readonly SseEvent[] {
    const events = this.#events
    this.#events = []
    return events
  }

  start(model?: unknown): void {
    if (this.#prefix) return
    const header = { ...createCompletionHeader(asString(model) || this.options.model), object: 'chat.completion.chunk' }
    this.#prefix = `${JSON.stringify(header).slice(0, -1)},"choices":`
    this.#writeDelta('{"role":"assistant","content":""}')
  }

  writeText(field: 'content' | 'refusal' | 'reasoning_content', text: string, logprobs?: readonly unknown[]): void {
    const logprobsField = logprobs?.length ? `"logprobs":${JSON.stringify({ content: logprobs, refusal: null })},` : ''
    if (text) this.#writeDelta(`{"${field}":${JSON.stringify(text)}}`, `${logprobsField}"finish_reason":null`)
  }

  writeReasoningDetail(detail: JsonObject | undefined): void {
    if (detail) this.#writeDelta(JSON.stringify({ reasoning_details: [detail] }))
  }

  /** Returns the call's index, for `writeCallInput`. */
  startCall(call: OutputCall): number {
    this.#writeCall(this.#callCount, serializeCall(call))
    return this.#callCount++
  }

  writeCallInput(callIndex: number, isCustom: boolean, input: string): void {
    if (input) this.#writeCall(callIndex, isCustom ? { custom: { input } } : { function: { arguments: input } })
  }

  writeError(error: unknown): void {
    this.#events.push({ data: JSON.stringify({ error }) })
  }

  finish(reason: string, usage: JsonObject | undefined): void {
    this.#writeDelta('{}', `"finish_reason":"${selectFinishReason(reason, this.#callCount, this.options)}"`)
    if (usage && this.options.includesUsage)
      this.#events.push({ data: `${this.#prefix}[],"usage":${JSON.stringify(usage)}}` })
    this.#events.push({ data: '[DONE]' })
  }

  #writeCall(callIndex: number, call: JsonObject): void {
    const index = callIndex - Number(this.options.isLegacy)
    this.#writeDelta(
      JSON.stringify(index < 0 ? { function_call: call.function } : { tool_calls: [{ index, ...call }] }),
    )
  }

  #writeDelta(deltaJson: string, choiceFields = '"finish_reason":null'): void {
    this.start()
    this.#events.push({ data: `${this.#prefix}[{"index":0,"delta":${deltaJson},${choiceFields}}]}` })
  }
}
