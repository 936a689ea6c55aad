import { setTimeout as sleep } from 'node:timers/promises'
import { DEFAULT_STORE_LIMITS, type Store } from '../store.js'
import { type ConnectionListener, RedisConnection } from './connection.js'
import { RedisItemStore } from './item-store.js'
import { RedisLearningRecordStore } from './learning-records.js'
import { RedisRateLimiter } from './rate-limiter.js'
import { RedisRequestLog } from './request-log.js'
import { RedisSpendStore } from './spend-store.js'

/** The maximum time that Redis may delay startup or shutdown. */
const GRACE_PERIOD_MS = 300

const waitWithinGracePeriod = (promise: Promise<unknown>) =>
  Promise.race([promise, sleep(GRACE_PERIOD_MS, undefined, { ref: false })])

export function createRedisStore(url: string, listener: ConnectionListener, limits = DEFAULT_STORE_LIMITS): Store {
  const connect = () => new RedisConnection(url, listener)
  const connection = connect()
  // The request log and the item store share another connection, so that their large writes do not delay reads of learning records.
  const requestLog = new RedisRequestLog(connect(), limits)
  const learningRecords = new RedisLearningRecordStore(connection, limits)
  const rateLimiter = new RedisRateLimiter(connection, connect)
  const spendStore = new RedisSpendStore(connection)
  const connections = [connection, requestLog.connection]
  const writers = [requestLog.writer, learningRecords.writer, rateLimiter.writer, spendStore.writer]
  return {
    requestLog,
    learningRecords,
    rateLimiter,
    spendStore,
    itemStore: new RedisItemStore(requestLog.connection, limits),
    async waitUntilReady() {
      await waitWithinGracePeriod(Promise.all(connections.map(({ firstConnectAttempt }) => firstConnectAttempt)))
    },
    async close() {
      rateLimiter.stopSync()
      spendStore.stopRetries()
      await waitWithinGracePeriod(Promise.all(writers.map((writer) => writer.flushRemaining())))
      for (const openConnection of connections) openConnection.close()
    },
  }
}
