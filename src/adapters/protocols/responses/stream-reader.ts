import { asArray, asNumber, asObject, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ToolCall } from '../../../core/model/choice.js'
import type { ModelResponse, StreamPart, StreamReader } from '../../../core/model/protocol.js'
import { ProviderError } from '../provider-error.js'
import { getContentText } from '../request-fields.js'
import { parseEventData } from '../stream-event.js'
import {
  buildTextPart,
  createEmptyResponse,
  generateItemId,
  getCallInputNames,
  isAnswerMessage,
  isGeneratedId,
  parseCallItem,
} from './items.js'
import { parseResponsesResponse } from './response.js'

export const ITEM_ADDED = 'response.output_item.added'
export const ITEM_DONE = 'response.output_item.done'
const TEXT_DELTA = 'response.output_text.delta'
const INPUT_DELTA = /^response\.(function_call_arguments|custom_tool_call_input)\.delta$/
const INPUT_DONE = /^response\.(function_call_arguments|custom_tool_call_input)\.done$/

interface StreamedItem {
  itemIndex: number
  /** The upstream's `output_index`. */
  outputIndex: unknown
  id: string
  addedItem: JsonObject
  doneItem?: RawJson | undefined
  call: Pick<ToolCall, 'kind' | 'name' | 'namespace'> | undefined
  /** Accumulated deltas: one entry per content part, or one for a call's input. */
  texts: Map<number, string>
}

/** The item in the final response may lack fields of its `done` event, such as `encrypted_content`. */
function mergeDoneFields(finalItem: RawJson, doneItem: RawJson): RawJson {
  const isBlank = (value: RawJson | undefined) => !value || value.value === null
  const missingEntries = Object.entries(doneItem.fields).filter(
    ([key, value]) => isBlank(finalItem.fields[key]) && !isBlank(value),
  )
  return missingEntries.length ? RawJson.of({ ...finalItem.fields, ...Object.fromEntries(missingEntries) }) : finalItem
}

/**
 * Builds the complete item. Text deltas take precedence over `finalItem`, because the client may have received them.
 */
function assembleItem({ id, addedItem, doneItem, call, texts }: StreamedItem, finalItem: RawJson | undefined): unknown {
  const raw = finalItem && doneItem ? mergeDoneFields(finalItem, doneItem) : (finalItem ?? doneItem)
  const fields: JsonObject = { ...(raw?.fields ?? addedItem), id }
  const finalFields = asObject(raw?.value)
  const streamed = [...texts.values()]
  if (call) {
    const { field } = getCallInputNames(addedItem.type)
    return finalFields[field] || !streamed.length ? fields : { ...fields, [field]: streamed.join('') }
  }
  return getContentText(finalFields.content).startsWith(streamed.join(''))
    ? fields
    : { ...fields, content: streamed.map(buildTextPart) }
}

/** Finds each streamed item in `finalItems`, by id first and then by order: servers omit, reorder and rename items. */
function matchFinalItems(items: readonly StreamedItem[], finalItems: readonly RawJson[]): (RawJson | undefined)[] {
  const matchedItems: (RawJson | undefined)[] = []
  const unmatchedItems = new Set(finalItems.toReversed())
  for (const field of ['call_id', 'id', 'type']) {
    const byKey = new Map<string, RawJson[]>()
    for (const finalItem of unmatchedItems) {
      const key = `${finalItem.fields.type?.value} ${finalItem.fields[field]?.value}`
      if (!byKey.get(key)?.push(finalItem)) byKey.set(key, [finalItem])
    }
    for (const { addedItem, itemIndex } of items) {
      if (matchedItems[itemIndex] || !addedItem[field]) continue
      const finalItem = byKey.get(`${addedItem.type} ${addedItem[field]}`)?.pop()
      if (finalItem && unmatchedItems.delete(finalItem)) matchedItems[itemIndex] = finalItem
    }
  }
  return matchedItems
}

export class ResponsesStreamReader implements StreamReader {
  isStored = false
  hasGeneratedId = false
  readonly #items: StreamedItem[] = []
  /** Servers omit or reuse both indexes and ids, so items are looked up by either. */
  readonly #byIndex = new Map<unknown, StreamedItem>()
  readonly #byId = new Map<unknown, StreamedItem>()
  #initialResponse: JsonObject | undefined
  #terminalEvent: { response: RawJson | undefined; status: string } | undefined

  constructor(readonly onPart: (part: StreamPart) => void) {}

  get hasEnded(): boolean {
    return this.#terminalEvent !== undefined
  }

  readEvent(data: string): number {
    const event = parseEventData(data)
    if (!event) return 0
    const type = asString(event.type)
    if (type === 'response.failed')
      throw ProviderError.fromBody(event.response) ?? new ProviderError('`response.failed` has no `error`', {})
    if (type === 'error' || (!type && event.error)) throw ProviderError.fromBody(event)
    if (type === 'response.completed' || type === 'response.incomplete') {
      this.#terminalEvent = { response: RawJson.fromText(data).fields.response, status: type.slice('response.'.length) }
      return data.length
    }
    if (isJsonObject(event.response)) {
      this.#initialResponse ??= event.response
      this.hasGeneratedId ||= isGeneratedId(event.response.id)
      this.isStored ||= event.response.store === true && !this.hasGeneratedId
    }
    if (type === ITEM_ADDED) this.#addItem(event, data)
    else if (type) return this.#readItemEvent(type, event, data).length || data.length
    return data.length
  }

  getResponse(): ModelResponse {
    const response = this.#terminalEvent?.response?.fields
    const finalItems = response?.output?.items ?? []
    const matchedItems = matchFinalItems(this.#items, finalItems)
    const streamed = new Set(matchedItems)
    const output = [
      ...this.#items.map((item) => assembleItem(item, matchedItems[item.itemIndex])),
      ...finalItems.filter((item) => !streamed.has(item)),
    ]
    const status = this.#terminalEvent ? (response?.status ?? this.#terminalEvent.status) : 'in_progress'
    const body = { ...createEmptyResponse(''), ...this.#initialResponse, ...response, status, output }
    return parseResponsesResponse(RawJson.of(body))
  }

  #addItem(event: JsonObject, data?: string): StreamedItem {
    const upstreamItem = asObject(event.item)
    const upstreamId = asString(upstreamItem.id)
    const isUniqueId = upstreamId !== '' && !this.#byId.has(upstreamId)
    const id = isUniqueId ? upstreamId : generateItemId(upstreamItem.type)
    const addedItem = { ...upstreamItem, id }
    const outputIndex = event.output_index
    const call = parseCallItem(addedItem)
    const item = { itemIndex: this.#items.length, outputIndex, id, addedItem, call, texts: new Map() }
    this.#items.push(item)
    for (const key of [upstreamItem.call_id, upstreamId]) if (key) this.#byId.set(key, item)
    if (outputIndex !== undefined) this.#byIndex.set(outputIndex, item)
    this.#emitPart(item, 'reasoning', '', { ...event, item: addedItem }, isUniqueId ? data : undefined)
    return item
  }

  #resolveItem(type: string, event: JsonObject): StreamedItem | undefined {
    const upstreamItem = asObject(event.item)
    const id = event.item_id || upstreamItem.id || upstreamItem.call_id
    const { output_index } = event
    const itemById = this.#byId.get(id)
    const indexedItem =
      itemById && itemById.outputIndex === output_index ? itemById : (this.#byIndex.get(output_index) ?? itemById)
    const itemType = type === ITEM_DONE ? upstreamItem.type : type === TEXT_DELTA ? 'message' : undefined
    const filterByType = (item: StreamedItem | undefined) =>
      !itemType || item?.addedItem.type === itemType ? item : undefined
    const last = this.#items.at(-1)
    const refersToLastItem = output_index === undefined && !last?.doneItem && (itemType || INPUT_DELTA.test(type))
    const matchedItem = filterByType(indexedItem) ?? (refersToLastItem ? filterByType(last) : undefined)
    if (matchedItem || !itemType) return matchedItem
    // The server sent no `output_item.added` for this item.
    const item = type === TEXT_DELTA ? { type: 'message', id, role: 'assistant', content: [] } : upstreamItem
    return this.#addItem({ type: ITEM_ADDED, output_index, item })
  }

  /** Returns the event's delta if nothing else of the event is retained, and otherwise ''. */
  #readItemEvent(type: string, event: JsonObject, data: string): string {
    const item = this.#resolveItem(type, event)
    if (item && type === ITEM_DONE) item.doneItem = RawJson.fromText(data).fields.item
    if (!item || (type !== TEXT_DELTA && !(item.call && INPUT_DELTA.test(type)))) {
      const input = item?.call && INPUT_DONE.test(type) && asString(event[getCallInputNames(item.addedItem.type).field])
      if (item && input) item.texts = new Map([[0, input]])
      const isEmptySnapshot = isJsonObject(event.response) && !asArray(event.response.output).length
      // A non-empty response snapshot could expose a call that is still buffered.
      if (!event.response || isEmptySnapshot) this.#emitPart(item, 'reasoning', '', event, data)
      return ''
    }
    const delta = asString(event.delta)
    const index = asNumber(event.content_index) ?? 0
    item.texts.set(index, (item.texts.get(index) ?? '') + delta)
    this.#emitPart(item, isAnswerMessage(item.addedItem) ? 'text' : 'commentary', delta, event, data)
    return asArray(event.logprobs).length ? '' : delta
  }

  #emitPart(
    item: StreamedItem | undefined,
    kind: StreamPart['kind'],
    text: string,
    event: JsonObject,
    data?: string,
  ): void {
    const call = item?.call
    const itemIndex = item?.itemIndex ?? -1
    this.onPart({ kind: call ? 'call' : kind, choiceIndex: 0, itemIndex, call, text, event, data })
  }
}
