import { DEFAULT_STORE_LIMITS, type Store } from '../store.js'
import { MemoryItemStore } from './item-store.js'
import { MemoryLearningRecordStore } from './learning-records.js'
import { MemoryRateLimiter } from './rate-limiter.js'
import { MemoryRequestLog } from './request-log.js'
import { MemorySpendStore } from './spend-store.js'

export function createMemoryStore(limits = DEFAULT_STORE_LIMITS): Store {
  const requestLog = new MemoryRequestLog(limits)
  return {
    requestLog,
    learningRecords: new MemoryLearningRecordStore(limits),
    rateLimiter: new MemoryRateLimiter(),
    itemStore: new MemoryItemStore(limits),
    spendStore: new MemorySpendStore(),
    waitUntilReady: async () => {},
    close: async () => requestLog.close(),
  }
}
