// Types of the stored entries and API responses. Their keys are a published format.
// The page imports this directory, so it must not depend on Node.
import type { Outcome } from '../../../core/repair/outcomes.js'

export { OUTCOMES, type Outcome } from '../../../core/repair/outcomes.js'

export interface TokenUsage {
  input: number
  output: number
  isEstimated?: boolean
}

/** A violation, without response content. */
export interface ViolationSummary {
  kind: string
  /** The schema path, with `*` for array items and for keys that the schema does not name. */
  place: string
  /** The tool, command or check that was violated. */
  subject?: string
  model: string
  /** The violated rule. Without `capture`, only a rule that quotes nothing but the schema's limits. */
  rule?: string
  /** A soft violation or an unmet suggestion: it does not make the response invalid. */
  isSoft?: boolean
}

/** In USD. Models without a price count as free. */
export interface RequestCost {
  /** All model calls, including judges. */
  total: number
  /** The attempts that were sent to repair a response. */
  repair: number
  /** Estimate for one call to the last model in `ladder`. Absent if that has no price, or no model responded. */
  strongestModel?: number
}

/** One row of the request list. */
export interface RequestSummary {
  id: string
  /** Arrival time, in milliseconds since the epoch. */
  time: number
  ms: number
  api: string
  isStream?: boolean
  route?: string
  /** The first model called. */
  model: string
  /** The last model called, if it differs from `model`. */
  lastModel?: string
  /** The last upstream called. */
  upstream?: string
  outcome: Outcome
  status: number
  errorCode?: string
  chain?: string
  step?: string
  /** The id of the chain's previous request on the same replica. */
  previousStepId?: string
  /** The name of the client's entry in `server.api_keys`. */
  keyName?: string
  /** The route has `mode: observe`. */
  isObserved?: boolean
  attempts: number
  /** Sum over all model calls, including judges. */
  tokens?: TokenUsage
  cost?: RequestCost
  confidence?: number
  /** The confidence score is missing or below the route's `confidence.min`. */
  isUnsure?: boolean
  /** The response was returned with a violation: of a `suggest` check, or with `mode: observe`. */
  isFlawed?: boolean
  faults?: ViolationSummary[]
  /** Set only if `outcome` is `fixed`. */
  fixes?: string[]
  isCaptured?: boolean
  /** Prefix of the final response. Only with `capture`. */
  gist?: string
}

export interface ViolationDetail extends Omit<ViolationSummary, 'model' | 'isSoft'> {
  /** An unresolved violation, a soft violation, or a fixed violation. */
  state: 'broken' | 'unmet' | 'mended'
  /** Index of the invalid tool call. */
  call?: number
  /** Only with `capture`. */
  path?: string
  message?: string
}

export interface MessageContent {
  text: string
  calls: { name: string; arguments: string }[]
}

export interface ConfidenceDetail {
  score: number | null
  methods: Record<string, number | null>
  reason?: string
  criteria?: string[]
}

export interface ChoiceDetail {
  finish: string
  isDelivered: boolean
  /** The client received only this part of the choice. */
  deliveredPart?: 'text' | 'calls'
  /** The client received the choice without `fixes`: with `mode: observe` or `on_failure: return_last`. */
  isFixUnapplied?: boolean
  findings: ViolationDetail[]
  fixes: string[]
  checks: { name: string; result: string }[]
  confidence?: ConfidenceDetail
  /** Only with `capture`: the original output, the fixed output if it differs, and warnings. */
  written?: MessageContent
  mended?: MessageContent
  warnings?: string[]
}

export interface AttemptDetail {
  stage: 'first' | 'reask' | 'escalation' | 'judge'
  model: string
  upstream: string
  /** The API that the request was translated to. */
  upstreamApi?: string
  /** How a repair was requested. */
  strategy?: string
  /** `invalid` includes an attempt with only soft violations. */
  result: 'valid' | 'fixed' | 'invalid' | 'error'
  /** Offset from the request's arrival. */
  startMs: number
  ms: number
  tokens?: TokenUsage
  cost?: number
  isCancelled?: boolean
  /** The instruction added to the client's messages. `text` is stored only with `capture`. */
  note?: { kind: 'feedback' | 'reminder'; text?: string }
  error?: { code: string; status: number; message?: string }
  /** What translation or a provider profile changed in the request. Only with `capture`. */
  warnings?: string[]
  choices: ChoiceDetail[]
}

export interface PromptDetail {
  /** The last messages, each truncated. */
  messages: (MessageContent & { role: string })[]
  /** Number of omitted earlier messages. */
  earlier: number
  tools: string[]
}

export interface RequestDetail {
  summary: RequestSummary
  attempts: AttemptDetail[]
  /** Only with `capture`. */
  errorMessage?: string
  prompt?: PromptDetail
  /** The choices as the client received them, if that is not one attempt's response. Only with `capture`. */
  received?: MessageContent[]
  /** The names of the request's tools. Only without `capture`, if a response called an unknown tool. */
  toolNames?: string[]
  /** Why a captured request cannot be downloaded as a case. */
  whyNoCase?: string
}

export interface RequestFeed {
  /** Oldest first. */
  requests: RequestSummary[]
  /** Pass as `after` to get only newer requests. */
  cursor: string
  routes: { name: string; learn: boolean }[]
  limits: { count: number; ageMs: number }
}

export interface BudgetSummary {
  keyName: string
  usd: number
  per: string
  /** In the current period, on all replicas. */
  spentUsd: number
}

export interface PromptHintSummary {
  route: string
  model: string
  text: string
  /** Number of requests in which the violation was repaired. */
  count: number
  expiresAt: number
  /** Prefix of the client key's hash, or `anonymous`. */
  owner: string
}
