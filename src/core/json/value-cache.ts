// Cache of recurring JSON values, such as an agent's `tools`. Comparing bytes is much cheaper than scanning them.
import { crc32 } from 'node:zlib'
import { LRUCache } from 'lru-cache'

const MAX_CACHE_BYTES = 8 * 2 ** 20
const MAX_CACHE_ENTRIES = 512
/** Small, because each recent value is compared with the members of every request. */
const MAX_RECENT_VALUES = 8
/** For a shorter value, scanning is as fast as comparing. */
const MIN_RECENT_VALUE_BYTES = 256
const MAX_RECENT_VALUE_BYTES = MAX_CACHE_BYTES / MAX_RECENT_VALUES

const valueCache = new LRUCache<number, Buffer>({
  max: MAX_CACHE_ENTRIES,
  maxSize: MAX_CACHE_BYTES,
  sizeCalculation: ({ length }) => length,
})
/** The most recent cache hits, which the scanner matches directly. */
let recentValues: Buffer[] = []

/** Returns the cached buffer equal to `bytes`, a complete JSON value. On a miss, caches it and returns undefined. */
export function internValue(bytes: Buffer): Buffer | undefined {
  if (recentValues.includes(bytes)) return bytes
  const key = crc32(bytes)
  const cached = valueCache.get(key)
  if (cached?.equals(bytes)) {
    if (canMatchInScan(cached)) recentValues = [cached, ...recentValues.slice(0, MAX_RECENT_VALUES - 1)]
    return cached
  }
  // Copied, so that the cache does not retain the entire request body.
  valueCache.set(key, Buffer.from(bytes))
  return undefined
}

/** Requires a closing bracket, because a number could be the prefix of a longer number. */
const canMatchInScan = (bytes: Buffer) =>
  bytes.length >= MIN_RECENT_VALUE_BYTES &&
  bytes.length <= MAX_RECENT_VALUE_BYTES &&
  ']}'.includes(String.fromCharCode(bytes.at(-1) ?? 0))

/** Returns the entry of `recentValues` that occurs in `source` at `start`. */
export function findRecentValue(source: Buffer, start: number): Buffer | undefined {
  for (const value of recentValues) {
    const end = start + value.length
    if (source[start] === value[0] && source[end - 1] === value.at(-1) && !value.compare(source, start, end))
      return value
  }
  return undefined
}
