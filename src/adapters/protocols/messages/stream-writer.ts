// Selects and schedules the events sent to the client. Blocks keep their order, so a buffered block delays later ones.
import type { GatewayError } from '../../../core/errors.js'
import { asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { ModelRequest, StreamPart, StreamWriter } from '../../../core/model/protocol.js'
import { createEmptyMessage, getBlockType, isProviderSignature, isThinkingType } from './blocks.js'
import { buildErrorEvent } from './errors.js'
import { EMPTY_USAGE } from './response.js'
import { MessageEventEmitter } from './stream-events.js'
import { BLOCK_START, BLOCK_STOP } from './stream-reader.js'

const replaceDeltaText = (part: StreamPart, text: string): StreamPart => {
  const delta = asObject(part.event.delta)
  const field = part.kind === 'text' ? 'text' : 'thinking'
  return { ...part, text, event: { ...part.event, delta: { ...delta, [field]: text } }, data: undefined }
}

/** Merges consecutive text deltas, because only their text counts toward the memory limits. */
function enqueuePart(queue: StreamPart[], part: StreamPart): void {
  const last = queue.at(-1)
  if (last?.text && part.text && last.itemIndex === part.itemIndex)
    queue[queue.length - 1] = replaceDeltaText(last, last.text + part.text)
  else queue.push(part)
}

function hasProviderSignature({ event }: StreamPart): boolean {
  const { signature, data } = asObject(event.delta ?? event.content_block)
  return isProviderSignature(signature ?? data)
}

class AttemptOutputState {
  /** Unsent parts, in order. */
  readonly queue: StreamPart[] = []
  /** The parts of a thinking block that is sent only if it turns out to be unsigned. */
  thinkingParts: StreamPart[] | undefined
  /** The start event of a text block that has no released text yet. */
  textStart: StreamPart | undefined
  /** Length of the text that is released but not yet sent. */
  releasedLength = 0
  /** Blank text waits for other text, because the API rejects a blank block in the client's next request. */
  hasNonBlankText = false
  /** If true, nothing more is sent until the attempt is validated. */
  isBlocked = false
  sentTextLength = 0
  /** The number of sent blocks whose type is not `text`. */
  sentBlockCount = 0
  messageStart: StreamPart | undefined
  messageDelta: JsonObject | undefined

  constructor(readonly isPromptRevised = false) {}
}

export class MessagesStreamWriter implements StreamWriter {
  readonly #events: MessageEventEmitter
  #latestState = new AttemptOutputState()
  /** The attempt whose text was sent. It may still be the final response if later attempts fail. */
  #committedState: AttemptOutputState | undefined
  /** The attempt whose `message_start` was sent. */
  #initialState: AttemptOutputState | undefined
  /** The attempt that sent the latest block event. */
  #sendingState: AttemptOutputState | undefined

  constructor(
    send: (frames: string) => void,
    readonly request: ModelRequest,
  ) {
    this.#events = new MessageEventEmitter(send)
  }

  get hasSentText(): boolean {
    return this.#committedState !== undefined
  }

  beginAttempt(isPromptRevised: boolean): void {
    this.#latestState = new AttemptOutputState(isPromptRevised)
  }

  writePart(part: StreamPart, released: string | undefined): void {
    const state = this.#latestState
    const { event } = part
    if (event.type === 'message_start') state.messageStart ??= part
    else if (event.type === 'message_delta') state.messageDelta = event
    else if (part.itemIndex < 0) {
      // An event of an unknown type may contain content that must be buffered.
      const isRelayed = event.type === 'ping' || (released !== undefined && !state.isBlocked)
      if (isRelayed && this.#events.initialMessage) this.#events.emitEvent(event, part.data)
    } else if (released === undefined || state.isBlocked) state.isBlocked = true
    else {
      if (part.kind === 'text') {
        state.releasedLength += released.length
        state.hasNonBlankText ||= released.trim() !== ''
      }
      this.#acceptPart(part, state)
      this.#flushQueue(state)
    }
  }

  writeResponse(body: RawJson, [continues]: readonly boolean[], isLatest: boolean): void {
    const events = this.#events
    const state = (continues && this.#committedState) || (isLatest ? this.#latestState : new AttemptOutputState())
    const { id, type, role, model, usage } = asObject(body.value)
    this.#startMessage(state, { id, type, role, model, usage })
    const followsOtherAttempt = events.blockCount > 0 && this.#sendingState !== state
    if (followsOtherAttempt) events.abandonBlock()

    let { sentTextLength, sentBlockCount } = state
    for (const block of body.fields.content?.items ?? []) {
      const blockType = getBlockType(block)
      if (blockType === 'text') {
        const { length } = asString(block.fields.text?.value)
        if (length > sentTextLength) events.emitTextBlock(block, sentTextLength)
        sentTextLength = Math.max(sentTextLength - length, 0)
      } else if (blockType !== 'tool_use' && sentBlockCount) sentBlockCount--
      else if (!(followsOtherAttempt && isThinkingType(blockType))) events.emitBlock(block)
    }
    events.stopBlock()
    events.emitEvent(this.#buildMessageDelta(body, state))
    events.emitEvent({ type: 'message_stop' })
  }

  writeError(error: GatewayError): void {
    this.#events.emitEvent(buildErrorEvent(error))
  }

  writeKeepAlive(): void {
    this.#events.emitEvent({ type: 'ping' })
  }

  #buildMessageDelta({ fields }: RawJson, state: AttemptOutputState): JsonObject {
    const { stop_reason, stop_sequence, stop_details, container, context_management, emend } = fields
    const original = state.messageDelta
    const hasOutputCount = Number.isInteger(asObject(original?.usage).output_tokens)
    if (!emend && state === this.#initialState && hasOutputCount && asObject(original?.delta).stop_reason)
      return { ...original }
    // A count that is absent here would keep its value from `message_start`, which may belong to another attempt.
    const initialCounts = Object.entries(asObject(this.#events.initialMessage?.usage))
    const zeroCounts = initialCounts.flatMap(([name, count]) => (typeof count === 'number' ? [[name, 0]] : []))
    const delta = {
      ...asObject(original?.delta),
      stop_reason: stop_reason?.value ?? 'end_turn',
      stop_sequence: stop_sequence ?? null,
      stop_details,
      container,
    }
    const usage = { ...EMPTY_USAGE, ...Object.fromEntries(zeroCounts), ...fields.usage?.fields }
    return { ...original, type: 'message_delta', delta, usage, context_management, emend }
  }

  #startMessage(state: AttemptOutputState, fields: JsonObject = {}): void {
    if (this.#initialState) return
    this.#initialState = state
    const start = state.messageStart
    if (start) this.#events.startMessage(start.event, start.data)
    else {
      const definedFields = Object.fromEntries(Object.entries(fields).filter(([, value]) => value))
      const message = { ...createEmptyMessage(this.request.model), ...definedFields }
      this.#events.startMessage({ type: 'message_start', message })
    }
  }

  /** Omits signed thinking if the prompt was revised, as `buildMessagesResponseFields` does. */
  #acceptPart(part: StreamPart, state: AttemptOutputState): void {
    const { type, content_block } = part.event
    if (state.isPromptRevised && type === BLOCK_START)
      state.thinkingParts = isThinkingType(asObject(content_block).type) ? [] : undefined
    const { thinkingParts, queue } = state
    enqueuePart(thinkingParts ?? queue, part)
    if (thinkingParts && type === BLOCK_STOP && !thinkingParts.some(hasProviderSignature))
      for (const thinkingPart of thinkingParts) queue.push(thinkingPart)
  }

  #flushQueue(state: AttemptOutputState): void {
    const { queue } = state
    let queueIndex = 0
    for (let part = queue[0]; part; part = queue[++queueIndex]) {
      const { kind, text, event } = part
      if (kind !== 'text') {
        if (event.type === BLOCK_START) state.sentBlockCount++
        this.#relayPart(part, state)
      } else if (event.type === BLOCK_START) state.textStart = part
      else if (event.type === BLOCK_STOP && state.textStart) state.textStart = undefined
      else if (!state.hasNonBlankText || (text && !state.releasedLength)) {
        // An empty delta adds nothing, and must not delay the blocks after it.
        if (text || asObject(event.delta).type !== 'text_delta') break
      } else if (text.length > state.releasedLength) {
        queue[queueIndex] = replaceDeltaText(part, text.slice(state.releasedLength))
        this.#relayText(replaceDeltaText(part, text.slice(0, state.releasedLength)), state)
        break
      } else this.#relayText(part, state)
    }
    if (queueIndex) queue.splice(0, queueIndex)
  }

  #relayText(part: StreamPart, state: AttemptOutputState): void {
    if (state.textStart) this.#relayPart(state.textStart, state)
    state.textStart = undefined
    state.releasedLength -= part.text.length
    state.sentTextLength += part.text.length
    this.#committedState ??= state
    this.#relayPart(part, state)
  }

  #relayPart({ event, data }: StreamPart, state: AttemptOutputState): void {
    if (this.#sendingState !== state) {
      this.#startMessage(state)
      this.#events.abandonBlock()
      this.#sendingState = state
    }
    this.#events.emitBlockEvent(event, data)
  }
}
