// The input, the intermediate state and the result of the repair loop.
import type { Contract } from '../contract/contract.js'
import type { ValidationResult } from '../contract/validation-result.js'
import type { GatewayError } from '../errors.js'
import type { JsonObject } from '../json/plain.js'
import type { Choice } from '../model/choice.js'
import type { GenerationResult, ModelClient, ModelTarget, StreamSource } from '../model/model-client.js'
import type { Message, ModelRequest, SelectedChoice, StreamPart } from '../model/protocol.js'
import type { Violation } from '../schema/violation.js'

export const DEFAULT_REASKS = 2

export const FAILURE_MODES = ['auto', 'error', 'return_last'] as const
export type FailureMode = (typeof FAILURE_MODES)[number]

export interface Confidence {
  /** Null if a method produced no score. */
  score: number | null
  methods: Record<string, number | null>
  reason?: string | undefined
  criteria?: readonly string[] | undefined
}

/** What a check receives. All checks of one choice share it. */
export interface CheckContext {
  readonly choice: Choice
  readonly candidate: Candidate
  readonly state: RepairState
  /** Decodes the conversation on first use. */
  getMessages(): readonly Message[]
}

/** `message` and `errorMessage` may quote the response. */
export type CheckResult =
  | { result: 'pass' }
  | { result: 'fail'; message?: string | undefined; path?: string | undefined }
  | { result: 'error'; errorMessage: string }
  | {
      result: 'scored'
      confidence: Confidence
      warnings: string[]
      violation?: Violation
      remedy?: Remedy
      isUncertain?: boolean
    }

/** A rule beyond the contract: an expression, a module, a webhook, a judge or a confidence score. */
export interface Check {
  readonly name: string
  readonly level: 'assert' | 'suggest'
  readonly isFromRequest: boolean
  /** The check's `feedback`, or a default. */
  readonly requirement: string | undefined
  /** It may read `text` or `json`, so streamed content must be buffered. */
  readonly readsContent: boolean
  readonly needsLogprobs?: boolean
  evaluateChoice(context: CheckContext): CheckResult | Promise<CheckResult>
}

/** The checks of one stage run in parallel. A stage runs only if the choice passed the earlier ones. */
export type CheckStages = readonly (readonly Check[])[]

export interface CheckSummary {
  name: string
  result: 'pass' | 'fail' | 'error'
  isFromRequest: boolean
}

/** What a violation leads to instead of a re-ask. */
type Remedy = 'escalate' | 'fail'

/** A ValidationResult with the results of the checks. */
export interface CheckedResult extends ValidationResult {
  checks?: CheckSummary[]
  confidence?: Confidence
  /** An assert could not run. The request ends with this error. */
  unavailable?: GatewayError | undefined
  remedy?: Remedy | undefined
  /** Valid, but the next model's answer is preferred if there is one. */
  isUncertain?: boolean | undefined
}

export type StrategyName = 'feedback' | 'resample' | 'constrained_feedback' | 'constrained_resample'

export interface StrategyStatistics {
  /** Whether `strategy` has recently repaired this model's responses clearly more often than `other`. */
  isClearlyBetter(target: ModelTarget, clientModel: string, strategy: StrategyName, other: StrategyName): boolean
}

/** The next model call. */
export interface AttemptPlan {
  readonly target: ModelTarget
  readonly stage: 'first' | 'reask' | 'escalation'
  /** The choice to repair, and how. Both are undefined if this is not a repair. */
  readonly failure?: Candidate | undefined
  readonly strategy?: StrategyName
  /** If false, the client's request is sent again. */
  readonly sendsFeedback?: boolean
  /** Replaces the request's sampling fields. */
  readonly sampling?: JsonObject | undefined
  /** Send the feedback without the failed turn. */
  readonly omitsFailedTurn?: boolean
  /** Ask the server to enforce the contract. */
  readonly constrains?: boolean
  /** The re-ask for a soft violation. */
  readonly isSoftReask?: boolean
  /** The next model's answer to a request whose valid response was uncertain. */
  readonly isOptional?: boolean
  /** The original request as the last attempt, after the upstream refused every repair request. */
  readonly isResent?: boolean
}

export interface Attempt extends GenerationResult {
  /** The prompt or the upstream differs from those of the client's next request. */
  isPromptRevised?: boolean | undefined
  readonly plan: AttemptPlan
  readonly target: ModelTarget
  readonly stage: AttemptPlan['stage']
  /** The feedback or hint prompt that was sent. */
  readonly instruction: string | undefined
  /** A value of `performance.now()`. */
  readonly startedAt: number
  checkMs: number
  /** One for each choice of `response`. */
  results: CheckedResult[]
  /** It was cancelled for a binding violation. */
  isForbidden: boolean
}

/** A choice with its result and the attempt that produced it. */
export interface Candidate extends SelectedChoice {
  attempt: Attempt
  result: CheckedResult
}

/** Receives an attempt's stream before validation, and knows what has already been sent to the client. */
export interface ResponseSink {
  /** After `text`, only a continuation can be sent. After `final`, no other attempt can follow. */
  readonly commitState: 'none' | 'text' | 'final'
  /** The attempt whose text the client has received. */
  readonly textAttempt: Attempt | undefined
  /** The client has content that is subject to the contract, so no fix can apply to it. */
  readonly isContentSent: boolean
  /** With `isBuffered`, nothing of this attempt is sent before it is validated. */
  beginAttempt(attempt: Attempt, source: StreamSource, isBuffered: boolean): void
  writePart(part: StreamPart): void
  /** Called after each upstream chunk. */
  flush(chunk: Buffer): void
}

/** What all model calls of one client request share. */
export interface ModelCallContext {
  readonly modelClient: ModelClient
  readonly signal: AbortSignal
  /** Calls for judges and samples. */
  readonly auxiliaryAttempts: Attempt[]
}

export interface RepairState {
  readonly request: ModelRequest
  readonly contract: Contract
  readonly modelTargets: readonly ModelTarget[]
  readonly callContext: ModelCallContext
  readonly sink: ResponseSink
  readonly checkStages: CheckStages
  readonly needsLogprobs?: boolean | undefined
  readonly onFailure: FailureMode
  /** The first response is relayed unchanged, valid or not. */
  readonly isPassthrough: boolean
  /** The request is emend's own, for a judge or a sample. */
  readonly isAuxiliary?: boolean
  /** Repairs end at this `performance.now()`. */
  readonly deadline: number
  /** Added to the conversation on attempts without feedback. */
  readonly hintPrompt?: string | undefined
  /** Targets that nearly always fail this contract. */
  readonly skippedTargets?: ReadonlySet<ModelTarget> | undefined
  readonly strategyStatistics?: StrategyStatistics
  readonly attempts: Attempt[]
}

export type RepairResult =
  | { kind: 'deliver'; choices: Candidate[] }
  | { kind: 'relay'; attempt: Attempt }
  | { kind: 'fail'; failure: Candidate; reason: string }
  | { kind: 'error'; error: GatewayError }
