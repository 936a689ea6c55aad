/** Caches the result of `computeValue` per key, until the key is garbage collected. */
export function memoize<Key extends object, T>(computeValue: (key: Key) => T): (key: Key) => T {
  const cache = new WeakMap<Key, T>()
  return (key) => {
    if (!cache.has(key)) cache.set(key, computeValue(key))
    return cache.get(key) as T
  }
}
