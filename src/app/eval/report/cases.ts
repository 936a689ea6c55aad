// Renders the review sample and the failure list of the HTML report.
import { truncateText } from '../../../core/json/quote.js'
import { type CaseResult, getResultKey, isPassed, isScored } from '../case-result.js'
import type { TestCase } from '../cases.js'
import { formatDecimal, formatInteger } from '../formatting.js'
import type { Suite } from '../suite.js'
import { createSample, type Sample } from '../summary.js'
import { type Content, type Html, html } from './html.js'

/** Further failures get one line each, in closed <details> groups, which the browser does not lay out. */
const MAX_DETAILED_FAILURES = 200
const GROUP_SIZE = 500

const renderField = (title: string, content: Content) => content && html`<dt>${title}</dt><dd>${content}</dd>`
const renderPreformatted = (text: string | undefined) => text !== undefined && html`<pre>${text || '(empty)'}</pre>`

const renderSampleFields = ({ input, expected, answer }: Sample) => [
  renderField('Input', renderPreformatted(input)),
  renderField('Expected', renderPreformatted(expected)),
  renderField('Answer', renderPreformatted(answer)),
]

const renderBadge = (result: CaseResult) =>
  html`<span class="badge ${isPassed(result) ? 'right' : isScored(result) ? 'wrong' : 'error'}">${
    result.score === undefined ? 'error' : `${formatDecimal(result.score)}/10`
  }</span>`

export const renderSampleList = (sample: readonly Sample[]): Html =>
  html`<div class="card cases">${sample.map(
    (item) => html`<details open><summary><b>${item.id}</b></summary><dl>${renderSampleFields(item)}</dl></details>`,
  )}</div>`

export function renderFailureList(
  suite: Suite,
  results: readonly CaseResult[],
  failures: readonly CaseResult[],
  repeatCount: number,
): Html {
  const cases = new Map(suite.cases.map((item) => [item.key, item]))
  const resultsByKey = new Map(results.map((result) => [getResultKey(result), result]))
  const formatName = ({ id, side, repeat }: CaseResult) =>
    `${id}${repeatCount > 1 ? ` #${repeat}` : ''}${side === 'baseline' ? ' (baseline)' : ''}`
  const renderChainLink = ({ side, chain }: CaseResult, text: string) =>
    side === 'target' && html`<a href="${suite.getChainUrl(chain)}">${text}</a>`

  const renderDetails = (result: CaseResult) => {
    const { reason = '', violation, checks = {}, outcome, confidence } = result
    const baselineResult = result.side === 'target' && resultsByKey.get(getResultKey({ ...result, side: 'baseline' }))
    const failedChecks = Object.keys(checks).filter((name) => !checks[name])
    const confidenceText = confidence?.score !== undefined && `confidence ${formatDecimal(confidence.score)}`
    return html`<details><summary>${renderBadge(result)}<b>${formatName(result)}</b><span class="muted">${truncateText(reason, 200)}</span></summary><dl>${[
      renderSampleFields(createSample(cases.get(result.key) as TestCase, result, suite)),
      renderField(isScored(result) ? 'Failure reason' : 'Error', reason),
      renderField('Violation', violation),
      renderField('Failed checks', failedChecks.join(', ')),
      renderField('In emend', [outcome, confidenceText].filter(Boolean).join(', ')),
      renderField(
        'Baseline',
        baselineResult && [
          renderBadge(baselineResult),
          renderPreformatted(baselineResult.answer ?? baselineResult.reason),
        ],
      ),
      renderField('Chain', renderChainLink(result, 'Open its calls in the inspector')),
    ]}</dl></details>`
  }
  const renderListItem = (result: CaseResult) =>
    html`<li><b>${formatName(result)}</b> ${truncateText(result.reason ?? '', 200)} ${renderChainLink(result, 'chain')}</li>`

  const groups: Html[] = []
  for (let startIndex = MAX_DETAILED_FAILURES; startIndex < failures.length; startIndex += GROUP_SIZE) {
    const group = failures.slice(startIndex, startIndex + GROUP_SIZE)
    const title = `${formatInteger(startIndex + 1)} to ${formatInteger(startIndex + group.length)}, id and reason only`
    groups.push(html`<details><summary>${title}</summary><ul>${group.map(renderListItem)}</ul></details>`)
  }
  return html`<div class="card cases">${failures.slice(0, MAX_DETAILED_FAILURES).map(renderDetails)}${groups}</div>`
}
