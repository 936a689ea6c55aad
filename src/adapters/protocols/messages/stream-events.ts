// Emits a canonical Messages stream: one `message_start`, contiguous indexes, and one open block at a time.
import { asArray, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { encodeJsonLine, type RawJson } from '../../../core/json/raw.js'
import { buildTextBlock, getBlockType, INTERRUPTED_SIGNATURE } from './blocks.js'
import { EMPTY_USAGE } from './response.js'
import { BLOCK_DELTA, BLOCK_START, BLOCK_STOP } from './stream-reader.js'

export class MessageEventEmitter {
  /** The message sent in `message_start`. */
  initialMessage: JsonObject | undefined
  blockCount = 0
  #openBlock: { type: unknown; citationCount: number; hasSignature: boolean } | undefined

  constructor(readonly send: (frames: string) => void) {}

  /** Sends the upstream's original `data` if there is one. */
  emitEvent(event: JsonObject, data?: string): void {
    const line = data === undefined || data.includes('\n') ? encodeJsonLine(event) : data
    this.send(`event: ${asString(event.type).replace(/[\r\n]/g, '')}\ndata: ${line}\n\n`)
  }

  startMessage(event: JsonObject, data?: string): void {
    if (this.initialMessage) return
    const message = asObject(event.message)
    const isCanonical = message.usage && Array.isArray(message.content) && !message.content.length
    this.initialMessage = isCanonical ? message : { ...message, content: [], usage: message.usage ?? EMPTY_USAGE }
    this.emitEvent({ ...event, message: this.initialMessage }, isCanonical ? data : undefined)
  }

  /** Sends a start, delta or stop event under the index of the client's stream. */
  emitBlockEvent(event: JsonObject, data?: string): void {
    if (event.type === BLOCK_START) {
      this.stopBlock()
      const { type, signature, citations } = asObject(event.content_block)
      this.#openBlock = { type, citationCount: asArray(citations).length, hasSignature: Boolean(signature) }
      this.blockCount++
    }
    const block = this.#openBlock
    if (!block) return
    const { citation, signature } = asObject(event.delta)
    if (citation) block.citationCount++
    if (signature) block.hasSignature = true
    if (event.type === BLOCK_STOP) this.#openBlock = undefined
    const index = this.blockCount - 1
    if (event.index === index) this.emitEvent(event, data)
    else this.emitEvent(Object.assign({ type: event.type, index }, event, { index }))
  }

  stopBlock(): void {
    this.emitBlockEvent({ type: BLOCK_STOP })
  }

  /** Stops the open block of a discarded attempt. */
  abandonBlock(): void {
    if (this.#openBlock?.type === 'thinking' && !this.#openBlock.hasSignature)
      this.#emitDelta({ type: 'signature_delta', signature: INTERRUPTED_SIGNATURE })
    this.stopBlock()
  }

  /** Sends a text block from `offset`, which is the length of its text that was already sent. */
  emitTextBlock({ fields }: RawJson, offset: number): void {
    const citations = fields.citations?.items ?? []
    if (!offset || this.#openBlock?.type !== 'text')
      this.#startBlock({ ...buildTextBlock(''), citations: citations.length ? [] : undefined })
    for (const citation of citations.slice(this.#openBlock?.citationCount))
      this.#emitDelta({ type: 'citations_delta', citation })
    this.#emitDelta({ type: 'text_delta', text: asString(fields.text?.value).slice(offset) })
    this.stopBlock()
  }

  /** Sends a complete block of any type except `text`. */
  emitBlock(block: RawJson): void {
    const { fields } = block
    if (getBlockType(block) === 'thinking') {
      this.#startBlock({ ...fields, thinking: '', signature: '' })
      if (fields.thinking?.value) this.#emitDelta({ type: 'thinking_delta', thinking: fields.thinking })
      if (fields.signature?.value) this.#emitDelta({ type: 'signature_delta', signature: fields.signature })
    } else if (fields.input) {
      this.#startBlock({ ...fields, input: {} })
      this.#emitDelta({ type: 'input_json_delta', partial_json: fields.input.text })
    } else this.#startBlock({ ...fields })
    this.stopBlock()
  }

  #startBlock(block: JsonObject): void {
    this.emitBlockEvent({ type: BLOCK_START, content_block: block })
  }

  #emitDelta(delta: JsonObject): void {
    this.emitBlockEvent({ type: BLOCK_DELTA, delta })
  }
}
