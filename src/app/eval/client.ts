// The interface of an evaluated endpoint or command.
import type { Choice } from '../../core/model/choice.js'
import type { ModelRequest, Usage } from '../../core/model/protocol.js'
import { serializeToolCalls } from '../inspector/eval-cases.js'
import type { TestCase } from './cases.js'

export const MAX_RESPONSE_BYTES = 64 * 2 ** 20

export interface EvalRequest {
  readonly testCase: TestCase
  readonly request: ModelRequest
  readonly chainId: string
  readonly signal: AbortSignal
}

export interface EvalResponse {
  /** The response, or the reason why emend or the provider rejected the model's output. */
  output: Choice | { failureReason: string }
  latencyMs: number
  outcome?: string | undefined
  /** The number of model calls. Like `usage` and `costUsd`, it is undefined for a command. */
  callCount?: number | undefined
  usage?: Usage | undefined
  costUsd?: number | undefined
  /** Scores by method, and their mean as `score`. */
  confidence?: Record<string, number> | undefined
}

/** Rejects on a transport, upstream or process error. */
export type EvalClient = (evalRequest: EvalRequest) => Promise<EvalResponse>

/** Formats `choice` like the `expected` field of a case: its tool calls if any, otherwise its text. */
export const formatChoice = ({ text, calls }: Choice): string => (calls.length ? serializeToolCalls(calls) : text)
