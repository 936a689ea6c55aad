import type { RateLimitedTarget, StoreRateLimiter } from '../store.js'

export const MINUTE_MS = 60_000

/** Applies `maxPerMinute` to this process's calls, over a sliding window of 60 seconds. */
export class MemoryRateLimiter implements StoreRateLimiter {
  #callTimesById = new Map<string, number[]>()

  hasCapacity({ id, maxPerMinute }: RateLimitedTarget): boolean {
    return maxPerMinute === undefined || this.#getRecentCallTimes(id).length < maxPerMinute
  }

  recordCall({ id, maxPerMinute }: RateLimitedTarget): void {
    if (maxPerMinute !== undefined) this.#getRecentCallTimes(id).push(Date.now())
  }

  setTargets(targets: readonly RateLimitedTarget[]): void {
    this.#callTimesById = new Map(targets.map(({ id }) => [id, this.#getRecentCallTimes(id)]))
  }

  #getRecentCallTimes(id: string): number[] {
    const callTimes = this.#callTimesById.get(id) ?? []
    this.#callTimesById.set(id, callTimes)
    while ((callTimes[0] ?? Number.POSITIVE_INFINITY) <= Date.now() - MINUTE_MS) callTimes.shift()
    return callTimes
  }
}
