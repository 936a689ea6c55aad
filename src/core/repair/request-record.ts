import type { Contract, RouteRules } from '../contract/contract.js'
import type { GatewayError, Headers } from '../errors.js'
import type { ModelTarget } from '../model/model-client.js'
import type { ModelRequest, Protocol } from '../model/protocol.js'
import { computeCostUsd } from '../model/usage.js'
import type { FinalResponse } from './final-response.js'
import type { Outcome } from './outcomes.js'
import type { Attempt } from './state.js'

type CheckDefinition = { name: string } & Partial<Record<'expr' | 'module' | 'webhook' | 'judge' | 'feedback', string>>

/** The part of a compiled route that observers read. */
export interface RouteInfo {
  readonly name: string
  readonly modelTargets: readonly [ModelTarget, ...ModelTarget[]]
  readonly rules: RouteRules
  readonly settings: {
    readonly mode: 'enforce' | 'observe'
    readonly capture: boolean
    readonly confidence?: { min?: number }
    readonly checks: readonly CheckDefinition[]
    readonly commands?: { allow: string[]; name_at?: string; input_at?: string; feedback?: string }
  }
}

/** The answer text that a validated stream has sent to the client. */
export interface StreamedText {
  /** The attempt whose text was sent before validation. */
  readonly attempt: Attempt
  /** By choice index. Empty without `capture`. */
  readonly texts: string[]
}

/**
 * Everything about one request, passed to each observer when it ends. It references prompts, responses, the client's
 * key and large buffers, so an observer copies what it may store and keeps no reference to the record.
 */
export interface RequestRecord {
  readonly id: string
  /** Arrival time, in milliseconds since the epoch. */
  readonly time: number
  /** A value of `performance.now()`, like the attempts' times. */
  startedAt: number
  /** Undefined if the request was refused before route selection. */
  route: RouteInfo | undefined
  api: Protocol['name'] | 'other'
  request: ModelRequest | undefined
  contract: Contract | undefined
  readonly clientKey: string | undefined
  /** The name of the client's entry in `server.api_keys`. */
  keyName: string | undefined
  /** The client's `traceparent` and `tracestate` headers. */
  readonly traceContext: Headers | undefined
  readonly chain: string | undefined
  readonly step: string | undefined

  readonly attempts: Attempt[]
  /** Calls for judges and samples. */
  readonly auxiliaryAttempts: Attempt[]
  outcome: Outcome
  status: number
  finalResponse: FinalResponse | undefined
  streamedText: StreamedText | undefined
  error: GatewayError | undefined
  durationMs: number
}

export type RequestObserver = (record: RequestRecord) => void

export function getAttemptStatus({ error, results }: Attempt): 'valid' | 'fixed' | 'invalid' | 'error' {
  if (error) return 'error'
  if (results.some(({ violations, softViolations }) => violations.length || softViolations.length)) return 'invalid'
  return results.some(({ fixes }) => fixes.length) ? 'fixed' : 'valid'
}

export const computeAttemptCostUsd = ({ target, usage }: Attempt): number | undefined =>
  computeCostUsd(usage, target.price)

/** What the first response would have cost on the route's last model. Undefined if that has no price or is the only one. */
export function computeStrongModelCostUsd({ route, attempts }: RequestRecord): number | undefined {
  const price = route?.modelTargets[1] && route.modelTargets.at(-1)?.price
  return price && computeCostUsd(attempts.find(({ response }) => response)?.usage, price)
}
