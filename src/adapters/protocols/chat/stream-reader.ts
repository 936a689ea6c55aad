import {
  asArray,
  asNumber,
  asObject,
  asString,
  isJsonObject,
  type JsonObject,
  mergeObjects,
} from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ModelResponse, StreamPart, StreamReader } from '../../../core/model/protocol.js'
import { ProviderError } from '../provider-error.js'
import { getContentText } from '../request-fields.js'
import { parseEventData } from '../stream-event.js'
import { EventTemplate } from './event-template.js'
import {
  createCompletionHeader,
  getRawCallArguments,
  isNormalFinish,
  parseChatResponse,
  validateToolCallsField,
} from './response.js'
import { appendArguments, type StreamedCall } from './stream-calls.js'
import { mergeDelta, StreamedChoice } from './stream-choice.js'

/** The delta fields that form the answer. All others, mainly reasoning, are extra fields. */
export const ANSWER_FIELDS = new Set(['role', 'content', 'refusal', 'tool_calls', 'function_call'])
const CHOICE_FIELDS = new Set(['index', 'delta', 'message', 'finish_reason', 'logprobs'])
const MAX_CHOICES = 128

export const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || value === '' || (Array.isArray(value) && !value.length)

export class ChatStreamReader implements StreamReader {
  readonly isStored = false
  hasEnded = false
  /** Keyed by output index. The indexes are contiguous once every choice has started. */
  readonly #choices = new Map<number, StreamedChoice>()
  /** Maps the upstream's choice indexes to output indexes. */
  readonly #choiceIndexes = new Map<number, number>()
  /** Maps each top-level field to the data of the event that set it. */
  readonly #fieldEvents = new Map<string, string>()
  /** The current event as raw JSON, created on first use. */
  #rawEvent: RawJson | undefined
  /** Template of the previous event, if that event only appended text, reasoning or arguments. */
  #template: EventTemplate | undefined

  constructor(
    readonly onPart: (part: StreamPart) => void,
    readonly choiceCount: number,
  ) {}

  readEvent(data: string): number {
    const text = this.#template?.extractText(data)
    if (this.#template && text) return this.#readTemplateEvent(this.#template, text, data)
    this.#template = undefined
    this.hasEnded ||= data.startsWith('[DONE]')
    const event = parseEventData(data)
    if (!event) return 0
    if (event.error || event.object === 'error') throw ProviderError.fromBody(event)
    for (const key in event)
      if (event[key] && (key !== 'id' || !this.#fieldEvents.has(key))) this.#fieldEvents.set(key, data)

    const choices = asArray(event.choices)
    const isPlain = choices.length === 1 && event.object === 'chat.completion.chunk' && !event.usage
    this.#rawEvent = undefined
    let retainedBytes = 0
    for (let position = 0; position < choices.length; position++)
      retainedBytes += this.#readChoice(asObject(choices[position]), position, event, data, isPlain)
    return Math.min(retainedBytes || data.length, data.length)
  }

  getResponse(): ModelResponse {
    const events = new Map([...new Set(this.#fieldEvents.values())].map((data) => [data, RawJson.fromText(data)]))
    const headerFields = [...this.#fieldEvents].map(([key, data]) => [key, events.get(data)?.fields[key]])
    // Without `[DONE]`, a choice that has not started counts as truncated.
    const expectedCount = this.hasEnded ? 1 : Math.min(Math.max(this.choiceCount, 1), MAX_CHOICES)
    for (let choiceIndex = 0; choiceIndex < expectedCount; choiceIndex++) this.#getChoice(choiceIndex)
    const choices = [...this.#choices]
      .sort(([a], [b]) => a - b)
      .map(([index, choice]) => choice.serializeChoice(index, this.hasEnded))
    const header = { ...createCompletionHeader(''), ...Object.fromEntries(headerFields) }
    return parseChatResponse(RawJson.of({ ...header, object: 'chat.completion', choices }))
  }

  /** Reads an event that differs from the previous event only in `text`. */
  #readTemplateEvent({ part, name }: EventTemplate, text: string, data: string): number {
    const { kind, choiceIndex: index, itemIndex } = part
    const choice = this.#getChoice(index)
    const call = choice.callAssembler.calls[itemIndex]
    let { event } = part
    if (call) appendArguments(call, text)
    else if (kind === 'text') choice.content += text
    else {
      choice.extraMessageFields[name] += text
      event = mergeObjects(event, { choices: [{ delta: { [name]: text }, index }] })
    }
    this.onPart({ kind, choiceIndex: index, itemIndex, call, text, event, data: call ? undefined : data })
    return text.length
  }

  #getChoice(choiceIndex: number): StreamedChoice {
    let choice = this.#choices.get(choiceIndex)
    if (!choice) {
      choice = new StreamedChoice()
      this.#choices.set(choiceIndex, choice)
    }
    return choice
  }

  /** An `index` that is not below `choiceCount`, or is already assigned, maps to the lowest unused index. */
  #assignChoiceIndex(index: number): number {
    if (!Number.isInteger(index) || index < 0 || index >= MAX_CHOICES)
      throw new ProviderError(`choice index ${index} is not an integer from 0 to ${MAX_CHOICES - 1}`)
    let choiceIndex = index < this.choiceCount && !this.#choices.has(index) ? index : 0
    while (this.#choices.has(choiceIndex)) choiceIndex++
    this.#choiceIndexes.set(index, choiceIndex)
    return choiceIndex
  }

  /** Returns the retained size: the text length, or the event length if more than text is retained. */
  #readChoice(wire: JsonObject, position: number, event: JsonObject, data: string, isPlainEvent: boolean): number {
    if (wire.error) throw ProviderError.fromBody(wire)
    const upstreamIndex = asNumber(wire.index) ?? 0
    const index = this.#choiceIndexes.get(upstreamIndex) ?? this.#assignChoiceIndex(upstreamIndex)
    const choice = this.#getChoice(index)
    // Some proxies append `stop` to every stream. It must not replace an earlier, more specific reason.
    if (wire.finish_reason && isNormalFinish(choice.finishReason)) choice.finishReason = wire.finish_reason
    if (wire.logprobs) choice.logprobs = mergeDelta(choice.logprobs, wire.logprobs)
    for (const key in wire)
      if (!CHOICE_FIELDS.has(key) && !isEmpty(wire[key])) choice.extraChoiceFields[key] = wire[key]

    // A server without streaming support sends the complete `message` in one event.
    const field = wire.delta || choice.hasStarted ? 'delta' : 'message'
    const delta = asObject(wire[field])
    choice.hasStarted ||= isJsonObject(wire[field])
    const logprobs = asObject(wire.logprobs)
    const hasLogprobs = !isEmpty(logprobs.content) || !isEmpty(logprobs.refusal)
    const text = getContentText(delta.content)
    const extraFields = getExtraDeltaFields(delta)
    const hasCalls = !isEmpty(delta.tool_calls) || isLegacyCall(delta.function_call)
    const hasSingleKind =
      Number(text !== '') + Number(extraFields !== undefined) + Number(hasCalls) <= 1 &&
      !delta.function_call &&
      !delta.refusal &&
      !Array.isArray(delta.content)
    const isPlain = isPlainEvent && hasSingleKind && !wire.finish_reason && wire.index === index && field === 'delta'
    const originalData = isPlain && !delta.role && !data.includes('\n') ? data : undefined
    const buildPartEvent = (fields: JsonObject) =>
      originalData ? event : { ...event, choices: [{ ...fields, index }] }
    const appendedKey = originalData && !wire.logprobs ? findAppendedKey(delta, extraFields) : undefined
    const emitPart = (kind: StreamPart['kind'], text: string, event: JsonObject, call?: StreamedCall) => {
      const itemIndex = call?.itemIndex ?? -1
      const part = { kind, choiceIndex: index, itemIndex, call, text, event, data: call ? undefined : originalData }
      if (appendedKey) this.#template = EventTemplate.fromEvent(part, appendedKey, data)
      this.onPart(part)
    }

    let retainedBytes = hasLogprobs ? data.length : text.length
    if (extraFields) {
      mergeDelta(choice.extraMessageFields, extraFields)
      const reasoning = asString(extraFields.reasoning_content ?? extraFields.reasoning)
      retainedBytes += Object.values(extraFields).every((value) => value === reasoning) ? reasoning.length : data.length
      emitPart('reasoning', reasoning, buildPartEvent({ delta: extraFields }))
    }
    // A token in a partial character, a call or a refusal has logprobs but no text.
    if (text || (hasLogprobs && !extraFields)) {
      if (text) choice.content = (choice.content ?? '') + text
      emitPart('text', text, buildPartEvent({ delta: { content: text }, logprobs: wire.logprobs }))
    }
    choice.refusal += asString(delta.refusal)
    if (!hasCalls) return retainedBytes
    const previousCallCount = choice.callAssembler.calls.length
    for (const [call, text] of addCalls(choice, delta, () => this.#getRawChoice(data, position)?.fields[field])) {
      retainedBytes += text.length
      emitPart('call', text, event, call)
    }
    return choice.callAssembler.calls.length > previousCallCount ? data.length : retainedBytes
  }

  /** Scans the event once, however many of its calls need raw arguments. */
  #getRawChoice(data: string, position: number): RawJson | undefined {
    this.#rawEvent ??= RawJson.fromText(data)
    return this.#rawEvent.fields.choices?.items[position]
  }
}

/** Yields each updated call with its new fragment. Lazy, so that a part is emitted before the next delta is applied. */
function* addCalls({ callAssembler }: StreamedChoice, delta: JsonObject, getRawDelta: () => RawJson | undefined) {
  validateToolCallsField(delta)
  if (isEmpty(delta.tool_calls)) {
    const getRawArguments = () => getRawDelta()?.fields.function_call?.fields.arguments
    yield callAssembler.addDelta({ function: delta.function_call }, 'legacy', getRawArguments)
  }
  for (const [index, callDelta] of asArray(delta.tool_calls).entries())
    yield callAssembler.addDelta(asObject(callDelta), 'function', () => getRawCallArguments(getRawDelta(), index))
}

/** Returns the key of the appended string, if the delta does nothing but append one string. */
function findAppendedKey({ tool_calls }: JsonObject, extraFields: JsonObject | undefined): string | undefined {
  if (extraFields) {
    const [key, ...others] = Object.keys(extraFields)
    return others.length ? undefined : key
  }
  if (isEmpty(tool_calls)) return 'content'
  const [call, ...others] = asArray(tool_calls).map(asObject)
  const { name, arguments: fragment } = asObject(call?.function)
  return others.length || name || call?.custom || typeof fragment !== 'string' ? undefined : 'arguments'
}

/** Some servers send an empty `function_call` in every delta. */
const isLegacyCall = (value: unknown): boolean => Object.values(asObject(value)).some((field) => !isEmpty(field))

function getExtraDeltaFields(delta: JsonObject): JsonObject | undefined {
  let extraFields: JsonObject | undefined
  for (const key in delta) {
    if (ANSWER_FIELDS.has(key) || isEmpty(delta[key])) continue
    extraFields ??= Object.create(null) as JsonObject
    extraFields[key] = delta[key]
  }
  if (!Array.isArray(delta.content)) return extraFields
  // Mistral streams reasoning as parts of the content.
  const thinking = delta.content.map((part) => getContentText(asObject(part).thinking))
  return thinking.some(Boolean) ? { ...extraFields, reasoning_content: thinking.join('') } : extraFields
}
