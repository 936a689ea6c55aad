// Reads and edits JSON values at a route's `name_at` and `input_at` pointers.
import { findMatchingName } from '../fix/name-matching.js'
import type { LosslessValue } from '../json/lossless.js'
import { isJsonObject } from '../json/plain.js'
import { RawJson } from '../json/raw.js'
import type { PathSegments } from '../schema/pointer.js'

/** Accepts plain, lossless and raw JSON values. */
function getChild(value: unknown, key: string): unknown {
  if (value instanceof RawJson) return getChild(value.isArray ? value.items : value.fields, key)
  if (value instanceof Map) return value.get(key)
  if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined
}

export const getValueAtPath = (root: unknown, path: PathSegments) => path.reduce(getChild, root)

/** Returns every path that `pattern` matches. A `*` at a non-array is not expanded, so that path has no value. */
export function expandPattern(value: unknown, pattern: PathSegments): PathSegments[] {
  const [key, ...rest] = pattern
  if (key === undefined) return [[]]
  if (key === '*' && !Array.isArray(value)) return [pattern]
  const keys = key === '*' && Array.isArray(value) ? value.map((_, index) => String(index)) : [key]
  return keys.flatMap((childKey) => expandPattern(getChild(value, childKey), rest).map((path) => [childKey, ...path]))
}

export function setValueAtPath(root: LosslessValue, path: PathSegments, value: LosslessValue): void {
  const key = path.at(-1) ?? ''
  const parent = getValueAtPath(root, path.slice(0, -1))
  if (parent instanceof Map) parent.set(key, value)
  else if (Array.isArray(parent)) parent[Number(key)] = value
}

/** Renames keys along `path` that differ only in case or separators. Returns whether any was renamed. */
export function fixKeyNames(root: LosslessValue, path: PathSegments): boolean {
  let isRenamed = false
  let parent: unknown = root
  for (const key of path) {
    if (parent instanceof Map && !parent.has(key)) {
      const [actualKey, secondMatch] = [...parent.keys()].filter((childKey) => findMatchingName(childKey, [key]))
      if (actualKey !== undefined && secondMatch === undefined) {
        parent.set(key, parent.get(actualKey)).delete(actualKey)
        isRenamed = true
      }
    }
    parent = getChild(parent, key)
  }
  return isRenamed
}
