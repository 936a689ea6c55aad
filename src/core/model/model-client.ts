// One model call, with no repair. The repair loop reaches upstreams only through this interface.
import type { Contract } from '../contract/contract.js'
import type { GatewayError, Headers } from '../errors.js'
import type { JsonObject } from '../json/plain.js'
import type { ApiName, ProfileName } from './profile.js'
import type { ModelRequest, ModelResponse, SelectedChoice, StreamPart, StreamReader, Usage } from './protocol.js'

export const TOOL_MODES = ['auto', 'native', 'prompt'] as const

/** One entry of `upstreams`. Immutable: UpstreamRegistry owns the connections and the circuit breaker. */
export interface UpstreamConfig {
  readonly name: string
  readonly url: string
  /** `url` without user, password and query, any of which may be secret. */
  readonly displayUrl: string
  readonly apiKey: string | undefined
  readonly timeoutMs: number
  readonly profileName: ProfileName
  /** Neither `profile` nor the host name selects the profile, so the server's responses do. */
  readonly identifiesServer: boolean
  readonly api: ApiName | 'auto'
  readonly tools: (typeof TOOL_MODES)[number]
  readonly secrets: readonly string[]
  readonly hasKey: boolean
}

/** One entry of a route's `ladder`, or a judge. */
export interface ModelTarget {
  /** Stable across reloads and replicas. */
  readonly id: string
  readonly upstream: UpstreamConfig
  /** Undefined means the client's model. */
  readonly model: string | undefined
  readonly reasks: number
  /** Whether a repair shows the failed turn and its feedback. */
  readonly feedback: boolean | 'auto'
  /** Whether a repair asks the server to enforce the contract. */
  readonly constrain: boolean | 'auto'
  readonly failover: boolean
  readonly attemptMs?: number | undefined
  readonly maxPerMinute?: number | undefined
  readonly price?: { input: number; output: number } | undefined
}

/** Counts calls against `max_per_minute`. Synchronous, so that no request waits for Redis. */
export interface RateLimiter {
  hasCapacity(target: ModelTarget): boolean
  recordCall(target: ModelTarget): void
}

/** A response stream in progress. */
export interface StreamSource {
  readonly headers: Headers
  readonly reader: StreamReader
  pause(): void
  resume(): void
}

/** Receives a streamed response. Synchronous: there is no promise per token. */
export interface StreamListener {
  /** Read after each chunk. If true, the call is cancelled and returns the partial response. */
  readonly shouldCancel: boolean
  onOpen(source: StreamSource): void
  onPart(part: StreamPart): void
  /** The raw bytes, after the parts that they contained. With `isPassthrough`, they are in the client's API. */
  onChunk(chunk: Buffer): void
}

export interface GenerationOptions {
  signal: AbortSignal
  /** `first` is the client's own call, `repeat` directly follows another to the same upstream, `other` is the rest. */
  kind: 'first' | 'repeat' | 'other'
  /** Feedback or a hint prompt, added to the end of the conversation. */
  instruction?: string | undefined
  isHint?: boolean
  /** See `ModelResponse.isPromptRevised`. */
  isPromptRevised?: boolean | undefined
  /** The turn that the feedback refers to, and the upstream that wrote it. */
  failedTurn?: (SelectedChoice & { upstream: UpstreamConfig }) | undefined
  /** Replaces the request's sampling fields. */
  sampling?: JsonObject | undefined
  /** The server is asked to enforce this contract. */
  enforcedContract?: Contract | undefined
  /** The response is relayed whatever it contains, so parse errors are ignored and `attempt_ms` does not apply. */
  isPassthrough?: boolean
  /** The choices get `logprobSum` if the server can provide it. */
  needsLogprobs?: boolean | undefined
  /** The call is aborted at this `performance.now()`. */
  deadline?: number | undefined
  listener?: StreamListener
}

/** Has either `error` or `response`. */
export interface GenerationResult {
  model: string
  /** The API in which the request was sent. Undefined until the call has ended. */
  upstreamApi: ApiName | undefined
  /** What translation omitted from the request. */
  warnings: readonly string[]
  /** The request carried constraints beyond the client's own. */
  isConstrained: boolean
  /** The upstream's headers that may be returned to the client. */
  headers: Headers
  /** All of them. `emend eval` reads another emend's `x-emend-*` headers here. */
  allHeaders: Headers
  error: GatewayError | undefined
  response: ModelResponse | undefined
  /** Why `response` is not one that the upstream finished sending: a broken stream, a timeout or a provider's error. */
  interruption: GatewayError | undefined
  usage: Usage | undefined
  /** `response` was assembled from the parts that the listener received. */
  isStreamed: boolean
  /** emend aborted the call. */
  isCancelled: boolean
  upstreamMs: number
}

export interface ModelClient {
  /** Failures are values: the promise rejects only on an internal error. */
  generateResponse(request: ModelRequest, target: ModelTarget, options: GenerationOptions): Promise<GenerationResult>
  /** False while the circuit breaker of the target's upstream is in its cooldown. */
  isAvailable(target: ModelTarget): boolean
  /**
   * What a constrained repair would add: a response `format`, or only a narrower list of `tools`. With
   * `constrain: auto`, undefined unless the target's server is known to enforce schemas.
   */
  findConstraint(request: ModelRequest, target: ModelTarget, contract: Contract): 'format' | 'tools' | undefined
  /** False when the target has reached `max_per_minute`. */
  hasCapacity(target: ModelTarget): boolean
}
