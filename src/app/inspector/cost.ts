import { computeCostUsd } from '../../core/model/usage.js'
import { computeAttemptCostUsd, type RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt } from '../../core/repair/state.js'
import type { RequestCost } from './shared/api-types.js'

const hasPrice = ({ target }: Attempt) => target.price !== undefined
const sumCosts = (attempts: readonly Attempt[]) =>
  attempts.reduce((sum, attempt) => sum + (computeAttemptCostUsd(attempt) ?? 0), 0)

/** Undefined if neither a called model nor the last model in `ladder` has a price. */
export function summarizeCost(record: RequestRecord): RequestCost | undefined {
  const { route, attempts, auxiliaryAttempts, finalResponse } = record
  const strongestPrice = route?.modelTargets.at(-1)?.price
  if (!strongestPrice && !attempts.some(hasPrice) && !auxiliaryAttempts.some(hasPrice)) return undefined
  // Feedback lengthens a prompt and a cancelled call's usage is an estimate, so the smallest input is the closest.
  const usages = attempts.flatMap(({ response, usage }) => (response && usage) ?? [])
  const finalUsage = finalResponse?.source.usage ?? usages.at(-1)
  const usage = finalUsage && {
    input: Math.min(finalUsage.input, ...usages.map(({ input }) => input)),
    output: finalUsage.output,
  }
  return {
    total: sumCosts(attempts) + sumCosts(auxiliaryAttempts),
    repair: sumCosts(attempts.filter(({ plan }) => plan.failure || plan.isResent)),
    strongestModel: computeCostUsd(usage, strongestPrice),
  }
}
