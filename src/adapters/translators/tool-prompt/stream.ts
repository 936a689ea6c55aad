// Streams prose at once, and buffers a choice from its first markup until it finishes.
import { MAX_FIXABLE_LENGTH } from '../../../core/fix/syntax/cursor.js'
import { ToolCallFilter } from '../../../core/fix/tool-call-filter.js'
import { asArray, asNumber, asObject, asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import type { SseEvent } from '../../../core/model/translator.js'
import type { PromptedCallReader } from './call-reader.js'

interface ChoiceState {
  /** Undefined once the choice is relayed unchanged. */
  filter: ToolCallFilter | undefined
  text: string
  releasedLength: number
}

/** Returns the buffered text, and relays the rest of the choice. */
function stopBuffering(state: ChoiceState): string {
  const bufferedText = state.text.slice(state.releasedLength)
  Object.assign(state, { filter: undefined, text: '', releasedLength: 0 })
  return bufferedText
}

export class PromptedCallStream {
  readonly #choices = new Map<number, ChoiceState>()
  #lastChunk: JsonObject = {}

  constructor(readonly reader: PromptedCallReader) {}

  get bufferedBytes(): number {
    let byteCount = 0
    for (const { text, releasedLength } of this.#choices.values()) byteCount += text.length - releasedLength
    return byteCount
  }

  translateEvent(event: SseEvent): SseEvent[] {
    if (event.data.trim() === '[DONE]') return [...this.finishStream(), event]
    const chunk = asObject(parseJson(event.data))
    const choices = asArray(chunk.choices).map(asObject)
    if (chunk.error || !choices.length) return [event]
    this.#lastChunk = chunk
    const translated = choices.map((choice) => this.#translateChoice(choice))
    if (translated.every((choice, index) => choice === choices[index])) return [event]
    return [{ ...event, data: JSON.stringify({ ...chunk, choices: translated }) }]
  }

  /** Without a finish reason the response may be incomplete, so its markup stays text. */
  finishStream(): SseEvent[] {
    const choices = [...this.#choices]
      .map(([index, state]) => ({ index, delta: { content: stopBuffering(state) } }))
      .filter(({ delta }) => delta.content)
    return choices.length ? [{ data: JSON.stringify({ ...this.#lastChunk, usage: undefined, choices }) }] : []
  }

  #getState(index: number): ChoiceState {
    const state = this.#choices.get(index) ?? {
      filter: new ToolCallFilter(this.reader.toolRegistry),
      text: '',
      releasedLength: 0,
    }
    // Indexes come from the upstream, so only those of the requested choices are kept.
    if (Number.isInteger(index) && index >= 0 && index < this.reader.request.choiceCount)
      this.#choices.set(index, state)
    else state.filter = undefined
    return state
  }

  #translateChoice(choice: JsonObject): JsonObject {
    const state = this.#getState(asNumber(choice.index) ?? 0)
    if (!state.filter) return choice
    const delta = asObject(choice.delta)
    const parts = asArray(delta.content)
    const content = asString(delta.content)
    const replaceContent = (text: string, fields?: JsonObject) =>
      text === content && !fields ? choice : { ...choice, delta: { ...delta, content: text, ...fields } }

    state.text += content
    if (parts.some((part) => asObject(part).text)) {
      const bufferedPart = { type: 'text', text: stopBuffering(state) }
      return { ...choice, delta: { ...delta, content: [bufferedPart, ...parts] } }
    }
    const hasNativeCall = asArray(delta.tool_calls).length > 0 || Boolean(asObject(delta.function_call).name)
    if (hasNativeCall || state.text.length > MAX_FIXABLE_LENGTH) return replaceContent(stopBuffering(state))
    if (!choice.finish_reason) {
      const releasedText = content && state.filter.push(content)
      state.releasedLength += releasedText.length
      return replaceContent(releasedText)
    }
    const { text, releasedLength } = state
    const bufferedText = stopBuffering(state)
    const calls = this.reader.readCalls(text, choice.finish_reason, true)
    if (!calls) return replaceContent(bufferedText)
    return { ...replaceContent(calls.text.slice(releasedLength), calls.fields), finish_reason: calls.finishReason }
  }
}
