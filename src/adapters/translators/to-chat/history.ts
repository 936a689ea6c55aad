// Builds Chat `messages` in the order that strict chat templates require: one leading system message, no two adjacent
// user or assistant messages, and each call's result directly after its assistant message.
import type { JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { concatTexts, isEmptyText, joinTexts, type Text } from './json-strings.js'
import type { ReasoningState } from './reasoning-state.js'

/** A Chat content part other than text. */
export interface MediaPart extends JsonObject {
  type: 'image_url' | 'file' | 'input_audio'
}

export type ContentPart = Text | MediaPart

interface HistoryCall {
  id: string
  name: string
  arguments: Text
  result: Text[] | undefined
}

/** An assistant message, the results of its calls, and the user content that follows them. */
class Turn {
  readonly texts: Text[] = []
  readonly reasoning: Text[] = []
  readonly states: ReasoningState[] = []
  readonly calls: HistoryCall[] = []
  readonly userParts: ContentPart[] = []
  /** A result or a user message has followed the assistant message. */
  isAnswered = false
}

/** Servers reject an assistant message with neither content nor calls. */
const EMPTY_REPLY = '(no reply)'
const MEDIA_NOTE = '(The attachment is in the next user message.)'

const isText = (part: ContentPart): part is Text => typeof part === 'string' || part instanceof RawJson

const isNonEmpty = (part: ContentPart) => !isText(part) || !isEmptyText(part)

/** Text-only content is one string, because some servers and templates accept nothing else. */
function serializeUserContent(parts: readonly ContentPart[]): unknown {
  return parts.every(isText) ? joinTexts(parts) : parts.map((text) => (isText(text) ? { type: 'text', text } : text))
}

function serializeAssistantMessage({ texts, reasoning, states, calls }: Turn): JsonObject {
  const details = states.flatMap((state) => state.details ?? [])
  const callContents = new Map(states.flatMap((state) => Object.entries(state.callContents ?? {})))
  const toolCalls = calls.map(({ id, name, arguments: text }) => ({
    id,
    type: 'function',
    function: { name, arguments: text },
    extra_content: callContents.get(id),
  }))
  return {
    role: 'assistant',
    content: texts.length ? joinTexts(texts) : calls.length ? null : EMPTY_REPLY,
    reasoning_content: reasoning.length ? joinTexts(reasoning) : undefined,
    reasoning_details: details.length ? details : undefined,
    tool_calls: calls.length ? toolCalls : undefined,
  }
}

export class ChatHistory {
  readonly #systemTexts: Text[] = []
  /** The turn before the first assistant message. It has only user content. */
  readonly #firstTurn = new Turn()
  readonly #turns = [this.#firstTurn]
  #turn = this.#firstTurn
  /** The latest call with each id. Some servers reuse ids in every turn. */
  readonly #calls = new Map<string, { call: HistoryCall; turn: Turn }>()

  hasCallId(id: string): boolean {
    return this.#calls.has(id)
  }

  /** A later system message stays at its position: at the front it would invalidate the server's prefix cache. */
  addSystemContent(parts: readonly ContentPart[]): void {
    const texts = parts.filter(isText).filter(isNonEmpty)
    if (this.#turn === this.#firstTurn && !this.#turn.isAnswered) for (const text of texts) this.#systemTexts.push(text)
    else if (texts.length) this.addUserContent([concatTexts('<system>\n', joinTexts(texts), '\n</system>')])
    const media = parts.filter((part) => !isText(part))
    if (media.length) this.addUserContent(media)
  }

  addUserContent(parts: readonly ContentPart[]): void {
    const turn = this.#turn
    turn.isAnswered = true
    for (const part of parts) if (isNonEmpty(part)) turn.userParts.push(part)
  }

  /** Returns the current assistant turn, or starts one. */
  openAssistantTurn(): Turn {
    if (this.#turn === this.#firstTurn || this.#turn.isAnswered) {
      this.#turn = new Turn()
      this.#turns.push(this.#turn)
    }
    return this.#turn
  }

  addAssistantText(text: Text): void {
    const turn = this.openAssistantTurn()
    if (!isEmptyText(text)) turn.texts.push(text)
  }

  addReasoning(text: Text, state: ReasoningState | undefined): void {
    const turn = this.openAssistantTurn()
    const reasoning = state?.text || text
    if (!isEmptyText(reasoning)) turn.reasoning.push(reasoning)
    if (state) turn.states.push(state)
  }

  addCall(id: string, name: string, text: Text): void {
    const turn = this.openAssistantTurn()
    const call = { id, name, arguments: text, result: undefined }
    turn.calls.push(call)
    this.#calls.set(id, { call, turn })
  }

  /** `param` is the request field that holds `id`. */
  addResult(id: string, parts: readonly ContentPart[], param: string): void {
    const entry = this.#calls.get(id)
    if (!entry) throw createFieldError(param, `is ${JSON.stringify(id)}, which is not the id of an earlier tool call`)
    const { call, turn } = entry
    // A tool that is still running reports again in a later turn.
    if (call.result && turn !== this.#turn) {
      this.addUserContent([`Further output of tool call ${id} (${call.name}):`, ...parts])
      return
    }
    turn.isAnswered = true
    call.result ??= []
    for (const part of parts) if (isText(part) && !isEmptyText(part)) call.result.push(part)
    // A tool message can hold only text.
    const media = parts.filter((part) => !isText(part))
    if (!media.length) return
    call.result.push(MEDIA_NOTE)
    turn.userParts.push(`Attachment from tool call ${id} (${call.name}):`)
    for (const part of media) turn.userParts.push(part)
  }

  serializeMessages(): JsonObject[] {
    const messages: JsonObject[] = []
    if (this.#systemTexts.length) messages.push({ role: 'system', content: joinTexts(this.#systemTexts) })
    for (const turn of this.#turns) {
      const { texts, calls, userParts, isAnswered } = turn
      // An empty prefill is no message.
      if (turn !== this.#firstTurn && (isAnswered || texts.length || calls.length))
        messages.push(serializeAssistantMessage(turn))
      for (const { id, result } of calls)
        if (result) messages.push({ role: 'tool', tool_call_id: id, content: joinTexts(result) })
      if (userParts.length || (isAnswered && !calls.length))
        messages.push({ role: 'user', content: serializeUserContent(userParts) })
    }
    return messages
  }
}
