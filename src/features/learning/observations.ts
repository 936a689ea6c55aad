// Extracts repaired violations and model outcomes from a finished request.

import { createRequestRedactor } from '../../adapters/http/redact.js'
import type { PromptHint } from '../../adapters/store/learning-record.js'
import { isSoftViolation } from '../../core/contract/soft-violations.js'
import { truncateText } from '../../core/json/quote.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt, CheckedResult } from '../../core/repair/state.js'
import type { Violation } from '../../core/schema/violation.js'
import { formatHint } from './hint-prompt.js'
import { computeDigest, computeModelId } from './ids.js'

/** Prevents one response with many violations from evicting all earlier hints. */
const MAX_VIOLATIONS_PER_REQUEST = 3

export type RepairedViolation = Pick<PromptHint, 'id' | 'text' | 'model'>

export interface ModelOutcome {
  /** The id of the model's `OutcomeWindow`. */
  id: string
  isValid: boolean
}

/** Copies the truncated name, because a string slice would retain the whole original. */
const copyModelName = (model: string) => Buffer.from(truncateText(model, 100)).toString()

/** The upstream or a check failed, so the attempt is no evidence about the model. */
const isInfrastructureFailure = ({ error, isCancelled, response, results }: Attempt) =>
  error !== undefined ||
  (!isCancelled && response?.choices.some(({ finish }) => finish === 'cut')) ||
  results.some(({ unavailable, confidence }) => unavailable || confidence?.score === null)

/** A low score identifies no specific error, and the text of a request's own check must not be stored. */
const isLearnable = ({ kind, check }: Violation) =>
  kind !== 'low_confidence' && (kind !== 'check_failed' || check !== undefined)

/** The feedback for a soft violation is about one turn. As a standing hint, it would push the model to call tools. */
const getLearnableViolations = ({ violations, softViolations }: CheckedResult) =>
  [...violations, ...softViolations.filter((violation) => !isSoftViolation(violation))].filter(isLearnable)

/** Violations that a later model call repaired. A local fix costs no call, so it produces no hint. */
export function getRepairedViolations(
  { attempts, finalResponse, clientKey }: RequestRecord,
  config: { readonly secrets: readonly string[] },
): RepairedViolation[] {
  if (finalResponse?.outcome !== 'reasked' && finalResponse?.outcome !== 'escalated') return []
  // An unknown tool or command name may be an API key that the model copied from its prompt.
  const redact = createRequestRedactor(config, clientKey)
  const formatRedactedHint = (violation: Violation) => formatHint({ ...violation, rule: redact(violation.rule) })
  const earlierAttempts = attempts.slice(0, attempts.indexOf(finalResponse.source))
  const seenTexts = new Set(
    finalResponse.choices.flatMap(({ result }) => result.softViolations).map(formatRedactedHint),
  )
  const repairedViolations: RepairedViolation[] = []
  for (const { model, results } of earlierAttempts.filter((attempt) => !isInfrastructureFailure(attempt)))
    for (const text of results.flatMap(getLearnableViolations).map(formatRedactedHint)) {
      if (!seenTexts.has(text) && repairedViolations.length < MAX_VIOLATIONS_PER_REQUEST)
        repairedViolations.push({ id: computeDigest(text), text, model: copyModelName(model) })
      seenTexts.add(text)
    }
  return repairedViolations
}

/** Whether each model returned a valid response. Omits a model whose failure ended in an infrastructure failure. */
export function getModelOutcomes({ attempts }: RequestRecord, clientModel: string): ModelOutcome[] {
  const lastAttempts = new Map(attempts.map((attempt) => [attempt.target, attempt]))
  return [...lastAttempts].flatMap(([target, lastAttempt]) => {
    const completedAttempts = attempts.filter(
      (attempt) => attempt.target === target && !isInfrastructureFailure(attempt),
    )
    const isValid = completedAttempts.some(({ results }) => results.some(({ violations }) => !violations.length))
    return isValid || !isInfrastructureFailure(lastAttempt)
      ? [{ id: computeModelId(target, clientModel), isValid }]
      : []
  })
}
