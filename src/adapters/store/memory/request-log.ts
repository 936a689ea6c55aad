import { randomUUID } from 'node:crypto'
import { RingBuffer } from '../ring-buffer.js'
import type { RequestLog, RequestLogEntry, RequestLogPage, StoreLimits } from '../store.js'

const CLEANUP_INTERVAL_MS = 60_000

export class MemoryRequestLog implements RequestLog {
  readonly #buffer: RingBuffer
  /** Distinguishes this instance's cursors from those issued before a restart. */
  readonly #cursorPrefix = `${randomUUID()}.`
  /** Removes expired entries, which may contain captured prompts, even when the log is idle. */
  readonly #cleanupTimer = setInterval(() => this.#buffer.dropExpired(), CLEANUP_INTERVAL_MS).unref()

  constructor(limits: StoreLimits) {
    this.#buffer = new RingBuffer(limits)
  }

  appendEntry(entry: RequestLogEntry): void {
    this.#buffer.addEntry(entry)
  }

  async listEntries(cursor = ''): Promise<RequestLogPage> {
    const sequenceNumber = cursor.startsWith(this.#cursorPrefix)
      ? Number.parseInt(cursor.slice(this.#cursorPrefix.length), 10)
      : 0
    const entries = this.#buffer.getEntriesAfter(sequenceNumber || 0).map(({ id, summary }) => ({ id, summary }))
    return { entries, cursor: this.#cursorPrefix + this.#buffer.lastSequenceNumber }
  }

  async getDetail(id: string): Promise<Buffer | undefined> {
    const entry = this.#buffer.getEntriesAfter(0).findLast((candidate) => candidate.id === id)
    return entry && Buffer.from(entry.detail)
  }

  close(): void {
    clearInterval(this.#cleanupTimer)
  }
}
