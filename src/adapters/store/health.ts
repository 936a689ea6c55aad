import type { Logger } from 'pino'
import type { Metrics } from '../telemetry/metrics.js'
import { type ConnectionListener, getRedactedCause } from './redis/connection.js'

const WARNING_INTERVAL_MS = 60_000

/** Counts every store error, and logs at most one per minute. */
export class StoreHealth implements ConnectionListener {
  readonly #errorCounter
  #warnedAt = Number.NEGATIVE_INFINITY
  #shouldLogConnection = true

  constructor(
    metrics: Metrics,
    readonly log: Logger,
  ) {
    this.#errorCounter = metrics.createCounter(
      'store_errors',
      'Redis calls that failed, timed out or were not sent.',
      [],
    )
  }

  onConnect(): void {
    if (this.#shouldLogConnection) this.log.info('connected to Redis')
    this.#shouldLogConnection = false
  }

  onError(error: unknown): void {
    this.#errorCounter.inc({})
    if (Date.now() - this.#warnedAt < WARNING_INTERVAL_MS) return
    this.#warnedAt = Date.now()
    this.#shouldLogConnection = true
    this.log.warn({ cause: getRedactedCause(error) }, 'Redis cannot be used; requests continue without it')
  }
}
