import { LosslessNumber, type LosslessValue } from '../../json/lossless.js'

/** Deep equality that compares numbers by their source text and ignores key order. */
export function isEqualValue(left: LosslessValue, right: LosslessValue | undefined): boolean {
  if (left instanceof LosslessNumber) return right instanceof LosslessNumber && left.text === right.text
  if (Array.isArray(left))
    return (
      Array.isArray(right) &&
      left.length === right.length &&
      left.every((item, index) => isEqualValue(item, right[index]))
    )
  if (!(left instanceof Map)) return left === right
  if (!(right instanceof Map) || left.size !== right.size) return false
  for (const [key, item] of left) if (!isEqualValue(item, right.get(key))) return false
  return true
}
