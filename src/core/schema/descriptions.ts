import { isJsonObject } from '../json/plain.js'
import { quoteValue, truncateText } from '../json/quote.js'
import { getAllowedTypes, getConjuncts, getEnumValues, getRequiredNames } from './introspection.js'
import { ANY_TYPE, getTypeNames, type SchemaNode, type TYPE } from './schema-node.js'

/** Like `quoteValue`, but stops traversing `value` at `maxLength` characters and supports bigints. */
export function formatValue(value: unknown, maxLength = 60): string {
  if (typeof value === 'string') return truncateText(quoteValue(value, maxLength), maxLength + 10)
  if (typeof value !== 'object' || value === null) return truncateText(String(value), maxLength)
  let text = ''
  for (const key in value) {
    if (text.length >= maxLength) break
    text += `${text && ','}${isJsonObject(value) ? `${quoteValue(key, maxLength)}:` : ''}`
    const remainingLength = maxLength - text.length - 1
    text += remainingLength > 1 ? formatValue((value as Record<string, unknown>)[key], remainingLength) : '…'
  }
  return truncateText(isJsonObject(value) ? `{${text}}` : `[${text}]`, maxLength)
}

/** Lists as many `values` as fit in `maxLength` characters, then the count of omitted values. */
export function formatValueList(values: readonly unknown[], maxLength = 200): string {
  const formattedValues: string[] = []
  let remainingLength = maxLength
  for (const value of values) {
    const text = formatValue(value)
    remainingLength -= text.length + 2
    if (remainingLength < 0 && formattedValues.length > 0) break
    formattedValues.push(text)
  }
  const omittedCount = values.length - formattedValues.length
  return formattedValues.join(', ') + (omittedCount > 0 ? ` (and ${omittedCount} more)` : '')
}

export const formatCount = (count: number, singular: string, pluralForm = `${singular}s`): string =>
  `${count} ${count === 1 ? singular : pluralForm}`

/** Returns text such as "at least 2 items", or an empty string if there is no bound. */
export function describeSize(
  min: number | undefined,
  max: number | undefined,
  singular: string,
  pluralForm?: string,
): string {
  if (max === undefined) return min ? `at least ${formatCount(min, singular, pluralForm)}` : ''
  if (min === max) return `exactly ${formatCount(max, singular, pluralForm)}`
  return `${min ? `${min} to` : 'at most'} ${formatCount(max, singular, pluralForm)}`
}

export function describeRange({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }: SchemaNode): string {
  const bounds = Object.entries({
    'at least': minimum,
    'greater than': exclusiveMinimum,
    'at most': maximum,
    'less than': exclusiveMaximum,
  })
  return bounds.flatMap(([comparison, bound]) => (bound === undefined ? [] : `${comparison} ${bound}`)).join(' and ')
}

const TYPE_NOUNS = {
  string: 'a string',
  integer: 'an integer',
  number: 'a number',
  boolean: 'a boolean (true or false)',
  array: 'an array',
  object: 'an object',
  null: 'null',
}
const MAX_DESCRIBED_ALTERNATIVES = 8

/** Describes the values that any of `alternatives` allows, as text that follows "must be". */
export function describeAlternatives(alternatives: readonly SchemaNode[], depth = 0): string {
  if (alternatives.every((alternative) => getEnumValues(alternative))) {
    const values = [...new Set(alternatives.flatMap((alternative) => getEnumValues(alternative)))]
    if (values.length === 0) return 'left out'
    return values.length === 1 ? formatValue(values[0]) : `one of ${formatValueList(values, depth ? 100 : 200)}`
  }
  const descriptions = alternatives.slice(0, MAX_DESCRIBED_ALTERNATIVES).map((node) => describeNode(node, depth))
  if (alternatives.length > MAX_DESCRIBED_ALTERNATIVES) descriptions.push('another form that the schema allows')
  return [...new Set(descriptions)].join(', or ')
}

function describeNode(node: SchemaNode, depth: number): string {
  if (getEnumValues(node)) return describeAlternatives([node], depth + 1)
  const conjuncts = getConjuncts(node)
  const types = getAllowedTypes(node)
  const union = conjuncts.find((conjunct) => conjunct.unions.length > 0)?.unions[0]
  if (union && depth < 2 && conjuncts.every((conjunct) => conjunct.types === ANY_TYPE))
    return describeAlternatives(union.branches, depth + 1)
  if (types === 0) return 'left out'
  const findTypeDescription = (name: keyof typeof TYPE) =>
    conjuncts.map((conjunct) => describeTypeConstraint(name, conjunct, node, depth)).find(Boolean)
  const names = getTypeNames(types)
  // Without `type`, the described types are inferred from the other keywords.
  const describedTypes = types === ANY_TYPE ? names.filter(findTypeDescription) : names
  return describedTypes.map((name) => findTypeDescription(name) ?? TYPE_NOUNS[name]).join(' or ') || 'any value'
}

/** The noun for the type `name` with the main constraint of `conjunct`, or undefined if `conjunct` has none. */
function describeTypeConstraint(
  name: keyof typeof TYPE,
  conjunct: SchemaNode,
  node: SchemaNode,
  depth: number,
): string | undefined {
  const noun = TYPE_NOUNS[name]
  if (name === 'integer' || name === 'number') {
    const range = describeRange(conjunct) || (conjunct.multipleOf && `a multiple of ${conjunct.multipleOf}`)
    return range ? `${noun} that is ${range}` : undefined
  }
  if (name === 'string') {
    if (conjunct.format) return `a string holding ${conjunct.format.description}`
    if (conjunct.pattern) return `a string matching ${truncateText(conjunct.pattern.source, 80)}`
    const size = describeSize(conjunct.minLength, conjunct.maxLength, 'character')
    return size ? `a string of ${size}` : undefined
  }
  if (name === 'array') {
    const size = describeSize(conjunct.minItems, conjunct.maxItems, 'item')
    const itemDescription =
      depth < 2 &&
      conjunct.prefixItems.length === 0 &&
      conjunct.items &&
      describeAlternatives([conjunct.items], depth + 1)
    return size || itemDescription
      ? `${noun}${size && ` of ${size}`}${itemDescription ? ` in which each item is ${itemDescription}` : ''}`
      : undefined
  }
  if (name !== 'object') return undefined
  const keys = getRequiredNames(node).length > 0 ? getRequiredNames(node) : [...conjunct.properties.keys()]
  return keys.length > 0 ? `${noun} with ${formatValueList(keys, 80)}` : undefined
}
