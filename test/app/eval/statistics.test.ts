import t from 'tap'
import { computeCalibration } from '../../../src/app/eval/stats/calibration.js'
import { computeRateInterval, computeWilsonInterval } from '../../../src/app/eval/stats/intervals.js'
import { computeDropPValue, computeSignTestPValue } from '../../../src/app/eval/stats/significance.js'
import { computeTrend } from '../../../src/app/eval/trend.js'
import { createSeededRandom } from './suites.js'

const assertNear = (t, actual, expected, label) =>
  t.ok(Math.abs(actual - expected) < 1e-4, `${label}: ${actual} is ${expected}`)
const buildPassCount = (passed, trials) => ({ passed, trials })
const buildArray = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index))
const samplePassCount = (random, probability, trials) =>
  buildPassCount(buildArray(trials, () => random() < probability).filter(Boolean).length, trials)

t.test('intervals match published values', async (t) => {
  // Newcombe (1998), "Two-sided confidence intervals for the single proportion".
  const [low, high] = computeWilsonInterval(81 / 263, 263)
  assertNear(t, low, 0.2553, 'low')
  assertNear(t, high, 0.3662, 'high')
  assertNear(t, computeWilsonInterval(0, 20)[1], 0.1611, 'no passes')
  t.same(
    computeRateInterval(buildArray(263, (index) => buildPassCount(Number(index < 81), 1))),
    [low, high],
    'single trials are independent',
  )
})

t.test('identical repeats do not narrow the interval', async (t) => {
  t.same(
    computeRateInterval(buildArray(20, (index) => buildPassCount(index < 15 ? 50 : 0, 50))),
    computeWilsonInterval(0.75, 20),
  )
  t.same(computeRateInterval([buildPassCount(50, 50)]), computeWilsonInterval(1, 1))
})

t.test('the interval covers a known rate when cases differ, where a naive one does not', async (t) => {
  const random = createSeededRandom(1)
  const countCoverage = ([low, high]) => Number(low <= 0.77 && 0.77 <= high)
  let [clustered, naive] = [0, 0]
  for (let run = 0; run < 1000; run++) {
    const cases = buildArray(30, () => samplePassCount(random, random() < 0.24 ? 0.2 : 0.95, 10))
    clustered += countCoverage(computeRateInterval(cases))
    naive += countCoverage(computeWilsonInterval(cases.reduce((sum, { passed }) => sum + passed, 0) / 300, 300))
  }
  t.ok(clustered >= 935 && clustered <= 985, `covered ${clustered} of 1000`)
  t.ok(naive < 800, `the naive interval covered ${naive} of 1000`)
})

t.test('the exact tests match precomputed values', async (t) => {
  assertNear(t, computeDropPValue([[buildPassCount(1, 4), buildPassCount(3, 4)]]), 17 / 70, "Fisher's tea")
  const discordantPairs = buildArray(10, (index) =>
    index < 9 ? [buildPassCount(0, 1), buildPassCount(1, 1)] : [buildPassCount(1, 1), buildPassCount(0, 1)],
  )
  assertNear(
    t,
    computeDropPValue([
      ...discordantPairs,
      [buildPassCount(1, 1), buildPassCount(1, 1)],
      [buildPassCount(0, 1), buildPassCount(0, 1)],
    ]),
    11 / 1024,
    'McNemar',
  )
  assertNear(t, computeSignTestPValue(9, 1), 22 / 1024, 'sign test')
  assertNear(t, computeSignTestPValue(5100, 4900), 0.04659, 'a large sign test')
  t.same([computeSignTestPValue(0, 0), computeDropPValue([])], [1, 1])
})

t.test('noise is rarely a regression, and an injected drop nearly always is', async (t) => {
  const random = createSeededRandom(2)
  const probabilities = buildArray(100, (index) => (index < 60 ? 0.98 : 0.6))
  const buildRun = (drop = 0) =>
    new Map<any, any>(
      probabilities.map((probability, index) => [
        index,
        { id: index, ...samplePassCount(random, probability - drop, 1) },
      ]),
    )
  const countRegressions = (drop) =>
    buildArray(
      300,
      () =>
        computeTrend(
          buildRun(drop),
          buildArray(5, () => ({ passCounts: buildRun() })),
        ).regression,
    ).filter(Boolean).length
  t.ok(countRegressions(0) <= 6, 'the false positive rate is at most 2%')
  t.ok(countRegressions(0.2) >= 270, 'a drop of 20 points is detected')
})

t.test('a drop from the last run is a regression, although older runs had the same pass rate', async (t) => {
  const buildRun = (passed) =>
    new Map<any, any>(buildArray(7, (index) => [index, { id: index, ...buildPassCount(passed, 1) }]))
  const pastRuns: any[] = [0, 0, 0, 0, 1].map((passed) => ({ passCounts: buildRun(passed) }))
  t.match(computeTrend(buildRun(0), pastRuns), { regression: true, runs: 1, p_value: 1 / 128 })
})

t.test('calibration matches a brute-force AUC and threshold search', async (t) => {
  const random = createSeededRandom(3)
  const answers = buildArray(200, (index) => ({
    isRight: index % 3 > 0,
    confidence: Math.round(random() * 6 + (index % 3 ? 4 : 1)),
  }))
  const [right, wrong] = [true, false].map((kind) => answers.filter((a) => a.isRight === kind).map((a) => a.confidence))
  const wins = right.flatMap((r) => wrong.map((w) => (Math.sign(r - w) + 1) / 2))
  const computeFractionBelow = (scores, min) => scores.filter((score) => score < min).length / scores.length
  const [min] = buildArray(11, Number).sort(
    (a, b) =>
      computeFractionBelow(wrong, b) -
      computeFractionBelow(right, b) -
      computeFractionBelow(wrong, a) +
      computeFractionBelow(right, a),
  )

  const { auc, suggested } = computeCalibration(answers)
  assertNear(t, auc, wins.reduce((a, b) => a + b) / wins.length, 'AUC')
  t.same(suggested, {
    min,
    wrong_caught: computeFractionBelow(wrong, min),
    right_lost: computeFractionBelow(right, min),
  })
})

t.test('no min is suggested for uninformative scores or too few samples', async (t) => {
  const random = createSeededRandom(4)
  const calibrateRandomScores = () =>
    computeCalibration(buildArray(100, () => ({ isRight: random() < 0.7, confidence: Math.round(random() * 10) })))
  const falsePositiveCount = buildArray(1000, calibrateRandomScores).filter(({ suggested }) => suggested).length
  t.ok(falsePositiveCount <= 40, `${falsePositiveCount} false positives in 1000, where 25 are expected`)
  t.match(computeCalibration(buildArray(20, (index) => ({ isRight: index > 9, confidence: 8 }))), {
    auc: 0.5,
    suggested: null,
  })
  t.match(computeCalibration(buildArray(20, (index) => ({ isRight: index > 1, confidence: index / 2 }))), {
    auc: 1,
    suggested: null,
  })
})
