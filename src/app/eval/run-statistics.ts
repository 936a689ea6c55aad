// Computes the statistics of one variant, and compares two variants. Field names are part of the `--json` output.
import { type CaseResult, countPasses, isPassed, isScored, type PassCounts } from './case-result.js'
import {
  computePassRate,
  computeRateInterval,
  computeWilsonInterval,
  type Interval,
  mean,
  sum,
  sumIfComplete,
} from './stats/intervals.js'
import { computeSignTestPValue } from './stats/significance.js'

export interface Proportion {
  count: number
  of: number
  rate: number
  interval: Interval
}

export interface RunStatistics {
  label: string
  trials: number
  passed: number
  failed: number
  errors: number
  /** Errors count as failures. */
  pass_rate: number
  pass_rate_interval: Interval
  failure_rate: number
  /** Treats the cases as a sample of a population; `failure_rate_interval_these_cases` treats them as fixed. */
  failure_rate_interval: Interval
  failure_rate_interval_these_cases: Interval
  /** Excludes errors. */
  mean_score: number | null
  valid: Proportion | null
  /** Responses that passed all of the route's checks. `checks` has the proportion for each check. */
  checks_met: Proportion | null
  checks: Record<string, Proportion | null>
  outcomes: Record<string, number>
  calls: number | null
  input_tokens: number | null
  output_tokens: number | null
  cost_usd: number | null
  latency_ms: { p50: number; p95: number } | null
  /** Cases that both passed and failed. */
  flaky: { id: string; passed: number; trials: number }[]
}

export interface Comparison {
  /** The target's pass rate minus the baseline's, on the cases that have a score in both. */
  gain: number
  cases: number
  gained: number
  lost: number
  p_value: number
}

const complementInterval = ([low, high]: Interval): Interval => [1 - high, 1 - low]

function computeProportion(
  results: readonly CaseResult[],
  predicate: (result: CaseResult) => boolean,
): Proportion | null {
  if (!results.length) return null
  const count = results.filter(predicate).length
  const interval = computeRateInterval([...countPasses(results, predicate).values()])
  return { count, of: results.length, rate: count / results.length, interval }
}

function computeLatencyPercentiles(results: readonly CaseResult[]): RunStatistics['latency_ms'] {
  const latencies = results.flatMap(({ ms }) => ms ?? []).sort((a, b) => a - b)
  const getPercentile = (quantile: number) => latencies[Math.ceil(quantile * latencies.length) - 1] as number
  return latencies.length ? { p50: getPercentile(0.5), p95: getPercentile(0.95) } : null
}

export function computeRunStatistics(
  label: string,
  results: readonly CaseResult[],
  checkNames: readonly string[],
): RunStatistics {
  const passProportion = computeProportion(results, isPassed)
  const { count: passed = 0, rate = 0, interval = computeWilsonInterval(0, 0) } = passProportion ?? {}
  const scored = results.filter(isScored)
  const answered = results.filter(({ error_in }) => error_in !== 'target')
  const validated = results.filter(({ valid }) => valid !== undefined)
  const sumField = (field: 'calls' | 'input_tokens' | 'output_tokens' | 'cost_usd') =>
    sumIfComplete(answered.map((result) => result[field]))
  const computeCheckPassRate = (names: readonly string[]) =>
    computeProportion(validated, ({ checks }) => names.every((name) => checks?.[name]))
  const outcomes = new Map<string, number>()
  for (const { outcome } of results) if (outcome) outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1)

  return {
    label,
    trials: results.length,
    passed,
    failed: scored.length - passed,
    errors: results.length - scored.length,
    pass_rate: rate,
    pass_rate_interval: interval,
    failure_rate: results.length && (results.length - passed) / results.length,
    failure_rate_interval: complementInterval(interval),
    failure_rate_interval_these_cases: complementInterval(computeWilsonInterval(rate, results.length)),
    mean_score: mean(scored.flatMap(({ score }) => score ?? [])),
    valid: computeProportion(validated, ({ valid }) => valid === true),
    checks_met: checkNames.length ? computeCheckPassRate(checkNames) : null,
    checks: Object.fromEntries(checkNames.map((name) => [name, computeCheckPassRate([name])])),
    outcomes: Object.fromEntries(outcomes),
    calls: sumField('calls'),
    input_tokens: sumField('input_tokens'),
    output_tokens: sumField('output_tokens'),
    cost_usd: sumField('cost_usd'),
    latency_ms: computeLatencyPercentiles(answered),
    flaky: [...countPasses(scored).values()].filter(({ passed, trials }) => passed > 0 && passed < trials),
  }
}

export function compareVariants(target: PassCounts, baseline: PassCounts): Comparison | null {
  const gains = [...target].flatMap(([key, targetCount]) => {
    const baselineCount = baseline.get(key)
    return baselineCount ? [computePassRate(targetCount) - computePassRate(baselineCount)] : []
  })
  if (!gains.length) return null
  const gained = gains.filter((gain) => gain > 0).length
  const lost = gains.filter((gain) => gain < 0).length
  return {
    gain: sum(gains) / gains.length,
    cases: gains.length,
    gained,
    lost,
    p_value: computeSignTestPValue(gained, lost),
  }
}
