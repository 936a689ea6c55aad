// Emits a canonical Responses stream: one id, increasing sequence numbers, contiguous indexes, every item closed.
import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import { encodeJsonLine, RawJson } from '../../../core/json/raw.js'
import { generateItemId, getCallInputNames, parseCallItem } from './items.js'
import {
  ANNOTATION_ADDED,
  createEmptyPart,
  type EmittedPart,
  findPartEvent,
  findPartKind,
  type PartKind,
  snapshotPart,
} from './stream-parts.js'
import { ITEM_ADDED, ITEM_DONE } from './stream-reader.js'

type PartList = PartKind['list']

/** An output item as sent to the client. */
export interface EmittedItem {
  index: number
  id: string
  type: unknown
  /** The item of the `added` event, later replaced by that of the `done` event. */
  item: JsonObject
  isClosed: boolean
  parts: Record<PartList, EmittedPart[]>
  /** `parts` by upstream index, which may be missing or start at any value. */
  partsByUpstreamIndex: Record<PartList, Map<unknown, EmittedPart>>
}

const getPartLists = (type: unknown): PartList[] =>
  type === 'message' ? ['content'] : type === 'reasoning' ? ['summary', 'content'] : []

/** The item with the content sent so far. */
function snapshotItem({ item, parts, isClosed }: EmittedItem): JsonObject {
  const lists = Object.entries(parts).filter(([, list]) => list.length && !isClosed)
  return { ...item, ...Object.fromEntries(lists.map(([name, list]) => [name, list.map(snapshotPart)])) }
}

export class ResponseEventEmitter {
  readonly items: EmittedItem[] = []
  /** The response sent in `response.created`. */
  initialResponse: JsonObject | undefined
  readonly #ids = new Set<string>()
  #sequenceNumber = 0

  constructor(readonly send: (frames: string) => void) {}

  /** The response as sent so far. Some SDKs replace their accumulated state with each response object they receive. */
  get snapshot(): JsonObject {
    return { ...this.initialResponse, output: this.items.map(snapshotItem) }
  }

  /** Sends `event` with `changes` applied. If no value changes, sends the upstream's original `data`. */
  emitEvent(event: JsonObject, changes: JsonObject = {}, data?: string): void {
    const sequence_number = this.#sequenceNumber++
    let isUnchanged = data !== undefined && event.sequence_number === sequence_number && !data.includes('\n')
    for (const key in changes) isUnchanged &&= event[key] === changes[key]
    let line = data
    if (data === undefined) line = encodeJsonLine({ ...event, ...changes, sequence_number })
    else if (!isUnchanged && typeof event.delta === 'string')
      line = JSON.stringify({ ...event, ...changes, sequence_number })
    else if (!isUnchanged) line = encodeJsonLine({ ...RawJson.fromText(data).fields, ...changes, sequence_number })
    this.send(`event: ${asString(event.type).replace(/[\r\n]/g, '')}\ndata: ${line}\n\n`)
  }

  openResponse(response: JsonObject): void {
    if (this.initialResponse) return
    const initialFields = { status: 'in_progress', output: [], usage: null, incomplete_details: null, error: null }
    this.initialResponse = { ...response, ...initialFields, emend: undefined, output_text: undefined }
    this.emitEvent({ type: 'response.created', response: this.initialResponse })
    this.emitEvent({ type: 'response.in_progress', response: this.initialResponse })
  }

  /** Emits `output_item.added`, without the content that later events carry. */
  addItem(item: RawJson): EmittedItem {
    const value = asObject(item.value)
    const upstreamId = asString(value.id)
    const id = upstreamId && !this.#ids.has(upstreamId) ? upstreamId : generateItemId(value.type)
    const initialItem: JsonObject = { ...item.fields, id }
    const call = parseCallItem(value)
    if (call && call.kind !== 'builtin') initialItem[getCallInputNames(value.type).field] = ''
    if (value.type === 'message' || (call && call.kind !== 'builtin')) initialItem.status = 'in_progress'
    getPartLists(value.type).forEach((list, listIndex) => {
      if (!listIndex || value[list]) initialItem[list] = []
    })
    const emitted: EmittedItem = {
      index: this.items.length,
      id,
      type: value.type,
      item: initialItem,
      isClosed: false,
      parts: { content: [], summary: [] },
      partsByUpstreamIndex: { content: new Map(), summary: new Map() },
    }
    this.#ids.add(id)
    this.items.push(emitted)
    this.emitEvent({ type: ITEM_ADDED, output_index: emitted.index, item: initialItem })
    return emitted
  }

  /** Relays an upstream event that refers to an open item. */
  relayEvent(emitted: EmittedItem, event: JsonObject, data?: string): void {
    const partEvent = findPartEvent(event)
    if (!partEvent) {
      this.emitEvent(event, { output_index: emitted.index, item_id: emitted.id }, data)
      return
    }
    const upstreamPart = asObject(event.part)
    const kind = findPartKind(upstreamPart) ?? partEvent.kind
    const partsByIndex = emitted.partsByUpstreamIndex[kind.list]
    const key = event[kind.indexField] ?? 0
    let part = partsByIndex.get(key)
    if (!part || (partEvent.step === 'added' && part.isDone)) {
      part = this.#openPart(emitted, kind, upstreamPart)
      partsByIndex.set(key, part)
    }
    if (partEvent.step === 'added') return
    // Some servers include text in the `done` event that no delta contained.
    if (partEvent.step === 'textDone') this.#emitRemainingText(emitted, part, event, part.text.length)
    this.#emitPartEvent(emitted, part, event, data)
  }

  /** Sends the unsent remainder of `item`, then `output_item.done`. */
  closeItem(emitted: EmittedItem, item: RawJson): void {
    const value = asObject(item.value)
    const call = parseCallItem(value)
    if (call && call.kind !== 'builtin') {
      const { field, events } = getCallInputNames(value.type)
      this.relayEvent(emitted, { type: `${events}.delta`, delta: asString(value[field]) })
      this.relayEvent(emitted, { type: `${events}.done`, name: value.name, [field]: asString(value[field]) })
    }
    // Some servers repeat the same reasoning as `summary` and `content`. The client receives it once.
    const hasReasoning = value.type === 'reasoning' && emitted.parts.content.length + emitted.parts.summary.length > 0
    for (const list of getPartLists(value.type)) {
      if (!hasReasoning) this.#emitRemainingParts(emitted, list, asArray(value[list]).map(asObject))
      for (const part of emitted.parts[list]) this.#closePart(emitted, part, snapshotPart(part))
    }
    emitted.item = { ...item.fields, id: emitted.id }
    emitted.isClosed = true
    this.emitEvent({ type: ITEM_DONE, output_index: emitted.index, item: emitted.item })
  }

  /** Closes an item of a discarded attempt with the content sent so far. */
  abandonItem(emitted: EmittedItem): void {
    this.closeItem(emitted, RawJson.of({ ...snapshotItem(emitted), status: 'completed' }))
  }

  #openPart(emitted: EmittedItem, kind: PartKind, upstreamPart: JsonObject): EmittedPart {
    const parts = emitted.parts[kind.list]
    const progress = { text: '', annotationCount: 0, logprobCount: 0, isTextDone: false, isDone: false }
    const part = { kind, index: parts.length, part: createEmptyPart(kind, upstreamPart), ...progress }
    parts.push(part)
    this.#emitPartEvent(emitted, part, { type: `${kind.partEvents}.added`, part: part.part })
    return part
  }

  /** Sends an event of `part`, and updates the part's emitted state. */
  #emitPartEvent(emitted: EmittedItem, part: EmittedPart, event: JsonObject, data?: string): void {
    const location: JsonObject = {
      output_index: emitted.index,
      item_id: emitted.id,
      [part.kind.indexField]: part.index,
    }
    const step = findPartEvent(event)?.step
    if (step === 'delta') {
      part.text += asString(event.delta)
      part.logprobCount += asArray(event.logprobs).length
    } else if (step === 'annotation') location.annotation_index = part.annotationCount++
    else if (step === 'textDone') part.isTextDone = true
    else if (step === 'done') {
      part.isDone = true
      if (isJsonObject(event.part)) part.part = event.part
    }
    this.emitEvent(event, location, data)
  }

  #emitRemainingParts(emitted: EmittedItem, list: PartList, finalParts: readonly JsonObject[]): void {
    const parts = emitted.parts[list]
    // Summed over the item, because the deltas and the final item may split the text into different parts.
    let emittedLength = parts.reduce((sum, { text }) => sum + text.length, 0)
    let index = 0
    for (const finalPart of finalParts) {
      const kind = findPartKind(finalPart)
      if (kind?.list !== list) continue
      const part = parts[index++] ?? this.#openPart(emitted, kind, finalPart)
      if (!part.isTextDone) this.#emitRemainingText(emitted, part, finalPart, emittedLength)
      emittedLength = Math.max(0, emittedLength - asString(finalPart[kind.field]).length)
      for (const annotation of part.isDone ? [] : asArray(finalPart.annotations).slice(part.annotationCount))
        this.#emitPartEvent(emitted, part, { type: ANNOTATION_ADDED, annotation })
      this.#closePart(emitted, part, finalPart)
    }
  }

  #emitRemainingText(emitted: EmittedItem, part: EmittedPart, finalPart: JsonObject, emittedLength: number): void {
    const { field, textEvents, type } = part.kind
    const delta = asString(finalPart[field]).slice(emittedLength)
    const logprobs = type === 'output_text' ? asArray(finalPart.logprobs).slice(part.logprobCount) : undefined
    if (delta) this.#emitPartEvent(emitted, part, { type: `${textEvents}.delta`, delta, logprobs })
  }

  #closePart(emitted: EmittedItem, part: EmittedPart, finalPart: JsonObject): void {
    const { field, textEvents, partEvents, type } = part.kind
    const logprobs = type === 'output_text' ? asArray(finalPart.logprobs) : undefined
    if (!part.isTextDone)
      this.#emitPartEvent(emitted, part, { type: `${textEvents}.done`, [field]: finalPart[field], logprobs })
    if (!part.isDone) this.#emitPartEvent(emitted, part, { type: `${partEvents}.done`, part: finalPart })
  }
}
