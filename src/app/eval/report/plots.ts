// Renders the report's plots as inline SVG, coloured by the page's style sheet.
import { formatCount, formatDecimal, formatInteger, formatPercent } from '../formatting.js'
import type { PastRun } from '../history.js'
import { type Content, type Html, html } from './html.js'

const [WIDTH, HEIGHT] = [480, 220]
const [LEFT, RIGHT, TOP, BOTTOM] = [42, WIDTH - 10, 14, HEIGHT - 26]
const SCORES = Array.from({ length: 11 }, (_, score) => score)

export interface Series {
  name: string
  /** A CSS class in style.ts. */
  colorClass: string
  values: readonly number[]
}

const roundCoordinate = (value: number) => Number(value.toFixed(1))
const scaleX = (fraction: number) => roundCoordinate(LEFT + fraction * (RIGHT - LEFT))
const scaleY = (fraction: number) => roundCoordinate(BOTTOM - fraction * (BOTTOM - TOP))
const renderAxisLabel = (x: number, text: Content, anchor = 'middle') =>
  html`<text x="${x}" y="${HEIGHT - 8}" text-anchor="${anchor}">${text}</text>`

export const formatTime = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`

function renderFigure(title: string, caption: string, legend: readonly Omit<Series, 'values'>[], marks: Content): Html {
  const grid = [0, 0.25, 0.5, 0.75, 1].map(
    (fraction) => html`<path class="grid" d="M${LEFT} ${scaleY(fraction)}H${RIGHT}"/>
      <text x="${LEFT - 6}" y="${scaleY(fraction) + 4}" text-anchor="end">${formatPercent(fraction)}</text>`,
  )
  return html`<figure class="card"><figcaption><h3>${title}</h3><p class="muted">${caption}</p></figcaption>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}: ${caption}">${grid}${marks}</svg>
    <p class="legend">${legend.map(({ name, colorClass }) => html`<span><i class="${colorClass}"></i>${name}</span>`)}</p></figure>`
}

/** Plots the fraction of each series per integer score. `threshold` is drawn between the two bins that it separates. */
export function renderHistogram(
  title: string,
  caption: string,
  allSeries: readonly Series[],
  threshold?: [number, string],
): Html {
  const series = allSeries.filter(({ values }) => values.length)
  const binWidth = (RIGHT - LEFT) / SCORES.length
  const width = roundCoordinate((binWidth * 0.76) / series.length)
  const [bound = 0, name] = threshold ?? []
  // Math.round alone could put a score in a bin on the wrong side of `threshold`.
  const thresholdBin = Math.max(1, Math.ceil(bound))
  const getBinIndex = (score: number) => {
    if (!name) return Math.round(score)
    return score >= bound ? Math.max(thresholdBin, Math.round(score)) : Math.min(thresholdBin - 1, Math.round(score))
  }
  const bars = series.flatMap(({ name, colorClass, values }, index) =>
    SCORES.map((score) => {
      const count = values.filter((value) => getBinIndex(value) === score).length
      const y = Math.min(scaleY(count / values.length), BOTTOM - 1.5)
      const x = roundCoordinate(LEFT + binWidth * (score + 0.12) + index * width)
      const tooltip = `${name}: ${formatInteger(count)} of ${formatInteger(values.length)} near ${score}`
      return (
        count > 0 &&
        html`<rect class="${colorClass}" x="${x}" y="${y}" width="${roundCoordinate(width - 1)}" height="${roundCoordinate(BOTTOM - y)}" rx="1.5"><title>${tooltip}</title></rect>`
      )
    }),
  )
  const x = scaleX(thresholdBin / SCORES.length)
  const line =
    name &&
    html`<path class="threshold" d="M${x} ${TOP - 4}V${BOTTOM}"/><text x="${x - 5}" y="${TOP - 4}" text-anchor="end">${name}</text>`
  const labels = SCORES.map((score) => renderAxisLabel(scaleX((score + 0.5) / SCORES.length), score))
  return renderFigure(title, caption, series, [bars, labels, line])
}

export function renderHistoryPlot(runs: readonly PastRun[], minPassRate: number | null): Html {
  const x = (index: number) => scaleX(runs.length > 1 ? 0.02 + (0.96 * index) / (runs.length - 1) : 0.5)
  const radius = runs.length > 60 ? 1.5 : 3
  const lines = [
    { name: 'baseline', colorClass: 'baseline', getValue: (run: PastRun) => run.baseline_pass_rate },
    {
      name: 'mean score (of 10)',
      colorClass: 'score',
      getValue: ({ mean_score }: PastRun) => (mean_score === null ? undefined : mean_score / 10),
    },
    { name: 'passed', colorClass: 'target', getValue: (run: PastRun) => run.pass_rate },
  ].filter(({ colorClass, getValue }) =>
    runs.some(
      (run) =>
        getValue(run) !== undefined &&
        (colorClass !== 'score' || Math.abs((getValue(run) ?? 0) - run.pass_rate) > 1e-9),
    ),
  )

  const marks = lines.map(({ colorClass, getValue }) => {
    const points = runs.flatMap((run, index) => {
      const fraction = getValue(run)
      return fraction === undefined ? [] : [{ run, x: x(index), y: scaleY(fraction) }]
    })
    const dots = points.map(({ run, x, y }) => {
      const score = run.mean_score === null ? 'no score' : `mean score ${formatDecimal(run.mean_score)}`
      const tooltip = `${formatTime(run.time)}: ${formatPercent(run.pass_rate)} passed, ${score}, ${formatCount(run.errors, 'error')}`
      const statusClass = colorClass === 'target' && (run.regression ? 'wrong' : run.errors > 0 && 'error')
      return html`<circle class="${statusClass || colorClass}" cx="${x}" cy="${y}" r="${statusClass ? radius + 1.5 : radius}"><title>${tooltip}</title></circle>`
    })
    return html`<polyline class="${colorClass}" points="${points.map(({ x, y }) => `${x},${y} `)}"/>${dots}`
  })
  const thresholdLine =
    minPassRate !== null && html`<path class="threshold" d="M${LEFT} ${scaleY(minPassRate)}H${RIGHT}"/>`
  const [first, last] = [runs[0], runs.length > 1 ? runs.at(-1) : undefined]
  const timeLabels = [
    first && renderAxisLabel(LEFT, formatTime(first.time), 'start'),
    last && renderAxisLabel(RIGHT, formatTime(last.time), 'end'),
  ]
  const legend = [
    ...lines.toReversed(),
    ...(runs.some((run) => run.regression) ? [{ name: 'regression', colorClass: 'wrong' }] : []),
    ...(runs.some((run) => run.errors && !run.regression) ? [{ name: 'had errors', colorClass: 'error' }] : []),
  ]
  const caption = `${formatCount(runs.length, 'complete run')}${minPassRate === null ? '' : `; the dashed line is the target, ${formatPercent(minPassRate)}`}`
  return renderFigure('History', caption, legend, [thresholdLine, marks, timeLabels])
}
