// Replicas synchronise call counts in the background, so `hasCapacity` never waits for Redis.
import { MemoryRateLimiter, MINUTE_MS } from '../memory/rate-limiter.js'
import type { RateLimitedTarget, StoreRateLimiter } from '../store.js'
import { BatchWriter } from './batch-writer.js'
import { KEY_PREFIX, type RedisConnection } from './connection.js'

/** A replica publishes here after a call, which makes the other replicas synchronise immediately. */
const CALLS_CHANNEL = `${KEY_PREFIX}calls`
/** Polling detects expired calls, and recovers from a missed message. */
const POLL_INTERVAL_MS = 500

/** Each key maps a second (Redis's clock) to a call count. Adds ARGV's counts, and returns each key's 60-second sum. */
const SYNC_SCRIPT = `
local second, sums = tonumber(redis.call('TIME')[1]), {}
for index, key in ipairs(KEYS) do
  if ARGV[index] ~= '0' then
    redis.call('HINCRBY', key, second, ARGV[index])
    redis.call('EXPIRE', key, 61)
    redis.pcall('PUBLISH', '${CALLS_CHANNEL}', '')
  end
  local fields = redis.call('HGETALL', key)
  sums[index] = 0
  for field = 1, #fields, 2 do
    if (tonumber(fields[field]) or 0) < second - 60 then redis.call('HDEL', key, fields[field])
    else sums[index] = sums[index] + (tonumber(fields[field + 1]) or 0) end
  end
end
return sums`

interface SharedCount {
  /** The calls of all replicas, as of `syncedAt`. */
  syncedCount: number
  syncedAt: number
  /** This replica's calls that `syncedCount` does not yet include. */
  unsentCount: number
}

export class RedisRateLimiter implements StoreRateLimiter {
  readonly writer = new BatchWriter(() => this.#syncCounts())
  /** Enforces the limit for this process even when Redis is unavailable. */
  readonly #localLimiter = new MemoryRateLimiter()
  #sharedCounts = new Map<string, SharedCount>()
  #pollTimer: NodeJS.Timeout | undefined
  #subscriber: RedisConnection | undefined

  /** `connect` opens the subscriber connection, which is needed only when a target has `maxPerMinute`. */
  constructor(
    readonly connection: RedisConnection,
    readonly connect: () => RedisConnection,
  ) {}

  hasCapacity(target: RateLimitedTarget): boolean {
    if (target.maxPerMinute === undefined) return true
    const sharedCount = this.#sharedCounts.get(target.id)
    const isCurrent = sharedCount && Date.now() - sharedCount.syncedAt < MINUTE_MS
    const totalCount = isCurrent ? sharedCount.syncedCount + sharedCount.unsentCount : 0
    return totalCount < target.maxPerMinute && this.#localLimiter.hasCapacity(target)
  }

  recordCall(target: RateLimitedTarget): void {
    if (target.maxPerMinute === undefined) return
    this.#localLimiter.recordCall(target)
    const sharedCount = this.#sharedCounts.get(target.id)
    if (sharedCount) sharedCount.unsentCount++
    this.writer.scheduleFlush()
  }

  setTargets(targets: readonly RateLimitedTarget[]): void {
    this.#localLimiter.setTargets(targets)
    const ids = targets.filter(({ maxPerMinute }) => maxPerMinute !== undefined).map(({ id }) => id)
    this.#sharedCounts = new Map(
      ids.map((id) => [id, this.#sharedCounts.get(id) ?? { syncedCount: 0, syncedAt: 0, unsentCount: 0 }]),
    )
    if (!ids.length || this.#subscriber) return
    const scheduleSync = () => this.connection.firstConnectAttempt.then(() => this.writer.scheduleFlush())
    this.#pollTimer = setInterval(scheduleSync, POLL_INTERVAL_MS).unref()
    this.#subscriber = this.connect()
    void this.#subscriber.subscribeToChannel(CALLS_CHANNEL, scheduleSync).then(scheduleSync)
  }

  stopSync(): void {
    clearInterval(this.#pollTimer)
    this.#subscriber?.close()
  }

  async #syncCounts(): Promise<number> {
    const pendingSyncs = [...this.#sharedCounts].map(([id, sharedCount]) => ({
      key: `${KEY_PREFIX}calls:${id}`,
      sharedCount,
      sentCount: sharedCount.unsentCount,
    }))
    if (!pendingSyncs.length) return 0
    const values = [...pendingSyncs.map(({ key }) => key), ...pendingSyncs.map(({ sentCount }) => sentCount)]
    const sums = await this.connection
      .runCommands((redis) => redis.eval(SYNC_SCRIPT, pendingSyncs.length, ...values) as Promise<number[]>)
      .catch(() => undefined)
    for (const [index, { sharedCount, sentCount }] of pendingSyncs.entries()) {
      sharedCount.unsentCount -= sentCount
      sharedCount.syncedCount = sums?.[index] ?? sharedCount.syncedCount + sentCount
      if (sums) sharedCount.syncedAt = Date.now()
    }
    return 0
  }
}
