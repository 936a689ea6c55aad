import type { RequestLogEntry, StoreLimits } from './store.js'

export interface StoredEntry extends RequestLogEntry {
  /** Starts at 1. */
  sequenceNumber: number
  storedAt: number
  byteCount: number
}

/** The newest request log entries that fit `limits`. */
export class RingBuffer {
  /** An entry's index is its sequence number modulo `maxLogEntries`. */
  readonly #slots: (StoredEntry | undefined)[] = []
  #firstSequence = 1
  #lastSequence = 0
  #byteCount = 0

  constructor(readonly limits: StoreLimits) {}

  get lastSequenceNumber(): number {
    return this.#lastSequence
  }

  addEntry({ id, summary, detail }: RequestLogEntry): void {
    const { maxLogEntries, maxLogBytes } = this.limits
    const byteCount = Buffer.byteLength(summary) + Buffer.byteLength(detail)
    if (byteCount > maxLogBytes) return
    this.#dropWhile(
      () => this.#lastSequence - this.#firstSequence + 1 >= maxLogEntries || this.#byteCount + byteCount > maxLogBytes,
    )
    const sequenceNumber = ++this.#lastSequence
    const entry = { id, summary, detail, sequenceNumber, storedAt: Date.now(), byteCount }
    this.#slots[sequenceNumber % maxLogEntries] = entry
    this.#byteCount += byteCount
  }

  /** Oldest first. */
  getEntriesAfter(sequenceNumber: number): StoredEntry[] {
    this.dropExpired()
    const start = Math.max(sequenceNumber + 1, this.#firstSequence)
    return Array.from({ length: this.#lastSequence - start + 1 }, (_, index) => this.#getEntry(start + index))
  }

  dropExpired(): void {
    const cutoffTime = Date.now() - this.limits.logTtlMs
    this.#dropWhile(({ storedAt }) => storedAt <= cutoffTime)
  }

  drainEntries(): StoredEntry[] {
    const entries = this.getEntriesAfter(0)
    this.#dropWhile(() => true)
    return entries
  }

  #getEntry(sequenceNumber: number): StoredEntry {
    return this.#slots[sequenceNumber % this.limits.maxLogEntries] as StoredEntry
  }

  #dropWhile(shouldDrop: (oldest: StoredEntry) => boolean): void {
    while (this.#firstSequence <= this.#lastSequence && shouldDrop(this.#getEntry(this.#firstSequence))) {
      this.#byteCount -= this.#getEntry(this.#firstSequence).byteCount
      this.#slots[this.#firstSequence++ % this.limits.maxLogEntries] = undefined
    }
  }
}
