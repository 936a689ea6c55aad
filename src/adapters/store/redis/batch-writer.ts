import { setTimeout as sleep } from 'node:timers/promises'

/** Runs `flushBatch` after `scheduleFlush`, never concurrently. Calls made during a flush share the next one. */
export class BatchWriter {
  #flushLoop: Promise<void> | undefined
  #isFlushScheduled = false
  readonly #closeController = new AbortController()

  /** `flushBatch` resolves with the delay in milliseconds before the next flush, and must not reject. */
  constructor(readonly flushBatch: () => Promise<number>) {}

  scheduleFlush(): void {
    this.#isFlushScheduled = true
    this.#flushLoop ??= this.#runFlushLoop()
  }

  /** Cancels all delays, and resolves when no flush is pending. */
  async flushRemaining(): Promise<void> {
    this.#closeController.abort()
    await this.#flushLoop
  }

  async #runFlushLoop(): Promise<void> {
    // Yields, so that the request that scheduled the flush is not delayed by it.
    await new Promise(setImmediate)
    while (this.#isFlushScheduled) {
      this.#isFlushScheduled = false
      await sleep(await this.flushBatch(), undefined, { signal: this.#closeController.signal }).catch(() => {})
    }
    this.#flushLoop = undefined
  }
}
