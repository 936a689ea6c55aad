import { LRUCache } from 'lru-cache'
import { getEntrySize, type ItemEntry, type ItemStore, type StoreLimits } from '../store.js'

export class MemoryItemStore implements ItemStore {
  #cache: LRUCache<string, ItemEntry> | undefined

  constructor(readonly limits: StoreLimits) {}

  get #entries(): LRUCache<string, ItemEntry> {
    this.#cache ??= new LRUCache({
      maxSize: this.limits.maxItemBytes,
      sizeCalculation: getEntrySize,
      ttl: this.limits.itemTtlMs,
      updateAgeOnGet: true,
    })
    return this.#cache
  }

  async saveEntries(entries: readonly ItemEntry[]): Promise<void> {
    for (const entry of entries) {
      if (this.#entries.get(entry.key)) continue
      // A slice would retain its whole source: a request body, or Node's buffer pool.
      const value = Buffer.allocUnsafeSlow(entry.value.length)
      entry.value.copy(value)
      this.#entries.set(entry.key, { ...entry, value })
    }
  }

  async getChains(keys: readonly string[]): Promise<(Buffer[] | undefined)[]> {
    let remainingBytes = this.limits.maxHistoryBytes
    return keys.map((key) => {
      const values: Buffer[] = []
      for (let nextKey: string | undefined = key; nextKey; ) {
        const entry: ItemEntry | undefined = this.#entries.get(nextKey)
        if (!entry) return undefined
        remainingBytes -= getEntrySize(entry)
        if (remainingBytes < 0) return undefined
        values.push(entry.value)
        nextKey = entry.parentKey
      }
      return values.reverse()
    })
  }

  async deleteEntries(keys: readonly string[]): Promise<void> {
    for (const key of keys) this.#entries.delete(key)
  }
}
