import { useRef } from 'preact/hooks'
import type { RequestSummary } from '../../shared/api-types.js'
import { type Chain, type ChainFailure, groupChains } from '../../shared/chains.js'
import { getViolationKey } from '../../shared/violations.js'
import { formatCount, formatDuration, formatModels, formatTime } from '../formatting.js'
import { buildHref, type ViewProps } from '../location.js'
import {
  BackLink,
  Badge,
  ConfidenceBadge,
  DownloadButton,
  EmptyState,
  getRowAttributes,
  PagedList,
  RangeBar,
  ViolationLabel,
} from './components.js'

const MAX_STEP_DOTS = 24

const formatPosition = (position: number, { isIncomplete }: Chain) =>
  `${isIncomplete ? 'Stored step' : 'Step'} ${position}`
const formatStepName = ({ position, step }: ChainFailure, chain: Chain) =>
  `${formatPosition(position, chain)}${step ? ` (${step})` : ''}`
const formatStepCount = ({ steps, isIncomplete }: Chain) =>
  isIncomplete ? `incomplete, ${formatCount(steps.length, 'stored step')}` : formatCount(steps.length, 'step')
const getFailureClass = ({ isRepaired }: ChainFailure) => (isRepaired ? 'reasked' : 'failed')
const getStepClass = ({ outcome, isUnsure, isFlawed }: RequestSummary) => (isUnsure || isFlawed ? 'failed' : outcome)

type ChainRowProps = { chain: Chain; index: number; isSelected: boolean }

function ChainRow({ chain, index, isSelected }: ChainRowProps) {
  const { id, time, ms, steps, firstWrong } = chain
  return (
    <a class="row chain" href={buildHref({ view: 'chains', id })} {...getRowAttributes(id, index, isSelected)}>
      <b class="single-line">{id}</b>
      <time class="muted small">{formatTime(time)}</time>
      <span class="single-line small muted">
        <span class="dots" aria-hidden="true">
          {steps.slice(0, MAX_STEP_DOTS).map((step) => (
            <i key={step.id} class={getStepClass(step)} />
          ))}
        </span>
        {firstWrong ? `${formatStepName(firstWrong, chain)} ${firstWrong.reason}` : formatStepCount(chain)}
      </span>
      <span class="row-end muted small">{formatDuration(ms)}</span>
    </a>
  )
}

function Step({ summary, position, chain }: { summary: RequestSummary; position: number; chain: Chain }) {
  const { id, step, outcome, time, ms, attempts, faults = [] } = summary
  const failure = chain.firstWrong?.requestId === id && chain.firstWrong
  return (
    <a
      class={`step ${failure ? `first-failure ${getFailureClass(failure)}` : ''}`}
      href={buildHref({ view: 'requests', id })}
    >
      <span class={`number ${getStepClass(summary)}`}>{position}</span>
      <div>
        <p class="tags">
          <b>{step ?? formatPosition(position, chain)}</b> <Badge of={outcome} /> <ConfidenceBadge of={summary} />
        </p>
        <p class="muted small">
          {formatModels(summary)} · {formatCount(attempts, 'attempt')} · {formatDuration(ms)}
        </p>
        {faults.map((violation) => (
          <p key={getViolationKey(violation)} class="small">
            <ViolationLabel {...violation} /> {summary.lastModel && <span class="muted">{violation.model}</span>}
          </p>
        ))}
      </div>
      <RangeBar start={time - chain.time} size={ms} total={Math.max(1, chain.ms)} colorClass={getStepClass(summary)} />
    </a>
  )
}

/** With `isLogFull`, another replica's steps may have been evicted although no stored step refers to them. */
type TimelineProps = { chain: Chain; isLogFull: boolean }

function ChainVerdict({ chain, isLogFull }: TimelineProps) {
  const { firstWrong, isIncomplete } = chain
  const missingSteps =
    isIncomplete && 'This chain is incomplete: some steps are no longer stored, and may have failed. '
  if (firstWrong)
    return (
      <p class={`callout ${getFailureClass(firstWrong)}`} role="status">
        {missingSteps}
        <a href={buildHref({ view: 'requests', id: firstWrong.requestId })}>{formatStepName(firstWrong, chain)}</a> is
        the first {isIncomplete && 'stored '}failure: it {firstWrong.reason}.
        {firstWrong.isRepaired && ' The client received a valid response.'}
      </p>
    )
  return (
    <p class={`callout ${isIncomplete ? 'soft' : isLogFull ? 'neutral' : 'passed'}`} role="status">
      {missingSteps}No stored step failed or needed a repair.
      {isLogFull && !isIncomplete && ' The log is full, so any older step has been evicted.'}
    </p>
  )
}

function Timeline({ chain, isLogFull }: TimelineProps) {
  const { id, steps, time, ms } = chain
  return (
    <>
      <header class="heading">
        <div>
          <h2>{id}</h2>
          <p class="muted small">
            {formatStepCount(chain)} · {formatDuration(ms)} · {formatTime(time)}
          </p>
        </div>
        <DownloadButton filter={{ chain: id }} requests={steps} label="Download cases" />
      </header>
      <ChainVerdict chain={chain} isLogFull={isLogFull} />
      <div>
        <PagedList
          items={steps}
          renderRow={(summary, index) => <Step key={summary.id} summary={summary} position={index + 1} chain={chain} />}
        />
      </div>
    </>
  )
}

const NoChains = () => (
  <EmptyState title="No chains yet">
    <p>Send these headers with each call of an agent's run, to see which step failed first.</p>
    <pre>{'x-emend-chain: run-42\nx-emend-step: plan'}</pre>
    <p>
      Calls that share the trace id of a <code>traceparent</code> header are grouped too.
    </p>
  </EmptyState>
)

export function ChainsView({ feed, pageLocation: { id } }: ViewProps) {
  const chains = groupChains(feed.requests.toReversed())
  // Without an id in the URL, the pane keeps the chain that it last showed.
  const selectedId = useRef(id)
  selectedId.current = id ?? selectedId.current ?? chains[0]?.id
  if (selectedId.current === undefined || !(chains.length || id)) return <NoChains />
  const selectedChain = chains.find((chain) => chain.id === selectedId.current)
  return (
    <div class={`split no-controls ${id ? 'open' : ''}`}>
      <section class="card list" aria-label="Chains">
        <PagedList
          items={chains}
          renderRow={(chain, index) => (
            <ChainRow key={chain.id} index={index} chain={chain} isSelected={chain === selectedChain} />
          )}
        />
      </section>
      <section class="card pane" aria-label="Chain" tabIndex={-1} key={selectedId.current}>
        <BackLink to={{ view: 'chains' }} />
        {selectedChain ? (
          <Timeline chain={selectedChain} isLogFull={feed.requests.length >= feed.limits.count} />
        ) : (
          <EmptyState title="Chain not found">
            <p>
              No stored request belongs to <code>{selectedId.current}</code>. The inspector stores up to{' '}
              {formatCount(feed.limits.count, 'request')}, for {formatDuration(feed.limits.ageMs)}. A program must send
              the chain's id in the <code>x-emend-chain</code> header.
            </p>
          </EmptyState>
        )}
      </section>
    </div>
  )
}
