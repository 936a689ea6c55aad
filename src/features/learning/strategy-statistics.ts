// Each model's recent results by repair strategy. Kept per process, and only from repairs that were needed anyway.
import { LRUCache } from 'lru-cache'
import { truncateText } from '../../core/json/quote.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { StrategyName, StrategyStatistics } from '../../core/repair/state.js'
import { getSentStrategy } from '../../core/repair/strategies.js'

const WINDOW_SIZE = 30
const MIN_RESULTS = 5
/** The z-score of a two-proportion test at which one strategy counts as clearly better. */
const MIN_Z_SCORE = 2
/** Clients choose model names, so the number of windows is limited. */
const MAX_WINDOWS = 2000

const buildKey = ({ id, model }: ModelTarget, clientModel: string, strategy: StrategyName) =>
  JSON.stringify([id, model ?? truncateText(clientModel, 100), strategy])

const computeSuccessRate = (results: readonly boolean[]) => results.filter(Boolean).length / results.length

export class RecentStrategyResults implements StrategyStatistics {
  readonly #windows = new LRUCache<string, boolean[]>({ max: MAX_WINDOWS })

  recordRequest({ attempts, request }: RequestRecord): void {
    for (const attempt of attempts) {
      const strategy = getSentStrategy(attempt)
      // An upstream error says nothing about a strategy, and neither does a re-ask that may keep its answer.
      if (!strategy || !request || attempt.error || !attempt.plan.failure?.result.violations.length) continue
      const key = buildKey(attempt.target, request.model, strategy)
      const isSuccess = attempt.results.some(({ violations }) => !violations.length)
      this.#windows.set(key, [...(this.#windows.get(key) ?? []), isSuccess].slice(-WINDOW_SIZE))
    }
  }

  isClearlyBetter(target: ModelTarget, clientModel: string, strategy: StrategyName, other: StrategyName): boolean {
    const results = this.#windows.get(buildKey(target, clientModel, strategy)) ?? []
    const otherResults = this.#windows.get(buildKey(target, clientModel, other)) ?? []
    if (Math.min(results.length, otherResults.length) < MIN_RESULTS) return false
    const pooledRate = computeSuccessRate([...results, ...otherResults])
    const standardError = Math.sqrt(pooledRate * (1 - pooledRate) * (1 / results.length + 1 / otherResults.length))
    return computeSuccessRate(results) - computeSuccessRate(otherResults) > MIN_Z_SCORE * standardError
  }
}
