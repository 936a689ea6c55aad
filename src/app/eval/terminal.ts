// Terminal output of a run: the summary and the progress bar.
import { truncateText } from '../../core/json/quote.js'
import type { CaseResult } from './case-result.js'
import {
  buildFindings,
  buildStatisticsRows,
  formatCount,
  formatDecimal,
  formatInteger,
  formatPayoff,
  formatRunScope,
  formatVerdict,
} from './formatting.js'
import { getVariantTitles } from './payoff.js'
import type { Failure, Sample, Summary } from './summary.js'

const MAX_SECTION_LINES = 10
const BAR_WIDTH = 24
const REDRAW_INTERVAL_MS = 100

/** Removes control characters, with which model output could move the cursor or set the window title. */
const sanitizeLine = (text: string, maxLength = 300) =>
  truncateText(text.replace(/[\p{Cc}\s]+/gu, ' ').trim(), maxLength)

function formatTable(rows: readonly string[][]): string {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? []
  const formatRow = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ')
  return rows.map((row) => formatRow(row).trimEnd()).join('\n')
}

/** Groups errors by variant and message, so that an outage prints one line. */
export function formatErrorLines(failures: readonly Failure[]): string[] {
  const groups = new Map<string, string[]>()
  for (const { status, side, id, reason = '' } of failures) {
    const message = `${side}: ${sanitizeLine(reason, 600)}`
    if (status === 'error' && !groups.get(message)?.push(id)) groups.set(message, [id])
  }
  return [...groups].map(([message, [id = '', ...otherIds]]) => {
    return `  ${sanitizeLine(id, 60)}${otherIds.length ? ` and ${formatInteger(otherIds.length)} more` : ''}, ${message}`
  })
}

function formatFailureLines(failures: readonly Failure[]): string[] {
  const failuresById = new Map(
    failures.filter(({ status }) => status === 'failed').map((failure) => [failure.id, failure]),
  )
  return [...failuresById.values()].map(
    ({ id, score = 0, reason = '' }) =>
      `  ${sanitizeLine(id, 60)}, score ${formatDecimal(score)}: ${sanitizeLine(reason)}`,
  )
}

function formatSection(title: string, lines: readonly string[]): string {
  const omittedCount = lines.length - MAX_SECTION_LINES
  const omittedLines = omittedCount > 0 ? [`  and ${formatInteger(omittedCount)} more: see --report or --json`] : []
  return lines.length ? [title, ...lines.slice(0, MAX_SECTION_LINES), ...omittedLines].join('\n') : ''
}

const formatSample = ({ id, input, expected, answer = '' }: Sample) =>
  `  ${sanitizeLine(id, 60)}: ${sanitizeLine(input)}\n    expected: ${sanitizeLine(expected)}\n    answered: ${sanitizeLine(answer)}`

export function formatRunSummary(summary: Summary): string {
  const { suite, label, baseline, failures, review } = summary
  const [targetTitle, baselineTitle] = getVariantTitles(summary).map((title) => title.toLowerCase()) as [string, string]
  return [
    [
      `${suite}: ${formatRunScope(summary)}`,
      `${targetTitle}: ${label}`,
      ...(baseline ? [`${baselineTitle}: ${baseline.label}`] : []),
    ].join('\n'),
    formatPayoff(summary),
    formatTable([...(baseline ? [['', targetTitle, baselineTitle]] : []), ...buildStatisticsRows(summary)]),
    buildFindings(summary)
      .map(({ title, text }) => `${title}: ${sanitizeLine(text, 2000)}`)
      .join('\n'),
    formatSection('Sample', review?.sample.map(formatSample) ?? []),
    formatSection('Failed', formatFailureLines(failures)),
    formatSection('Errors', formatErrorLines(failures)),
    formatVerdict(summary),
  ]
    .filter(Boolean)
    .join('\n\n')
}

export class ProgressBar {
  readonly #startedAt = performance.now()
  #drawnAt = Number.NEGATIVE_INFINITY
  #completedCount = 0
  readonly #counts = { passed: 0, failed: 0, error: 0 }

  constructor(
    readonly stream: NodeJS.WriteStream,
    readonly plannedCount: number,
  ) {
    this.#drawLine()
  }

  recordResult({ side, status }: CaseResult): void {
    this.#completedCount++
    if (side === 'target' || status === 'error') this.#counts[status]++
    if (performance.now() - this.#drawnAt >= REDRAW_INTERVAL_MS) this.#drawLine()
  }

  clearLine(): void {
    this.stream.write('\r\x1b[K')
  }

  #drawLine(): void {
    const { passed, failed, error } = this.#counts
    const fraction = this.#completedCount / this.plannedCount
    const bar = '█'.repeat(Math.floor(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')
    const seconds = Math.ceil(((performance.now() - this.#startedAt) / 1000) * (1 / fraction - 1))
    const remainingText = fraction ? `, ${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`} left` : ''
    const line = `${bar} ${this.#completedCount}/${this.plannedCount}: ${passed} passed, ${failed} failed, ${formatCount(error, 'error')}${remainingText}`
    this.stream.write(`\r${line.slice(0, (this.stream.columns || 80) - 1)}\x1b[K`)
    if (fraction) this.#drawnAt = performance.now()
  }
}
