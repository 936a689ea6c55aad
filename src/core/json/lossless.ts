/** A number stored as its source `text`, a valid JSON number, so that no precision is lost. */
export class LosslessNumber {
  constructor(readonly text: string) {}
}

/** A JSON value that keeps digits, key order and keys such as `__proto__` exactly. */
export type LosslessValue = null | boolean | string | LosslessNumber | LosslessValue[] | LosslessObject
export type LosslessObject = Map<string, LosslessValue>

/** Deeper values are rejected, so that recursion over a value cannot overflow the stack. */
export const MAX_DEPTH = 256

/** Whether the JSON `text` may contain a number that exceeds double precision. */
export const hasLongNumber = (text: string): boolean => /\d{16}/.test(text)

export function cloneLosslessValue(value: LosslessValue): LosslessValue {
  if (Array.isArray(value)) return value.map(cloneLosslessValue)
  return value instanceof Map ? new Map(Array.from(value, ([key, item]) => [key, cloneLosslessValue(item)])) : value
}

export function serializeLosslessJson(value: LosslessValue): string {
  if (value instanceof LosslessNumber) return value.text
  if (Array.isArray(value)) return `[${value.map(serializeLosslessJson).join(',')}]`
  if (!(value instanceof Map)) return JSON.stringify(value)
  let members = ''
  for (const [key, item] of value) members += `${members && ','}${JSON.stringify(key)}:${serializeLosslessJson(item)}`
  return `{${members}}`
}
