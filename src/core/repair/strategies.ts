// How a repair is requested. The policy selects the target; the first suitable strategy plans the attempt.
import { asNumber } from '../json/plain.js'
import type { Violation } from '../schema/violation.js'
import { isRefusedAddition } from './error-classes.js'
import type { Attempt, AttemptPlan, Candidate, RepairState, StrategyName } from './state.js'

/** Used when a resample would otherwise repeat a deterministic request. */
const RESAMPLE_TEMPERATURE = 0.7
/** No grammar expresses these, and another sample is as likely to have them. */
const NEEDS_FEEDBACK = new Set([
  'check_failed',
  'low_confidence',
  'cut_short',
  'too_large',
  'unverifiable',
  'runaway_repetition',
])

/** A repair whose target and failure are decided. */
type Repair = AttemptPlan & { failure: Candidate }

export interface RepairStrategy {
  readonly name: StrategyName
  /** Pure. Undefined if the target's settings or the violations rule the strategy out. */
  planAttempt(repair: Repair, state: RepairState): AttemptPlan | undefined
}

/** Shows the failed turn and its violations. If the server refused that turn, sends the feedback alone. */
const createFeedbackStrategy = (name: StrategyName, constrains: boolean): RepairStrategy => ({
  name,
  planAttempt(repair, { attempts }) {
    if (repair.target.feedback === false) return undefined
    const last = attempts.at(-1)
    const omitsFailedTurn = last?.target === repair.target && !last.isConstrained && isRefusedAddition(last)
    return { ...repair, strategy: name, sendsFeedback: true, constrains, omitsFailedTurn }
  },
})

/** Sends the client's request again. */
const createResampleStrategy = (name: StrategyName, constrains: boolean): RepairStrategy => ({
  name,
  planAttempt(repair, { attempts, request, contract }) {
    const { target, failure } = repair
    const { violations } = failure.result
    // A constraint describes JSON, so it does not express the grammar of a custom tool's input.
    const isCustomInput = ({ tool }: Violation) =>
      contract.constraints.tools.some(({ name, grammar }) => name === tool && grammar)
    const needsFeedback =
      !violations.length ||
      violations.some((violation) => NEEDS_FEEDBACK.has(violation.kind) || isCustomInput(violation))
    if (target.feedback === true || (target.feedback === 'auto' && needsFeedback)) return undefined
    const isRepeat = attempts.some(
      ({ plan, isConstrained }) => plan.target === target && !plan.sendsFeedback && (isConstrained || !constrains),
    )
    const { temperature, seed } = request.body.fields
    const clientTemperature = asNumber(temperature?.value)
    const isDeterministic = clientTemperature === 0 || asNumber(seed?.value) !== undefined
    const sampling = { temperature: clientTemperature === 0 ? RESAMPLE_TEMPERATURE : temperature, seed: undefined }
    return { ...repair, strategy: name, constrains, sampling: isRepeat && isDeterministic ? sampling : undefined }
  },
})

const UNCONSTRAINED = [createFeedbackStrategy('feedback', false), createResampleStrategy('resample', false)] as const
const CONSTRAINED = [
  createFeedbackStrategy('constrained_feedback', true),
  createResampleStrategy('constrained_resample', true),
] as const

/** The two strategies for this target, the more promising one first. */
function orderStrategies({ target, stage, failure, isSoftReask }: Repair, state: RepairState): RepairStrategy[] {
  const { attempts, request, contract, callContext, strategyStatistics } = state
  const wasRefused = attempts.some((attempt) => attempt.target === target && attempt.isConstrained && attempt.error)
  const canConstrain = target.constrain !== false && !isSoftReask && !wasRefused
  const constraint = canConstrain ? callContext.modelClient.findConstraint(request, target, contract) : undefined
  const [feedback, resample] = constraint ? CONSTRAINED : UNCONSTRAINED

  // Under a grammar, feedback only distracts a small model from its prompt. But a grammar replaces an invented name
  // with an arbitrary one, and the next model on the ladder should see what failed.
  const hasInventedName = failure.result.violations.some(({ kind }) => /^unknown_(tool|command)$/.test(kind))
  const prefersResample = constraint === 'format' && stage === 'reask' && !hasInventedName
  const [preferred, other] = prefersResample ? [resample, feedback] : [feedback, resample]
  const isOtherBetter = strategyStatistics?.isClearlyBetter(target, request.model, other.name, preferred.name)
  return isOtherBetter ? [other, preferred] : [preferred, other]
}

const formatViolations = (violations: readonly Violation[]) => violations.map(({ message }) => message).join('\n')

/** Whether a repair attempt has the same violations as the failure that it was to repair. */
function isRepeatedFailure({ plan, results }: Attempt): boolean {
  const previous = formatViolations(plan.failure?.result.violations ?? [])
  return results.some(({ violations }) => violations.length > 0 && formatViolations(violations) === previous)
}

/** With `isStuck`, the model repeated its response, so the result is undefined unless another strategy is left. */
export function planRepair(repair: Repair, state: RepairState, isStuck = false): AttemptPlan | undefined {
  const plans = orderStrategies(repair, state).flatMap((strategy) => strategy.planAttempt(repair, state) ?? [])
  const reasks = state.attempts.filter(({ target, stage }) => target === repair.target && stage === 'reask')
  const last = reasks.at(-1)
  const hasFailed = ({ strategy }: AttemptPlan) =>
    reasks.some(
      (reask) => reask.plan.strategy === strategy && (isRepeatedFailure(reask) || (isStuck && reask === last)),
    )
  const plan = plans.find((candidate) => !hasFailed(candidate))
  if (plan || isStuck) return plan
  return plans.find(({ strategy }) => strategy !== last?.plan.strategy) ?? plans[0]
}

/** The strategy as it was sent: a constraint that added nothing to the request does not count. */
export const getSentStrategy = ({ plan, isConstrained }: Attempt): StrategyName | undefined =>
  plan.strategy && (isConstrained ? CONSTRAINED : UNCONSTRAINED)[plan.sendsFeedback ? 0 : 1].name
