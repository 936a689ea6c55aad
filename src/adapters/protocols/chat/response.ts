import { randomUUID } from 'node:crypto'
import { asArray, asObject, asString, isJsonObject, type JsonObject, mergeObjects } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { Choice, FinishReason, ToolCall } from '../../../core/model/choice.js'
import type { ModelResponse, SelectedChoice } from '../../../core/model/protocol.js'
import { parseUsage } from '../../../core/model/usage.js'
import { ProviderError } from '../provider-error.js'
import { getContentText } from '../request-fields.js'

/** `finish_reason` values of OpenAI and of compatible servers. */
const WIRE_REASONS = {
  stop: ['stop', 'tool_calls', 'function_call', 'eos', 'eos_token', 'end_turn', 'stop_sequence', 'tool_use'],
  length: ['length', 'model_length', 'max_tokens'],
  declined: ['refusal'],
  cut: ['error', 'abort', 'insufficient_system_resource'],
}
const FINISH_REASONS = new Map(
  Object.entries(WIRE_REASONS).flatMap(([finish, reasons]) =>
    reasons.map((reason) => [reason, finish as FinishReason]),
  ),
)

/** Gemini appends the filter's category, as in `content_filter: PROHIBITED_CONTENT`. */
const isContentFilter = (reason: unknown): reason is string => /^content_filter/i.test(asString(reason))

const parseFinishReason = (reason: unknown): FinishReason =>
  isContentFilter(reason) ? 'declined' : (FINISH_REASONS.get(asString(reason).toLowerCase()) ?? 'unknown')

export const isNormalFinish = (reason: unknown): boolean => /^(stop|unknown)$/.test(parseFinishReason(reason))

/** Returns `callsReason`, unless `reason` reports a content filter, a truncation or an error. */
export const selectCallsFinishReason = (reason: unknown, callsReason: string): string =>
  isNormalFinish(reason) ? callsReason : asString(reason)

export function validateToolCallsField({ tool_calls }: JsonObject): void {
  if (isJsonObject(tool_calls) && Object.keys(tool_calls).length)
    throw new ProviderError('`tool_calls` is an object, expected an array')
}

export const getRawCallArguments = (message: RawJson | undefined, index: number): RawJson | undefined =>
  message?.fields.tool_calls?.items[index]?.fields.function?.fields.arguments

function parseCall(
  call: JsonObject,
  kind: ToolCall['kind'],
  index: number,
  getRawArguments: () => RawJson | undefined,
): ToolCall {
  const details = kind === 'legacy' ? call : asObject(call[kind])
  const input = (kind === 'custom' ? details.input : details.arguments) ?? ''
  const isUnquoted = typeof input !== 'string'
  const text = isUnquoted ? (getRawArguments()?.text ?? '') : input
  return { kind, id: asString(call.id), name: asString(details.name), arguments: text, isUnquoted, itemIndex: index }
}

function parseCalls(message: JsonObject, getRawMessage: () => RawJson | undefined): ToolCall[] {
  validateToolCallsField(message)
  const calls = asArray(message.tool_calls).map((item, index) => {
    const call = asObject(item)
    const isCustom = isJsonObject(call.custom) && (call.type === 'custom' || !call.function)
    return parseCall(call, isCustom ? 'custom' : 'function', index, () => getRawCallArguments(getRawMessage(), index))
  })
  // Some servers repeat a call of `tool_calls` in `function_call`, or send an empty `function_call`.
  const legacy = asObject(message.function_call)
  if (legacy.name && !calls.some((call) => call.name === legacy.name && call.arguments === legacy.arguments))
    calls.push(parseCall(legacy, 'legacy', 0, () => getRawMessage()?.fields.function_call?.fields.arguments))
  return calls
}

function parseChoice(choice: unknown, getRawMessage: () => RawJson | undefined): Choice {
  const { message, finish_reason } = asObject(choice)
  const finish = parseFinishReason(finish_reason)
  const isMalformed = /malformed_function_call/i.test(asString(finish_reason))
  if (!isJsonObject(message) && finish !== 'declined' && !isMalformed)
    throw ProviderError.fromBody(choice) ?? new ProviderError('`choices[].message` is missing')
  const fields = asObject(message)
  return {
    text: isJsonObject(fields.content) ? (getRawMessage()?.fields.content?.text ?? '') : getContentText(fields.content),
    calls: parseCalls(fields, getRawMessage),
    finish: fields.refusal && finish !== 'cut' ? 'declined' : finish,
    isMalformed,
    reportsCalls: finish_reason === 'tool_calls' || finish_reason === 'function_call',
    reasoning: asString(fields.reasoning_content) || asString(fields.reasoning) || undefined,
    hasOtherOutput: isJsonObject(fields.audio) || asArray(fields.images).length > 0,
  }
}

export function parseChatResponse(body: RawJson): ModelResponse {
  const { choices, usage } = asObject(body.value)
  if (!asArray(choices).length)
    throw ProviderError.fromBody(body.value) ?? new ProviderError('`choices` is missing or empty')
  const getRawMessage = (index: number) => body.fields.choices?.items[index]?.fields.message
  return {
    body,
    choices: asArray(choices).map((choice, index) => parseChoice(choice, () => getRawMessage(index))),
    usage: parseUsage(usage, 'prompt_tokens', 'completion_tokens'),
  }
}

export const createCompletionHeader = (model: string) => ({
  id: `chatcmpl-${randomUUID()}`,
  object: 'chat.completion',
  created: Math.floor(Date.now() / 1000),
  model,
})

export const buildChatTextResponse = (content: string, model: string): RawJson =>
  RawJson.of({ ...createCompletionHeader(model), choices: [{ index: 0, message: { role: 'assistant', content } }] })

export const getRawChoice = ({ response, index }: SelectedChoice): RawJson | undefined =>
  response.body.fields.choices?.items[index]

/** Serializes a call, and keeps the other fields of the upstream's `wire` object. */
export function serializeCall({ kind, id, name, arguments: text }: ToolCall, wire?: RawJson): JsonObject {
  const type = kind === 'custom' ? kind : 'function'
  const details = { ...wire?.fields[type]?.fields, name, [kind === 'custom' ? 'input' : 'arguments']: text }
  return { ...wire?.fields, ...(wire && type === 'custom' && { function: undefined }), id, type, [type]: details }
}

function rewriteContent(content: RawJson | undefined, { text, calls }: Choice): unknown {
  if (!content?.isArray) return text || (calls.length ? null : '')
  const nonTextParts = content.items.filter(({ fields }) => !fields.text)
  return text ? [...nonTextParts, { type: 'text', text }] : nonTextParts
}

function rewriteChoice(selected: SelectedChoice, index: number): JsonObject {
  const { choice } = selected
  const original = selected.response.choices[selected.index]
  const fields = getRawChoice(selected)?.fields ?? {}
  if (choice === original) return { ...fields, index }

  const wire = fields.message?.fields ?? {}
  const wireCalls = wire.tool_calls?.items ?? []
  const legacy = choice.calls.find(({ kind }) => kind === 'legacy')
  const calls = choice.calls
    .filter((call) => call !== legacy)
    .map((call) => serializeCall(call, wireCalls[call.itemIndex ?? -1]))
  const isSameText = choice.text === original?.text
  const message = mergeObjects(wire, {
    content: isSameText ? wire.content : rewriteContent(wire.content, choice),
    tool_calls: calls.length ? calls : wire.tool_calls,
    function_call: legacy ? serializeCall(legacy).function : calls.length ? undefined : wire.function_call,
  })
  const callsReason = calls.length ? 'tool_calls' : legacy && 'function_call'
  return mergeObjects(fields, {
    index,
    message,
    logprobs: isSameText ? fields.logprobs : fields.logprobs && null,
    finish_reason: callsReason
      ? selectCallsFinishReason(fields.finish_reason?.value, callsReason)
      : (fields.finish_reason ?? 'stop'),
  })
}

export const buildChatResponseFields = (choices: readonly SelectedChoice[], base: ModelResponse): JsonObject =>
  mergeObjects(base.body.fields, { choices: choices.map(rewriteChoice) })
