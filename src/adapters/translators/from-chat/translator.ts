import type { JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { Protocol } from '../../../core/model/protocol.js'
import type { SseEvent, TranslationOptions, Translator } from '../../../core/model/translator.js'
import { editObject } from '../../protocols/adapt-request.js'
import { parseEventData } from '../../protocols/stream-event.js'
import { ChunkWriter, type ResponseOptions } from './completion.js'

export interface EventReader {
  /** See `Translator.bufferedBytes`. */
  readonly bufferedBytes: number
  /** `data` is the source text of `event`. */
  readEvent(event: JsonObject, data: string): void
}

export interface TranslatedRequest {
  fields: JsonObject
  responseOptions: ResponseOptions
}

interface Translation {
  upstreamProtocol: Protocol
  translateRequest(body: RawJson, warnings: Set<string>): TranslatedRequest
  translateResponse(body: RawJson, options: ResponseOptions): RawJson
  createEventReader(writer: ChunkWriter): EventReader
}

/** Holds the state of one attempt of a Chat request on an upstream with another API. */
export class FromChatTranslator implements Translator {
  readonly upstreamProtocol: Protocol
  readonly #warnings = new Set<string>()
  #options: ResponseOptions = { model: '', isLegacy: false, includesUsage: false }
  #writer: ChunkWriter | undefined
  #reader: EventReader | undefined

  constructor(
    readonly translation: Translation,
    readonly translationOptions: TranslationOptions,
  ) {
    this.upstreamProtocol = translation.upstreamProtocol
  }

  get warnings(): readonly string[] {
    return [...this.#warnings]
  }

  get bufferedBytes(): number {
    return this.#reader?.bufferedBytes ?? 0
  }

  translateRequest(body: RawJson): RawJson {
    const { isPromptRevised, omitsEffort } = this.translationOptions
    const request = omitsEffort ? editObject(body, { reasoning_effort: undefined }) : body
    const { fields, responseOptions } = this.translation.translateRequest(request, this.#warnings)
    this.#options = { ...responseOptions, isPromptRevised }
    return RawJson.of(fields)
  }

  translateResponse(body: RawJson): RawJson {
    return this.translation.translateResponse(body, this.#options)
  }

  translateEvent(sseEvent: SseEvent): readonly SseEvent[] {
    if (sseEvent.event === 'error') return [sseEvent]
    const event = parseEventData(sseEvent.data)
    if (!event) return []
    this.#writer ??= new ChunkWriter(this.#options)
    this.#reader ??= this.translation.createEventReader(this.#writer)
    event.type ??= sseEvent.event
    if (event.error || event.type === 'error') this.#writer.writeError(event.error ?? event)
    else this.#reader.readEvent(event, sseEvent.data)
    return this.#writer.takeEvents()
  }

  /** Only the upstream's terminal event ends the completion, so an interrupted stream stays interrupted. */
  finishStream(): readonly SseEvent[] {
    return []
  }
}
