// Finds a complete JSON object inside text that adds nothing to it.
import { parseJson } from '../../json/plain.js'
import type { FixName } from '../names.js'

const MAX_COMPARISONS_PER_CHARACTER = 4

/** Returns the last of several concatenated snapshots, each of which is a prefix of the next. */
function findFinalSnapshot(text: string): string | undefined {
  let remainingComparisons = MAX_COMPARISONS_PER_CHARACTER * text.length
  let start = 0
  let firstLength = 0
  let canBeNested = true
  for (let end = text.indexOf('{', 1); end > 0 && 2 * end - start <= text.length; ) {
    let length = 0
    while (start + length < end && text[start + length] === text[end + length]) length++
    remainingComparisons -= length
    if (remainingComparisons < 0) return undefined
    if (start + length < end) {
      end = text.indexOf('{', end + 1)
      continue
    }
    // `{"a":{"a":1}` may be a nested object that lacks its closer.
    canBeNested &&= /[:,[]$/.test(text.slice(start, end).trimEnd())
    firstLength ||= length
    start = end
    end = text.indexOf('{', end + length)
  }
  // Snapshots of equal length are a `repeated_value`.
  return canBeNested || firstLength >= text.slice(start).trimEnd().length ? undefined : text.slice(start)
}

/** Returns the strict JSON in `text`, which is not valid JSON itself, and the fix that extracts it. */
export function removeRedundantText(text: string): [string, FixName] | undefined {
  const trimmed = text.trim()
  if (!trimmed.startsWith('{')) return undefined
  // Further doubled braces inside a string may be either escaped or literal.
  const hasDoubledBraces = trimmed.lastIndexOf('{{') === 0 && trimmed.endsWith('}}')
  if (hasDoubledBraces && parseJson(trimmed.slice(1, -1)) !== undefined) return [trimmed.slice(1, -1), 'doubled_braces']
  const snapshot = findFinalSnapshot(text)
  return snapshot && parseJson(snapshot) !== undefined ? [snapshot, 'cumulative_deltas'] : undefined
}
