import type { JsonObject } from '../../../core/json/plain.js'
import { encodeJsonLine } from '../../../core/json/raw.js'
import type { ToolCall } from '../../../core/model/choice.js'
import { generateItemId, getCallInputNames } from '../../protocols/responses/items.js'
import { ITEM_ADDED, ITEM_DONE } from '../../protocols/responses/stream-reader.js'
import type { BlockEncoder, EmitEvent } from '../to-chat/block-stream.js'
import type { OutputBlock, OutputSummary } from '../to-chat/output.js'
import type { TranslationContext } from '../to-chat/request.js'
import { buildContentPart, buildFinalFields, buildItemFields, createResponseHeader } from './response.js'

const TEXT_EVENTS = {
  text: 'response.output_text',
  refusal: 'response.refusal',
  reasoning: 'response.reasoning_text',
}

interface OpenedItem {
  id: string
  /** The fields that locate the item's text in its events. */
  location: JsonObject
  /** Undefined if the item's text is not the block's, as for a custom tool's input. */
  delta: { type: string; fields: string } | undefined
}

export class ResponseEventEncoder implements BlockEncoder {
  readonly #items: OpenedItem[] = []
  #header: JsonObject = {}
  #sequenceNumber = 0

  constructor(
    readonly context: TranslationContext,
    readonly emitEvent: EmitEvent,
  ) {}

  /** For another kind of tool, the item's type depends on whether the complete arguments can be read. */
  canStreamCall({ kind, name }: ToolCall): boolean {
    return kind !== 'custom' && (this.context.toolTable.findByChatName(name)?.kind ?? 'function') === 'function'
  }

  /**
   * Only the terminal event has `store`. Here it would set `StreamReader.isStored`, which forbids a re-ask once text
   * was sent, although emend stores only the response that it delivers.
   */
  startResponse(model: string): void {
    this.#header = createResponseHeader(model, this.context)
    this.#emitFields('response.created', { response: this.#header })
    this.#emitFields('response.in_progress', { response: this.#header })
  }

  openBlock(block: OutputBlock, index: number): void {
    const fields = buildItemFields(block, this.context)
    const id = generateItemId(fields.type)
    const location = { item_id: id, output_index: index, content_index: block.kind === 'call' ? undefined : 0 }
    const { field, events } = getCallInputNames(fields.type)
    const hasDeltas = block.kind !== 'call' || fields.type === 'function_call'
    const deltaFields = JSON.stringify({ ...location, logprobs: block.kind === 'text' ? [] : undefined }).slice(1, -1)
    const delta = { type: `${block.kind === 'call' ? events : TEXT_EVENTS[block.kind]}.delta`, fields: deltaFields }
    this.#items.push({ id, location, delta: hasDeltas ? delta : undefined })

    const emptyInput = block.kind === 'call' && fields.type !== 'tool_search_call' && { [field]: '' }
    this.#emitFields(ITEM_ADDED, { output_index: index, item: { id, ...fields, ...emptyInput, status: 'in_progress' } })
    if (block.kind !== 'call')
      this.#emitFields('response.content_part.added', { ...location, part: buildContentPart(block) })
    else if (fields.type === 'custom_tool_call') this.#emitFields(delta.type, { ...location, delta: fields.input })
  }

  appendText(_block: OutputBlock, index: number, text: string): void {
    const delta = this.#items[index]?.delta
    if (!delta) return
    const { type, fields } = delta
    const sequenceNumber = this.#sequenceNumber++
    this.emitEvent(
      type,
      `{"type":"${type}","sequence_number":${sequenceNumber},${fields},"delta":${JSON.stringify(text)}}`,
    )
  }

  closeBlock(block: OutputBlock, index: number): void {
    const { id, location } = this.#items[index] as OpenedItem
    const fields = buildItemFields(block, this.context)
    if (block.kind !== 'call') {
      const text = block.kind === 'refusal' ? { refusal: block.text } : { text: block.text }
      const logprobs = block.kind === 'text' ? [] : undefined
      this.#emitFields(`${TEXT_EVENTS[block.kind]}.done`, { ...location, ...text, logprobs })
      this.#emitFields('response.content_part.done', { ...location, part: buildContentPart(block) })
    } else if (fields.type !== 'tool_search_call') {
      const { field, events } = getCallInputNames(fields.type)
      this.#emitFields(`${events}.done`, { ...location, name: fields.name, [field]: fields[field] })
    }
    this.#emitFields(ITEM_DONE, { output_index: index, item: { id, ...fields, status: 'completed' } })
  }

  finishResponse(blocks: readonly OutputBlock[], summary: OutputSummary): void {
    const items = blocks.map((block, index) => ({
      id: this.#items[index]?.id,
      ...buildItemFields(block, this.context),
    }))
    const fields = buildFinalFields(items, blocks, summary, this.context)
    this.#emitFields(`response.${fields.status}`, { response: { ...this.#header, ...fields } })
  }

  #emitFields(type: string, fields: JsonObject): void {
    this.emitEvent(type, encodeJsonLine({ type, sequence_number: this.#sequenceNumber++, ...fields }))
  }
}
