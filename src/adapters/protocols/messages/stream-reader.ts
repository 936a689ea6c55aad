// Reads a Messages stream. Its parts are canonical: each block starts, has its deltas and stops before the next one.
import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ModelResponse, StreamPart, StreamReader } from '../../../core/model/protocol.js'
import { ProviderError } from '../provider-error.js'
import { parseEventData } from '../stream-event.js'
import { createEmptyMessage, isObjectText } from './blocks.js'
import { parseMessagesResponse } from './response.js'

export const BLOCK_START = 'content_block_start'
export const BLOCK_DELTA = 'content_block_delta'
export const BLOCK_STOP = 'content_block_stop'

/** For the deltas that append text: the type of their block, and the name of the field in the delta and the block. */
const TEXT_FIELDS = new Map<unknown, 'text' | 'thinking'>([
  ['text_delta', 'text'],
  ['thinking_delta', 'thinking'],
])

interface StreamedBlock {
  itemIndex: number
  type: string
  /** The block of the start event, with the deltas applied. */
  fields: JsonObject
  inputText: string
  citations: unknown[]
  call: StreamPart['call']
}

/** Input that is not an object becomes a string, which `parseMessagesResponse` reads as the text of the arguments. */
function assembleBlock({ fields, inputText, citations, call }: StreamedBlock, isTruncated: boolean): JsonObject {
  if (citations.length) return { ...fields, citations }
  if (!inputText) return call && isTruncated ? { ...fields, input: '' } : fields
  if (isObjectText(inputText)) return { ...fields, input: RawJson.fromText(inputText) }
  return call ? { ...fields, input: inputText } : fields
}

export class MessagesStreamReader implements StreamReader {
  readonly isStored = false
  hasEnded = false
  readonly #blocks: StreamedBlock[] = []
  readonly #byUpstreamIndex = new Map<unknown, StreamedBlock>()
  #openBlock: StreamedBlock | undefined
  #message: JsonObject = {}

  constructor(readonly onPart: (part: StreamPart) => void) {}

  readEvent(data: string): number {
    const event = parseEventData(data)
    if (!event) return 0
    const { type } = event
    if (type === BLOCK_DELTA) return this.#readDelta(event, data)
    if (type === 'error' || (!type && event.error)) throw ProviderError.fromBody(event)
    if (type === BLOCK_START) this.#startBlock(event, data)
    else if (type === BLOCK_STOP) {
      if (this.#byUpstreamIndex.get(event.index) === this.#openBlock) this.#stopBlock(event, data)
    } else if (type === 'message_stop') this.hasEnded = true
    else if (type) {
      if (type === 'message_start') this.#message = { ...asObject(event.message), ...this.#message }
      if (type === 'message_delta') this.#readMessageDelta(event)
      this.#emitPart(undefined, '', event, data)
    }
    return type === 'ping' ? 0 : data.length
  }

  getResponse(): ModelResponse {
    const stopReason = this.#message.stop_reason
    const isFinished = this.hasEnded || Boolean(stopReason)
    const isTruncated = !isFinished || /^(max_tokens|model_context_window_exceeded|refusal)$/.test(asString(stopReason))
    const content = this.#blocks.map((block) => assembleBlock(block, isTruncated && block === this.#blocks.at(-1)))
    const response = parseMessagesResponse(RawJson.of({ ...createEmptyMessage(''), ...this.#message, content }))
    if (isFinished) return response
    for (const choice of response.choices) choice.finish = 'cut'
    // `message_start` does not count the output.
    return { ...response, usage: undefined }
  }

  /** A null count in `usage` leaves the earlier count unchanged. */
  #readMessageDelta({ type: _type, delta, usage, ...otherFields }: JsonObject): void {
    const counts = Object.entries(asObject(usage)).filter(([, count]) => count !== null)
    const mergedUsage = { ...asObject(this.#message.usage), ...Object.fromEntries(counts) }
    this.#message = { ...this.#message, ...otherFields, ...asObject(delta), usage: mergedUsage }
  }

  #startBlock(event: JsonObject, data?: string): StreamedBlock {
    this.#stopBlock({ type: BLOCK_STOP })
    const value = asObject(event.content_block)
    const type = asString(value.type)
    const initialText = type === 'text' ? asString(value.text) : ''
    const rawInput = value.input !== undefined && data && RawJson.fromText(data).fields.content_block?.fields.input
    const block: StreamedBlock = {
      itemIndex: this.#blocks.length,
      type,
      fields: { ...value, ...(type === 'text' && { text: '' }), ...(rawInput && { input: rawInput }) },
      inputText: '',
      citations: [...asArray(value.citations)],
      call:
        type === 'tool_use'
          ? { kind: 'function', name: asString(value.name), namespace: asString(value.toolset_name) || undefined }
          : undefined,
    }
    this.#blocks.push(block)
    this.#byUpstreamIndex.set(event.index, block)
    this.#openBlock = block
    if (!initialText) this.#emitPart(block, '', event, data)
    else {
      // Text in a start event must be validated like any other, so it becomes a delta.
      this.#emitPart(block, '', { ...event, content_block: { ...block.fields } })
      this.#readDelta({ type: BLOCK_DELTA, index: event.index, delta: { type: 'text_delta', text: initialText } })
    }
    return block
  }

  #stopBlock(event: JsonObject, data?: string): void {
    if (this.#openBlock) this.#emitPart(this.#openBlock, '', event, data)
    this.#openBlock = undefined
  }

  /** Text starts a new block if the server started none for it, or has since started another. */
  #resolveBlock(index: unknown, textField: string | undefined): StreamedBlock | undefined {
    const block = this.#byUpstreamIndex.get(index)
    if (!textField || (block === this.#openBlock && block?.type === textField)) return block
    return this.#startBlock({ type: BLOCK_START, index, content_block: { type: textField, [textField]: '' } })
  }

  #readDelta(event: JsonObject, data?: string): number {
    const delta = asObject(event.delta)
    const textField = TEXT_FIELDS.get(delta.type)
    const block = this.#resolveBlock(event.index, textField)
    if (!block) throw new ProviderError('the `index` of a `content_block_delta` event has no block')
    const text = asString(delta[textField ?? 'partial_json'])
    if (textField) block.fields[textField] = asString(block.fields[textField]) + text
    else if (delta.type === 'input_json_delta') block.inputText += text
    else if (isJsonObject(delta.citation)) block.citations.push(delta.citation)
    // `signature_delta` and `compaction_delta` carry the complete value.
    else block.fields = { ...block.fields, ...delta, type: block.type }
    if (block === this.#openBlock || block.call) this.#emitPart(block, textField || block.call ? text : '', event, data)
    return text.length || (data?.length ?? 0)
  }

  #emitPart(block: StreamedBlock | undefined, text: string, event: JsonObject, data?: string): void {
    const call = block?.call
    const kind = call ? 'call' : block?.type === 'text' ? 'text' : 'reasoning'
    this.onPart({ kind, choiceIndex: 0, itemIndex: block?.itemIndex ?? -1, call, text, event, data })
  }
}
