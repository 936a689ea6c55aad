// Measures how well confidence scores separate right answers from wrong ones.
import { mean, Z_95 } from './intervals.js'

export interface Calibration {
  right: number
  wrong: number
  mean_right: number | null
  mean_wrong: number | null
  /** The probability that a right answer scores higher than a wrong one, with ties counted as half. Random is 0.5. */
  auc: number | null
  /** Null unless `auc` is significantly above 0.5. */
  suggested: { min: number; wrong_caught: number; right_lost: number } | null
}

const MIN_SAMPLES_PER_CLASS = 5

export function computeCalibration(samples: readonly { confidence: number; isRight: boolean }[]): Calibration {
  const getScores = (isRight: boolean) =>
    samples.filter((sample) => sample.isRight === isRight).map((sample) => sample.confidence)
  const [rightScores, wrongScores] = [getScores(true), getScores(false)]
  const [right, wrong] = [rightScores.length, wrongScores.length]
  const means = { right, wrong, mean_right: mean(rightScores), mean_wrong: mean(wrongScores) }
  if (!right || !wrong) return { ...means, auc: null, suggested: null }

  const countsByScore = new Map<number, { right: number; wrong: number }>()
  for (const { confidence, isRight } of samples) {
    const counts = countsByScore.get(confidence) ?? { right: 0, wrong: 0 }
    counts[isRight ? 'right' : 'wrong']++
    countsByScore.set(confidence, counts)
  }

  // Scan the scores in ascending order for the `min` that maximises Youden's index: wrong_caught - right_lost.
  const countsBelow = { right: 0, wrong: 0 }
  let wins = 0
  let tieCorrection = 0
  let best: Calibration['suggested'] = null
  let maxYoudenIndex = 0
  for (const [min, counts] of [...countsByScore].sort(([a], [b]) => a - b)) {
    const youdenIndex = countsBelow.wrong * right - countsBelow.right * wrong
    if (youdenIndex > maxYoudenIndex)
      best = { min, wrong_caught: countsBelow.wrong / wrong, right_lost: countsBelow.right / right }
    maxYoudenIndex = Math.max(youdenIndex, maxYoudenIndex)
    wins += counts.right * (countsBelow.wrong + counts.wrong / 2)
    tieCorrection += (counts.right + counts.wrong) ** 3 - (counts.right + counts.wrong)
    countsBelow.right += counts.right
    countsBelow.wrong += counts.wrong
  }

  // The Mann-Whitney test, corrected for ties.
  const auc = wins / (right * wrong)
  const count = right + wrong
  const standardError = Math.sqrt((count + 1 - tieCorrection / (count * (count - 1))) / (12 * right * wrong))
  const isSignificant = Math.min(right, wrong) >= MIN_SAMPLES_PER_CLASS && auc - 0.5 > Z_95 * standardError
  return { ...means, auc, suggested: isSignificant ? best : null }
}
