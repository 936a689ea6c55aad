// Renders the report: one HTML file with no scripts and no external resources.
import { filterByVariant } from '../case-result.js'
import {
  buildFindings,
  buildStatisticsRows,
  formatInteger,
  formatPayoff,
  formatRunScope,
  formatVerdict,
} from '../formatting.js'
import type { PastRun } from '../history.js'
import { getVariantTitles } from '../payoff.js'
import type { Run } from '../run.js'
import type { Suite } from '../suite.js'
import { getConfidenceSamples, isReportedFailure, isSuccess, type Summary } from '../summary.js'
import { renderFailureList, renderSampleList } from './cases.js'
import { type Content, html } from './html.js'
import { formatTime, renderHistogram, renderHistoryPlot } from './plots.js'
import { STYLE } from './style.js'

function renderStatisticsTable(summary: Summary): Content {
  const rows = buildStatisticsRows(summary).map(
    ([title = '', ...cells]) =>
      html`<tr class="${title.startsWith(' ') && 'subrow'}"><th scope="row">${title}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`,
  )
  const [targetTitle, baselineTitle] = getVariantTitles(summary)
  const head = html`<tr><th></th><th scope="col">${targetTitle}</th>${summary.baseline && html`<th scope="col">${baselineTitle}</th>`}</tr>`
  return html`<div class="card"><table><thead>${head}</thead><tbody>${rows}</tbody></table></div>`
}

function renderFindings(summary: Summary): Content {
  const items = buildFindings(summary).map(
    ({ title, text, isAlert }) => html`<dt class="${isAlert && 'wrong'}">${title}</dt><dd>${text}</dd>`,
  )
  return items.length > 0 && html`<dl class="card findings">${items}</dl>`
}

function renderPlots({ summary, results }: Run, { variants }: Suite, pastRuns: readonly PastRun[]): Content[] {
  const { pass_score, min_pass_rate, calibration } = summary
  const scores = variants.map(({ name }, index) => {
    return {
      name: getVariantTitles(summary)[index]?.toLowerCase() ?? name,
      colorClass: name,
      values: filterByVariant(results, name).flatMap(({ score }) => score ?? []),
    }
  })
  const samples = getConfidenceSamples(filterByVariant(results, 'target'))
  const confidences = ['right', 'wrong'].map((colorClass) => {
    const values = samples
      .filter(({ isRight }) => isRight === (colorClass === 'right'))
      .map((sample) => sample.confidence)
    return { name: `${colorClass} answers`, colorClass, values }
  })
  const min = calibration?.suggested?.min
  return [
    pastRuns.length > 0 && renderHistoryPlot(pastRuns, min_pass_rate),
    scores.some(({ values }) => values.length) &&
      renderHistogram('Scores', 'The fraction of answers at each score', scores, [pass_score, `pass at ${pass_score}`]),
    calibration &&
      renderHistogram(
        'Calibration',
        'The fraction of answers at each confidence score',
        confidences,
        min === undefined ? undefined : [min, `min ${min}`],
      ),
  ].filter(Boolean)
}

export function renderReport(run: Run, suite: Suite, history: readonly PastRun[]): string {
  const { summary, results } = run
  const pastRuns = history.filter(({ scoring }) => scoring === suite.fingerprints.scoring)
  const { time, complete, regression, review, repeat, label, baseline } = summary
  const [firstPlot, ...otherPlots] = renderPlots(run, suite, pastRuns)
  const [targetTitle, baselineTitle] = getVariantTitles(summary)
  const payoff = formatPayoff(summary)
  const failures = results.filter(isReportedFailure)
  const statusClass = isSuccess(summary) ? (regression ? 'error' : 'right') : complete ? 'wrong' : 'error'
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${summary.suite}: emend eval</title><style>${STYLE}</style></head>
<body><main>
<h1>${summary.suite}</h1>
<p class="muted">emend eval · ${formatTime(time)} · ${formatRunScope(summary)}</p>
<p class="muted">${targetTitle}: ${label}${baseline && ` · ${baselineTitle}: ${baseline.label}`}</p>
${payoff && html`<p class="card verdict">${payoff}</p>`}
<p class="card verdict ${statusClass}">${formatVerdict(summary)}${regression && ' This run is a regression.'}</p>
<div class="columns">${renderStatisticsTable(summary)}${firstPlot}</div>
${renderFindings(summary)}
<div class="columns">${otherPlots}</div>
${review && [html`<h2>A sample to review</h2>`, renderSampleList(review.sample)]}
${failures.length > 0 && [html`<h2>Failures and errors (${formatInteger(failures.length)})</h2>`, renderFailureList(suite, results, failures, repeat)]}
</main></body></html>
`.markup
}
