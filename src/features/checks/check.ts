// The public types of a check module, and what modules, webhooks and judges have in common.
import { runWithTimeout } from '../../core/abort.js'
import { getErrorMessage } from '../../core/errors.js'
import type { JsonObject } from '../../core/json/plain.js'
import { computeCheckTimeoutMs } from '../../core/repair/check.js'
import type { Check, CheckContext, CheckResult } from '../../core/repair/state.js'

export interface CheckedCall {
  name: string
  /** Parsed. A custom tool's input stays text. */
  arguments: unknown
}

export interface CheckedMessage {
  role: string
  content: string
  tool_calls?: CheckedCall[]
}

/** What a module or a webhook receives. */
export interface CheckInput<Json = unknown> {
  text: string
  /** The value of the text, or null when it is not JSON. */
  json: Json
  tool_calls: CheckedCall[]
  /** The request's conversation. */
  messages: CheckedMessage[]
}

export interface CheckAnswer {
  pass: boolean
  /** What the model is told when `pass` is false. */
  feedback?: string
}

/** The default export of a check module. */
export type CheckModule<Json = unknown> = (input: CheckInput<Json>) => CheckAnswer | Promise<CheckAnswer>

export const PASS_RESULT: CheckResult = { result: 'pass' }

/** It must settle soon after `signal` aborts. */
export type AsyncEvaluator = (context: CheckContext, signal: AbortSignal) => Promise<CheckResult>

/** A module is not `isRemote`: it continues when the client disconnects, so only its timeout shows that it is stuck. */
export const addTimeout =
  (evaluate: AsyncEvaluator, timeoutMs: number, isRemote: boolean): Check['evaluateChoice'] =>
  (context) =>
    runWithTimeout(
      computeCheckTimeoutMs(timeoutMs, context),
      isRemote ? context.state.callContext.signal : undefined,
      (signal) => {
        signal.throwIfAborted()
        return evaluate(context, signal)
      },
    ).catch((error: unknown) => ({ result: 'error', errorMessage: getErrorMessage(error) }))

/** Only `pass: true` passes, not any truthy value. */
export function parseCheckAnswer({ pass, feedback }: Readonly<JsonObject>): CheckResult {
  const message = feedback ?? ''
  if (pass === true) return PASS_RESULT
  if (pass === false && typeof message === 'string') return { result: 'fail', message }
  return { result: 'error', errorMessage: 'It must return { pass: true or false, feedback?: text }.' }
}
