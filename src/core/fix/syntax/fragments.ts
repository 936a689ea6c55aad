/** Directly after a value: more members or items, or the rest of a string. */
const CONTINUATION =
  /^(?:["'][^\s]|[\s)\]}]*(?:,\s*(?:["'“\d-]|[\w$]+\s*:|(?:true|false|null)\b|$)|["'][^"'\n]{0,80}["']\s*:|:\s*["'[{\d]))/
const CLOSER_ENDS_LINE = /[\]}][ \t,]{0,8}(?:$|<|```)/m
const MAX_SCAN_LENGTH = 400

/** Whether `text`, which follows a value, continues that value. Extracting only the value would lose data. */
export const isValueContinuation = (text: string): boolean => CONTINUATION.test(text.slice(0, MAX_SCAN_LENGTH))

/** Whether `text`, which has no opening brackets, closes a bracket from earlier text. */
export const hasUnmatchedCloser = (text: string): boolean => CLOSER_ENDS_LINE.test(text)

/** Whether `text`, which precedes a value, makes it an entry of a container that has no opening bracket. */
export function isValuePrefix(text: string): boolean {
  return /["']\s*:$|"\s*,$|^[\s\d.,-]+,$/.test(text.trimEnd().slice(-40))
}
