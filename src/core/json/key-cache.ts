// Cache of decoded object keys. The same few keys occur in every body, and a lookup is cheaper than decoding.

const SLOT_COUNT = 256
const CACHEABLE_KEY = /^\w{1,32}$/
const cachedKeys = new Array<string>(SLOT_COUNT).fill('')

function matchesBytes(key: string, source: Buffer, start: number, end: number): boolean {
  if (key.length !== end - start) return false
  for (let index = 0; index < key.length; index++) if (key.charCodeAt(index) !== source[start + index]) return false
  return true
}

/** Decodes the key in the byte range from `start` to `end`, which excludes the quotes. */
export function decodeKey(source: Buffer, start: number, end: number): string {
  const slot = (31 * (source[start] ?? 0) + 7 * (source[end - 1] ?? 0) + end - start) % SLOT_COUNT
  const cachedKey = cachedKeys[slot] ?? ''
  if (matchesBytes(cachedKey, source, start, end)) return cachedKey
  const key: string = JSON.parse(source.toString('utf8', start - 1, end + 1))
  if (CACHEABLE_KEY.test(key)) cachedKeys[slot] = key
  return key
}
