// What the client gets when no attempt is valid: `on_failure`.
import { BindingRules } from '../contract/binding-rules.js'
import { createDeadlineError, type GatewayError } from '../errors.js'
import { getCandidates, getDeliverableAttempts, isComplete } from './candidates.js'
import { isValidResult, runChecks } from './check.js'
import { isOutage } from './error-classes.js'
import { createFinalResponse, createRepairError, type FinalResponse } from './final-response.js'
import type { Attempt, Candidate, CheckStages, RepairResult, RepairState } from './state.js'

/** A check or judge that rejected a response is not run on it again. */
const isRejectedByCheck = ({ result }: Candidate, { onFailure }: RepairState): boolean =>
  result.remedy !== undefined ||
  result.violations.some(
    ({ kind, check }) => kind.startsWith('check_') && (check !== undefined || onFailure === 'auto'),
  )

/** With `on_failure: auto`: the attempt's choices with their local fixes, if they violate nothing binding. */
export function findFallbackChoices(attempt: Attempt, state: RepairState): Candidate[] | undefined {
  if (state.onFailure !== 'auto' || !isComplete(attempt)) return undefined
  const rules = new BindingRules(state.contract)
  const choices: Candidate[] = []
  for (const candidate of getCandidates(attempt)) {
    const result = rules.waiveViolations(candidate.result, state.sink.isContentSent ? 'calls' : 'all')
    if (!result || isRejectedByCheck(candidate, state)) return undefined
    choices.push({ ...candidate, result, choice: result.choice })
  }
  return choices
}

/** With `on_failure: return_last`: the attempt's unchanged choices, if they meet the route's rules. */
function findUnchangedChoices(attempt: Attempt, state: RepairState): Candidate[] | undefined {
  const routeContract = state.contract.createRouteContract()
  const candidates = getCandidates(attempt)
  if (candidates.some((candidate) => isRejectedByCheck(candidate, state))) return undefined
  const choices = candidates.map((candidate) => {
    const choice = candidate.response.choices[candidate.index] ?? candidate.choice
    return { ...candidate, choice, result: routeContract.validateChoice(choice, 'none') }
  })
  return choices.every(({ result }) => isValidResult(result)) ? choices : undefined
}

/** In order of preference. */
function listFallbacks(state: RepairState): (Candidate[] | undefined)[] {
  const attempts = getDeliverableAttempts(state)
  if (state.onFailure !== 'return_last') return attempts.map((attempt) => findFallbackChoices(attempt, state))
  const last = attempts.findLast(({ response }) =>
    response?.choices.every(({ finish }) => finish !== 'cut' && finish !== 'length'),
  )
  return last ? [findUnchangedChoices(last, state)] : []
}

/** Metrics read the attempt's own result, so the fallback's check results and score are copied to it. */
function copyCheckResults({ attempt, index, result }: Candidate): void {
  const original = attempt.results[index]
  if (!original) return
  const earlier = original.checks ?? []
  const isNew = (name: string) => !earlier.some((check) => check.name === name && !check.isFromRequest)
  original.checks = [...earlier, ...(result.checks ?? []).filter(({ name }) => isNew(name))]
  original.confidence ??= result.confidence
}

async function passesChecks(choices: readonly Candidate[], stages: CheckStages, state: RepairState): Promise<boolean> {
  // A valid choice beside invalid ones has already been checked.
  const unchecked = choices.filter(({ attempt, index, result }) => result !== attempt.results[index])
  const attempt = choices[0]?.attempt as Attempt
  // The deadline bounds repairs only. These checks have their own timeouts.
  attempt.checkMs += await runChecks(unchecked, stages, { ...state, deadline: Number.POSITIVE_INFINITY })
  state.callContext.signal.throwIfAborted()
  unchecked.forEach(copyCheckResults)
  return choices.every(({ result }) => isValidResult(result))
}

/** The upstream's failure, if that and not a binding violation is why nothing can be delivered. */
function findUpstreamError({ attempts, onFailure, contract }: RepairState): GatewayError | undefined {
  const { error, interruption, isCancelled } = attempts.at(-1) as Attempt
  if (error && !isCancelled && (isOutage(error) || error.code === 'overloaded')) return error
  if (interruption?.code === 'upstream_broke') return interruption

  const isBinding = contract.hasContentRules || attempts.some((attempt) => isComplete(attempt) || attempt.isForbidden)
  if (onFailure !== 'auto' || isBinding) return undefined
  const providerError = attempts.find((attempt) => attempt.interruption?.code === 'upstream_error')?.interruption
  return providerError ?? error ?? interruption ?? createDeadlineError()
}

/** Resolves to a response marked `failed`, or rejects with the client's error. */
export async function selectFallback(
  failed: Extract<RepairResult, { kind: 'fail' }>,
  state: RepairState,
  routeStages: CheckStages,
): Promise<FinalResponse> {
  const stages = state.onFailure === 'auto' ? state.checkStages : routeStages
  for (const choices of listFallbacks(state))
    if (choices && (await passesChecks(choices, stages, state))) return createFinalResponse(choices, state, 'failed')
  throw findUpstreamError(state) ?? createRepairError(failed, state)
}
