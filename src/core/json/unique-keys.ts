// JSON.parse hides a repeated key. Comparing key counts finds one without building a second tree.
import { MAX_DEPTH } from './lossless.js'

const BACKSLASH = 92
const SPACE = 32

/** NaN when the value is nested too deeply. */
function countKeys(value: unknown, depth: number): number {
  if (typeof value !== 'object' || value === null) return 0
  if (depth >= MAX_DEPTH) return Number.NaN
  const isArray = Array.isArray(value)
  const children: unknown[] = isArray ? value : Object.values(value)
  let count = isArray ? 0 : children.length
  for (const child of children) count += countKeys(child, depth + 1)
  return count
}

/** The number of colons that follow a quote: every key, and any such colon inside a string. */
function countQuotedColons(text: string): number {
  let count = 0
  for (let colon = text.indexOf(':'); colon > 0; colon = text.indexOf(':', colon + 1)) {
    let index = colon - 1
    while (text.charCodeAt(index) <= SPACE) index--
    if (text[index] === '"') count++
  }
  return count
}

/** The number of colons outside strings. Exact, but slower than `countQuotedColons`. */
function countMemberColons(text: string): number {
  let count = 0
  let isInString = false
  for (let index = 0; index < text.length; index++) {
    if (text.charCodeAt(index) === BACKSLASH) index++
    else if (text[index] === '"') isInString = !isInString
    else if (text[index] === ':' && !isInString) count++
  }
  return count
}

/** Whether the valid JSON `text`, parsed as `value`, repeats no key in any object and is within `MAX_DEPTH`. */
export function hasUniqueKeys(text: string, value: unknown): boolean {
  const keyCount = countKeys(value, 0)
  return keyCount === countQuotedColons(text) || keyCount === countMemberColons(text)
}
