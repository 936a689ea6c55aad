// Turns the loop's result into what the client receives: an outcome, a report, and a body or an error.
import { isSoftViolation } from '../contract/soft-violations.js'
import { GatewayError } from '../errors.js'
import { asObject, type JsonObject, mergeObjects } from '../json/plain.js'
import { RawJson } from '../json/raw.js'
import type { ToolCall } from '../model/choice.js'
import type { ModelResponse } from '../model/protocol.js'
import { computeCostUsd, sumUsage } from '../model/usage.js'
import type { Violation } from '../schema/violation.js'
import { getViolations } from './candidates.js'
import type { Outcome } from './outcomes.js'
import type { Attempt, Candidate, Confidence, RepairResult, RepairState } from './state.js'

const MAX_REPORTED_VIOLATIONS = 20

export interface FinalResponse {
  outcome: Outcome
  /** Empty if the response is relayed unchanged. */
  choices: readonly Candidate[]
  /** The attempt whose envelope and headers the client gets. */
  source: Attempt
  warnings: readonly string[]
  confidence: Confidence | undefined
}

const serializeViolations = (violations: readonly Violation[]) =>
  violations.slice(0, MAX_REPORTED_VIOLATIONS).map(({ kind, path, message }) => ({ kind, path, message }))

function computeOutcome(choices: readonly Candidate[], { attempts }: RepairState): Outcome {
  const [first, second] = attempts
  if (choices.some(({ attempt }) => attempt.target !== first?.target) || first?.stage === 'escalation')
    return 'escalated'
  const isOriginal =
    (second?.plan.isSoftReask || second?.plan.isOptional) && choices.every(({ attempt }) => attempt === first)
  if (second && !isOriginal) return 'reasked'
  return choices.some(({ result }) => result.fixes.length) ? 'fixed' : 'passed'
}

export function createFinalResponse(
  choices: readonly Candidate[],
  state: RepairState,
  outcome = computeOutcome(choices, state),
): FinalResponse {
  const warnings: string[] = []
  let confidence: Confidence | undefined
  let source = choices[0]?.attempt as Attempt
  for (const { result, attempt } of choices) {
    warnings.push(...attempt.warnings, ...result.warnings)
    for (const violation of result.softViolations) if (isSoftViolation(violation)) warnings.push(violation.kind)
    if (attempt.startedAt > source.startedAt) source = attempt
    // The score of several choices is the lowest one.
    if (result.confidence && (!confidence || (result.confidence.score ?? -1) < (confidence.score ?? -1)))
      confidence = result.confidence
  }
  return { outcome, choices, source, warnings: warnings.length > 1 ? [...new Set(warnings)] : warnings, confidence }
}

/** The usage of all calls. Models without a price count as free, unless no model has one. */
function serializeTotalUsage({ attempts, callContext, request }: RepairState): JsonObject {
  const calls = [...attempts, ...callContext.auxiliaryAttempts]
  const usage = sumUsage(calls)
  const costs = calls.flatMap((call) => computeCostUsd(call.usage, call.target.price) ?? [])
  const cost_usd = costs.length ? costs.reduce((sum, cost) => sum + cost) : undefined
  return mergeObjects(request.protocol.serializeUsage(usage), { estimated: usage.isEstimated || undefined, cost_usd })
}

export function getFixes({ choices }: FinalResponse): string[] {
  const fixes: string[] = []
  for (const { result } of choices) for (const fix of result.fixes) if (!fixes.includes(fix)) fixes.push(fix)
  return fixes
}

const buildReport = (finalResponse: FinalResponse, state: RepairState): JsonObject => ({
  outcome: finalResponse.outcome,
  attempts: state.attempts.length,
  fixes: getFixes(finalResponse),
  violations: serializeViolations(getViolations(...state.attempts)),
  warnings: finalResponse.warnings,
  confidence: finalResponse.confidence,
  usage: serializeTotalUsage(state),
})

/** Returns the upstream's own bytes if there is nothing to change or to report. */
export function buildResponseBody(
  finalResponse: FinalResponse,
  state: RepairState,
  options: { sumsUsage: boolean; reportsWarnings?: boolean },
): RawJson {
  const { outcome, choices, source, confidence, warnings } = finalResponse
  const { protocol } = state.request
  const response = source.response as ModelResponse
  const hasReport =
    confidence ||
    source.warnings.length ||
    (options.reportsWarnings && warnings.length) ||
    (options.sumsUsage && state.attempts[1])
  const hasInvalidSignature = response.hasSignedReasoning && response.isPromptRevised
  if (!choices.length || (outcome === 'passed' && !hasReport && !hasInvalidSignature)) return response.body

  const fields = protocol.buildResponseFields(choices, response)
  if (options.sumsUsage)
    fields.usage = {
      ...asObject(response.body.fields.usage?.value),
      ...protocol.serializeUsage(sumUsage(state.attempts)),
    }
  fields.emend = RawJson.fromText(JSON.stringify(buildReport(finalResponse, state)))
  return RawJson.of(fields)
}

/** `last_reply` has the shape of a Chat message on every API. */
const serializeCall = ({ kind, id, name, arguments: text }: ToolCall) =>
  kind === 'custom'
    ? { id, type: 'custom', custom: { name, input: text } }
    : { id, type: 'function', function: { name, arguments: text } }

export function createRepairError(
  { failure, reason }: Extract<RepairResult, { kind: 'fail' }>,
  state: RepairState,
): GatewayError {
  const { text, calls } = failure.response.choices[failure.index] ?? failure.choice
  const { violations, confidence } = failure.result
  const attemptCount = state.attempts.length
  const isLowConfidence = violations.some(({ kind }) => kind === 'low_confidence')
  const requirement = isLowConfidence ? 'reached confidence.min' : 'met its contract'
  const summary = `No response ${requirement} in ${attemptCount} attempt${attemptCount > 1 ? 's' : ''}.`
  const rateLimitHeaders = Object.entries(failure.attempt.headers).filter(([name]) => name.includes('ratelimit'))
  return new GatewayError(
    isLowConfidence ? 'low_confidence' : 'repair_failed',
    `${summary} ${violations[0]?.message ?? ''} ${reason}`.trim(),
    {
      headers: { ...Object.fromEntries(rateLimitHeaders), 'x-should-retry': 'false' },
      details: {
        violations: serializeViolations(violations),
        last_reply: {
          role: 'assistant',
          content: text || null,
          tool_calls: calls.length ? calls.map(serializeCall) : undefined,
        },
        confidence,
        usage: serializeTotalUsage(state),
      },
    },
  )
}
