import type { RawJson } from '../json/raw.js'
import type { Protocol } from './protocol.js'

export interface SseEvent {
  event?: string | undefined
  data: string
}

/** What an attempt's translation needs besides the request body. */
export interface TranslationOptions {
  /** See `ModelResponse.isPromptRevised`. */
  isPromptRevised?: boolean | undefined
  /** The model has refused a translated reasoning effort. */
  omitsEffort?: boolean | undefined
  /** The client's `previous_response_id`, if emend has replaced it with the stored history. */
  previousResponseId?: string | undefined
}

/** Converts one model call between the client's API and the upstream's. One instance serves one attempt. */
export interface Translator {
  readonly upstreamProtocol: Protocol
  /** What `translateRequest` omitted. */
  readonly warnings: readonly string[]
  /** The size of the stream's content that is retained and has not become an event, which counts toward the memory limits. */
  readonly bufferedBytes?: number
  /** The client's name for each translated field that is named differently, for a later translator's errors. */
  readonly clientFieldNames?: ReadonlyMap<unknown, string> | undefined
  /** Throws a GatewayError that names the field if the request cannot be translated without changing its meaning. */
  translateRequest(body: RawJson): RawJson
  translateResponse(body: RawJson): RawJson
  translateEvent(event: SseEvent): readonly SseEvent[]
  /** The events that remain when the upstream's stream has ended. */
  finishStream(): readonly SseEvent[]
}
