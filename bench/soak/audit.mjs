// Invariants of a complete run. Each audit returns one message per violated invariant.
import { MIB } from './gateway-process.mjs'

const OUTCOMES = ['unchecked', 'passed', 'fixed', 'reasked', 'escalated', 'failed', 'error']
/** The gateway's caches are full after about a quarter of this many requests. */
export const MIN_REQUESTS_FOR_MEMORY_AUDIT = 400_000
const MAX_GROWTH = { liveBytes: 4 * MIB, rssBytes: 32 * MIB, openFileCount: 32 }

const findOutOfRange = (ranges) =>
  ranges
    .filter(([, value, min, max = min]) => !(value >= min && value <= max))
    .map(([name, value, min, max = min]) => `${name} is ${value}, expected ${min}${max > min ? ` to ${max}` : ''}`)

/** Compares the gateway's metrics with the counts of the clients and the upstream. */
export function auditMetrics(readMetric, { sentCount, outcomes, earlyCancelCount, upstream, reloads, loggedCount }) {
  const { cancelled = 0 } = outcomes
  const readRequestCount = (outcome) => readMetric('emend_requests_total', `outcome="${outcome}"`)
  // A request cancelled during its response may count as served, and its last upstream call may never arrive.
  const racedCount = cancelled - earlyCancelCount
  const getClientCount = (outcome) => outcomes[outcome] ?? 0
  const getRaceMargin = (outcome) => (outcome === 'passed' || outcome === 'unchecked' ? racedCount : 0)
  return findOutOfRange([
    ['emend_requests_total', readMetric('emend_requests_total'), sentCount],
    ...OUTCOMES.map((outcome) => [
      outcome,
      readRequestCount(outcome),
      getClientCount(outcome),
      getClientCount(outcome) + getRaceMargin(outcome),
    ]),
    ['cancelled', readRequestCount('cancelled'), earlyCancelCount, cancelled],
    ['emend_request_duration_seconds_count', readMetric('emend_request_duration_seconds_count'), sentCount],
    // The gateway may treat a reset as a stale connection and resend the call within one attempt.
    [
      'emend_attempts_total',
      readMetric('emend_attempts_total'),
      upstream.calls - upstream.resets / 2,
      upstream.calls + racedCount,
    ],
    ['successful reloads', readMetric('emend_config_reloads_total', 'result="ok"'), reloads.ok],
    ['failed reloads', readMetric('emend_config_reloads_total', 'result="error"'), reloads.error],
    ['logged requests', loggedCount, sentCount],
    ['emend_running_requests', readMetric('emend_running_requests'), 0],
    ['emend_buffered_bytes', readMetric('emend_buffered_bytes'), 0],
    ['open upstream calls', upstream.open, 0],
  ])
}

export function computeQuarterMedians(samples, field) {
  return [0, 1, 2, 3].map((quarter) => {
    const quarterSamples = samples.slice((quarter * samples.length) / 4, ((quarter + 1) * samples.length) / 4)
    return quarterSamples.map((sample) => sample[field]).sort((a, b) => a - b)[quarterSamples.length >> 1]
  })
}

/** Caches fill in the first quarter, so the last quarter is compared with the second. */
export function auditMemory(samples) {
  return Object.entries(MAX_GROWTH).flatMap(([field, maxGrowth]) => {
    const [, second, , last] = computeQuarterMedians(samples, field)
    return last - second <= maxGrowth ? [] : `${field} grew from ${second} to ${last}, more than ${maxGrowth}`
  })
}
