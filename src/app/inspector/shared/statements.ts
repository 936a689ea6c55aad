// The page's statements about a request, derived from its record alone.
import type { AttemptDetail, ChoiceDetail, RequestDetail, RequestSummary } from './api-types.js'

/** Records of 0.1.0 lack `isObserved`. Only `mode: observe` gives an unchecked response violations. */
export const isObservedRequest = ({ isObserved, outcome, faults }: RequestSummary): boolean =>
  isObserved || (outcome === 'unchecked' && faults !== undefined)

/** `on_failure` returned an invalid response instead of an error. */
export const isFallbackRequest = ({ outcome, errorCode }: RequestSummary): boolean => outcome === 'failed' && !errorCode

export const areFixesApplied = (choice: ChoiceDetail, summary: RequestSummary): boolean =>
  !choice.isFixUnapplied && !isObservedRequest(summary)

const hasFinding = ({ choices }: AttemptDetail, state: string) =>
  choices.some(({ findings }) => findings.some((finding) => finding.state === state))

/** `fixable`: a local fix was found and not applied. `soft`: valid, with a soft violation or an unmet suggestion. */
export function getAttemptVerdict(attempt: AttemptDetail, summary: RequestSummary) {
  const { result, stage, choices } = attempt
  if (result === 'invalid') return hasFinding(attempt, 'broken') ? result : 'soft'
  if (stage === 'judge') return result
  if (result === 'fixed') return choices.every((choice) => areFixesApplied(choice, summary)) ? result : 'fixable'
  const isUnchecked = summary.outcome === 'unchecked' && !summary.faults
  return result === 'valid' && isUnchecked ? 'unchecked' : result
}

/** Undefined if the client received nothing of `attempt`. */
export function getDeliveryLabel({ choices }: AttemptDetail, summary: RequestSummary): string | undefined {
  const delivered = choices.find(({ isDelivered }) => isDelivered)
  if (!delivered) return choices.some(({ deliveredPart }) => deliveredPart) ? 'only its text returned' : undefined
  if (delivered.deliveredPart) return 'only its calls returned'
  if (isFallbackRequest(summary)) return 'returned as the fallback'
  return isObservedRequest(summary) ? 'relayed unchanged' : 'returned'
}

const isDeliveredAttempt = ({ choices }: AttemptDetail) => choices.some(({ isDelivered }) => isDelivered)
const hasFeedback = ({ note }: AttemptDetail) => note?.kind === 'feedback'

function describeReasks(attempts: readonly AttemptDetail[]): string {
  const reasks = attempts.filter(({ stage }) => stage === 'reask')
  const feedbackCount = reasks.filter(hasFeedback).length
  const times = reasks.length > 1 ? ` ${reasks.length} times` : ''
  const share = feedbackCount < reasks.length ? `, ${feedbackCount} of them` : ','
  const feedback = feedbackCount ? `${share} with feedback` : ', without feedback'
  const [first] = attempts
  const reason = first && !hasFinding(first, 'broken') && hasFinding(first, 'unmet') ? ' about a soft violation' : ''
  const isFirstKept = first && isDeliveredAttempt(first) && !reasks.some(isDeliveredAttempt)
  return `The same model was re-asked${times}${reason}${feedback}.${isFirstKept ? ' The first response was kept.' : ''}`
}

function describeEscalation(attempts: readonly AttemptDetail[]): string {
  const index = attempts.findLastIndex(isDeliveredAttempt)
  const earlier = attempts.slice(0, index)
  const delivered = attempts[index]
  if (index === 0) return 'The first model in the ladder was skipped, and a later one responded.'
  if (!delivered || earlier.every(({ error }) => error)) return 'A model call failed, and another model responded.'
  return `A later model in the ladder responded, ${hasFeedback(delivered) ? 'with' : 'without'} feedback.`
}

function describeFirstResponse(first: string, attempts: readonly AttemptDetail[]): string {
  if (!attempts[0] || !hasFinding(attempts[0], 'unmet')) return `${first}.`
  return `${first}, with a soft violation.${attempts.length > 1 ? ' A re-ask did not replace it.' : ''}`
}

export function describeOutcome({
  summary,
  attempts: allAttempts,
}: Pick<RequestDetail, 'summary' | 'attempts'>): string {
  const attempts = allAttempts.filter(({ stage }) => stage !== 'judge')
  switch (summary.outcome) {
    case 'passed':
      return isObservedRequest(summary)
        ? 'The response was valid, and was relayed unchanged (mode: observe).'
        : describeFirstResponse('The first response was valid', attempts)
    case 'fixed':
      return describeFirstResponse('The first response was fixed locally', attempts)
    case 'reasked':
      return describeReasks(attempts)
    case 'escalated':
      return describeEscalation(attempts)
    case 'failed':
      return isFallbackRequest(summary)
        ? 'No response was valid. The client received an invalid one as the fallback (on_failure).'
        : 'No response met the contract. The client received an error.'
    case 'error':
      return attempts.length ? 'The request ended in an error.' : 'The request was rejected before any model call.'
    case 'cancelled':
      return 'The client disconnected before the response ended.'
    case 'unchecked':
      return summary.faults
        ? 'The response had a violation, and was relayed unchanged (mode: observe).'
        : 'The response was relayed unchanged.'
  }
}
