// Selects the model target for the first attempt, for a failover and for an escalation.
import { GatewayError } from '../errors.js'
import type { ModelTarget } from '../model/model-client.js'
import { isOutage } from './error-classes.js'
import type { Attempt, AttemptPlan, RepairResult, RepairState } from './state.js'

const CAPACITY_RETRY_SECONDS = 10

/** The targets after `target` that have capacity and can serve this request. */
function getLaterTargets(target: ModelTarget | undefined, state: RepairState): ModelTarget[] {
  const { modelTargets, callContext, request } = state
  return modelTargets
    .slice(target ? modelTargets.indexOf(target) + 1 : 0)
    .filter((later) => callContext.modelClient.hasCapacity(later))
    .filter(({ upstream }) => upstream === modelTargets[0]?.upstream || !request.isPinned())
}

const isAvailable = (target: ModelTarget, { callContext }: RepairState) => callContext.modelClient.isAvailable(target)

const planAttemptOn = (target: ModelTarget, { modelTargets }: RepairState): AttemptPlan => ({
  target,
  stage: target === modelTargets[0] ? 'first' : 'escalation',
})

function createCapacityError({ modelTargets }: RepairState): GatewayError {
  const limits = modelTargets.flatMap(({ model, upstream, maxPerMinute }) =>
    maxPerMinute === undefined ? [] : `${model ?? upstream.name}: ${maxPerMinute}`,
  )
  return new GatewayError(
    'models_at_capacity',
    `Every eligible model reached max_per_minute (${limits.join(', ')}). Retry after ${CAPACITY_RETRY_SECONDS} seconds.`,
    { headers: { 'retry-after': String(CAPACITY_RETRY_SECONDS) } },
  )
}

export function planFirstAttempt(state: RepairState): AttemptPlan | RepairResult {
  const eligible = getLaterTargets(undefined, state)
  const isPreferred = (target: ModelTarget) =>
    !state.skippedTargets?.has(target) && (target === eligible[0] || isAvailable(target, state))
  const target = eligible.find(isPreferred) ?? eligible[0]
  if (!target) return { kind: 'error', error: createCapacityError(state) }
  if (isAvailable(target, state)) return planAttemptOn(target, state)
  // If no target with `failover: true` is available, call this upstream although its circuit breaker is open.
  const failoverTarget = getLaterTargets(target, state).find((later) => later.failover && isAvailable(later, state))
  return planAttemptOn(failoverTarget ?? target, state)
}

/** No model has answered yet. If no target is left, the client gets the error of the first attempt. */
export function planFailover(state: RepairState, last: Attempt, lastError: GatewayError): AttemptPlan | RepairResult {
  const { attempts, modelTargets, skippedTargets } = state
  const error = attempts[0]?.error ?? lastError
  if (!isOutage(error) && !error.options.contextOverflow) return { kind: 'error', error }
  const wasSkipped = (target: ModelTarget) =>
    skippedTargets?.has(target) && modelTargets.indexOf(target) < modelTargets.indexOf(last.target)
  const untried = [
    ...getLaterTargets(last.target, state).filter(({ failover }) => failover),
    ...getLaterTargets(undefined, state).filter(wasSkipped),
  ].filter((target) => !attempts.some((attempt) => attempt.target === target))
  const target = untried.find((candidate) => isAvailable(candidate, state)) ?? untried[0]
  return target ? planAttemptOn(target, state) : { kind: 'error', error }
}

export function findEscalationTarget(current: ModelTarget, state: RepairState): ModelTarget | undefined {
  const available = getLaterTargets(current, state).filter((target) => isAvailable(target, state))
  return available.find((target) => !state.skippedTargets?.has(target)) ?? available[0]
}
