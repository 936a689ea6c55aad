import { RawJson } from './raw.js'
import { OPEN_ARRAY, OPEN_OBJECT } from './scanner.js'

const QUOTE = 0x22
const BACKSLASH = 0x5c

/** Returns the index of the quote that opens the string whose closing quote is at `end`. */
function findStringStart(bytes: Buffer, end: number): number {
  let index = bytes.lastIndexOf(QUOTE, end - 1)
  // In valid JSON, every quote inside a string follows a backslash, and an opening quote never does.
  while (bytes[index - 1] === BACKSLASH) index = bytes.lastIndexOf(QUOTE, index - 1)
  return index
}

/** Yields the object and array items of `array`, which must be valid JSON, last first. Earlier bytes are not read. */
export function* iterateItemsInReverse(array: RawJson | undefined): Generator<RawJson> {
  if (!array?.isArray) return
  const { bytes } = array
  let depth = 0
  let end = 0
  for (let index = bytes.length - 1; index > 0; index--) {
    const byte = bytes[index]
    if (byte === QUOTE) index = findStringStart(bytes, index)
    else if (byte === OPEN_OBJECT + 2 || byte === OPEN_ARRAY + 2) {
      if (++depth === 2) end = index + 1
    } else if ((byte === OPEN_OBJECT || byte === OPEN_ARRAY) && --depth === 1) yield new RawJson(bytes, index, end)
  }
}
