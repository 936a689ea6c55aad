import { createMemoryStore } from '../../../src/adapters/store/memory/store.js'
import { createRedisStore } from '../../../src/adapters/store/redis/store.js'
import { DEFAULT_STORE_LIMITS } from '../../../src/adapters/store/store.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'

async function prepareStore(t, store) {
  t.teardown(() => store.close())
  await store.waitUntilReady()
  return store
}

/** Opens another store on `redis`. Its `errors` property collects the reported error messages. */
export function connectReplica(t, redis, limits?) {
  const errors = []
  const listener = { onConnect() {}, onError: (error) => errors.push(error.message) }
  return prepareStore(
    t,
    Object.assign(createRedisStore(redis.url, listener, { ...DEFAULT_STORE_LIMITS, ...limits }), { errors }),
  )
}

export const STORES = [
  {
    name: 'memory',
    options: {},
    openStore: (t, limits?) => prepareStore(t, createMemoryStore({ ...DEFAULT_STORE_LIMITS, ...limits })),
  },
  {
    name: 'Redis',
    options: REQUIRES_REDIS,
    openStore: async (t, limits?) => connectReplica(t, await startRedis(t), limits),
  },
]

/** An update that appends an outcome window, whose id serves as a marker. */
export function createMarkerUpdate(id, ttlMs = 60_000) {
  const expiresAt = Date.now() + ttlMs
  return (record) => ({ ...record, tallies: [...record.tallies, { id, turns: '0' }], expiresAt })
}

export const getMarkers = (record) => record?.tallies.map(({ id }) => id) ?? []
export const buildEntry = (id, detail: any = `detail of ${id}`) => ({ id, summary: `summary of ${id}`, detail })
export const getEntryIds = ({ entries }) => entries.map(({ id }) => id)
