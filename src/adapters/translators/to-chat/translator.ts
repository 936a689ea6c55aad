import type { JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { SseEvent, TranslationOptions, Translator } from '../../../core/model/translator.js'
import { chatProtocol } from '../../protocols/chat/protocol.js'
import { type BlockEncoder, BlockStream, type EmitEvent } from './block-stream.js'
import { listOutputBlocks, type OutputBlock, type OutputSummary, summarizeResponse } from './output.js'
import { TranslationContext } from './request.js'

/** What differs between the client APIs. */
export interface ClientFormat {
  /** See `Translator.clientFieldNames`. */
  fieldNames: ReadonlyMap<string, string>
  buildChatRequest(context: TranslationContext): JsonObject
  buildResponse(blocks: readonly OutputBlock[], summary: OutputSummary, context: TranslationContext): JsonObject
  createEncoder(context: TranslationContext, emitEvent: EmitEvent): BlockEncoder
}

export class ToChatTranslator implements Translator {
  readonly upstreamProtocol = chatProtocol
  readonly clientFieldNames: ReadonlyMap<string, string>
  readonly #context: TranslationContext
  #stream: BlockStream | undefined

  constructor(
    readonly format: ClientFormat,
    options: TranslationOptions,
  ) {
    this.clientFieldNames = format.fieldNames
    this.#context = new TranslationContext(options)
  }

  get warnings(): readonly string[] {
    return [...this.#context.warnings]
  }

  get bufferedBytes(): number {
    return this.#stream?.bufferedBytes ?? 0
  }

  translateRequest(body: RawJson): RawJson {
    this.#context.fields = body.fields
    return RawJson.of(this.format.buildChatRequest(this.#context))
  }

  translateResponse(body: RawJson): RawJson {
    const context = this.#context
    const response = chatProtocol.parseResponse(body)
    const summary = summarizeResponse(response, context)
    return RawJson.of(this.format.buildResponse(listOutputBlocks(response, context), summary, context))
  }

  translateEvent(event: SseEvent): readonly SseEvent[] {
    return this.#getStream().translateEvent(event)
  }

  finishStream(): readonly SseEvent[] {
    return this.#getStream().finishStream()
  }

  #getStream(): BlockStream {
    this.#stream ??= new BlockStream(this.#context, (emitEvent) => this.format.createEncoder(this.#context, emitEvent))
    return this.#stream
  }
}
