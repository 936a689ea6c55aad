// Retries rate-limited requests. All requests to an endpoint share one delay, so that none consumes its quota early.
import { setTimeout as sleep } from 'node:timers/promises'
import { GatewayError } from '../../core/errors.js'

/** The count resets when another request succeeds, because the endpoint is then rate-limited but available. */
const MAX_CONSECUTIVE_RETRIES = 5
const MAX_ATTEMPTS = 50
const INITIAL_DELAY_MS = 500
const MAX_DELAY_MS = 60_000

/** Resolves early when the run is cancelled. */
export const sleepUnlessAborted = (delayMs: number, signal: AbortSignal): Promise<void> =>
  sleep(Math.max(0, delayMs), undefined, { signal }).catch(() => {})

/** Returns undefined if `error` is not retryable. Retrying other errors would hide the true error rate. */
function computeRetryDelayMs(error: GatewayError, retryCount: number): number | undefined {
  const { 'retry-after': retryAfter, 'retry-after-ms': retryAfterMs } = error.options.headers ?? {}
  if (error.status !== 429 && error.status < 500) return undefined
  const requestedMs = [
    Number(retryAfterMs),
    Number(retryAfter) * 1000,
    Date.parse(String(retryAfter)) - Date.now(),
  ].find(Number.isFinite)
  if (requestedMs !== undefined) return Math.max(0, requestedMs)
  return error.status === 429 && error.toErrorObject().code !== 'insufficient_quota'
    ? INITIAL_DELAY_MS * 2 ** retryCount
    : undefined
}

export class RetryScheduler {
  #resumesAt = 0
  #successCount = 0

  async sendWithRetries<T>(sendRequest: () => Promise<T>, signal: AbortSignal): Promise<T> {
    let previousSuccessCount = this.#successCount
    for (let attemptCount = 1, retryCount = 0; ; attemptCount++, retryCount++) {
      while (this.#resumesAt > performance.now() && !signal.aborted)
        await sleepUnlessAborted(this.#resumesAt - performance.now(), signal)
      try {
        const response = await sendRequest()
        this.#successCount++
        return response
      } catch (error) {
        if (!(error instanceof GatewayError)) throw error
        if (previousSuccessCount < this.#successCount) retryCount = 0
        previousSuccessCount = this.#successCount
        const delayMs = computeRetryDelayMs(error, retryCount)
        if (delayMs === undefined || retryCount === MAX_CONSECUTIVE_RETRIES || attemptCount === MAX_ATTEMPTS)
          throw error
        if (delayMs > MAX_DELAY_MS) {
          error.message += ` (Retry-After is ${Math.ceil(delayMs / 1000)} s; the limit is ${MAX_DELAY_MS / 1000} s.)`
          throw error
        }
        this.#resumesAt = Math.max(this.#resumesAt, performance.now() + delayMs)
      }
    }
  }
}
