// Components shared by several views.
import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import type { RequestSummary, ViolationSummary } from '../../shared/api-types.js'
import type { RequestFilter } from '../../shared/filter.js'
import { fetchApi, formatError } from '../api.js'
import { formatCount, formatIdentifier } from '../formatting.js'
import { buildHref, type PageLocation, replaceLocation } from '../location.js'

const PAGE_SIZE = 100

export const Badge = ({ of }: { of: string }) => <span class={`badge ${of}`}>{of}</span>

/** Only the first and the selected row are tab stops, so Tab reaches the pane quickly. Arrow keys reach the others. */
export const getRowAttributes = (id: string, index: number, isSelected: boolean) => ({
  'data-row': id,
  'aria-current': isSelected,
  tabIndex: isSelected || index === 0 ? 0 : -1,
})

export const BackLink = ({ to }: { to: PageLocation }) => (
  <a class="back-link" href={buildHref(to)}>
    ← All {to.view}
  </a>
)

export const EmptyState = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    {children}
  </div>
)

export const ViolationLabel = ({ kind, subject, place, isSoft }: Omit<ViolationSummary, 'model'>) => (
  <span class="violation-label">
    <b>{formatIdentifier(kind)}</b> {subject && <code>{subject}</code>} {place && <code>{place}</code>}
    {isSoft && <span class="muted"> (soft)</span>}
  </span>
)

export const ConfidenceBadge = ({ of: { confidence, isUnsure } }: { of: RequestSummary }) =>
  confidence === undefined ? null : (
    <span class={`badge ${isUnsure ? 'failed' : 'neutral'}`} title="Confidence">
      {confidence}/10
    </span>
  )

type RangeBarProps = { start: number; size: number; total: number; colorClass: string }

/** Draws the range from `start` to `start + size` on an axis of length `total`. */
export function RangeBar({ start, size, total, colorClass }: RangeBarProps) {
  const style = { left: `${Math.min(99, (start / total) * 100)}%`, width: `${(size / total) * 100}%` }
  return (
    <span class="range-bar" aria-hidden="true">
      <i class={colorClass} style={style} />
    </span>
  )
}

type PagedListProps<T> = { items: readonly T[]; renderRow(item: T, index: number): ComponentChildren }

export function PagedList<T>({ items, renderRow }: PagedListProps<T>) {
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE)
  return (
    <>
      {items.slice(0, visibleCount).map(renderRow)}
      {items.length > visibleCount && (
        <button type="button" class="show-more" onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>
          Show more ({(items.length - visibleCount).toLocaleString()} remaining)
        </button>
      )}
    </>
  )
}

type FilterSelectProps = { field: 'route' | 'model'; pageLocation: PageLocation; requests: readonly RequestSummary[] }

export function FilterSelect({ field, pageLocation, requests }: FilterSelectProps) {
  const selected = pageLocation.filter?.[field]
  const values = requests.flatMap((summary) =>
    field === 'route' ? [summary.route] : [summary.model, summary.lastModel],
  )
  const options = [...new Set([selected, ...values])].filter(Boolean).sort()
  const selectValue = (value: string) =>
    replaceLocation({ ...pageLocation, filter: { ...pageLocation.filter, [field]: value || undefined } })
  return (
    <select
      aria-label={field}
      value={selected ?? ''}
      onChange={({ currentTarget }) => selectValue(currentTarget.value)}
    >
      <option value="">All {field}s</option>
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  )
}

type DownloadButtonProps = { filter: RequestFilter; requests: readonly RequestSummary[]; label: string }

/** Downloads the captured ones of `requests` as cases. `filter` matches them, and may match requests not on the page. */
export function DownloadButton({ filter, requests, label }: DownloadButtonProps) {
  const [status, setStatus] = useState('')
  const ids = new Set(requests.filter(({ isCaptured }) => isCaptured).map(({ id }) => id))
  if (!ids.size) return null
  const saveCases = async () => {
    const lines = (await (await fetchApi('cases', filter)).text()).split('\n')
    const cases = lines.filter((line) => line && ids.has(JSON.parse(line).id)).map((line) => `${line}\n`)
    if (cases.length) {
      const href = URL.createObjectURL(new Blob(cases, { type: 'application/jsonl' }))
      Object.assign(document.createElement('a'), { href, download: 'cases.jsonl' }).click()
      setTimeout(() => URL.revokeObjectURL(href), 60_000)
    }
    const skippedCount = ids.size - cases.length
    const skippedMessage = skippedCount ? ` ${skippedCount} cannot be replayed; each request shows the reason.` : ''
    setStatus(`Saved ${formatCount(cases.length, 'case')}.${skippedMessage}`)
  }
  return (
    <span class="download">
      <output class="muted small">{status}</output>
      <button
        type="button"
        title="JSON Lines for emend eval"
        onClick={() => saveCases().catch((error) => setStatus(formatError(error)))}
      >
        {label}
      </button>
    </span>
  )
}
