// 95% confidence intervals for a proportion.

export type Interval = [low: number, high: number]

/** The pass count and trial count of one case. */
export interface PassCount {
  passed: number
  trials: number
}

export const Z_95 = 1.959964

export const computePassRate = ({ passed, trials }: PassCount): number => passed / trials
export const sum = (values: readonly number[]): number => values.reduce((partialSum, value) => partialSum + value, 0)
export const mean = (values: readonly number[]): number | null => (values.length ? sum(values) / values.length : null)

/** Wilson's score interval, for `size` independent trials. */
export function computeWilsonInterval(rate: number, size: number): Interval {
  if (!size) return [0, 1]
  const centre = rate + Z_95 ** 2 / (2 * size)
  const margin = Z_95 * Math.sqrt((rate * (1 - rate)) / size + Z_95 ** 2 / (4 * size ** 2))
  const scale = 1 + Z_95 ** 2 / size
  return [rate > 0 ? (centre - margin) / scale : 0, rate < 1 ? (centre + margin) / scale : 1]
}

/** Student's t at 97.5%, by its expansion around the normal quantile. */
const computeStudentQuantile = (degreesOfFreedom: number) =>
  Z_95 +
  (Z_95 ** 3 + Z_95) / (4 * degreesOfFreedom) +
  (5 * Z_95 ** 5 + 16 * Z_95 ** 3 + 3 * Z_95) / (96 * degreesOfFreedom ** 2)

/**
 * The interval of the pass rate in the population that `cases` samples. Repeats of a case are correlated, so this is
 * Wilson's interval at Korn and Graubard's effective sample size, clamped between the case count and the trial count.
 */
export function computeRateInterval(cases: readonly PassCount[]): Interval {
  const trials = sum(cases.map((passCount) => passCount.trials))
  const rate = sum(cases.map((passCount) => passCount.passed)) / trials
  const count = cases.length
  const sumOfSquares = sum(cases.map((passCount) => (passCount.passed - rate * passCount.trials) ** 2))
  const variance = (count / (count - 1)) * (sumOfSquares / trials ** 2)
  const effectiveSize = ((rate * (1 - rate)) / variance) * (Z_95 / computeStudentQuantile(count - 1)) ** 2
  return computeWilsonInterval(rate, Math.min(trials, Math.max(count, effectiveSize || 0)))
}

/** Returns null if `values` is empty or any value is undefined, because a partial sum would be too low. */
export const sumIfComplete = (values: readonly (number | undefined)[]): number | null =>
  values.length && values.every((value) => value !== undefined) ? sum(values) : null
