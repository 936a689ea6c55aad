// Finds the ends of JSON values without decoding them. Accepts exactly what JSON.parse does, up to MAX_NESTING_DEPTH.
import { findRecentValue } from './value-cache.js'

export const MAX_NESTING_DEPTH = 1000
/** Caching the ends of shorter values would slow the single scan that most requests need. */
const MIN_CACHED_BYTES = 1024
/** A caller that scans a value again is descending into it, and would scan its children once per level. */
const MIN_RESCAN_CACHED_BYTES = 128

/**
 * Called for each child of the outermost value. Array items have an empty key span. `cached` is set if the child
 * matched an entry of the value cache and was not scanned.
 */
export type ChildVisitor = (keyStart: number, keyEnd: number, start: number, end: number, cached?: Buffer) => void

export const QUOTE = 0x22
const BACKSLASH = 0x5c
export const COMMA = 0x2c
const ZERO = 0x30
const COLON = 0x3a
export const OPEN_OBJECT = 0x7b
export const OPEN_ARRAY = 0x5b
const SCALAR = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/
const FOUR_HEX_DIGITS = /^[\da-f]{4}$/i

const createByteSet = (pattern: RegExp) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))))
const SHORT_ESCAPE_BYTES = createByteSet(/["\\/bfnrt]/)
const DIGIT_BYTES = createByteSet(/\d/)
const SCALAR_BYTES = createByteSet(/[\w.+-]/)

function throwSyntaxError(bytes: Buffer, index: number): never {
  throw new SyntaxError(
    index < bytes.length ? `unexpected character at byte ${index}` : `unexpected end of input at byte ${bytes.length}`,
  )
}

export function skipWhitespace(bytes: Buffer, start: number): number {
  let index = start
  while (index < bytes.length) {
    const byte = bytes[index]
    if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) break
    index++
  }
  return index
}

/** Sets the top bit of a word's first byte that is a quote, a backslash or a control character. */
function findSpecialBytes(word: number): number {
  // With this bit flipped, quotes and control characters are exactly the bytes below 0x21.
  const low = word ^ 0x02020202
  const backslashes = word ^ 0x5c5c5c5c
  return (((low - 0x21212121) | (backslashes - 0x01010101)) & ~word & 0x80808080) | 0
}

/** Scans four bytes at a time, because strings make up most of a request. */
function skipString(bytes: Buffer, words: DataView, start: number): number {
  const lastWordIndex = bytes.length - 4
  let index = start + 1
  for (;;) {
    while (index <= lastWordIndex) {
      const specialMask = findSpecialBytes(words.getInt32(index, true))
      if (specialMask !== 0) {
        index += (31 - Math.clz32(specialMask & -specialMask)) >> 3
        break
      }
      index += 4
    }
    const byte = bytes[index++] ?? 0
    if (byte === QUOTE) return index
    if (byte === BACKSLASH) {
      const escaped = bytes[index++] ?? 0
      if (SHORT_ESCAPE_BYTES[escaped] === 1) continue
      if (escaped !== 0x75 || !FOUR_HEX_DIGITS.test(bytes.toString('latin1', index, index + 4)))
        throwSyntaxError(bytes, index - 1)
    } else if (byte < 0x20) throwSyntaxError(bytes, index - 1)
  }
}

function skipScalar(bytes: Buffer, start: number): number {
  let index = start
  while (DIGIT_BYTES[bytes[index] ?? 0] === 1) index++
  const isInteger =
    index > start && SCALAR_BYTES[bytes[index] ?? 0] !== 1 && (bytes[start] !== ZERO || index === start + 1)
  if (isInteger) return index
  while (SCALAR_BYTES[bytes[index] ?? 0] === 1) index++
  return SCALAR.test(bytes.toString('latin1', start, index)) ? index : throwSyntaxError(bytes, start)
}

export class JsonScanner {
  readonly #words: DataView
  /** The ends of long values by their start. Every enclosing level would otherwise scan them again. */
  #valueEnds: Map<number, number> | undefined
  /** The greatest key of `#valueEnds`, so that a first scan makes no lookup. */
  #lastCachedStart = -1

  constructor(readonly bytes: Buffer) {
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  /** Returns the index after the value at `start`. Throws a SyntaxError if the value is invalid. */
  skipValue(start: number, depth: number, visit?: ChildVisitor): number {
    const { bytes } = this
    const openingByte = bytes[start]
    if (openingByte === QUOTE) return skipString(bytes, this.#words, start)
    if (openingByte !== OPEN_OBJECT && openingByte !== OPEN_ARRAY) return skipScalar(bytes, start)
    if (depth >= MAX_NESTING_DEPTH) throw new SyntaxError(`nested more than ${MAX_NESTING_DEPTH} levels deep`)

    const closingByte = openingByte + 2
    let index = skipWhitespace(bytes, start + 1)
    if (bytes[index] === closingByte) return index + 1
    for (;;) {
      const keyStart = index
      let keyEnd = index
      if (openingByte === OPEN_OBJECT) {
        if (bytes[index] !== QUOTE) throwSyntaxError(bytes, index)
        keyEnd = skipString(bytes, this.#words, index)
        index = skipWhitespace(bytes, keyEnd)
        if (bytes[index] !== COLON) throwSyntaxError(bytes, index)
        index = skipWhitespace(bytes, index + 1)
      }
      const cached = visit && openingByte === OPEN_OBJECT ? findRecentValue(bytes, index) : undefined
      const end = cached ? index + cached.length : this.#skipChild(index, depth + 1)
      visit?.(keyStart, keyEnd, index, end, cached)
      index = skipWhitespace(bytes, end)
      if (bytes[index] === closingByte) return index + 1
      if (bytes[index] !== COMMA) throwSyntaxError(bytes, index)
      index = skipWhitespace(bytes, index + 1)
    }
  }

  #skipChild(start: number, depth: number): number {
    const isRescan = start <= this.#lastCachedStart
    const cachedEnd = isRescan && this.#valueEnds?.get(start)
    if (cachedEnd) return cachedEnd
    const end = this.skipValue(start, depth)
    if (end - start < (isRescan ? MIN_RESCAN_CACHED_BYTES : MIN_CACHED_BYTES)) return end
    this.#valueEnds ??= new Map()
    this.#valueEnds.set(start, end)
    this.#lastCachedStart = Math.max(this.#lastCachedStart, start)
    return end
  }
}
