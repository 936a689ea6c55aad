// Display text for numbers, outcomes and violation kinds.
import type { Outcome, RequestSummary, TokenUsage } from '../shared/api-types.js'

export const formatCount = (number: number, noun: string) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? '' : 's'}`
export const formatIdentifier = (name: string) => name.replaceAll('_', ' ')
export const formatPercent = (part: number, total: number) =>
  part * 100 < total ? '<1%' : `${Math.round((part / total) * 100)}%`

export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(1, Math.round(ms))} ms`
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`
}

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' })
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' })

export const formatTime = (time: number) =>
  time < new Date().setHours(0, 0, 0, 0)
    ? `${DATE_FORMAT.format(time)}, ${TIME_FORMAT.format(time)}`
    : TIME_FORMAT.format(time)

export const formatTokens = ({ input, output, isEstimated }: TokenUsage) =>
  `${isEstimated ? 'about ' : ''}${input.toLocaleString()} in, ${output.toLocaleString()} out`

export const formatModels = ({ model, lastModel }: RequestSummary) => (lastModel ? `${model} → ${lastModel}` : model)

/** Whole cents, or 2 significant digits for less than a cent. */
export const formatUsd = (usd: number) =>
  `$${usd > 0 && usd < 0.01 ? usd.toLocaleString('en', { maximumSignificantDigits: 2 }) : usd.toFixed(2)}`

/** True of every request with the outcome. `describeOutcome` describes one request. */
export const OUTCOME_DESCRIPTIONS: Record<Outcome, string> = {
  passed: 'The first response was valid.',
  fixed: 'The first response was fixed locally.',
  reasked: 'The same model was re-asked.',
  escalated: 'A later model in the ladder responded.',
  failed: 'No response met the contract.',
  error: 'The request was rejected, or the upstream failed.',
  cancelled: 'The client disconnected before the response ended.',
  unchecked: 'The response was relayed unchanged.',
}
