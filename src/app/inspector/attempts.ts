// Builds a request's AttemptDetail list. Text that may quote a prompt or response is stored only via `sanitizeText`.

import type { Redactor } from '../../adapters/http/redact.js'
import { extractJsonValue } from '../../core/fix/extract-json.js'
import { serializeLosslessJson } from '../../core/json/lossless.js'
import { mergeObjects, parseJson } from '../../core/json/plain.js'
import { truncateText } from '../../core/json/quote.js'
import type { Choice } from '../../core/model/choice.js'
import { computeAttemptCostUsd, getAttemptStatus, type RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt, CheckedResult, Confidence } from '../../core/repair/state.js'
import { getSentStrategy } from '../../core/repair/strategies.js'
import type { Violation } from '../../core/schema/violation.js'
import { describeDelivery, getReceivedChoices, isPartialDelivery, type ReceivedChoice } from './delivery.js'
import type {
  AttemptDetail,
  ChoiceDetail,
  ConfidenceDetail,
  MessageContent,
  RequestSummary,
  ViolationDetail,
} from './shared/api-types.js'
import { MAX_NAME_LENGTH, MAX_VIOLATIONS, summarizeViolation } from './summarize.js'

const MAX_TEXT_LENGTH = 64_000
/** Limit for all texts of one request. Later texts are truncated to MIN_TEXT_LENGTH. */
const MAX_TOTAL_TEXT_LENGTH = 1_000_000
const MIN_TEXT_LENGTH = 200
const MAX_CALLS = 64
const MAX_CHOICES = 16

export type TextSanitizer = (text: string) => string

export function createTextSanitizer(redact: Redactor): TextSanitizer {
  let remainingLength = MAX_TOTAL_TEXT_LENGTH
  return (text) => {
    const maxLength = Math.max(MIN_TEXT_LENGTH, Math.min(MAX_TEXT_LENGTH, remainingLength))
    const sanitized = truncateText(redact(text), maxLength)
    remainingLength -= sanitized.length
    return sanitized
  }
}

const describeOutput = ({ text, calls }: ReceivedChoice, sanitizeText: TextSanitizer): MessageContent => ({
  text: sanitizeText(text),
  calls: calls
    .slice(0, MAX_CALLS)
    .map((call) => ({ name: sanitizeText(call.name), arguments: sanitizeText(call.arguments) })),
})

export const describeReceived = (record: RequestRecord, sanitizeText: TextSanitizer): MessageContent[] | undefined =>
  isPartialDelivery(record)
    ? getReceivedChoices(record)
        .slice(0, MAX_CHOICES)
        .map((choice) => describeOutput(choice, sanitizeText))
    : undefined

/** The choice after local fixes and JSON extraction, or undefined if it equals `original`. */
function findFixedChoice(original: Choice, { choice, json }: CheckedResult): Choice | undefined {
  if (choice !== original) return choice
  if (json === undefined || parseJson(original.text) !== undefined) return undefined
  const extracted = extractJsonValue(original.text, { isComplete: original.finish === 'stop' })
  return extracted.ok ? { ...original, text: serializeLosslessJson(extracted.value) } : undefined
}

function describeViolations(
  { violations, softViolations, fixedViolations }: CheckedResult,
  sanitizeText: TextSanitizer | undefined,
): ViolationDetail[] {
  const describeGroup = (state: ViolationDetail['state'], group: readonly Violation[]) =>
    group.slice(0, MAX_VIOLATIONS).map((violation) => {
      const sanitized = sanitizeText && { path: sanitizeText(violation.path), message: sanitizeText(violation.message) }
      return mergeObjects(summarizeViolation(violation), { state, call: violation.call, ...sanitized })
    })
  return [
    ...describeGroup('broken', violations),
    ...describeGroup('unmet', softViolations),
    ...describeGroup('mended', fixedViolations),
  ]
}

const describeConfidence = (
  { score, methods, reason, criteria }: Confidence,
  sanitizeText: TextSanitizer | undefined,
): ConfidenceDetail => ({
  score,
  methods,
  ...(sanitizeText && { reason: reason && sanitizeText(reason), criteria: criteria?.map(sanitizeText) }),
})

function describeChoices(
  attempt: Attempt,
  record: RequestRecord,
  sanitizeText: TextSanitizer | undefined,
): ChoiceDetail[] {
  return attempt.results.slice(0, MAX_CHOICES).map((validation, index) => {
    const { choice, fixes, checks = [], confidence, warnings } = validation
    const original = attempt.response?.choices[index] ?? choice
    const fixedChoice = sanitizeText && findFixedChoice(original, validation)
    return {
      finish: original.finish,
      ...describeDelivery(attempt, index, record),
      findings: describeViolations(validation, sanitizeText),
      fixes: [...new Set(fixes)],
      checks: checks.map(({ name, result, isFromRequest }) => ({
        name: isFromRequest ? (sanitizeText?.(name) ?? 'from the request') : name,
        result,
      })),
      confidence: confidence && describeConfidence(confidence, sanitizeText),
      ...(sanitizeText && {
        written: describeOutput(original, sanitizeText),
        mended: fixedChoice && describeOutput(fixedChoice, sanitizeText),
        warnings: [...new Set(warnings)].slice(0, MAX_VIOLATIONS).map(sanitizeText),
      }),
    }
  })
}

export function describeAttempts(record: RequestRecord, sanitizeText: TextSanitizer | undefined): AttemptDetail[] {
  const describeAttempt = (attempt: Attempt, _index: number, attempts: readonly Attempt[]): AttemptDetail => {
    const { instruction, error, target, plan, warnings } = attempt
    return {
      stage: attempts === record.attempts ? attempt.stage : 'judge',
      model: truncateText(attempt.model, MAX_NAME_LENGTH),
      upstream: target.upstream.name,
      upstreamApi: attempt.upstreamApi === record.api ? undefined : attempt.upstreamApi,
      strategy: getSentStrategy(attempt),
      result: getAttemptStatus(attempt),
      startMs: Math.round(attempt.startedAt - record.startedAt),
      ms: Math.round(attempt.upstreamMs),
      tokens: attempt.usage,
      cost: computeAttemptCostUsd(attempt),
      isCancelled: attempt.isCancelled,
      note: instruction
        ? { kind: plan.sendsFeedback ? 'feedback' : 'reminder', text: sanitizeText?.(instruction) }
        : undefined,
      error: error && { code: error.code, status: error.status, message: sanitizeText?.(error.message) },
      warnings: sanitizeText && warnings.length ? warnings.slice(0, MAX_VIOLATIONS).map(sanitizeText) : undefined,
      choices: describeChoices(attempt, record, sanitizeText),
    }
  }
  return [...record.attempts.map(describeAttempt), ...record.auxiliaryAttempts.map(describeAttempt)]
}

/** True if `deriveAttempts` can rebuild the attempts from `summary`. Most requests then store only the summary. */
export function canDeriveAttempts(
  { api, attempts, auxiliaryAttempts }: RequestRecord,
  summary: RequestSummary,
): boolean {
  const [attempt] = attempts
  if (summary.isCaptured || auxiliaryAttempts.length || attempts.length > 1) return false
  if (summary.faults && !(summary.fixes && !summary.isFlawed && attempt?.results.length === 1)) return false
  if (!attempt) return true
  if (summary.isObserved && attempt.results.some(({ fixes }) => fixes.length)) return false
  if (attempt.upstreamApi && attempt.upstreamApi !== api) return false
  const { response, error, instruction, target, stage, results } = attempt
  if (response?.choices[0]?.finish === 'length') return false
  return !(error || instruction || target.price || stage !== 'first' || results[0]?.checks)
}

export function deriveAttempts(summary: RequestSummary): AttemptDetail[] {
  const { attempts, model, upstream = '', ms, tokens, errorCode, faults = [], fixes = [] } = summary
  const findings = faults.map(({ kind, place, subject, rule }) => ({
    kind,
    place,
    subject,
    rule,
    state: 'mended' as const,
  }))
  const choices = [{ finish: 'unknown', isDelivered: !errorCode, findings, fixes, checks: [] }]
  const result = fixes.length ? 'fixed' : 'valid'
  return attempts ? [{ stage: 'first', model, upstream, result, startMs: 0, ms, tokens, choices }] : []
}
