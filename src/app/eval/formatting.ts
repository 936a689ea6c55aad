// Formats a run summary as text and table rows, for both the terminal and the HTML report.
import { comparesEmend, judgePayoff, SIGNIFICANCE_LEVEL } from './payoff.js'
import type { Proportion, RunStatistics } from './run-statistics.js'
import type { Calibration } from './stats/calibration.js'
import type { Interval } from './stats/intervals.js'
import { isSuccess, type Summary } from './summary.js'
import type { PassRateChange } from './trend.js'

const MAX_LISTED_ITEMS = 10

export const formatInteger = (count: number): string => count.toLocaleString('en-US')
export const formatCount = (count: number, noun: string): string =>
  `${formatInteger(count)} ${noun}${count === 1 ? '' : 's'}`
export const formatDecimal = (value: number): string => String(Number(value.toFixed(2)))

/** Returns 0% and 100% only when `rate` is exactly 0 or 1. */
export function formatPercent(rate: number): string {
  const rounded = Number((rate * 100).toFixed(1))
  return `${rate > 0 && rate < 1 ? Math.min(99.9, Math.max(0.1, rounded)) : rounded}%`
}

const formatInterval = ([low, high]: Interval) => `${formatPercent(low)} to ${formatPercent(high)}`
const formatProportion = (proportion: Pick<Proportion, 'count' | 'of' | 'rate'> | null | undefined) =>
  proportion && `${formatPercent(proportion.rate)} (${formatInteger(proportion.count)}/${formatInteger(proportion.of)})`
const formatDuration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`)
const formatPValue = (pValue: number) => (pValue < 0.001 ? 'p < 0.001' : `p = ${Number(pValue.toPrecision(2))}`)
const formatNullable = (value: number | null, formatValue: (value: number) => string) =>
  value === null ? null : formatValue(value)
const formatList = (items: readonly string[]) =>
  items.slice(0, MAX_LISTED_ITEMS).join(', ') +
  (items.length > MAX_LISTED_ITEMS ? ` and ${formatInteger(items.length - MAX_LISTED_ITEMS)} more` : '')

/** Each row has a title and one cell per variant. A row with no value for any variant is omitted. */
export function buildStatisticsRows(summary: Summary): string[][] {
  const variants = summary.baseline ? [summary, summary.baseline] : [summary]
  const buildRow = (title: string, formatCell: (statistics: RunStatistics) => string | null | undefined) => {
    const cells = variants.map(formatCell)
    return cells.some(Boolean) ? [[title, ...cells.map((text) => text || '-')]] : []
  }
  return [
    buildRow('Right answers', ({ passed, trials, pass_rate }) =>
      formatProportion({ count: passed, of: trials, rate: pass_rate }),
    ),
    buildRow('  95% interval', ({ pass_rate_interval }) => formatInterval(pass_rate_interval)),
    buildRow('Valid responses', ({ valid }) => formatProportion(valid)),
    buildRow('Checks met', ({ checks_met }) => formatProportion(checks_met)),
    ...Object.keys(summary.checks).map((name) => buildRow(`  ${name}`, ({ checks }) => formatProportion(checks[name]))),
    buildRow('Mean score', ({ mean_score }) => formatNullable(mean_score, formatDecimal)),
    buildRow('Errors', ({ errors }) => formatInteger(errors)),
    buildRow('Model calls', ({ calls }) => formatNullable(calls, formatInteger)),
    buildRow('Tokens in', ({ input_tokens }) => formatNullable(input_tokens, formatInteger)),
    buildRow('Tokens out', ({ output_tokens }) => formatNullable(output_tokens, formatInteger)),
    buildRow('Cost', ({ cost_usd }) =>
      formatNullable(cost_usd, (cost) => `$${cost >= 1 ? cost.toFixed(2) : cost.toPrecision(3)}`),
    ),
    buildRow('Latency, median', ({ latency_ms }) => latency_ms && formatDuration(latency_ms.p50)),
    buildRow('Latency, p95', ({ latency_ms }) => latency_ms && formatDuration(latency_ms.p95)),
  ].flat()
}

export const formatRunScope = ({ cases, repeat, scorer }: Summary): string =>
  `${formatCount(cases, 'case')}${repeat > 1 ? `, ${repeat} times each` : ''}, scorer ${scorer}`

export function formatVerdict(summary: Summary): string {
  const { complete, cases, repeat, trials, errors, pass_rate, min_pass_rate, target_met, baseline } = summary
  if (!complete)
    return `Interrupted after ${formatInteger(trials)} of ${formatCount(cases * repeat, 'trial')}. Use --resume to continue.`
  if (errors === trials) return 'Failed: every case ended in an error.'
  if (baseline && baseline.errors === baseline.trials) return 'Failed: every case ended in an error on the baseline.'
  if (min_pass_rate === null)
    return `${formatPercent(pass_rate)} passed${isSuccess(summary) ? '' : `, with ${formatCount(errors, 'error')}`}.`
  return `Target ${target_met ? 'met' : 'missed'}: ${formatPercent(pass_rate)} passed; the minimum is ${formatPercent(min_pass_rate)}.`
}

/** Whether emend pays, and at what price. Undefined unless the target uses emend and the baseline does not. */
export function formatPayoff(summary: Summary): string | undefined {
  const { baseline, pass_rate } = summary
  if (!baseline || !comparesEmend(summary)) return undefined
  const formatRatio = (field: 'calls' | 'cost_usd', noun: string) => {
    const [value, baselineValue] = [summary[field], baseline[field]]
    return value !== null && baselineValue ? [`${formatDecimal(value / baselineValue)} times the ${noun}`] : []
  }
  const price = [...formatRatio('calls', 'model calls'), ...formatRatio('cost_usd', 'cost')].join(' and ')
  const rates = `${formatPercent(pass_rate)} right with emend and ${formatPercent(baseline.pass_rate)} without`
  return `${judgePayoff(summary)} ${rates}${price && `, for ${price}`}.`
}

export interface Finding {
  title: string
  text: string
  isAlert?: boolean
}

function describeOutcomes({ outcomes }: Summary): Finding | false {
  const counts = Object.entries(outcomes).sort(([, a], [, b]) => b - a)
  const text = `${counts.map(([outcome, count]) => `${formatInteger(count)} ${outcome}`).join(', ')}.`
  return counts.length > 0 && { title: 'Outcomes in emend', text }
}

function describeComparison({ comparison, errors, baseline }: Summary): Finding | null {
  if (!comparison) return null
  const { gain, gained, lost, p_value } = comparison
  const points = `${gain > 0 ? '+' : ''}${Number((gain * 100).toFixed(1))} points of right answers`
  const significance = `${p_value < SIGNIFICANCE_LEVEL ? 'significant' : 'not significant'} (${formatPValue(p_value)})`
  const text = `${points}: better on ${formatCount(gained, 'case')} and worse on ${formatInteger(lost)}, ${significance}.`
  const caveat = errors || baseline?.errors ? ' Errors are excluded.' : ''
  return { title: 'Against the baseline', text: (gained + lost ? text : 'The same result on every case.') + caveat }
}

function describeFailureRate(summary: Summary): Finding | false {
  const { repeat, failure_rate, failure_rate_interval, failure_rate_interval_these_cases } = summary
  const intervals = `${formatInterval(failure_rate_interval_these_cases)} on these cases, and ${formatInterval(failure_rate_interval)} on cases like them`
  return (
    repeat > 1 && { title: 'Failure rate', text: `${formatPercent(failure_rate)}. With 95% confidence, ${intervals}.` }
  )
}

function describeFlakyCases({ repeat, flaky }: Summary): Finding | false {
  const names = formatList(flaky.map(({ id, passed, trials }) => `${id} (passed ${passed} of ${trials})`))
  return repeat > 1 && { title: 'Flaky cases', text: `${names || 'None'}.` }
}

function describeTrend({ trend }: Summary): Finding | null {
  if (!trend) return null
  const { regression, runs, cases, pass_rate_before, pass_rate_now, p_value, worse, better } = trend
  const period = runs === 1 ? 'the last run' : `the last ${runs} runs`
  const rates = `${formatPercent(pass_rate_now)} now and ${formatPercent(pass_rate_before)} in ${period}, on ${formatCount(cases, 'case')}`
  const formatChanges = (label: string, changes: PassRateChange[]) =>
    changes.length ? ` ${label}: ${formatList(changes.map(({ id }) => id))}.` : ''
  if (!regression) {
    const significance = pass_rate_now < pass_rate_before ? `: not significant (${formatPValue(p_value)})` : ''
    return { title: 'No regression', text: `${rates}${significance}.` }
  }
  const text = `${rates}: a significant drop (${formatPValue(p_value)}).${formatChanges('Worse', worse)}${formatChanges('Better', better)}`
  return { title: 'Regression', text, isAlert: true }
}

function formatCalibration({ right, wrong, mean_right, mean_wrong, auc }: Calibration): string {
  const formatMean = (mean: number | null, count: number, kind: string) =>
    mean === null ? `no ${kind} answers` : `${formatDecimal(mean)} on ${formatCount(count, `${kind} answer`)}`
  return `${formatMean(mean_right, right, 'right')}, ${formatMean(mean_wrong, wrong, 'wrong')}${auc === null ? '' : `, AUC ${formatDecimal(auc)}`}.`
}

function describeConfidence({ calibration }: Summary): Finding[] {
  if (!calibration) return []
  const { suggested, methods } = calibration
  const suggestion = suggested
    ? `A min of ${suggested.min} would catch ${formatPercent(suggested.wrong_caught)} of the wrong ones and ${formatPercent(suggested.right_lost)} of the right.`
    : 'These results support no min.'
  const methodEntries = Object.keys(methods).length > 1 ? Object.entries(methods) : []
  return [
    { title: 'Confidence', text: `${formatCalibration(calibration)} ${suggestion}` },
    ...methodEntries.map(([name, methodCalibration]) => ({
      title: `Confidence by ${name}`,
      text: formatCalibration(methodCalibration),
    })),
  ]
}

function describeReview({ review, streak }: Summary): Finding | null {
  const text = `The target was met ${formatCount(streak, 'run')} in a row. Read the sample of passing answers below: a scorer can be wrong, and cases can become outdated.`
  return review && { title: 'Time for a human review', text }
}

export const buildFindings = (summary: Summary): Finding[] =>
  [
    describeTrend,
    describeComparison,
    describeOutcomes,
    describeFailureRate,
    describeFlakyCases,
    describeConfidence,
    describeReview,
  ].flatMap((describeFinding) => describeFinding(summary) || [])
