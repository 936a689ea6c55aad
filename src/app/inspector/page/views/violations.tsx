import { OUTCOMES } from '../../shared/api-types.js'
import { matchesFilter } from '../../shared/filter.js'
import { countViolations, getViolationKey, type ViolationCount } from '../../shared/violations.js'
import { formatCount, formatPercent, formatTime } from '../formatting.js'
import { buildHref, type ViewProps } from '../location.js'
import { describeViolation, findSuggestion } from '../violation-text.js'
import { EmptyState, FilterSelect, PagedList, ViolationLabel } from './components.js'

export const buildViolationHref = ({ kind, place, subject = '', model }: ViolationCount, route?: string) =>
  buildHref({ view: 'requests', filter: { route, kind, place, subject, model } })

function ViolationRow({ violation, maxCount, route }: { violation: ViolationCount; maxCount: number; route?: string }) {
  const { kind, model, rule, isRuleShared, requests, outOf, outcomes, lastSeen } = violation
  const outcomeCounts = OUTCOMES.flatMap((name) => (outcomes[name] ? [{ name, count: outcomes[name] }] : []))
  return (
    <a class="violation" data-row href={buildViolationHref(violation, route)}>
      <b class="violation-count">{requests.toLocaleString()}</b>
      <div>
        <ViolationLabel {...violation} />
        <p class="muted small">{describeViolation({ kind, rule: isRuleShared ? rule : undefined })}</p>
        <p class="suggestion small">{findSuggestion(kind)}</p>
      </div>
      <div class="small">
        <b>{model}</b>
        <p class="muted">
          {formatPercent(requests, outOf)} of {formatCount(outOf, 'request')}
        </p>
      </div>
      <div class="small muted">
        <span class="stacked-bar" style={{ width: `${(requests / maxCount) * 100}%` }}>
          {outcomeCounts.map(({ name, count }) => (
            <i key={name} class={name} style={{ flexGrow: count }} />
          ))}
        </span>
        {outcomeCounts.map(({ name, count }) => `${count} ${name}`).join(', ')} · last {formatTime(lastSeen)}
      </div>
    </a>
  )
}

export function ViolationsView({ feed, pageLocation }: ViewProps) {
  const { route, model } = pageLocation.filter ?? {}
  const routeRequests = feed.requests.filter((summary) => matchesFilter(summary, { route }))
  const violations = countViolations(routeRequests).filter((violation) => !model || violation.model === model)
  const maxCount = violations[0]?.requests ?? 1
  return (
    <div class="page">
      <header class="heading">
        <div>
          <h1>Most frequent violations</h1>
          <p class="muted">
            By tool, schema path and model, in the last {formatCount(routeRequests.length, 'request')}.
          </p>
        </div>
        <div class="filters">
          <FilterSelect field="route" pageLocation={pageLocation} requests={feed.requests} />
          <FilterSelect field="model" pageLocation={pageLocation} requests={feed.requests} />
        </div>
      </header>
      <section class="card" aria-label="Violations">
        <PagedList
          items={violations}
          renderRow={(violation) => (
            <ViolationRow key={getViolationKey(violation)} violation={violation} maxCount={maxCount} route={route} />
          )}
        />
        {!violations.length && (
          <EmptyState title="No violations">
            <p>
              When a response violates its tools, schema or checks, this list shows the path and a suggested change.
            </p>
          </EmptyState>
        )}
      </section>
    </div>
  )
}
