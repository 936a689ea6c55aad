// Each entry is a hash. A sorted set orders the entries by last use, and one hash holds their sizes and the total.
import { setTimeout as sleep } from 'node:timers/promises'
import { ENTRY_OVERHEAD_BYTES, type ItemEntry, type ItemStore, type StoreLimits } from '../store.js'
import { KEY_PREFIX, type RedisConnection } from './connection.js'

/** The client waits for these calls, and a history can be large. */
const TIMEOUT_MS = 1000

/** ARGV starts with the TTL and a byte limit. The clock is the server's, because those of replicas differ. */
const SCRIPT_HEADER = `
local prefix, index, sizes = '${KEY_PREFIX}stored:', KEYS[1], KEYS[2]
local ttl, maxBytes, time = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local function touchEntry(key)
  redis.call('PEXPIRE', prefix .. key, ttl)
  redis.call('PEXPIRE', index, ttl)
  redis.call('PEXPIRE', sizes, ttl)
  redis.pcall('ZADD', index, now, key)
end
local function deleteEntry(key)
  redis.call('DEL', prefix .. key)
  redis.call('ZREM', index, key)
  local size = redis.call('HGET', sizes, key)
  if not size then return end
  redis.call('HDEL', sizes, key)
  redis.call('HINCRBY', sizes, 'total', -size)
end`

const SAVE_SCRIPT = `${SCRIPT_HEADER}
for i = 3, #ARGV, 3 do
  local key, parent, value = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if redis.call('EXISTS', prefix .. key) == 0 then
    local size = #value + ${ENTRY_OVERHEAD_BYTES}
    redis.call('HSET', prefix .. key, 'parent', parent, 'value', value)
    redis.call('HINCRBY', sizes, 'total', size - (redis.call('HGET', sizes, key) or 0))
    redis.call('HSET', sizes, key, size)
  end
  touchEntry(key)
end
redis.call('PEXPIRE', index, ttl)
while true do
  local key, usedAt = unpack(redis.call('ZRANGE', index, 0, 0, 'WITHSCORES'))
  if not key then return redis.call('DEL', sizes) end
  if now - usedAt < ttl and tonumber(redis.call('HGET', sizes, 'total') or 0) <= maxBytes then return end
  deleteEntry(key)
end`

/** Returns each chain from its last entry to its first, or an empty array. */
const READ_SCRIPT = `${SCRIPT_HEADER}
local function readChain(key)
  local values = {}
  while key ~= '' do
    local parent, value = unpack(redis.call('HMGET', prefix .. key, 'parent', 'value'))
    if not parent or not value then return {} end
    maxBytes = maxBytes - #value - ${ENTRY_OVERHEAD_BYTES}
    if maxBytes < 0 then return {} end
    touchEntry(key)
    values[#values + 1], key = value, parent
  end
  return values
end
local chains = {}
for i = 3, #ARGV do chains[i - 2] = readChain(ARGV[i]) end
return chains`

const DELETE_SCRIPT = `${SCRIPT_HEADER}
for i = 3, #ARGV do deleteEntry(ARGV[i]) end`

export class RedisItemStore implements ItemStore {
  constructor(
    readonly connection: RedisConnection,
    readonly limits: StoreLimits,
  ) {}

  async saveEntries(entries: readonly ItemEntry[]): Promise<void> {
    const values = entries.flatMap(({ key, parentKey = '', value }) => [key, parentKey, value])
    await this.#runScript(SAVE_SCRIPT, this.limits.maxItemBytes, values)
  }

  async getChains(keys: readonly string[]): Promise<(Buffer[] | undefined)[]> {
    const chains = (await this.#runScript(READ_SCRIPT, this.limits.maxHistoryBytes, keys)) as Buffer[][]
    return chains.map((values) => (values.length ? values.reverse() : undefined))
  }

  async deleteEntries(keys: readonly string[]): Promise<void> {
    await this.#runScript(DELETE_SCRIPT, 0, keys)
  }

  #runScript(script: string, maxBytes: number, values: readonly (string | Buffer)[]): Promise<unknown> {
    const keys = [`${KEY_PREFIX}stored-index`, `${KEY_PREFIX}stored-sizes`]
    const args = [script, keys.length, ...keys, this.limits.itemTtlMs, maxBytes, ...values]
    const rejectAtTimeout = async () => {
      await sleep(TIMEOUT_MS, undefined, { ref: false })
      throw new Error(`no response within ${TIMEOUT_MS} ms`)
    }
    return this.connection.runCommands((redis) => Promise.race([redis.callBuffer('eval', args), rejectAtTimeout()]))
  }
}
