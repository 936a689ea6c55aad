// Formats statistics with their 95% intervals.
import { computeCalibration } from '../../dist/app/eval/stats/calibration.js'
import { computeWilsonInterval, mean, sum, Z_95 } from '../../dist/app/eval/stats/intervals.js'
import { computeSignTestPValue } from '../../dist/app/eval/stats/significance.js'

export function computeProportion(items, predicate) {
  const count = items.filter(predicate).length
  const rate = count / items.length
  return { count, rate, interval: computeWilsonInterval(rate, items.length) }
}

export function formatProportion(items, predicate) {
  const { rate, interval } = computeProportion(items, predicate)
  const [estimate, low, high] = [rate, ...interval].map((item) => Math.round(100 * item))
  return `${estimate}% (${low}–${high})`
}

export function formatMean(values, digits) {
  const estimate = mean(values)
  const variance = sum(values.map((value) => (value - estimate) ** 2)) / (values.length - 1)
  return `${estimate.toFixed(digits)} ± ${(Z_95 * Math.sqrt(variance / values.length)).toFixed(digits)}`
}

/** Counts the tasks on which only one arm satisfies `predicate`, with an exact sign test. */
export function formatSignTest(treatment, control, predicate) {
  const controlSuccesses = new Set(control.filter(predicate).map(({ id }) => id))
  const gainedCount = treatment.filter((item) => predicate(item) && !controlSuccesses.has(item.id)).length
  const lostCount = treatment.filter((item) => !predicate(item) && controlSuccesses.has(item.id)).length
  const pValue = computeSignTestPValue(gainedCount, lostCount)
  return `+${gainedCount} −${lostCount}, p ${pValue < 0.001 ? '< 0.001' : `= ${pValue.toFixed(3)}`}`
}

/** The area under the ROC curve, with Hanley and McNeil's interval. */
export function formatAucCells(scores) {
  const samples = scores.map(({ confidence, isCorrect }) => ({ confidence, isRight: isCorrect }))
  const { right, wrong, mean_right, mean_wrong, auc } = computeCalibration(samples)
  if (auc === null) return [right, wrong, '', '', '']
  const varianceTerm =
    (right - 1) * (auc / (2 - auc) - auc ** 2) + (wrong - 1) * ((2 * auc ** 2) / (1 + auc) - auc ** 2)
  const margin = Z_95 * Math.sqrt((auc * (1 - auc) + varianceTerm) / (right * wrong))
  const [low, high] = [Math.max(0, auc - margin), Math.min(1, auc + margin)].map((item) => item.toFixed(2))
  return [right, wrong, mean_right.toFixed(1), mean_wrong.toFixed(1), `${auc.toFixed(2)} (${low}–${high})`]
}
