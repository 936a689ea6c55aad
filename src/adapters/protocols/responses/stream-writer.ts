// Selects and schedules the events sent to the client. Items keep their order, so a buffered item blocks later ones.
import type { GatewayError } from '../../../core/errors.js'
import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ModelRequest, StreamPart, StreamWriter } from '../../../core/model/protocol.js'
import { getContentText } from '../request-fields.js'
import { buildStreamError } from '../stream-event.js'
import { createEmptyResponse } from './items.js'
import { type EmittedItem, ResponseEventEmitter } from './stream-events.js'
import { snapshotPart } from './stream-parts.js'
import { ITEM_ADDED, ITEM_DONE } from './stream-reader.js'

/** Events that can be regenerated from the final item, and are therefore not buffered. */
const DERIVABLE_EVENT =
  /^response\.(output_item\.|output_text\.(d|annotation\.added)|refusal\.|content_part\.|function_call_arguments\.|custom_tool_call_input\.)/

const isPlainTextPart = ({ kind, event }: StreamPart) =>
  (kind === 'text' || kind === 'commentary') && !asArray(event.logprobs).length

/** Whether a `done` event of a message or part has text that no delta contained, and that is therefore unvalidated. */
function hasUnstreamedText({ type, item, part, text }: JsonObject, emitted: EmittedItem | undefined): boolean {
  if (emitted?.type !== 'message') return false
  const { content } = emitted.parts
  if (type === ITEM_DONE) return getContentText(asObject(item).content) !== getContentText(content.map(snapshotPart))
  const finalText = asString(type).endsWith('.done') && (text ?? asObject(part).text)
  return Boolean(finalText) && finalText !== content.at(-1)?.text
}

class AttemptOutputState {
  /** Unsent parts, in order. */
  readonly queue: StreamPart[] = []
  /** Length of the answer text that is released but not yet sent. */
  releasedLength = 0
  /** If true, nothing more is sent until the attempt is validated. */
  isBlocked = false
  initialResponse: JsonObject | undefined
  /** Maps item ids to their indexes in the attempt. */
  readonly itemIndexes = new Map<unknown, number>()
  readonly emittedItems: EmittedItem[] = []

  /** Merges consecutive text deltas, because only their text counts toward the memory limits. */
  enqueuePart(part: StreamPart): void {
    const last = this.queue.at(-1)
    if (
      last &&
      isPlainTextPart(last) &&
      isPlainTextPart(part) &&
      last.itemIndex === part.itemIndex &&
      last.event.content_index === part.event.content_index
    ) {
      const text = last.text + part.text
      this.queue[this.queue.length - 1] = { ...last, text, event: { ...last.event, delta: text }, data: undefined }
    } else this.queue.push(part)
  }

  /** Groups the buffered, non-derivable events by item index. */
  groupBufferedParts(): Map<number | undefined, StreamPart[]> {
    const bufferedParts = new Map<number | undefined, StreamPart[]>()
    for (const part of this.queue)
      if (!DERIVABLE_EVENT.test(asString(part.event.type)) && !bufferedParts.get(part.itemIndex)?.push(part))
        bufferedParts.set(part.itemIndex, [part])
    return bufferedParts
  }
}

const getRawItem = ({ event, data }: StreamPart): RawJson =>
  (data && RawJson.fromText(data).fields.item) || RawJson.of(event.item)

export class ResponsesStreamWriter implements StreamWriter {
  readonly #events: ResponseEventEmitter
  deliveredResponse: JsonObject | undefined
  #latestState = new AttemptOutputState()
  /** The attempt whose text was sent. It may still be the final response if later attempts fail. */
  #committedState: AttemptOutputState | undefined

  constructor(
    readonly send: (frames: string) => void,
    readonly request: ModelRequest,
  ) {
    this.#events = new ResponseEventEmitter(send)
  }

  get hasSentText(): boolean {
    return this.#committedState !== undefined
  }

  beginAttempt(): void {
    this.#latestState = new AttemptOutputState()
  }

  writePart(part: StreamPart, released: string | undefined): void {
    const state = this.#latestState
    const { event } = part
    if (isJsonObject(event.response)) {
      state.initialResponse ??= event.response
      return
    }
    if (event.type === ITEM_ADDED) state.itemIndexes.set(asObject(event.item).id, part.itemIndex)
    if (released === undefined || part.kind === 'call') state.isBlocked = true
    // An event without a known item may contain a fragment of a call.
    if ((state.isBlocked || part.itemIndex < 0) && DERIVABLE_EVENT.test(asString(event.type))) return
    state.enqueuePart(part)
    if (state.isBlocked) return
    if (part.kind === 'text') state.releasedLength += released?.length ?? 0
    if (part.kind !== 'reasoning' && released && !this.#committedState) {
      this.#events.openResponse({ ...createEmptyResponse(this.request.model), ...state.initialResponse })
      this.#committedState = state
    }
    if (this.#committedState) this.#flushQueue(state)
  }

  writeResponse(body: RawJson, [continues]: readonly boolean[], isLatest: boolean): void {
    const events = this.#events
    const skipsCommentary = this.hasSentText && !continues
    const state = (continues && this.#committedState) || (isLatest ? this.#latestState : new AttemptOutputState())
    events.openResponse(body.fields)
    const output = (body.fields.output?.items ?? []).map((item) => {
      const itemIndex = state.itemIndexes.get(item.fields.id?.value)
      return { item, itemIndex, emitted: state.emittedItems[itemIndex ?? -1] }
    })
    const retainedItems = new Set(output.map(({ emitted }) => emitted))
    for (const emitted of events.items)
      if (!emitted.isClosed && !retainedItems.has(emitted)) events.abandonItem(emitted)

    const bufferedParts = state.groupBufferedParts()
    for (const { item, itemIndex, emitted } of output) {
      if (emitted?.isClosed) emitted.item = { ...item.fields, id: emitted.id }
      else if (!skipsCommentary || item.fields.phase?.value !== 'commentary') {
        const openItem = emitted ?? events.addItem(item)
        for (const { event, data } of bufferedParts.get(itemIndex) ?? []) events.relayEvent(openItem, event, data)
        events.closeItem(openItem, item)
      }
    }
    for (const { event, data } of bufferedParts.get(-1) ?? []) events.emitEvent(event, {}, data)

    const status = body.fields.status?.value === 'incomplete' ? 'incomplete' : 'completed'
    const response = { ...body.fields, id: events.initialResponse?.id, status, output: events.snapshot.output }
    this.deliveredResponse = response
    events.emitEvent({ type: `response.${status}`, response })
  }

  writeError(error: GatewayError): void {
    const events = this.#events
    const detail = buildStreamError(error, this.hasSentText)
    events.openResponse(createEmptyResponse(this.request.model))
    // The specification defines the top-level fields. The SDKs throw the nested `error` object.
    const code = String(detail.code ?? error.code)
    events.emitEvent({ type: 'error', code, message: error.message, param: null, error: detail })
    // Codex handles upstream codes such as `context_length_exceeded`, and retries unknown codes, but not
    // `invalid_prompt`.
    const upstreamCode = detail.code !== error.code && asString(detail.code)
    const failureCode = upstreamCode || (error.status === 400 ? 'invalid_prompt' : 'server_error')
    const failure = { status: 'failed', error: { code: failureCode, message: error.message } }
    events.emitEvent({ type: 'response.failed', response: { ...events.initialResponse, ...failure } })
  }

  writeKeepAlive(): void {
    const events = this.#events
    if (events.initialResponse) events.emitEvent({ type: 'response.in_progress', response: events.snapshot })
    else this.send(': keep-alive\n\n')
  }

  #flushQueue(state: AttemptOutputState): void {
    const { queue } = state
    let queueIndex = 0
    for (let part = queue[queueIndex]; part; part = queue[++queueIndex]) {
      const { kind, text, event } = part
      const { releasedLength } = state
      state.isBlocked = kind === 'reasoning' && hasUnstreamedText(event, state.emittedItems[part.itemIndex])
      if (state.isBlocked) break
      if (kind === 'text' && text.length > releasedLength) {
        if (!releasedLength) break
        const buildDelta = (delta: string, logprobs: unknown) => ({
          text: delta,
          event: { ...event, delta, logprobs },
          data: undefined,
        })
        this.#relayPart({ ...part, ...buildDelta(text.slice(0, releasedLength), []) }, state)
        queue[queueIndex] = { ...part, ...buildDelta(text.slice(releasedLength), event.logprobs) }
        state.releasedLength = 0
        break
      }
      if (kind === 'text') state.releasedLength -= text.length
      this.#relayPart(part, state)
    }
    if (queueIndex) queue.splice(0, queueIndex)
  }

  #relayPart(part: StreamPart, { emittedItems }: AttemptOutputState): void {
    const events = this.#events
    const { itemIndex, event, data } = part
    const item = emittedItems[itemIndex]
    if (event.type === ITEM_ADDED) emittedItems[itemIndex] = events.addItem(getRawItem(part))
    else if (!item) events.emitEvent(event, {}, data)
    else if (item.isClosed) return
    else if (event.type === ITEM_DONE) events.closeItem(item, getRawItem(part))
    else events.relayEvent(item, event, data)
  }
}
