import { isJsonObject } from '../json/plain.js'

/** Integers that a double would round are bigints. `<` and `>` compare a number with a bigint exactly. */
export type Numeric = number | bigint

export const isNumeric = (value: unknown): value is Numeric => typeof value === 'number' || typeof value === 'bigint'

/** Whether digits may have been lost when `value` was parsed. */
export const isRounded = (value: unknown): value is number =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER

/** Integers above 300 digits stay doubles, because parsing a bigint takes superlinear time. */
const LONG_INTEGER = /^-?\d{16,300}$/

export function parseNumeric(text: string): Numeric {
  const value = Number(text)
  return isRounded(value) && LONG_INTEGER.test(text) ? BigInt(text) : value
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** Returns `value`, which was parsed from `text`, with each rounded integer replaced by its exact bigint. */
export function restoreDigits(value: unknown, text: string): unknown {
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (LONG_INTEGER.test(token) ? `"${token}"` : token))
  return quoted.length === text.length ? value : mergeDigits(value, JSON.parse(quoted))
}

function mergeDigits(value: unknown, quoted: unknown): unknown {
  if (typeof value === 'number') return typeof quoted === 'string' ? parseNumeric(quoted) : value
  if (Array.isArray(value) && Array.isArray(quoted)) return value.map((item, index) => mergeDigits(item, quoted[index]))
  if (!isJsonObject(value) || !isJsonObject(quoted)) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mergeDigits(item, quoted[key])]))
}

/** Returns a rounded `bound` as a bigint if it has at most 6 significant digits or is the limit of an integer type. */
export function recoverBoundDigits(bound: Numeric, isInclusive: boolean): Numeric {
  if (!isRounded(bound) || Math.abs(bound) > 1e30) return bound
  if (isInclusive && (bound === 2 ** 63 || bound === 2 ** 64)) return BigInt(bound) - 1n
  if ([2 ** 53, 2 ** 63, 2 ** 64].includes(Math.abs(bound))) return BigInt(bound)
  const [digits, exponent] = toDecimal(bound)
  return /^-?\d{1,6}0*$/.test(String(digits)) ? digits * 10n ** BigInt(exponent) : bound
}

/** Returns -1, 0 or 1. Returns NaN if rounding makes the order unknown, so that no bound rejects `value`. */
export function compareToBound(value: Numeric, bound: Numeric): number {
  if ((isRounded(value) || isRounded(bound)) && Number(value) === Number(bound)) return Number.NaN
  return value < bound ? -1 : value > bound ? 1 : 0
}

/** Uses decimal arithmetic, so 0.07 is a multiple of 0.01. */
export function isMultiple(value: Numeric, divisor: Numeric): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(divisor)) return Number(value) % Number(divisor) === 0
  if (!Number.isFinite(Number(value))) return false
  const [digits, exponent] = toDecimal(value)
  const [divisorDigits, divisorExponent] = toDecimal(divisor)
  const scale = 10n ** BigInt(Math.abs(exponent - divisorExponent))
  return (exponent > divisorExponent ? (digits * scale) % divisorDigits : digits % (divisorDigits * scale)) === 0n
}

function toDecimal(value: Numeric): [digits: bigint, exponent: number] {
  const [mantissa = '', exponent = '0'] = String(value).split('e')
  const [integerPart = '', fraction = ''] = mantissa.split('.')
  return [BigInt(integerPart + fraction), Number(exponent) - fraction.length]
}
