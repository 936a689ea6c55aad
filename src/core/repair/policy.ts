// Decides, from the attempts so far, whether to deliver, re-ask, escalate or fail. Pure.
import { getAbortReason } from '../abort.js'
import { isSoftViolation } from '../contract/soft-violations.js'
import { createDeadlineError } from '../errors.js'
import type { ModelTarget } from '../model/model-client.js'
import {
  findLatestFailure,
  getCandidates,
  getDeliverableAttempts,
  isSameResponse,
  selectBestChoices,
} from './candidates.js'
import { isOutage, isRefusedAddition } from './error-classes.js'
import { findFallbackChoices } from './fallback.js'
import type { Attempt, AttemptPlan, Candidate, RepairResult, RepairState } from './state.js'
import { planRepair } from './strategies.js'
import { findEscalationTarget, planFailover, planFirstAttempt } from './targets.js'

/** Why no further attempt is possible, or undefined. */
function findStopReason({ request, sink, attempts, deadline }: RepairState, now: number): string | undefined {
  const last = attempts.at(-1)
  if (last?.error?.code === 'overloaded') return last.error.message
  if (last?.plan.isResent) return 'The upstream refused every repair request.'
  if (sink.commitState === 'final') return 'The start of the response had already been sent, so no re-ask was possible.'
  if (request.isUnrepeatable) return 'A request within a conversation, or for a compaction, cannot be repeated.'
  if (attempts.some(({ response }) => response?.choices[0]?.ranHostedTool))
    return 'Hosted tools have run, and are not run twice.'
  // A timer may fire slightly early, so an attempt that the deadline aborted counts too.
  const isLate = now >= deadline || attempts.some(({ isCancelled, error }) => isCancelled && error)
  return isLate ? createDeadlineError().message : undefined
}

const getAnsweredAttempts = (target: ModelTarget, { attempts }: RepairState) =>
  attempts.filter((attempt) => attempt.target === target && attempt.response)

function planReask(state: RepairState, last: Attempt, failure: Candidate): AttemptPlan | undefined {
  const { target } = last
  const answered = getAnsweredAttempts(target, state)
  const truncated = answered.filter(({ response }) => response?.choices.some(({ finish }) => finish === 'length'))
  if (last.error || truncated.length > 1 || answered.length > target.reasks) return undefined
  if (!state.callContext.modelClient.hasCapacity(target)) return undefined
  const { violations, softViolations } = failure.result
  const isSoftReask = !violations.length && softViolations.some(isSoftViolation)
  const previous = answered.at(-2)
  return planRepair({ target, stage: 'reask', failure, isSoftReask }, state, previous && isSameResponse(last, previous))
}

/** A soft violation or an empty response gets one re-ask. An unmet suggestion gets all of the model's re-asks. */
function isWorthReasking({ result, attempt }: Candidate, { attempts }: RepairState): boolean {
  const hasOtherValidResponse = () =>
    attempts.some((other) => other !== attempt && other.results.some(({ violations }) => !violations.length))
  return result.softViolations.some((violation) =>
    isSoftViolation(violation)
      ? !attempts.some(({ plan }) => plan.isSoftReask)
      : violation.kind !== 'empty_reply' || !hasOtherValidResponse(),
  )
}

/** Whether another attempt would follow if the running one were cancelled at `now`. */
export function canFollowAttempt(state: RepairState, now: number): boolean {
  const { target } = state.attempts.at(-1) as Attempt
  if (findStopReason(state, now)) return false
  const hasReasks = getAnsweredAttempts(target, state).length < target.reasks
  return (hasReasks && state.callContext.modelClient.hasCapacity(target)) || !!findEscalationTarget(target, state)
}

/** If every response was cancelled early and the upstream refuses repair requests, it may still accept the original. */
function planResend({ attempts, onFailure }: RepairState, last: Attempt): AttemptPlan | undefined {
  if (onFailure !== 'auto' || !last.error || isOutage(last.error) || last.instruction === undefined) return undefined
  const answered = attempts.filter(({ response }) => response)
  const areAllCancelled = answered.every(({ isCancelled, isForbidden }) => isCancelled && !isForbidden)
  return answered[0] && areAllCancelled ? { target: answered[0].target, stage: 'reask', isResent: true } : undefined
}

function planNextAttempt(state: RepairState, last: Attempt, failure: Candidate, canDeliver: boolean) {
  const { target, stage } = last
  const { remedy } = failure.result
  if (remedy === 'fail') return undefined
  if (isRefusedAddition(last) && state.callContext.modelClient.hasCapacity(target))
    return planRepair({ target, stage, failure }, state)
  const reask = remedy ? undefined : planReask(state, last, failure)
  if (reask || canDeliver) return reask
  const nextTarget = findEscalationTarget(target, state)
  return nextTarget ? planRepair({ target: nextTarget, stage: 'escalation', failure }, state) : planResend(state, last)
}

/** The client's request for the next model, if a response that is about to be delivered is uncertain. */
function planOptionalEscalation(state: RepairState, choices: readonly Candidate[], now: number) {
  const last = state.attempts.at(-1) as Attempt
  if (!choices.some(({ result, attempt }) => result.isUncertain && attempt.target === last.target)) return undefined
  const target = findStopReason(state, now) ? undefined : findEscalationTarget(last.target, state)
  return target && ({ target, stage: 'escalation', isOptional: true } as const)
}

const isStalledResponse = ({ choice, result }: Candidate): boolean =>
  !choice.calls.length && result.softViolations.some((item) => item.kind === 'empty_reply' || isSoftViolation(item))

/** A repair with neither a call nor an answer ends an agent's run, whereas the client can handle the invalid call. */
function selectDelivery(choices: Candidate[], state: RepairState): RepairResult {
  if (state.attempts.length > 1 && state.contract.constraints.toolChoice !== 'none' && choices.every(isStalledResponse))
    for (const attempt of getDeliverableAttempts(state)) {
      const failure = getCandidates(attempt).find(
        ({ choice, result }) => choice.calls.length && result.violations.length,
      )
      if (failure && findFallbackChoices(attempt, state))
        return { kind: 'fail', failure, reason: 'The repair contained neither a call nor an answer.' }
    }
  return { kind: 'deliver', choices }
}

export function selectNextStep(state: RepairState, now: number): AttemptPlan | RepairResult {
  const last = state.attempts.at(-1)
  const abortReason = getAbortReason(state.callContext.signal)
  if (abortReason) return { kind: 'error', error: abortReason }
  if (!last) return planFirstAttempt(state)
  if (state.isPassthrough && !last.error) return { kind: 'relay', attempt: last }

  const selected = selectBestChoices(state)
  const choices = selected.filter((choice) => choice !== undefined)
  const delivery = choices.length && choices.length === selected.length ? selectDelivery(choices, state) : undefined
  const isLastChance = last.plan.isSoftReask || last.plan.isOptional
  if (delivery && (isLastChance || !choices.some((choice) => isWorthReasking(choice, state))))
    return planOptionalEscalation(state, choices, now) ?? delivery

  const fatalError =
    last.results.find(({ unavailable }) => unavailable)?.unavailable ?? (state.sink.textAttempt === last && last.error)
  if (fatalError) return delivery ?? { kind: 'error', error: fatalError }
  const failure = findLatestFailure(state.attempts)
  if (!failure) return last.error ? planFailover(state, last, last.error) : (delivery ?? planFirstAttempt(state))

  const stopReason = findStopReason(state, now)
  const plan = stopReason ? undefined : planNextAttempt(state, last, failure, delivery !== undefined)
  const reason = stopReason ?? (last.error ? `The last attempt failed: ${last.error.message}` : '')
  return plan ?? delivery ?? { kind: 'fail', failure, reason }
}
