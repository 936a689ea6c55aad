import type { JsonObject } from '../../../core/json/plain.js'
import type { ToolCall } from '../../../core/model/choice.js'
import { createEmptyMessage } from '../../protocols/messages/blocks.js'
import type { BlockEncoder, EmitEvent } from '../to-chat/block-stream.js'
import type { OutputBlock, OutputSummary } from '../to-chat/output.js'
import type { TranslationContext } from '../to-chat/request.js'
import {
  buildFinalUsage,
  buildSignature,
  buildStopFields,
  buildToolUse,
  buildUsage,
  omitsThinking,
} from './response.js'

/** The JSON of each delta up to its string. */
const DELTA_PREFIXES = {
  text: '{"type":"text_delta","text":',
  refusal: '{"type":"text_delta","text":',
  reasoning: '{"type":"thinking_delta","thinking":',
  call: '{"type":"input_json_delta","partial_json":',
}

export class MessageEventEncoder implements BlockEncoder {
  readonly #omitsThinking: boolean
  /** The latest block whose start event had all of its arguments. */
  #completeCallIndex = -1

  constructor(
    readonly context: TranslationContext,
    readonly emitEvent: EmitEvent,
  ) {
    this.#omitsThinking = omitsThinking(context)
  }

  canStreamCall({ isUnquoted }: ToolCall): boolean {
    return !isUnquoted
  }

  startResponse(model: string): void {
    this.#emitFields('message_start', { message: { ...createEmptyMessage(model), usage: buildUsage({}) } })
  }

  openBlock(block: OutputBlock, index: number): void {
    this.#emitFields('content_block_start', { index, content_block: this.#buildInitialBlock(block, index) })
  }

  appendText({ kind }: OutputBlock, index: number, text: string): void {
    if (kind === 'reasoning' ? this.#omitsThinking : index === this.#completeCallIndex) return
    const delta = DELTA_PREFIXES[kind] + JSON.stringify(text)
    this.emitEvent('content_block_delta', `{"type":"content_block_delta","index":${index},"delta":${delta}}}`)
  }

  closeBlock(block: OutputBlock, index: number): void {
    if (block.kind === 'reasoning') {
      const delta = { type: 'signature_delta', signature: buildSignature(block, this.#omitsThinking) }
      this.#emitFields('content_block_delta', { index, delta })
    }
    this.#emitFields('content_block_stop', { index })
  }

  finishResponse(blocks: readonly OutputBlock[], summary: OutputSummary): void {
    const delta = buildStopFields(summary, this.context)
    this.#emitFields('message_delta', { delta, usage: buildFinalUsage(blocks, summary, this.context) })
    this.#emitFields('message_stop', {})
  }

  #buildInitialBlock(block: OutputBlock, index: number): JsonObject {
    if (block.kind === 'reasoning') return { type: 'thinking', thinking: '', signature: '' }
    if (block.kind !== 'call') return { type: 'text', text: '' }
    const { arguments: text, isUnquoted } = block.call
    if (text && !isUnquoted) return buildToolUse(block, {}, this.context)
    // Deltas cannot express empty or unquoted arguments, which the contract must see.
    this.#completeCallIndex = index
    return buildToolUse(block, text, this.context)
  }

  #emitFields(type: string, fields: JsonObject): void {
    this.emitEvent(type, JSON.stringify({ type, ...fields }))
  }
}
