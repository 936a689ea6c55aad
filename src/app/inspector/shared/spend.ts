import type { RequestSummary } from './api-types.js'

export interface KeySpend {
  keyName: string
  requestCount: number
  totalUsd: number
  repairUsd: number
}

/** Sorted by spend, descending. */
export function sumSpendByKey(requests: readonly RequestSummary[]): KeySpend[] {
  const spendByKey = new Map<string, KeySpend>()
  for (const { keyName, cost } of requests) {
    if (keyName === undefined) continue
    const spend = spendByKey.get(keyName) ?? { keyName, requestCount: 0, totalUsd: 0, repairUsd: 0 }
    spendByKey.set(keyName, spend)
    spend.requestCount++
    spend.totalUsd += cost?.total ?? 0
    spend.repairUsd += cost?.repair ?? 0
  }
  return [...spendByKey.values()].sort((a, b) => b.totalUsd - a.totalUsd)
}

/** Both sides sum the same requests: those with an estimate for the strongest model. */
export function compareCosts(requests: readonly RequestSummary[]) {
  const comparison = { requestCount: 0, totalUsd: 0, repairUsd: 0, strongestModelUsd: 0 }
  for (const { cost } of requests) {
    if (cost?.strongestModel === undefined) continue
    comparison.requestCount++
    comparison.totalUsd += cost.total
    comparison.repairUsd += cost.repair
    comparison.strongestModelUsd += cost.strongestModel
  }
  return comparison
}
