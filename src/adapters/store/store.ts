// State shared between requests. Only a request that refers to a stored item fails when the store is unavailable.
import type { ModelTarget, RateLimiter } from '../../core/model/model-client.js'
import type { LearningRecord } from './learning-record.js'

export interface Store {
  readonly requestLog: RequestLog
  readonly learningRecords: LearningRecordStore
  readonly rateLimiter: StoreRateLimiter
  readonly itemStore: ItemStore
  readonly spendStore: SpendStore
  /** Resolves when the store is ready, or after a short timeout. Awaiting it is optional. */
  waitUntilReady(): Promise<void>
  /** Flushes pending writes, within a short timeout. */
  close(): Promise<void>
}

export interface StoreLimits {
  maxLogEntries: number
  maxLogBytes: number
  logTtlMs: number
  maxLearningRecords: number
  maxItemBytes: number
  /** The most that one `getChains` call returns. */
  maxHistoryBytes: number
  /** Counted from an entry's last use. */
  itemTtlMs: number
}

export const DEFAULT_STORE_LIMITS: StoreLimits = {
  maxLogEntries: 2000,
  maxLogBytes: 32 * 2 ** 20,
  logTtlMs: 24 * 3_600_000,
  maxLearningRecords: 5000,
  maxItemBytes: 64 * 2 ** 20,
  maxHistoryBytes: 32 * 2 ** 20,
  itemTtlMs: 24 * 3_600_000,
}

export interface RequestLogEntry {
  id: string
  summary: string
  detail: string | Buffer
}

export interface RequestLogPage {
  /** Oldest first. */
  entries: Pick<RequestLogEntry, 'id' | 'summary'>[]
  /** Pass it to `listEntries` to get later entries. */
  cursor: string
}

/** Recent entries, evicted oldest first. Reads reject while the store is unavailable. */
export interface RequestLog {
  /** Does not block. The entry may become readable later, and is lost if the store is unavailable. */
  appendEntry(entry: RequestLogEntry): void
  /** Returns all stored entries when `cursor` is absent or invalid. */
  listEntries(cursor?: string): Promise<RequestLogPage>
  getDetail(id: string): Promise<Buffer | undefined>
}

/** Returns `record` itself for no change. It may run more than once, so it must be pure. */
export type RecordUpdate = (record: LearningRecord) => LearningRecord

/** Learning records by name. A record is removed at its `expiresAt`, or evicted above `maxLearningRecords`. */
export interface LearningRecordStore {
  /** Never rejects. Resolves within 50 ms, with the locally cached record if the read fails or times out. */
  getRecord(name: string): Promise<LearningRecord>
  /** Does not block. The update is visible to this process immediately. */
  updateRecord(name: string, update: RecordUpdate): void
  /** The records whose names start with `prefix`. Rejects while the store is unavailable. */
  listRecords(prefix: string): Promise<Map<string, LearningRecord>>
}

export type RateLimitedTarget = Pick<ModelTarget, 'id' | 'maxPerMinute'>

export interface StoreRateLimiter extends RateLimiter {
  /** Sets the currently configured targets, and drops the counts of all others. */
  setTargets(targets: readonly RateLimitedTarget[]): void
}

/** One hour, day or month of one key's budget. */
export interface SpendPeriod {
  /** The key's name. */
  name: string
  /** The start of the period's ISO timestamp in UTC, such as 2027-01 for a month. */
  id: string
  endsAt: number
}

/** Spend in USD. Reads and additions are local and synchronous; an addition reaches other replicas in the background. */
export interface SpendStore {
  getSpend(period: SpendPeriod): number
  addSpend(period: SpendPeriod, usd: number): void
  /** Reads other replicas' spend. Never rejects, and resolves within 50 ms. */
  refreshSpend(period: SpendPeriod): Promise<void>
}

/** An immutable value, which may continue the value of `parentKey`. */
export interface ItemEntry {
  key: string
  parentKey?: string | undefined
  value: Buffer
}

/** Counted for each entry, so that the byte limits also bound the number of entries. */
export const ENTRY_OVERHEAD_BYTES = 512

export const getEntrySize = ({ value }: ItemEntry): number => value.length + ENTRY_OVERHEAD_BYTES

/** Entries are evicted least recently used first. Each call is one round trip, and rejects if the store is unavailable. */
export interface ItemStore {
  /** Resolves when every replica can read the entries. An existing entry keeps its value. */
  saveEntries(entries: readonly ItemEntry[]): Promise<void>
  /** For each key, the values of its ancestors and then its own. Undefined if one is missing, or past `maxHistoryBytes`. */
  getChains(keys: readonly string[]): Promise<(Buffer[] | undefined)[]>
  deleteEntries(keys: readonly string[]): Promise<void>
}
