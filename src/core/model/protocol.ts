// The interface of a wire API. Only adapters/protocols and adapters/translators know its field names.

import type { GatewayError } from '../errors.js'
import type { JsonObject } from '../json/plain.js'
import type { RawJson } from '../json/raw.js'
import type { Choice, RequestConstraints, ToolCall } from './choice.js'
import type { Profile } from './profile.js'

export interface Usage {
  input: number
  output: number
  isEstimated?: boolean
}

/** A response body with its API-independent view. A stream is assembled into the equivalent whole body. */
export interface ModelResponse {
  body: RawJson
  choices: readonly Choice[]
  usage: Usage | undefined
  /** It has reasoning whose signature is valid only after the prompt that produced it, and at that upstream. */
  hasSignedReasoning?: boolean
  /** The prompt or the upstream differed from those of the client's next request. */
  isPromptRevised?: boolean
}

/** A choice to deliver or to show to a model, with the response and index that it comes from. */
export interface SelectedChoice {
  response: ModelResponse
  index: number
  choice: Choice
}

/** A message of the conversation, as checks, judges and the inspector see it. */
export interface Message {
  role: string
  content: string
  tool_calls?: { name: string; arguments: string }[]
}

/** How an attempt's request differs from the client's. */
export interface RequestRevision {
  model: string | undefined
  profile: Profile
  /** The client wrote the request for another model, or also for another provider. */
  retargeted: false | 'model' | 'provider'
  /** The turn that `instruction` refers to. Without one, `instruction` is added to the last message. */
  failedTurn?: SelectedChoice | undefined
  /** `failedTurn` came from the upstream that receives this request. */
  isSameUpstream?: boolean
  /** Feedback or a hint prompt. */
  instruction?: string | undefined
  isHint?: boolean
  /** Fields that ask the server to enforce the contract. */
  constraintFields?: JsonObject | undefined
}

export interface ModelRequest {
  readonly protocol: Protocol
  readonly body: RawJson
  readonly model: string
  readonly isStream: boolean
  readonly choiceCount: number
  readonly constraints: RequestConstraints
  /** The `emend` field, which is never forwarded. */
  readonly options: RawJson | undefined
  /** Whether it contains ids that only the primary upstream knows. */
  isPinned(): boolean
  /** The upstream appends each attempt to a stored conversation, so there can be only one. */
  readonly isUnrepeatable: boolean
  /** The client fetches the response later, with another request. */
  readonly isBackground: boolean
  /** The request asks for a compacted history instead of an answer, so no contract applies. */
  readonly isCompaction: boolean
  /** The request's limit on output tokens. Some servers reach it and still report a normal stop. */
  readonly outputTokenLimit: number | undefined
  getMessages(): Message[]
  /** Returns the client's own bytes if the revision changes nothing. */
  serializeRevision(revision: RequestRevision): Buffer
  /** The same request for one more sample: not streamed and not stored. */
  buildSampleRequest(): ModelRequest
  /** The conversation, then `answer` as the model's turn, then a question that it may answer in any form. */
  buildReviewRequest(answer: string, question: string): ModelRequest
}

/** One increment of a streamed response. Only the same protocol's writer reads `event` and `data`. */
export interface StreamPart {
  /** `commentary` is text outside the answer. `reasoning` also covers any other event around the answer. */
  kind: 'text' | 'commentary' | 'call' | 'reasoning'
  choiceIndex: number
  /** The text that the part adds. */
  text: string
  /** Which call or item the part belongs to, or -1. */
  itemIndex: number
  call?: Pick<ToolCall, 'kind' | 'name' | 'namespace'> | undefined
  event: JsonObject
  /** The event's original data, if it can be relayed unchanged. */
  data?: string | undefined
}

export interface StreamReader {
  /** Returns the approximate number of bytes retained. Throws a ProviderError for an error event. */
  readEvent(data: string): number
  /** The response so far. Its choices are `cut` unless the stream has finished them. */
  getResponse(): ModelResponse
  /** The stream's terminal event has arrived. */
  readonly hasEnded: boolean
  /** The upstream stores this response under its id. */
  readonly isStored: boolean
  /** The response's id is emend's own. */
  readonly hasGeneratedId?: boolean
}

/** Writes one canonical stream from the parts of one or more attempts. */
export interface StreamWriter {
  beginAttempt(isPromptRevised: boolean): void
  /** `released` is the text to send now, which may lag behind the parts. Undefined buffers the part. */
  writePart(part: StreamPart, released: string | undefined): void
  /** Sends the rest of `body`. `continues` says, by choice, whether it continues the text already sent. */
  writeResponse(body: RawJson, continues: readonly boolean[], isLatest: boolean): void
  writeError(error: GatewayError): void
  writeKeepAlive(): void
  /** Whether any of the answer's text has been sent. */
  readonly hasSentText: boolean
  /** The response in the terminal event, if the API repeats it there. */
  readonly deliveredResponse?: JsonObject | undefined
}

export interface SerializedError {
  status: number
  body: Buffer
  /** `body` is the upstream's own. */
  isRelayed: boolean
}

export interface Protocol {
  readonly name: 'chat' | 'responses' | 'messages'
  /** Relative to a base URL. */
  readonly path: string
  /** Throws a GatewayError when the request is malformed. */
  parseRequest(body: RawJson): ModelRequest
  /** A request of emend's own with `prompt` as its only message. */
  buildPromptRequest(prompt: string, model: string): ModelRequest
  /** The fields that constrain the content to `schema`, with the other settings of the request's own format. */
  buildFormatFields(request: RawJson, schema: unknown): JsonObject
  /** Throws a ProviderError when the body is an error or not a response. */
  parseResponse(body: RawJson): ModelResponse
  /** The body of a response whose content is `text`. */
  buildTextResponse(text: string, model: string): RawJson
  /** The fields of a body that delivers these choices; unchanged values keep their bytes. */
  buildResponseFields(choices: readonly SelectedChoice[], base: ModelResponse): JsonObject
  serializeUsage(usage: Usage): JsonObject
  /** The HTTP error response, in the shape that this API's clients read. */
  serializeError(error: GatewayError): SerializedError
  createStreamReader(onPart: (part: StreamPart) => void, request: ModelRequest): StreamReader
  createStreamWriter(send: (frames: string) => void, request: ModelRequest): StreamWriter
}
