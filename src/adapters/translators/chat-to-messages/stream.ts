import { asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { ChunkWriter } from '../from-chat/completion.js'
import type { EventReader } from '../from-chat/translator.js'
import { buildCall, buildReasoningDetail, getArgumentsText, translateStopReason, translateUsage } from './response.js'

interface OpenBlock {
  fields: JsonObject
  /** The `input` of `content_block_start`, which applies if no delta follows. */
  initialArguments?: string
  hasArgumentDeltas?: boolean
  /** Undefined for a custom tool, whose arguments are buffered until `input` can be decoded. */
  callIndex?: number
  bufferedArguments: string
  /** The size of `content_block_start`, whose fields are retained. */
  startLength: number
}

export class MessagesEventReader implements EventReader {
  bufferedBytes = 0
  readonly #blocks = new Map<number, OpenBlock>()
  readonly #usage: JsonObject = {}
  #stopReason: unknown

  constructor(readonly writer: ChunkWriter) {}

  readEvent(event: JsonObject, data: string): void {
    const index = asNumber(event.index) ?? 0
    switch (event.type) {
      case 'content_block_delta':
        this.#readDelta(this.#blocks.get(index), asObject(event.delta))
        break
      case 'content_block_start':
        this.#startBlock(index, asObject(event.content_block), data)
        break
      case 'content_block_stop':
        this.#stopBlock(index)
        break
      case 'message_start':
        this.writer.start(asObject(event.message).model)
        this.#mergeUsage(asObject(event.message).usage)
        break
      case 'message_delta':
        this.#stopReason = asObject(event.delta).stop_reason ?? this.#stopReason
        this.#mergeUsage(event.usage)
        break
      case 'message_stop':
        for (const openIndex of this.#blocks.keys()) this.#stopBlock(openIndex)
        this.writer.finish(translateStopReason(this.#stopReason), translateUsage(this.#usage))
    }
  }

  #mergeUsage(usage: unknown): void {
    for (const [name, count] of Object.entries(asObject(usage))) if (count !== null) this.#usage[name] = count
  }

  #startBlock(index: number, fields: JsonObject, data: string): void {
    const { writer } = this
    this.#stopBlock(index)
    const block: OpenBlock = { fields: { ...fields }, bufferedArguments: '', startLength: data.length }
    this.bufferedBytes += data.length
    this.#blocks.set(index, block)
    if (fields.type === 'text') writer.writeText('content', asString(fields.text))
    else if (fields.type === 'thinking') writer.writeText('reasoning_content', asString(fields.thinking))
    else if (fields.type === 'tool_use') {
      block.initialArguments = getArgumentsText(RawJson.fromText(data).fields.content_block)
      if (!writer.options.customToolNames?.has(asString(fields.name)))
        block.callIndex = writer.startCall(buildCall(fields, '', writer.options))
    }
  }

  #readDelta(block: OpenBlock | undefined, delta: JsonObject): void {
    const { writer } = this
    if (delta.type === 'text_delta') writer.writeText('content', asString(delta.text))
    else if (delta.type === 'thinking_delta') {
      writer.writeText('reasoning_content', asString(delta.thinking))
      if (block) block.fields.thinking = asString(block.fields.thinking) + asString(delta.thinking)
    } else if (!block) writer.writeError({ message: '`content_block_delta` has no open content block' })
    else if (delta.type === 'signature_delta') block.fields.signature = delta.signature
    else if (delta.type === 'input_json_delta' && delta.partial_json) {
      block.hasArgumentDeltas = true
      const fragment = asString(delta.partial_json)
      if (block.callIndex === undefined) {
        block.bufferedArguments += fragment
        this.bufferedBytes += fragment.length
      } else writer.writeCallInput(block.callIndex, false, fragment)
    }
  }

  #stopBlock(index: number): void {
    const { writer } = this
    const block = this.#blocks.get(index)
    if (!block) return
    this.#blocks.delete(index)
    this.bufferedBytes -= block.startLength + block.bufferedArguments.length
    const { fields, initialArguments, callIndex } = block
    const unsentArguments = block.hasArgumentDeltas ? block.bufferedArguments : initialArguments
    if (fields.type !== 'tool_use') writer.writeReasoningDetail(buildReasoningDetail(fields, index, writer.options))
    else if (callIndex === undefined) writer.startCall(buildCall(fields, unsentArguments ?? '', writer.options))
    else writer.writeCallInput(callIndex, false, unsentArguments ?? '')
  }
}
