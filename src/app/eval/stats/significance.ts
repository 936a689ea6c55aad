// Exact significance tests for a difference in pass counts.
import { type PassCount, sum } from './intervals.js'

/** `probabilities[i]` is the probability of the count `minCount + i`. */
interface Distribution {
  minCount: number
  probabilities: number[]
}

const MIN_PROBABILITY = 1e-18

/** Drops probabilities up to MIN_PROBABILITY from both tails, which keeps a convolution of thousands of cases fast. */
function trimTails({ minCount, probabilities }: Distribution): Distribution {
  const startIndex = probabilities.findIndex((probability) => probability > MIN_PROBABILITY)
  const lastIndex = probabilities.findLastIndex((probability) => probability > MIN_PROBABILITY)
  return { minCount: minCount + startIndex, probabilities: probabilities.slice(startIndex, lastIndex + 1) }
}

function convolveDistributions(a: Distribution, b: Distribution): Distribution {
  const probabilities = new Array<number>(a.probabilities.length + b.probabilities.length - 1).fill(0)
  for (const [j, q] of b.probabilities.entries())
    for (let i = 0; i < a.probabilities.length; i++)
      probabilities[i + j] = (probabilities[i + j] as number) + (a.probabilities[i] as number) * q
  return trimTails({ minCount: a.minCount + b.minCount, probabilities })
}

/** The distribution of `current.passed` when the results of `current` and `previous` are randomly permuted. */
function computeHypergeometric(current: PassCount, previous: PassCount): Distribution {
  const passes = current.passed + previous.passed
  const minCount = Math.max(0, passes - previous.trials)
  const logWeights = [0]
  for (let k = minCount; k < Math.min(passes, current.trials); k++) {
    const ratio = ((passes - k) * (current.trials - k)) / ((k + 1) * (previous.trials - passes + k + 1))
    logWeights.push((logWeights.at(-1) as number) + Math.log(ratio))
  }
  const maxLogWeight = Math.max(...logWeights)
  const weights = logWeights.map((logWeight) => Math.exp(logWeight - maxLogWeight))
  const total = sum(weights)
  return trimTails({ minCount, probabilities: weights.map((weight) => weight / total) })
}

/**
 * The one-sided p-value for a drop in passes from `previous` to `current`. This is the exact
 * Cochran-Mantel-Haenszel test with a stratum for each case; with one trial per run it is McNemar's test.
 */
export function computeDropPValue(pairs: readonly (readonly [current: PassCount, previous: PassCount])[]): number {
  let combined: Distribution = { minCount: 0, probabilities: [1] }
  let passed = 0
  for (const [current, previous] of pairs) {
    const stratum = computeHypergeometric(current, previous)
    if (stratum.probabilities.length === 1) continue
    combined = convolveDistributions(combined, stratum)
    passed += current.passed
  }
  const tail = combined.probabilities.slice(0, Math.max(0, passed - combined.minCount + 1))
  return Math.min(1, sum(tail))
}

/** The two-sided sign test. Its null hypothesis is that a case is equally likely to be gained or lost. */
export function computeSignTestPValue(gained: number, lost: number): number {
  const pass = { passed: 1, trials: 1 }
  const fail = { passed: 0, trials: 1 }
  const minorityCount = Math.min(gained, lost)
  const pairs = Array.from(
    { length: gained + lost },
    (_, index) => (index < minorityCount ? [pass, fail] : [fail, pass]) as [PassCount, PassCount],
  )
  return Math.min(1, 2 * computeDropPValue(pairs))
}
