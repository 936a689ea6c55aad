import { asArray, asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ChunkWriter } from '../from-chat/completion.js'
import type { EventReader } from '../from-chat/translator.js'
import {
  buildReasoningDetail,
  getMessageText,
  getReasoningText,
  getRefusalText,
  getResponseError,
  readCall,
  SUMMARY_SEPARATOR,
  translateStatus,
  translateUsage,
} from './response.js'

type TextField = Parameters<ChunkWriter['writeText']>[0]

interface ItemState {
  index: number
  /** The number of characters already written. Some servers send an item's content only in its final form. */
  sentLengths: Record<TextField | 'input', number>
  call?: { index: number; isCustom: boolean }
  isDone?: boolean
}

/** The approximate memory of one ItemState. */
const ITEM_STATE_BYTES = 128

export class ResponsesEventReader implements EventReader {
  bufferedBytes = 0
  /** Keyed by item id and by output index, because servers omit either. */
  readonly #items = new Map<unknown, ItemState>()
  #itemCount = 0

  constructor(readonly writer: ChunkWriter) {}

  readEvent(event: JsonObject, data: string): void {
    switch (event.type) {
      case 'response.output_text.delta':
        this.#writeText(this.#getEventItem(event), 'content', asString(event.delta), asArray(event.logprobs))
        break
      case 'response.refusal.delta':
        this.#writeText(this.#getEventItem(event), 'refusal', asString(event.delta))
        break
      case 'response.reasoning_text.delta':
      case 'response.reasoning_summary_text.delta':
        this.#writeText(this.#getEventItem(event), 'reasoning_content', asString(event.delta))
        break
      case 'response.reasoning_summary_part.added':
        if (event.summary_index) this.#writeText(this.#getEventItem(event), 'reasoning_content', SUMMARY_SEPARATOR)
        break
      case 'response.function_call_arguments.delta':
      case 'response.custom_tool_call_input.delta':
        this.#writeInput(this.#getEventItem(event), asString(event.delta))
        break
      case 'response.output_item.added':
        this.#startCall(this.#getEventItem(event), asObject(event.item))
        break
      case 'response.output_item.done':
        this.#finishItem(this.#getEventItem(event), asObject(event.item), () => RawJson.fromText(data).fields.item)
        break
      case 'response.created':
        this.writer.start(asObject(event.response).model)
        break
      case 'response.completed':
      case 'response.incomplete':
        this.#finishResponse({ status: event.type.slice('response.'.length), ...asObject(event.response) }, data)
        break
      case 'response.failed':
        this.writer.writeError(getResponseError(asObject(event.response)))
    }
  }

  #getEventItem({ output_index, item_id, item }: JsonObject): ItemState {
    return this.#getItem(asNumber(output_index), item_id ?? asObject(item).id)
  }

  #getItem(outputIndex: number | undefined, id: unknown): ItemState {
    let state = this.#items.get(outputIndex ?? id)
    if (!state) {
      const sentLengths = { content: 0, refusal: 0, reasoning_content: 0, input: 0 }
      state = { index: outputIndex ?? this.#itemCount, sentLengths }
      this.#itemCount++
      this.bufferedBytes += ITEM_STATE_BYTES + asString(id).length
      this.#items.set(state.index, state).set(id, state)
    }
    return state
  }

  #writeText(state: ItemState, field: TextField, text: string, logprobs?: readonly unknown[]): void {
    state.sentLengths[field] += text.length
    this.writer.writeText(field, text, logprobs)
  }

  /** Without a started call, the input is written when the item is done. */
  #writeInput({ call, sentLengths }: ItemState, text: string): void {
    if (!call) return
    sentLengths.input += text.length
    this.writer.writeCallInput(call.index, call.isCustom, text)
  }

  #startCall(state: ItemState, item: JsonObject, isFinal = false): void {
    const call = readCall(item, () => undefined)
    if (!call || state.call || !(isFinal || (call.name && call.id))) return
    state.call = { index: this.writer.startCall({ ...call, input: '' }), isCustom: call.isCustom }
  }

  #finishItem(state: ItemState, item: JsonObject, getRawItem: () => RawJson | undefined): void {
    if (state.isDone) return
    state.isDone = true
    const { sentLengths } = state
    this.#writeText(state, 'content', getMessageText(item).slice(sentLengths.content))
    this.#writeText(state, 'refusal', getRefusalText(item).slice(sentLengths.refusal))
    if (!sentLengths.reasoning_content) this.#writeText(state, 'reasoning_content', getReasoningText(item))
    this.writer.writeReasoningDetail(buildReasoningDetail(item, state.index))
    this.#startCall(state, item, true)
    this.#writeInput(state, readCall(item, getRawItem)?.input.slice(sentLengths.input) ?? '')
  }

  #finishResponse(response: JsonObject, data: string): void {
    let rawResponse: RawJson | undefined
    this.writer.start(response.model)
    for (const [index, item] of asArray(response.output).map(asObject).entries()) {
      // The final output may omit an item, which shifts the indexes.
      const stateById = item.id ? this.#items.get(item.id) : undefined
      const state = stateById?.isDone ? stateById : this.#getItem(index, item.id)
      this.#finishItem(state, item, () => {
        rawResponse ??= RawJson.fromText(data).fields.response
        return rawResponse?.fields.output?.items[index]
      })
    }
    this.writer.finish(translateStatus(response), translateUsage(response.usage))
  }
}
