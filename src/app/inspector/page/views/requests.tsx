import { OUTCOMES, type RequestSummary } from '../../shared/api-types.js'
import { matchesFilter } from '../../shared/filter.js'
import { isFallbackRequest, isObservedRequest } from '../../shared/statements.js'
import {
  formatCount,
  formatDuration,
  formatIdentifier,
  formatTime,
  formatTokens,
  OUTCOME_DESCRIPTIONS,
} from '../formatting.js'
import { buildHref, type PageLocation, replaceLocation, type ViewProps } from '../location.js'
import {
  Badge,
  ConfidenceBadge,
  DownloadButton,
  EmptyState,
  FilterSelect,
  getRowAttributes,
  PagedList,
  ViolationLabel,
} from './components.js'
import { Overview } from './overview.js'
import { RequestPane } from './request.js'

const PINNED_OUTCOME_COUNT = 5

function OutcomeFilter({
  requests,
  pageLocation,
}: {
  requests: readonly RequestSummary[]
  pageLocation: PageLocation
}) {
  const selected = pageLocation.filter?.outcome
  const counts = OUTCOMES.map((name) => ({ name, count: requests.filter(({ outcome }) => outcome === name).length }))
  const selectOutcome = (outcome?: string) =>
    replaceLocation({ ...pageLocation, filter: { ...pageLocation.filter, outcome } })
  return (
    <fieldset class="outcomes" aria-label="Filter by outcome">
      {counts
        .filter(({ name, count }, index) => count || index < PINNED_OUTCOME_COUNT || name === selected)
        .map(({ name, count }) => (
          <button
            key={name}
            type="button"
            class={name}
            title={OUTCOME_DESCRIPTIONS[name]}
            aria-pressed={name === selected}
            onClick={() => selectOutcome(name === selected ? undefined : name)}
          >
            <b>{count.toLocaleString()}</b> <span>{name}</span>
            <i style={{ width: `${(count / (requests.length || 1)) * 100}%` }} />
          </button>
        ))}
    </fieldset>
  )
}

function Filters({ feed, pageLocation, visibleRequests }: ViewProps & { visibleRequests: readonly RequestSummary[] }) {
  const { filter = {} } = pageLocation
  const { kind, place: path = '', subject, q = '', route, outcome } = filter
  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault()
    if (visibleRequests[0]) location.hash = buildHref({ ...pageLocation, id: visibleRequests[0].id })
  }
  return (
    <form class="filters" onSubmit={handleSubmit}>
      <input
        type="search"
        aria-label="Search"
        placeholder="Find a request id, chain or step"
        value={q}
        onInput={({ currentTarget }) =>
          replaceLocation({ ...pageLocation, filter: { ...filter, q: currentTarget.value || undefined } })
        }
      />
      <FilterSelect field="route" pageLocation={pageLocation} requests={feed.requests} />
      <FilterSelect field="model" pageLocation={pageLocation} requests={feed.requests} />
      {kind && (
        <a class="chip" title="Remove this filter" href={buildHref({ ...pageLocation, filter: { route, outcome } })}>
          <ViolationLabel kind={kind} subject={subject} place={path} /> ✕
        </a>
      )}
      <DownloadButton
        key={buildHref({ view: 'requests', filter })}
        filter={filter}
        requests={visibleRequests}
        label="Download cases"
      />
    </form>
  )
}

type RequestRowProps = { summary: RequestSummary; index: number; pageLocation: PageLocation }

function RequestRow({ summary, index, pageLocation }: RequestRowProps) {
  const { id, outcome, route, step, time, ms, faults = [], errorCode, gist, tokens, model, lastModel } = summary
  const [violation] = faults
  const otherCount = new Set(faults.map(({ kind, place, subject }) => `${kind} ${place} ${subject}`)).size - 1
  const subtitle = errorCode ? formatIdentifier(errorCode) : (gist ?? (tokens && formatTokens(tokens)))
  return (
    <a class="row" href={buildHref({ ...pageLocation, id })} {...getRowAttributes(id, index, id === pageLocation.id)}>
      <Badge of={outcome} />
      <span class="single-line">
        <b>{step ?? route ?? 'no route'}</b> <span class="muted">{lastModel ? `→ ${lastModel}` : model}</span>
      </span>
      <time class="muted small">{formatTime(time)}</time>
      <span class={`single-line subtitle small ${violation ? '' : 'muted'}`}>
        {violation ? <ViolationLabel {...violation} /> : subtitle}
        {otherCount > 0 && ` +${otherCount}`}
      </span>
      <span class="row-end muted small">
        {isFallbackRequest(summary) && <span class="badge neutral">fallback</span>}
        {isObservedRequest(summary) && <span class="badge neutral">observed</span>}
        <ConfidenceBadge of={summary} /> {formatDuration(ms)}
      </span>
    </a>
  )
}

const NoRequests = () => (
  <EmptyState title="Waiting for the first request">
    <p>Set your client's base URL to this address. Each request appears here as it ends.</p>
    <pre>OPENAI_BASE_URL={new URL('v1', location.href).href}</pre>
  </EmptyState>
)

export function RequestsView({ feed, pageLocation }: ViewProps) {
  const { filter = {}, id } = pageLocation
  if (!feed.requests.length && !id) return <NoRequests />
  const requests = feed.requests.filter((summary) => matchesFilter(summary, { ...filter, outcome: undefined }))
  const visibleRequests = requests.filter((summary) => matchesFilter(summary, { outcome: filter.outcome }))
  const selectedRequest = feed.requests.find((summary) => summary.id === id)
  return (
    <div class={`split ${id ? 'open' : ''}`}>
      <div class="controls">
        <OutcomeFilter requests={requests} pageLocation={pageLocation} />
        <Filters feed={feed} pageLocation={pageLocation} visibleRequests={visibleRequests} />
      </div>
      <section class="card list" aria-label="Requests">
        <PagedList
          items={visibleRequests}
          renderRow={(summary, index) => (
            <RequestRow key={summary.id} summary={summary} pageLocation={pageLocation} index={index} />
          )}
        />
        {!visibleRequests.length && (
          <EmptyState title="No request matches">
            <p>
              The inspector stores up to {formatCount(feed.limits.count, 'request')}, for{' '}
              {formatDuration(feed.limits.ageMs)}.
            </p>
            <a href="#/requests">Clear the filters</a>
          </EmptyState>
        )}
      </section>
      <section class="card pane" aria-label="Request" tabIndex={-1} key={id}>
        {id ? (
          <RequestPane id={id} isListed={Boolean(selectedRequest)} pageLocation={pageLocation} />
        ) : (
          <Overview requests={visibleRequests} route={filter.route} />
        )}
      </section>
    </div>
  )
}
