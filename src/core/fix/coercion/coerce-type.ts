import { LosslessNumber, type LosslessValue } from '../../json/lossless.js'
import { getAllowedTypes, getEnumValues, getNonEnumTypes, getPropertyNames } from '../../schema/introspection.js'
import { getValueType, type SchemaNode, TYPE } from '../../schema/schema-node.js'
import { parseLiteral } from '../extract-json.js'
import { isWordCaseVariant } from '../letter-case.js'
import type { FixName } from '../names.js'
import {
  type CoercionContext,
  type CoercionResult,
  createUnchangedResult,
  findUniqueResult,
  prependFix,
  type ValuePosition,
} from './context.js'
import { matchEnumValue } from './schema-names.js'

export const NULL_LITERAL = /^\s*(?:null|None)\s*$/
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/
const LITERAL_START = /^\s*[[{("']/
/** "2.000" is two thousand in many locales. */
const GROUPED_THOUSANDS = /^\s*-?[1-9]\d{0,2}\.\d{3}\s*$/
/** Strings that denote exactly one item. Any other string may be a list, or mean "none" in some language. */
const SINGLE_ITEM_PATTERNS = [
  /^https?:\/\/[\w.:-]+(?:\/[\w./%#?=&~-]*)?$/, // URL
  /^[\w.+-]+@[\w-]+(?:\.[\w-]+)+$/, // email address
  /^(?:[.~]{0,2}\/)?(?:\.?[\w-]+\/)*[\w-]{2,}(?:\.[a-z][a-z\d]{0,7}){1,2}$/, // file name
  /^[.~]{0,2}(?:\/[\w.-]+)+\/?$/, // rooted path
  /^[A-Za-z]+[-_]?\d+$/, // identifier
  /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i, // UUID
  /^\d{4}-\d\d-\d\d$/, // date
]
const MAX_SINGLE_ITEM_LENGTH = 2000

export const getLosslessType = (value: LosslessValue): number =>
  getValueType(value instanceof LosslessNumber ? Number(value.text) : value)

export const allowsType = (nodes: readonly SchemaNode[], value: LosslessValue): boolean =>
  nodes.every((node) => getAllowedTypes(node) & getLosslessType(value))

/** Coerces an invalid `value` to another type, or to the enum value of which it is a variant. */
export function coerceType(
  parts: readonly SchemaNode[],
  value: LosslessValue,
  position: ValuePosition,
  context: CoercionContext,
): CoercionResult {
  // A value of an allowed type violates another keyword, and a type change would hide that violation.
  if (value === null || parts.every((part) => getNonEnumTypes(part) & getLosslessType(value)))
    return createUnchangedResult(value)
  const results: CoercionResult[] = []
  if (typeof value === 'string') {
    context.spendSteps(value.length >> 3)
    const enumValue = matchEnumValue(parts, value)
    if (enumValue !== undefined && enumValue !== value && isWordCaseVariant(value, enumValue))
      results.push({ value: enumValue, fixes: ['enum_value'] })
    const parsedResult = coerceStringContent(parts, value, position, context)
    if (parsedResult) results.push(parsedResult)
  } else if (value instanceof LosslessNumber && allowsType(parts, value.text)) {
    results.push({ value: value.text, fixes: ['number_to_string'] })
  }
  const arrayResult = wrapInArray(parts, value, position, context)
  if (arrayResult) results.push(arrayResult)
  const itemsResult = unwrapItems(parts, value, context)
  if (itemsResult) results.push(itemsResult)

  const validResults = results.filter((result) => context.isValid(parts, result.value))
  if (validResults.length > 0) return findUniqueResult(validResults) ?? createUnchangedResult(value)
  // An invalid result of the allowed type, such as 500 for "500", makes the feedback name the remaining violation.
  return (allowsType(parts, value) ? undefined : findUniqueResult(results)) ?? createUnchangedResult(value)
}

/** Parses the number, boolean, JSON or Python literal in `text`, and coerces it. */
function coerceStringContent(
  parts: readonly SchemaNode[],
  text: string,
  position: ValuePosition,
  context: CoercionContext,
): CoercionResult | undefined {
  // Untyped markup has no other way to write 3.125, so there the point is a decimal point if fractions are allowed.
  const allowsFractions = parts.every((part) => (getAllowedTypes(part) & TYPE.number) === TYPE.number)
  if (GROUPED_THOUSANDS.test(text) && !(position === 'untyped' && allowsFractions)) return undefined
  const [value, fix] = parseStringContent(text.trim()) ?? []
  if (value === undefined || !fix) return undefined
  const result = context.coerceValue(parts, value, position === 'untyped' ? 'member' : position)
  if (!allowsType(parts, result.value)) return undefined
  // Inner quotes are removed only if the result is valid. A parsed number is never converted back to a string.
  if (typeof value === 'string' && !context.isValid(parts, result.value)) return undefined
  if (result.fixes.includes('number_to_string') && value instanceof LosslessNumber) return undefined
  if (result.fixes.includes('lone_item') && (value instanceof LosslessNumber || typeof value === 'boolean'))
    return undefined
  return position === 'untyped' ? result : prependFix(fix, result)
}

function parseStringContent(text: string): [LosslessValue | undefined, FixName] | undefined {
  if (JSON_NUMBER.test(text))
    return Number.isFinite(Number(text)) ? [new LosslessNumber(text), 'string_to_number'] : undefined
  if (/^(?:true|false)$/i.test(text)) return [text.toLowerCase() === 'true', 'string_to_boolean']
  if (NULL_LITERAL.test(text)) return [null, 'json_in_string']
  return LITERAL_START.test(text) ? [parseLiteral(text), 'json_in_string'] : undefined
}

/** Wraps `value` in an array if it is a valid item and unambiguously a single one. */
function wrapInArray(
  parts: readonly SchemaNode[],
  value: LosslessValue,
  position: ValuePosition,
  context: CoercionContext,
): CoercionResult | undefined {
  // For an array of arrays, [1, 2] could be one row or two.
  if (position === 'item' || Array.isArray(value) || !allowsType(parts, [])) return undefined
  const nodes = parts.flatMap((part) => part.prefixItems[0] ?? part.items ?? [])
  const item = context.coerceValue(nodes, value, 'item')
  if (item.fixes.includes('number_to_string') || !context.isValid(nodes, item.value)) return undefined
  if (!isSingleItem(nodes, item.value)) return undefined
  const isTypeImplicit = position === 'untyped' && typeof item.value !== 'string'
  return prependFix('lone_item', { value: [item.value], fixes: isTypeImplicit ? [] : item.fixes })
}

/** Reads `{"item": ...}`, which is how a parser of XML arguments represents an array. */
function unwrapItems(
  parts: readonly SchemaNode[],
  value: LosslessValue,
  context: CoercionContext,
): CoercionResult | undefined {
  const inner = value instanceof Map && value.size === 1 ? value.get('item') : undefined
  if (inner === undefined || inner === null || inner === '' || !allowsType(parts, [])) return undefined
  const nodes = parts.flatMap((part) => part.prefixItems[0] ?? part.items ?? [])
  if (nodes.some((node) => getPropertyNames(node).has('item'))) return undefined
  const items = Array.isArray(inner) ? inner : [inner]
  // If the wrapper is a valid item too, `item` may be a key of the data.
  if (context.isValid(nodes, value) && !(items.length && items.every((item) => isSingleItem(nodes, item))))
    return undefined
  const result = context.coerceValue(parts, items, 'member')
  return context.isValid(parts, result.value) ? prependFix('item_wrapper', result) : undefined
}

/** Whether `item` is recognisably one item. `0`, `-1`, `false` and `{}` may mean that there are none. */
function isSingleItem(nodes: readonly SchemaNode[], item: LosslessValue): boolean {
  if (item instanceof LosslessNumber) return Number(item.text) > 0
  if (item instanceof Map) return [...item.keys()].some((key) => nodes.some((node) => getPropertyNames(node).has(key)))
  if (typeof item !== 'string') return false
  if (nodes.some((node) => getEnumValues(node)?.includes(item))) return true
  return item.length <= MAX_SINGLE_ITEM_LENGTH && SINGLE_ITEM_PATTERNS.some((pattern) => pattern.test(item))
}
