// Builds the RequestSummary. Runs for every request, so the path without violations does minimal work.

import type { Redactor } from '../../adapters/http/redact.js'
import { isSoftViolation } from '../../core/contract/soft-violations.js'
import { mergeObjects } from '../../core/json/plain.js'
import { truncateText } from '../../core/json/quote.js'
import { sumUsage } from '../../core/model/usage.js'
import { getViolations } from '../../core/repair/candidates.js'
import { getFixes } from '../../core/repair/final-response.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt } from '../../core/repair/state.js'
import type { Violation } from '../../core/schema/violation.js'
import { summarizeCost } from './cost.js'
import { getReceivedChoices } from './delivery.js'
import type { RequestSummary, TokenUsage, ViolationSummary } from './shared/api-types.js'
import { getViolationKey } from './shared/violations.js'

export const MAX_VIOLATIONS = 20
export const MAX_NAME_LENGTH = 128
const MAX_RULE_LENGTH = 300

/** The rules of these kinds hold only fixed text and a schema's numbers. Others can quote a schema or a response. */
const CONTENT_FREE_KINDS = new Set(['out_of_range', 'wrong_length', 'invalid_format', 'duplicate_item'])

export const summarizeViolation = ({
  kind,
  pathPattern,
  tool,
  check,
  rule,
}: Violation): Omit<ViolationSummary, 'model'> => ({
  kind,
  place: truncateText(pathPattern, MAX_NAME_LENGTH),
  subject: check ?? (tool && truncateText(tool, MAX_NAME_LENGTH)),
  rule: CONTENT_FREE_KINDS.has(kind) ? rule : undefined,
})

const hasNoViolations = ({ results }: Attempt) =>
  results.every(
    ({ violations, softViolations, fixedViolations }) =>
      !violations.length && !softViolations.length && !fixedViolations.length,
  )

/** Every `rule` is stored if `redact` is set. */
function summarizeViolations(attempts: readonly Attempt[], redact: Redactor | undefined): ViolationSummary[] {
  const summaries = new Map<string, ViolationSummary>()
  for (const attempt of attempts)
    for (const violation of getViolations(attempt)) {
      if (summaries.size === MAX_VIOLATIONS) break
      const summary: ViolationSummary = mergeObjects(summarizeViolation(violation), {
        model: truncateText(attempt.model, MAX_NAME_LENGTH),
        isSoft: attempt.results.some(({ softViolations }) => softViolations.includes(violation)) || undefined,
      })
      if (redact) summary.rule = truncateText(redact(violation.rule), MAX_RULE_LENGTH)
      const key = getViolationKey(summary)
      const group = summaries.get(key)
      if (group) {
        if (group.rule !== summary.rule) group.rule = undefined
        group.isSoft &&= summary.isSoft
      } else summaries.set(key, summary)
    }
  return [...summaries.values()]
}

function sumTokens({ attempts, auxiliaryAttempts }: RequestRecord): TokenUsage | undefined {
  if (attempts.length + auxiliaryAttempts.length <= 1) return attempts[0]?.usage
  return sumUsage([...attempts, ...auxiliaryAttempts])
}

function hasReturnedViolations({ finalResponse }: RequestRecord): boolean {
  const results = finalResponse?.choices.length
    ? finalResponse.choices.map(({ result }) => result)
    : finalResponse?.source.results
  // With `mode: observe`, the response is relayed without its fixes.
  const isRelayed = !finalResponse?.choices.length
  return Boolean(
    results?.some(
      ({ violations, softViolations, fixedViolations }) =>
        violations.length || !softViolations.every(isSoftViolation) || (isRelayed && fixedViolations.length),
    ),
  )
}

function buildResponsePreview(record: RequestRecord, redact: Redactor): string | undefined {
  const [choice] = getReceivedChoices(record)
  const call = choice?.calls[0]
  return choice && truncateText(redact(call ? `${call.name}(${call.arguments})` : choice.text), MAX_NAME_LENGTH)
}

/** `redact` is set only for a route with `capture: true`. */
export function summarizeRequest(
  record: RequestRecord,
  redact: Redactor | undefined,
  previousStepId: string | undefined,
): RequestSummary {
  const { route, request, attempts, finalResponse, error } = record
  const lastAttempt = attempts.at(-1)
  const model = attempts[0]?.model ?? request?.model ?? ''
  const hasViolations = !attempts.every(hasNoViolations)
  const confidence = finalResponse ? finalResponse.confidence : lastAttempt?.results[0]?.confidence
  const minConfidence = route?.settings.confidence?.min
  return {
    id: record.id,
    time: record.time,
    ms: Math.round(record.durationMs),
    api: record.api,
    isStream: request?.isStream || undefined,
    route: route?.name,
    model: truncateText(model, MAX_NAME_LENGTH),
    lastModel:
      lastAttempt && lastAttempt.model !== model ? truncateText(lastAttempt.model, MAX_NAME_LENGTH) : undefined,
    upstream: lastAttempt?.target.upstream.name,
    outcome: record.outcome,
    status: record.status,
    errorCode: error?.code,
    chain: record.chain,
    step: record.step,
    previousStepId,
    keyName: record.keyName,
    isObserved: route?.settings.mode === 'observe' || undefined,
    attempts: attempts.length,
    tokens: sumTokens(record),
    cost: summarizeCost(record),
    confidence: confidence?.score ?? undefined,
    isUnsure: (confidence && minConfidence !== undefined && (confidence.score ?? -1) < minConfidence) || undefined,
    isFlawed: (hasViolations && hasReturnedViolations(record)) || undefined,
    faults: hasViolations ? summarizeViolations(attempts, redact) : undefined,
    fixes: record.outcome === 'fixed' && finalResponse ? getFixes(finalResponse) : undefined,
    isCaptured: redact && true,
    gist: redact && buildResponsePreview(record, redact),
  }
}
