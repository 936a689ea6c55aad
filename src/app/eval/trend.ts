// Compares a run with previous runs. Errors are excluded, so that an outage is not reported as a regression.
import type { PassCounts } from './case-result.js'
import type { PastRun } from './history.js'
import { computePassRate, type PassCount, sum } from './stats/intervals.js'
import { computeDropPValue } from './stats/significance.js'

const SIGNIFICANCE_LEVEL = 0.01

export interface PassRateChange {
  id: string
  before: number
  now: number
}

export interface Trend {
  regression: boolean
  /** The number of previous runs compared. `cases` is the number of cases that they share with this run. */
  runs: number
  cases: number
  pass_rate_before: number
  pass_rate_now: number
  p_value: number
  worse: PassRateChange[]
  better: PassRateChange[]
}

function compareRuns(current: PassCounts, previousRuns: readonly PassCounts[]): Trend | undefined {
  const pairs = [...current].flatMap(([key, now]) => {
    const sumField = (field: keyof PassCount) => sum(previousRuns.map((run) => run.get(key)?.[field] ?? 0))
    const before = { passed: sumField('passed'), trials: sumField('trials') }
    return before.trials ? [[now, before] as const] : []
  })
  if (!pairs.length) return undefined
  const changes = pairs.map(([now, before]) => ({
    id: now.id,
    before: computePassRate(before),
    now: computePassRate(now),
  }))
  const compareByMagnitude = (a: PassRateChange, b: PassRateChange) =>
    Math.abs(b.now - b.before) - Math.abs(a.now - a.before)
  const p_value = computeDropPValue(pairs)
  return {
    regression: p_value < SIGNIFICANCE_LEVEL,
    runs: previousRuns.length,
    cases: pairs.length,
    pass_rate_before: sum(changes.map(({ before }) => before)) / pairs.length,
    pass_rate_now: sum(changes.map(({ now }) => now)) / pairs.length,
    p_value,
    worse: changes.filter(({ before, now }) => now < before).sort(compareByMagnitude),
    better: changes.filter(({ before, now }) => now > before).sort(compareByMagnitude),
  }
}

/** Pooled runs detect a small or gradual drop. The last run alone detects the loss of a recent improvement. */
export function computeTrend(current: PassCounts, pastRuns: readonly PastRun[]): Trend | null {
  const previousRuns = pastRuns.flatMap(({ passCounts }) => (passCounts ? [passCounts] : []))
  const pooled = compareRuns(current, previousRuns)
  const last = previousRuns.length > 1 && !pooled?.regression ? compareRuns(current, previousRuns.slice(-1)) : undefined
  return (last?.regression ? last : pooled) ?? null
}
