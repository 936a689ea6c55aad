// The lifecycle of prompt hints. An effective hint and an obsolete one both produce no violation, so an occasional
// holdout request omits the hint to distinguish them.
import type { PromptHint } from '../../adapters/store/learning-record.js'
import type { RepairedViolation } from './observations.js'

export const MAX_HINTS = 5
/** The lifetime of learned data after the last request that used it. */
const TTL_MS = 24 * 3_600_000
/** Limits renewals, which would otherwise cause one store write per request. */
const RENEWAL_INTERVAL_MS = 60_000
const MIN_HOLDOUT_AGE_MS = 3_600_000
const MAX_HOLDOUT_PASSES = 20

export const isDueForHoldout = ({ seenAt }: PromptHint, now: number): boolean => now - seenAt >= MIN_HOLDOUT_AGE_MS

export const renewExpiry = (expiresAt: number, now: number): number =>
  now + TTL_MS - expiresAt < RENEWAL_INTERVAL_MS ? expiresAt : now + TTL_MS

/** A known hint keeps its text and index. A new one is appended, and may evict the hint with the lowest `count`. */
export function recordViolation(
  hints: readonly PromptHint[],
  violation: RepairedViolation,
  route: string,
  now: number,
): PromptHint[] {
  const resetFields = { seenAt: now, spared: 0, expiresAt: now + TTL_MS }
  if (hints.some(({ id }) => id === violation.id))
    return hints.map((hint) => (hint.id === violation.id ? { ...hint, ...resetFields, count: hint.count + 1 } : hint))
  const retainedHints = hints.toSorted((a, b) => a.count - b.count || a.seenAt - b.seenAt).slice(1 - MAX_HINTS)
  return [...hints.filter((hint) => retainedHints.includes(hint)), { ...violation, route, count: 1, ...resetFields }]
}

/** Runs after each request. `passedHoldoutIds` are the hints that it omitted without needing a re-ask. */
export function renewHints(
  hints: readonly PromptHint[],
  passedHoldoutIds: readonly string[],
  now: number,
): PromptHint[] {
  return hints
    .filter(({ expiresAt }) => expiresAt > now)
    .map((hint) => ({
      ...hint,
      spared: hint.spared + Number(passedHoldoutIds.includes(hint.id)),
      expiresAt: renewExpiry(hint.expiresAt, now),
    }))
    .filter((hint) => hint.spared < MAX_HOLDOUT_PASSES)
}
