import type { GatewayError } from '../../../core/errors.js'
import { asArray, asObject, asString, type JsonObject, mergeObjects } from '../../../core/json/plain.js'
import { encodeJsonLine, type RawJson } from '../../../core/json/raw.js'
import type { ModelRequest, StreamPart, StreamWriter } from '../../../core/model/protocol.js'
import { getContentText } from '../request-fields.js'
import { buildStreamError } from '../stream-event.js'
import { createCompletionHeader, selectCallsFinishReason } from './response.js'
import { mergeDelta } from './stream-choice.js'
import { ANSWER_FIELDS, isEmpty } from './stream-reader.js'

const CHUNK_OBJECT_TYPE = 'chat.completion.chunk'

/** The state of one choice as sent to the client. */
interface EmittedChoice {
  hasRole: boolean
  hasExtraFields: boolean
  /** Whether extra fields of the latest attempt were sent. */
  hasLatestExtraFields: boolean
  textLength: number
  /** Logprobs of text that is still buffered. */
  logprobs: unknown
}

export class ChatStreamWriter implements StreamWriter {
  hasSentText = false
  readonly #emitted: EmittedChoice[] = []
  /** The fields that every chunk repeats, taken from the first chunk sent. */
  #header: JsonObject | undefined

  constructor(
    readonly send: (frames: string) => void,
    readonly request: ModelRequest,
  ) {}

  beginAttempt(): void {
    for (const emitted of this.#emitted) {
      if (!emitted) continue
      emitted.logprobs = undefined
      emitted.hasLatestExtraFields = false
    }
  }

  writePart(part: StreamPart, released: string | undefined): void {
    if (released === undefined || part.kind === 'call') return
    const { event, choiceIndex: index } = part
    const emitted = this.#getEmittedChoice(index)
    const isText = part.kind === 'text'
    const isUnchanged =
      part.data !== undefined && (!isText || (released !== '' && released === part.text && !emitted.logprobs))
    const wire = asObject(asArray(event.choices)[0])
    if (!isUnchanged && wire.logprobs) emitted.logprobs = mergeDelta(emitted.logprobs, wire.logprobs)
    if (isText && !released) return

    const header = this.#startChoice(event, index)
    if (isUnchanged && event.id === header.id) this.send(`data: ${part.data}\n\n`)
    else {
      const logprobs = isText ? (emitted.logprobs ?? wire.logprobs) : undefined
      const choice = { index, delta: isText ? { content: released } : wire.delta, logprobs, finish_reason: null }
      this.send(`data: ${JSON.stringify({ ...event, ...header, usage: undefined, choices: [choice] })}\n\n`)
      if (isText) emitted.logprobs = undefined
    }
    if (isText) {
      emitted.textLength += released.length
      this.hasSentText = true
    } else emitted.hasExtraFields = emitted.hasLatestExtraFields = true
  }

  writeResponse(body: RawJson, continues: readonly boolean[], isLatest: boolean): void {
    const { choices, usage, emend, ...rest } = body.fields
    const includesUsage = asObject(this.request.body.fields.stream_options?.value).include_usage === true
    const rawChoices = choices?.items ?? []
    rawChoices.forEach((choice, index) => {
      this.#startChoice({ id: rest.id?.value, created: rest.created?.value, model: rest.model?.value }, index)
      const finalChoice = this.#finishChoice(choice, index, continues[index] ?? false, isLatest)
      // Without `include_usage`, usage is added to the last chunk, because many clients expect a choice in every chunk.
      const isLast = index === rawChoices.length - 1
      this.#writeChunk([finalChoice], isLast ? { ...rest, usage: includesUsage ? undefined : usage, emend } : {})
    })
    if (includesUsage && usage) this.#writeChunk([], { usage })
    this.send('data: [DONE]\n\n')
  }

  writeError(error: GatewayError): void {
    this.send(`data: ${encodeJsonLine({ error: buildStreamError(error, this.hasSentText) })}\n\n`)
  }

  writeKeepAlive(): void {
    this.send(': keep-alive\n\n')
  }

  /** Sends the unsent remainder of `choice`, and returns the choice object for its final chunk. */
  #finishChoice(choice: RawJson, index: number, continues: boolean, isLatest: boolean): JsonObject {
    const { message, logprobs, finish_reason, ...extraChoiceFields } = choice.fields
    const wire = message?.fields ?? {}
    const emitted = this.#getEmittedChoice(index)
    const writeDelta = (fields: JsonObject, choiceFields?: JsonObject) =>
      this.#writeChunk([{ index, delta: fields, ...choiceFields, finish_reason: null }])

    // A retry's reasoning text is not sent again, but the client needs its signatures for the next turn.
    const isUnsent = (value: unknown) =>
      !emitted.hasExtraFields || (isLatest && !emitted.hasLatestExtraFields && typeof value !== 'string')
    const extraFields = Object.entries(wire).filter(
      ([key, { value }]) => !ANSWER_FIELDS.has(key) && !isEmpty(value) && isUnsent(value),
    )
    if (extraFields.length) writeDelta(Object.fromEntries(extraFields))
    const content = getContentText(wire.content?.value).slice(continues ? emitted.textLength : 0)
    const unsentLogprobs = continues && emitted.textLength ? emitted.logprobs : logprobs
    const unsent = { logprobs: logprobs?.value ? unsentLogprobs : undefined }
    if (content) writeDelta({ content }, unsent)
    if (wire.refusal?.value) writeDelta({ refusal: wire.refusal })

    const calls = wire.tool_calls?.items ?? []
    for (const [index, { fields }] of calls.entries())
      writeDelta({ tool_calls: [{ ...fields, index, type: fields.custom?.isObject ? 'custom' : 'function' }] })
    const isLegacy = !calls.length && Boolean(wire.function_call?.fields.name?.value)
    if (isLegacy) writeDelta({ function_call: wire.function_call })

    const reason = asString(finish_reason?.value) || 'stop'
    const callsReason = calls.length ? 'tool_calls' : isLegacy && 'function_call'
    return {
      ...extraChoiceFields,
      index,
      delta: {},
      ...(!content && unsent),
      finish_reason: callsReason ? selectCallsFinishReason(reason, callsReason) : reason,
    }
  }

  #getEmittedChoice(index: number): EmittedChoice {
    this.#emitted[index] ??= {
      hasRole: false,
      hasExtraFields: false,
      hasLatestExtraFields: false,
      textLength: 0,
      logprobs: undefined,
    }
    return this.#emitted[index]
  }

  #startChoice({ id, created, model }: JsonObject, index: number): JsonObject {
    if (!this.#header) {
      const defaults = createCompletionHeader(this.request.model)
      this.#header = {
        id: id || defaults.id,
        object: CHUNK_OBJECT_TYPE,
        created: created || defaults.created,
        model: model || defaults.model,
      }
    }
    const emitted = this.#getEmittedChoice(index)
    if (!emitted.hasRole) this.#writeChunk([{ index, delta: { role: 'assistant' }, finish_reason: null }])
    emitted.hasRole = true
    return this.#header
  }

  #writeChunk(choices: JsonObject[], fields?: JsonObject): void {
    const fixedFields = { id: this.#header?.id, object: CHUNK_OBJECT_TYPE, created: this.#header?.created, choices }
    this.send(`data: ${encodeJsonLine(mergeObjects(this.#header, mergeObjects(fields, fixedFields)))}\n\n`)
  }
}
