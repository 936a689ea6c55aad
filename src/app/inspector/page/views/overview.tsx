// Content of the detail pane while no request is selected.

import { OUTCOMES, type RequestSummary } from '../../shared/api-types.js'
import { countViolations, getViolationKey } from '../../shared/violations.js'
import { formatCount, formatDuration, formatPercent, formatTime } from '../formatting.js'
import { ViolationLabel } from './components.js'
import { CostComparison, SpendByKey } from './spend.js'
import { buildViolationHref } from './violations.js'

const BAR_COUNT = 40
const BAR_SECONDS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800]
const HOUR_SECONDS = 3600
const MAX_TOP_VIOLATIONS = 5

function ActivityChart({ requests, newestTime }: { requests: readonly RequestSummary[]; newestTime: number }) {
  const rangeMs = newestTime - (requests.at(-1)?.time ?? newestTime)
  const barMs = 1000 * (BAR_SECONDS.find((seconds) => seconds * 1000 * (BAR_COUNT - 1) > rangeMs) ?? HOUR_SECONDS)
  const start = (Math.floor(newestTime / barMs) + 1 - BAR_COUNT) * barMs
  const bars = Array.from({ length: BAR_COUNT }, (): RequestSummary[] => [])
  for (const summary of requests) bars[Math.floor((summary.time - start) / barMs)]?.push(summary)
  const maxCount = Math.max(...bars.map((bar) => bar.length))
  return (
    <figure>
      <div class="activity" role="img" aria-label="Requests over time, by outcome">
        {bars.map((bar, index) => (
          <div key={index} title={`${formatTime(start + index * barMs)}: ${formatCount(bar.length, 'request')}`}>
            {OUTCOMES.map((name) => {
              const count = bar.filter(({ outcome }) => outcome === name).length
              return count > 0 && <i key={name} class={name} style={{ height: `${(count / maxCount) * 100}%` }} />
            })}
          </div>
        ))}
      </div>
      <figcaption class="heading muted small">
        <span>{formatTime(start)}</span>
        <span>each bar is {formatDuration(barMs)}</span>
        <span>{formatTime(start + BAR_COUNT * barMs)}</span>
      </figcaption>
    </figure>
  )
}

/** `requests` are newest first. */
export function Overview({ requests, route }: { requests: readonly RequestSummary[]; route?: string }) {
  const repairedCount = requests.filter(({ outcome }) => ['fixed', 'reasked', 'escalated'].includes(outcome)).length
  const violations = countViolations(requests).slice(0, MAX_TOP_VIOLATIONS)
  return (
    <>
      <div>
        <h2>
          {repairedCount.toLocaleString()} of {formatCount(requests.length, 'request')} repaired
        </h2>
        <p class="muted">Select a request to see its model responses, violations and repairs.</p>
      </div>
      {requests[0] && <ActivityChart requests={requests} newestTime={requests[0].time} />}
      <CostComparison requests={requests} />
      <SpendByKey requests={requests} />
      {violations.length > 0 && (
        <div>
          <h3>Most frequent violations</h3>
          {violations.map((violation) => (
            <a key={getViolationKey(violation)} class="top-violation" href={buildViolationHref(violation, route)}>
              <b>{violation.requests}</b> <ViolationLabel {...violation} />
              <span class="muted small">
                {violation.model}, {formatPercent(violation.requests, violation.outOf)}
              </span>
            </a>
          ))}
        </div>
      )}
      <p class="muted small">
        <kbd>j</kbd> <kbd>k</kbd> move · <kbd>/</kbd> find · <kbd>1</kbd>–<kbd>4</kbd> views · <kbd>p</kbd> pause ·{' '}
        <kbd>Esc</kbd> back
      </p>
    </>
  )
}
