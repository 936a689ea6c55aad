// Each record is one JSON string. An update applies to the local cache immediately, and to Redis by compare-and-swap.
import type { Redis } from 'ioredis'
import { LRUCache } from 'lru-cache'
import { parseJson } from '../../../core/json/plain.js'
import { EMPTY_RECORD, getUnexpiredRecord, type LearningRecord, learningRecordSchema } from '../learning-record.js'
import type { LearningRecordStore, RecordUpdate, StoreLimits } from '../store.js'
import { BatchWriter } from './batch-writer.js'
import { KEY_PREFIX, type RedisConnection } from './connection.js'

const INDEX_KEY = `${KEY_PREFIX}notebooks`
const RECORD_KEY_PREFIX = `${KEY_PREFIX}notebook:`
/** Well above any record's size, so that a large value written by another program is never fetched in full. */
const MAX_BYTE_OFFSET = 16_383
const MAX_UNSAVED_RECORDS = 1000
const MAX_UNSAVED_UPDATES = 200
const FLUSH_DELAY_MS = 5

/** Returns nil after a swap, or the current value when it differs from `expected`. */
const COMPARE_AND_SWAP_SCRIPT = `
local key, index = KEYS[1], KEYS[2]
local name, expected, value, ttl, now, limit = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local current = redis.call('GETRANGE', key, 0, ${MAX_BYTE_OFFSET})
if current ~= expected then return current end
if value == '' then
  redis.call('DEL', key)
  redis.call('ZREM', index, name)
  return
end
redis.call('SET', key, value, 'PX', ttl)
redis.call('ZADD', index, now + ttl, name)
if redis.call('PTTL', index) < ttl then redis.call('PEXPIRE', index, ttl) end
redis.call('ZREMRANGEBYSCORE', index, '-inf', now)
for _, evicted in ipairs(redis.call('ZRANGE', index, 0, -limit - 1)) do
  redis.call('DEL', '${RECORD_KEY_PREFIX}' .. evicted)
  redis.call('ZREM', index, evicted)
end`

interface CacheEntry {
  /** The value last read from Redis. */
  storedBytes: Buffer
  /** `storedBytes` with this process's later updates applied. */
  record: LearningRecord
}

const EMPTY_CACHE_ENTRY: CacheEntry = { storedBytes: Buffer.alloc(0), record: EMPTY_RECORD }

const fetchStoredBytes = (redis: Redis, name: string) =>
  redis.getrangeBuffer(RECORD_KEY_PREFIX + name, 0, MAX_BYTE_OFFSET)

export class RedisLearningRecordStore implements LearningRecordStore {
  readonly writer = new BatchWriter(() => this.#saveAllRecords())
  readonly #cache: LRUCache<string, CacheEntry>
  readonly #unsavedUpdates = new Map<string, RecordUpdate[]>()

  constructor(
    readonly connection: RedisConnection,
    readonly limits: StoreLimits,
  ) {
    this.#cache = new LRUCache({ max: limits.maxLearningRecords })
  }

  async getRecord(name: string): Promise<LearningRecord> {
    // A pending save fetches the current value anyway.
    if (!this.#unsavedUpdates.has(name))
      await this.connection.runWithTimeout(async (redis) => {
        const storedBytes = await fetchStoredBytes(redis, name)
        if (!this.#unsavedUpdates.has(name) && !storedBytes.equals(this.#getCacheEntry(name).storedBytes))
          this.#rebaseRecord(name, storedBytes)
      })
    return getUnexpiredRecord(this.#getCacheEntry(name).record)
  }

  updateRecord(name: string, update: RecordUpdate): void {
    const { storedBytes, record } = this.#getCacheEntry(name)
    const before = getUnexpiredRecord(record)
    const updated = update(before)
    if (updated === before) return
    this.#cache.set(name, { storedBytes, record: updated })
    const updates = this.#unsavedUpdates.get(name) ?? []
    if (updates.length < MAX_UNSAVED_UPDATES) updates.push(update)
    if (this.#unsavedUpdates.size < MAX_UNSAVED_RECORDS) this.#unsavedUpdates.set(name, updates)
    this.writer.scheduleFlush()
  }

  listRecords(prefix: string): Promise<Map<string, LearningRecord>> {
    return this.connection.runCommands(async (redis) => {
      const { maxLearningRecords } = this.limits
      const allNames = await redis.zrangebyscore(INDEX_KEY, Date.now(), '+inf', 'LIMIT', 0, maxLearningRecords)
      const names = allNames.filter((name) => name.startsWith(prefix))
      const values = names.length ? await redis.mget(names.map((name) => RECORD_KEY_PREFIX + name)) : []
      const records = names.map(
        (name, index) => [name, getUnexpiredRecord(this.#parseRecord(values[index] ?? ''))] as const,
      )
      return new Map(records.filter(([, record]) => record !== EMPTY_RECORD))
    })
  }

  #getCacheEntry(name: string): CacheEntry {
    return this.#cache.get(name) ?? EMPTY_CACHE_ENTRY
  }

  /** An invalid value parses as `EMPTY_RECORD`, and the next update overwrites it. */
  #parseRecord(text: string): LearningRecord {
    if (!text) return EMPTY_RECORD
    const { data } = learningRecordSchema.safeParse(parseJson(text))
    if (!data)
      this.connection.listener.onError(
        new Error(`a key under ${RECORD_KEY_PREFIX} contains an invalid learning record`),
      )
    return data ?? EMPTY_RECORD
  }

  /** Caches `storedBytes`, and reapplies the unsaved updates to it. */
  #rebaseRecord(name: string, storedBytes: Buffer): void {
    const storedRecord = this.#parseRecord(storedBytes.toString())
    const record = (this.#unsavedUpdates.get(name) ?? []).reduce(
      (before, update) => update(getUnexpiredRecord(before)),
      storedRecord,
    )
    // Copied, so that the cache does not retain the whole network buffer.
    this.#cache.set(name, { storedBytes: Buffer.alloc(storedBytes.length, storedBytes), record })
  }

  async #saveAllRecords(): Promise<number> {
    const saveEntry = ([name, updates]: [string, RecordUpdate[]]) =>
      this.connection
        .runCommands((redis) => this.#saveRecord(redis, name, updates))
        .catch(() => this.#unsavedUpdates.delete(name))
    await Promise.all([...this.#unsavedUpdates].map(saveEntry))
    if (this.#unsavedUpdates.size) this.writer.scheduleFlush()
    return FLUSH_DELAY_MS
  }

  async #saveRecord(redis: Redis, name: string, updates: RecordUpdate[]): Promise<void> {
    if (!this.#cache.has(name)) this.#rebaseRecord(name, EMPTY_CACHE_ENTRY.storedBytes)
    const { storedBytes, record } = this.#getCacheEntry(name)
    const now = Date.now()
    const ttlMs = Math.ceil(record.expiresAt - now)
    const value = Buffer.from(ttlMs > 0 ? JSON.stringify(record) : '')
    const updateCount = updates.length
    const args = [
      RECORD_KEY_PREFIX + name,
      INDEX_KEY,
      name,
      storedBytes,
      value,
      ttlMs,
      now,
      this.limits.maxLearningRecords,
    ]
    const conflictingBytes = (await redis.callBuffer('EVAL', COMPARE_AND_SWAP_SCRIPT, 2, ...args)) as Buffer | null
    if (!conflictingBytes) updates.splice(0, updateCount)
    if (!updates.length) this.#unsavedUpdates.delete(name)
    this.#rebaseRecord(name, conflictingBytes ?? value)
  }
}
