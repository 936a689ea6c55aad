// The summary of a run. `--json` prints it unchanged; the terminal output and the report are rendered from it.
import { randomInt } from 'node:crypto'
import { truncateText } from '../../core/json/quote.js'
import { type CaseResult, countPasses, filterByVariant, isPassed, isScored, type VariantName } from './case-result.js'
import { getInputText, type TestCase } from './cases.js'
import type { PastRun } from './history.js'
import { getFieldText } from './records.js'
import { type Comparison, compareVariants, computeRunStatistics, type RunStatistics } from './run-statistics.js'
import { type Calibration, computeCalibration } from './stats/calibration.js'
import type { Suite } from './suite.js'
import { computeTrend, type Trend } from './trend.js'

const SAMPLE_SIZE = 5
const MAX_SAMPLE_TEXT_LENGTH = 2000

export interface Sample {
  id: string
  input: string
  expected: string
  answer: string | undefined
}

export type Failure = Pick<CaseResult, 'side' | 'id' | 'repeat' | 'status' | 'error_in' | 'score' | 'reason' | 'chain'>

interface RunMetadata {
  run: string
  time: string
  repeat: number
  complete: boolean
}

/** The inherited RunStatistics fields describe the target. */
export interface Summary extends RunMetadata, RunStatistics {
  suite: string
  cases: number
  scorer: string
  pass_score: number
  min_pass_rate: number | null
  target_met: boolean | null
  /** The number of consecutive runs, including this one, that met `min_pass_rate` without a regression. */
  streak: number
  baseline: RunStatistics | null
  comparison: Comparison | null
  regression: boolean
  trend: Trend | null
  /** The calibration of the combined confidence score, and of each method. */
  calibration: (Calibration & { methods: Record<string, Calibration> }) | null
  review: { sample: Sample[] } | null
  /** The target's failures and errors, and the baseline's errors. */
  failures: Failure[]
}

export const isReportedFailure = (result: CaseResult) =>
  result.side === 'target' ? !isPassed(result) : !isScored(result)

export function createSample(testCase: TestCase, { answer }: CaseResult, { redact }: Suite): Sample {
  const sanitizeText = (text: string) => truncateText(redact(text), MAX_SAMPLE_TEXT_LENGTH)
  return {
    id: testCase.id,
    input: sanitizeText(getInputText(testCase)),
    expected: sanitizeText(getFieldText(testCase.expected)),
    answer,
  }
}

/** Excludes responses that emend rejected: they were not scored, so they are neither right nor wrong. */
export const getConfidenceSamples = (results: readonly CaseResult[], method = 'score') =>
  results.flatMap((result) => {
    const confidence = result.confidence?.[method]
    const hasScoredAnswer = isScored(result) && result.answer !== undefined
    return hasScoredAnswer && confidence !== undefined ? [{ confidence, isRight: isPassed(result) }] : []
  })

function computeMethodCalibrations(results: readonly CaseResult[]): Summary['calibration'] {
  const samples = getConfidenceSamples(results)
  if (!samples.length) return null
  const names = new Set(results.flatMap(({ confidence = {} }) => Object.keys(confidence)))
  names.delete('score')
  const methods = [...names].map((name) => [name, computeCalibration(getConfidenceSamples(results, name))])
  return { ...computeCalibration(samples), methods: Object.fromEntries(methods) }
}

/** Samples passing results, at most one per case, because the report lists only failures. */
function drawSample(results: readonly CaseResult[], suite: Suite): Sample[] {
  const pool = [...new Map(results.filter(isPassed).map((result) => [result.key, result])).values()]
  const drawn = Array.from({ length: Math.min(SAMPLE_SIZE, pool.length) }, () => pool.splice(randomInt(pool.length), 1))
  return drawn
    .flat()
    .map((result) => createSample(suite.cases.find(({ key }) => key === result.key) as TestCase, result, suite))
}

export function summarizeRun(
  suite: Suite,
  results: readonly CaseResult[],
  pastRuns: readonly PastRun[],
  metadata: RunMetadata,
): Summary {
  const { pass_score, min_pass_rate = null, review_after } = suite.settings
  const targetResults = filterByVariant(results, 'target')
  const getPassCounts = (name: VariantName) => countPasses(filterByVariant(results, name).filter(isScored))
  const [target, baseline = null] = suite.variants.map(({ name, label }) =>
    computeRunStatistics(suite.redact(label), filterByVariant(results, name), suite.rules.checkNames),
  ) as [RunStatistics, RunStatistics?]

  const target_met = metadata.complete && min_pass_rate !== null ? target.pass_rate >= min_pass_rate : null
  const trend = metadata.complete ? computeTrend(getPassCounts('target'), pastRuns) : null
  const regression = trend?.regression ?? false
  const streak = target_met && !regression ? (pastRuns.at(-1)?.streak ?? 0) + 1 : 0
  return {
    suite: suite.name,
    ...metadata,
    cases: suite.cases.length,
    ...target,
    scorer: suite.scorer,
    pass_score,
    min_pass_rate,
    target_met,
    streak,
    baseline,
    comparison: compareVariants(getPassCounts('target'), getPassCounts('baseline')),
    regression,
    trend,
    calibration: computeMethodCalibrations(targetResults),
    review: streak && streak % review_after === 0 ? { sample: drawSample(targetResults, suite) } : null,
    failures: results.filter(isReportedFailure).map(({ side, id, repeat, status, error_in, score, reason, chain }) => {
      return { side, id, repeat, status, error_in, score, reason, chain }
    }),
  }
}

/** Without `min_pass_rate`, only a target error fails a run. A variant with only errors always fails it. */
export function isSuccess({ complete, target_met, errors, trials, baseline }: Summary): boolean {
  const hasOnlyErrors = errors === trials || (baseline !== null && baseline.errors === baseline.trials)
  return complete && !hasOnlyErrors && (target_met ?? errors === 0)
}
