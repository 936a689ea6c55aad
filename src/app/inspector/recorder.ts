import { LRUCache } from 'lru-cache'
import { DEFAULT_STORE_LIMITS, type Store } from '../../adapters/store/store.js'
import type { RequestObserver } from '../../core/repair/request-record.js'
import { computeOwnerId } from '../../features/learning/owner.js'
import type { Config } from '../config/config.js'
import { serializeEntry } from './entry.js'

/** More than the log holds, so that a chain is still known after its steps are evicted. */
const MAX_TRACKED_CHAINS = 5 * DEFAULT_STORE_LIMITS.maxLogEntries

/** Creates the observer that appends to the request log. */
export function createRecorder(gateway: { readonly config: Config; readonly store: Store }): RequestObserver {
  // Bounded: only keys in `server.api_keys` pass authentication.
  const ownerByKey = new Map<string, string>()
  const getKeyOwner = (key: string | undefined) => {
    if (!key || !gateway.config.apiKeys.length) return undefined
    if (!ownerByKey.has(key)) ownerByKey.set(key, computeOwnerId(key))
    return ownerByKey.get(key)
  }
  const lastStepIds = new LRUCache<string, string>({ max: MAX_TRACKED_CHAINS })
  /** Returns the id of the previous step. It has the same owner, so whoever reads this step can read that one. */
  const trackStep = (chain: string, owner: string | undefined, id: string) => {
    const key = `${owner} ${chain}`
    const previousStepId = lastStepIds.get(key)
    lastStepIds.set(key, id)
    return previousStepId
  }
  return (record) => {
    // Unauthenticated requests and unknown paths must not evict other entries.
    if (record.api === 'other' && !record.route) return
    const owner = getKeyOwner(record.clientKey)
    const previousStepId = record.chain && trackStep(record.chain, owner, record.id)
    gateway.store.requestLog.appendEntry(serializeEntry(record, gateway.config, owner, previousStepId))
  }
}
