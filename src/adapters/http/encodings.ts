import type { Transform } from 'node:stream'
import zlib from 'node:zlib'

const DECODER_FACTORIES = new Map<string, (() => Transform) | undefined>([
  ['gzip', zlib.createUnzip],
  ['x-gzip', zlib.createUnzip],
  ['deflate', zlib.createUnzip],
  ['br', zlib.createBrotliDecompress],
  // Available from Node 22.15.
  ['zstd', (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
])

export const isEncoded = (encoding: unknown): boolean => Boolean(encoding) && encoding !== 'identity'

/** Returns a decompression stream for a `content-encoding` value, or undefined if it is unsupported. */
export const createDecoder = (encoding: unknown): Transform | undefined =>
  DECODER_FACTORIES.get(String(encoding).toLowerCase())?.()
