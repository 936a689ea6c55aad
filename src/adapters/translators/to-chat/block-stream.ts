// Turns a Chat stream, whose fields may interleave, into blocks of which one is open at a time.
import { asArray, asObject, asString } from '../../../core/json/plain.js'
import type { ToolCall } from '../../../core/model/choice.js'
import type { StreamPart } from '../../../core/model/protocol.js'
import type { SseEvent } from '../../../core/model/translator.js'
import type { StreamedCall } from '../../protocols/chat/stream-calls.js'
import { ChatStreamReader } from '../../protocols/chat/stream-reader.js'
import { ProviderError } from '../../protocols/provider-error.js'
import {
  buildReasoningState,
  type CallBlock,
  createCallIdMapper,
  getChatMessage,
  isContentText,
  type OutputBlock,
  type OutputSummary,
  summarizeResponse,
  type TextBlock,
} from './output.js'
import { mergeDetailFragments } from './reasoning-state.js'
import type { TranslationContext } from './request.js'

/** Writes blocks as the events of the client's API. `index` is the block's position in the response. */
export interface BlockEncoder {
  /** Whether the call's block can open before its arguments are complete. */
  canStreamCall(call: ToolCall): boolean
  startResponse(model: string): void
  openBlock(block: OutputBlock, index: number): void
  appendText(block: OutputBlock, index: number, text: string): void
  closeBlock(block: OutputBlock, index: number): void
  finishResponse(blocks: readonly OutputBlock[], summary: OutputSummary): void
}

export type EmitEvent = (event: string, data: string) => void

const NO_EVENTS: readonly SseEvent[] = []

export class BlockStream {
  bufferedBytes = 0
  readonly #reader = new ChatStreamReader((part) => this.#readPart(part), 1)
  readonly #encoder: BlockEncoder
  readonly #mapCallId: (id: string) => string
  readonly #blocks: OutputBlock[] = []
  readonly #calls: StreamedCall[] = []
  /** The block index of each call that has been opened. Calls open in order. */
  readonly #callBlockIndexes: number[] = []
  #openBlock: OutputBlock | undefined
  #events: SseEvent[] = []
  #hasStarted = false
  #hasFinished = false
  /** Leading whitespace, and anything that arrives after the first call. */
  readonly #pendingText = { text: '', reasoning: '' }
  #pendingDetails: unknown[] = []

  constructor(
    readonly context: TranslationContext,
    createEncoder: (emitEvent: EmitEvent) => BlockEncoder,
  ) {
    this.#encoder = createEncoder((event, data) => this.#events.push({ event, data }))
    this.#mapCallId = createCallIdMapper(context)
  }

  translateEvent(event: SseEvent): readonly SseEvent[] {
    if (this.#hasFinished) return NO_EVENTS
    if (event.event === 'error') return [event]
    try {
      const retainedBytes = this.#reader.readEvent(event.data)
      if (!this.#events.length) this.bufferedBytes += retainedBytes
    } catch (error) {
      if (!(error instanceof ProviderError) || !error.detail) throw error
      this.#events.push({ event: 'error', data: JSON.stringify({ type: 'error', error: error.detail }) })
    }
    return this.#reader.hasEnded ? this.finishStream() : this.#takeEvents()
  }

  /** An interrupted stream gets no terminal event. */
  finishStream(): readonly SseEvent[] {
    if (this.#hasFinished) return NO_EVENTS
    this.#hasFinished = true
    this.bufferedBytes = 0
    const response = this.#reader.getResponse()
    const summary = summarizeResponse(response, this.context)
    const message = getChatMessage(response)
    const { text, reasoning } = this.#pendingText
    this.#startResponse(summary.model)
    while (this.#callBlockIndexes.length < this.#calls.length) this.#openNextCall()
    if (isContentText(text, summary.hasCalls)) this.#appendText('text', text)
    if (message.refusal) this.#appendText('refusal', asString(message.refusal))
    if (summary.finish === 'cut') return this.#takeEvents()

    this.#closeOpenBlock()
    const state = buildReasoningState(this.#takeDetails(), message.tool_calls, this.#mapCallId)
    if (reasoning || state) this.#appendText('reasoning', reasoning).state = state
    this.#closeOpenBlock()
    this.#encoder.finishResponse(this.#blocks, summary)
    return this.#takeEvents()
  }

  #takeEvents(): readonly SseEvent[] {
    const events = this.#events
    if (!events.length) return NO_EVENTS
    this.#events = []
    return events
  }

  #takeDetails(): unknown[] {
    const details = mergeDetailFragments(this.#pendingDetails)
    this.#pendingDetails = []
    return details
  }

  #startResponse(model: string): void {
    if (this.#hasStarted) return
    this.#hasStarted = true
    this.#encoder.startResponse(model || asString(this.context.fields.model?.value))
  }

  #readPart({ kind, choiceIndex, text, call, event }: StreamPart): void {
    if (choiceIndex !== 0) return
    if (!this.#hasStarted) this.#startResponse(asString(event.model))
    if (call) this.#readCallFragment(call as StreamedCall, text)
    else if (kind === 'text') this.#readText(text)
    else {
      const { reasoning_details } = asObject(asObject(asArray(event.choices)[0]).delta)
      for (const detail of asArray(reasoning_details)) this.#pendingDetails.push(detail)
      if (this.#calls.length) this.#pendingText.reasoning += text
      else if (text) this.#appendText('reasoning', text)
    }
  }

  #readText(text: string): void {
    const pending = this.#pendingText
    if (this.#calls.length) pending.text += text
    else if (this.#openBlock?.kind === 'text') this.#appendText('text', text)
    else if (!/\S/.test(text)) pending.text += text
    else {
      this.#appendText('text', pending.text + text)
      pending.text = ''
    }
  }

  #readCallFragment(call: StreamedCall, fragment: string): void {
    this.#calls[call.itemIndex] = call
    const index = this.#callBlockIndexes[call.itemIndex]
    if (index === undefined) {
      while (this.#canOpenNextCall()) this.#openNextCall()
      return
    }
    const block = this.#blocks[index] as CallBlock
    // After a closed block's complete JSON, anything but whitespace is a fault, which the contract must see.
    if (block === this.#openBlock ? fragment : fragment.trim()) this.#encoder.appendText(block, index, fragment)
  }

  /** A name is complete once arguments follow it. The previous call is complete once its brackets have closed. */
  #canOpenNextCall(): boolean {
    const callIndex = this.#callBlockIndexes.length
    const call = this.#calls[callIndex]
    if (!call?.name || !call.arguments || !this.#encoder.canStreamCall(call)) return false
    return this.#calls[callIndex - 1]?.brackets.isClosed ?? true
  }

  #openNextCall(): void {
    const call = this.#calls[this.#callBlockIndexes.length] as StreamedCall
    const block: CallBlock = { kind: 'call', id: this.#mapCallId(call.id), call }
    const index = this.#startBlock(block)
    this.#callBlockIndexes.push(index)
    if (call.arguments) this.#encoder.appendText(block, index, call.arguments)
  }

  #appendText(kind: TextBlock['kind'], text: string): TextBlock {
    let block = this.#openBlock
    if (block?.kind !== kind) {
      block = { kind, text: '' }
      this.#startBlock(block)
    }
    block.text += text
    if (text) this.#encoder.appendText(block, this.#blocks.length - 1, text)
    return block
  }

  #startBlock(block: OutputBlock): number {
    this.#closeOpenBlock()
    this.#openBlock = block
    const index = this.#blocks.push(block) - 1
    this.#encoder.openBlock(block, index)
    return index
  }

  #closeOpenBlock(): void {
    const block = this.#openBlock
    if (!block) return
    if (block.kind === 'reasoning') block.state ??= buildReasoningState(this.#takeDetails(), [], this.#mapCallId)
    this.#encoder.closeBlock(block, this.#blocks.length - 1)
    this.#openBlock = undefined
  }
}
