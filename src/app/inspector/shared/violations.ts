import type { Outcome, RequestSummary, ViolationSummary } from './api-types.js'

export interface ViolationCount extends ViolationSummary {
  /** `requests` had this violation, of the `outOf` requests that called the model. */
  requests: number
  outOf: number
  outcomes: Partial<Record<Outcome, number>>
  lastSeen: number
  /** Every member has this `rule`. Otherwise it is one member's, which may quote its invented name or its schema. */
  isRuleShared: boolean
}

export const getViolationKey = ({ kind, place, subject, model }: ViolationSummary): string =>
  [kind, place, subject, model].join('\0')

/** Sorted by request count, descending. */
export function countViolations(requests: readonly RequestSummary[]): ViolationCount[] {
  const requestCountByModel = new Map<string | undefined, number>()
  const counts = new Map<string, ViolationCount>()
  for (const { model, lastModel, faults: violations = [], outcome, time } of requests) {
    for (const name of new Set([model, lastModel, ...violations.map((violation) => violation.model)]))
      requestCountByModel.set(name, (requestCountByModel.get(name) ?? 0) + 1)
    for (const violation of violations) {
      const key = getViolationKey(violation)
      const count = counts.get(key) ?? {
        ...violation,
        requests: 0,
        outOf: 0,
        outcomes: {},
        lastSeen: 0,
        isRuleShared: true,
      }
      counts.set(key, count)
      count.requests++
      count.outcomes[outcome] = (count.outcomes[outcome] ?? 0) + 1
      count.lastSeen = Math.max(count.lastSeen, time)
      count.isRuleShared &&= count.rule === violation.rule
      count.rule = violation.rule ?? count.rule
      count.isSoft &&= violation.isSoft
    }
  }
  for (const count of counts.values()) count.outOf = requestCountByModel.get(count.model) ?? 0
  return [...counts.values()].sort((a, b) => b.requests - a.requests || b.lastSeen - a.lastSeen)
}
