// Selects, among the choices of all attempts, those to deliver and the latest failure.
import { isSoftViolation, resolvesSoftViolations } from '../contract/soft-violations.js'
import type { Choice } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import type { Attempt, Candidate, RepairState } from './state.js'

export function getCandidates(attempt: Attempt): Candidate[] {
  const { response, results } = attempt
  return response ? results.map((result, index) => ({ attempt, result, response, index, choice: result.choice })) : []
}

/** An attempt that precedes the one whose text the client has received can no longer be delivered. */
export const getDeliverableAttempts = ({ attempts, sink }: RepairState): readonly Attempt[] =>
  sink.textAttempt ? attempts.slice(attempts.indexOf(sink.textAttempt)) : attempts

/** Whether the upstream finished sending the attempt's response. */
export const isComplete = ({ response, isCancelled, interruption }: Attempt): boolean =>
  response !== undefined && !isCancelled && !interruption

const isValid = ({ result }: Candidate) => !result.violations.length

function isBetter(candidate: Candidate, selected: Candidate): boolean {
  const { softViolations, isUncertain } = selected.result
  if (isUncertain && candidate.attempt.plan.isOptional)
    return candidate.result.softViolations.length <= softViolations.length && candidate.choice.finish !== 'declined'
  if (!softViolations.some(isSoftViolation)) return candidate.result.softViolations.length < softViolations.length
  return resolvesSoftViolations(candidate.result, selected.result)
}

/**
 * The calls that resolve a stall follow the original announcement, which a stream has already sent. The re-ask's own
 * text is omitted, because it answers feedback that the client never sees.
 */
function keepAnnouncement(candidate: Candidate, replaced: Candidate | undefined, { sink }: RepairState): Candidate {
  if (!replaced?.result.softViolations.some(({ kind }) => kind === 'missing_call')) return candidate
  const choice = { ...candidate.choice, text: sink.textAttempt === replaced.attempt ? '' : replaced.choice.text }
  return { ...candidate, choice, result: { ...candidate.result, choice } }
}

/** The best valid choice for each index of the response. A choice keeps its index, and later attempts fill the gaps. */
export function selectBestChoices(state: RepairState): (Candidate | undefined)[] {
  const selected: (Candidate | undefined)[] = []
  for (const attempt of getDeliverableAttempts(state)) {
    const candidates = getCandidates(attempt)
    const choiceCount = selected.length ? Math.min(candidates.length, state.request.choiceCount) : candidates.length
    while (selected.length < choiceCount) selected.push(undefined)
    for (const candidate of candidates) {
      if (!isValid(candidate)) continue
      const isOwnIndexFree = candidate.index < selected.length && !selected[candidate.index]
      const freeIndex = isOwnIndexFree ? candidate.index : selected.indexOf(undefined)
      const index = freeIndex >= 0 ? freeIndex : selected.findIndex((other) => other && isBetter(candidate, other))
      if (index >= 0) selected[index] = keepAnnouncement(candidate, selected[index], state)
    }
  }
  return selected
}

/** The most recent choice with a violation, or else with a soft violation. */
export function findLatestFailure(attempts: readonly Attempt[]): Candidate | undefined {
  for (const attempt of attempts.toReversed()) {
    const candidates = getCandidates(attempt)
    const failure =
      candidates.find((candidate) => !isValid(candidate)) ??
      candidates.find(({ result }) => result.softViolations.length)
    if (failure) return failure
  }
  return undefined
}

const isSameChoice = (a: Choice, b: Choice | undefined) =>
  a.text === b?.text &&
  a.calls.length === b.calls.length &&
  a.calls.every((call, index) => call.name === b.calls[index]?.name && call.arguments === b.calls[index].arguments)

/** False for a cancelled attempt, because the rest of its response is unknown. */
export const isSameResponse = (a: Attempt, b: Attempt): boolean =>
  !a.isCancelled &&
  (a.response?.choices.every((choice, index) => isSameChoice(choice, b.response?.choices[index])) ?? false)

/** All violations of `attempts`, fixed or not. Loops instead of flatMap, because it runs for every request. */
export function getViolations(...attempts: readonly Attempt[]): Violation[] {
  const all: Violation[] = []
  for (const { results } of attempts)
    for (const { violations, softViolations, fixedViolations } of results)
      for (const violation of violations.concat(softViolations, fixedViolations)) all.push(violation)
  return all
}
