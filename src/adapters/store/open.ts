import { createMemoryStore } from './memory/store.js'
import type { ConnectionListener } from './redis/connection.js'
import { createRedisStore } from './redis/store.js'
import type { Store } from './store.js'

export const openStore = (redisUrl: string | undefined, listener: ConnectionListener): Store =>
  redisUrl ? createRedisStore(redisUrl, listener) : createMemoryStore()
