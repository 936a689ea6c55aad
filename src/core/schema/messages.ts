import { isJsonObject, type JsonObject } from '../json/plain.js'
import { truncateText } from '../json/quote.js'
import { type AssertionKeyword, countCharacters } from './assertions.js'
import {
  describeAlternatives,
  describeRange,
  describeSize,
  formatCount,
  formatValue,
  formatValueList,
} from './descriptions.js'
import { findPropertyNode, getAllowedTypes, getConjuncts, getEnumValues } from './introspection.js'
import { getValueType, type SchemaNode, TYPE } from './schema-node.js'
import { StepBudget } from './step-budget.js'
import { formatLocation, type ValueLocation } from './value-location.js'
import { findDuplicateIndexes } from './values.js'
import type { Violation } from './violation.js'

type NodeFailureReason = Exclude<AssertionKeyword, 'type' | 'enum'> | 'pattern' | 'contains' | 'propertyNames' | 'not'

export type KeywordFailure =
  | { reason: NodeFailureReason; node: SchemaNode }
  | { reason: 'mismatch' | 'multipleMatches'; alternatives: readonly SchemaNode[] }
  | { reason: 'missing'; requiredBy?: string; alternatives?: readonly SchemaNode[] }
  | { reason: 'forbidden'; node: SchemaNode; names: { keys(): Iterable<string> } }
  | { reason: 'extraItems'; maxItems: number }
  | { reason: 'schema' }

interface MessageParts {
  kind: string
  /** Describes the actual value, after its location. It may quote the response. */
  actual: string
  /** The instruction to the model. It quotes only the schema. */
  rule: string
}

const MAX_MESSAGE_LENGTH = 400

/** Builds one violation for all `locations` of `failure`. `isCountExact` is false if collection stopped early. */
export function buildViolation(
  failure: KeywordFailure,
  locations: readonly ValueLocation[],
  isCountExact: boolean,
): Violation {
  const [location, ...repeats] = locations as [ValueLocation, ...ValueLocation[]]
  const { kind, actual, rule } = describeFailure(failure, location)
  const prefix = `${formatLocation(location).replace(/^the/, 'The')} ${actual}. `
  const omittedText = repeats.length > 2 ? ` and ${isCountExact ? '' : 'at least '}${repeats.length - 2} more` : ''
  const suffix =
    repeats.length > 0
      ? ` Do the same for ${truncateText(repeats.slice(0, 2).map(formatLocation).join(', '), 70)}${omittedText}.`
      : ''
  const message = prefix + truncateText(rule, MAX_MESSAGE_LENGTH - prefix.length - suffix.length) + suffix
  const { path, pathPattern } = location
  return { kind, path, message, pathPattern, rule: truncateText(rule, MAX_MESSAGE_LENGTH) }
}

function describeFailure(failure: KeywordFailure, location: ValueLocation): MessageParts {
  const { value } = location
  const actual = `is ${formatValue(value)}`
  switch (failure.reason) {
    case 'mismatch':
      return describeMismatch(failure.alternatives, value)
    case 'missing':
      return describeMissingProperty(failure.alternatives, failure.requiredBy, location)
    case 'forbidden':
      return describeForbiddenProperty(failure.node, failure.names.keys(), value)
    case 'range':
      return { kind: 'out_of_range', actual, rule: `It must be ${describeRange(failure.node)}.` }
    case 'multipleOf':
      return { kind: 'out_of_range', actual, rule: `It must be a multiple of ${failure.node.multipleOf}.` }
    case 'length':
      return {
        kind: 'wrong_length',
        actual: `${actual}, which has ${formatCount(countCharacters(value as string), 'character')}`,
        rule: `It must have ${describeSize(failure.node.minLength, failure.node.maxLength, 'character')}.`,
      }
    case 'format':
      return { kind: 'invalid_format', actual, rule: `It must be ${failure.node.format?.description}.` }
    case 'pattern': {
      const rule = `It must match the regular expression ${truncateText(failure.node.pattern?.source ?? '', 160)}`
      return { kind: 'pattern_mismatch', actual, rule: rule + formatDescription(location.node) }
    }
    case 'count':
      return describeCountMismatch(failure.node, value as JsonObject | unknown[])
    case 'extraItems':
      return {
        kind: 'wrong_length',
        actual: `has ${formatCount((value as unknown[]).length, 'item')}`,
        rule: `It must have at most ${formatCount(failure.maxItems, 'item')}.`,
      }
    case 'uniqueItems':
      return describeDuplicate(value as unknown[])
    case 'contains': {
      const { contains, minContains = 1, maxContains } = failure.node
      const size = describeSize(minContains, maxContains, 'item that is', 'items that are')
      const rule = `It must have ${size} ${describeAlternatives(contains ? [contains] : [])}.`
      return { kind: 'schema_mismatch', actual, rule }
    }
    case 'propertyNames':
      return {
        kind: 'unknown_property',
        actual: 'has a name that is not allowed',
        rule: `Each property name here must be ${describeAlternatives([failure.node])}.`,
      }
    case 'not':
      return { kind: 'schema_mismatch', actual, rule: describeNegation(failure.node, value) }
    case 'multipleMatches':
      return {
        kind: 'schema_mismatch',
        actual: `${actual}, which fits several forms at once`,
        rule: `It must fit only one of these: ${describeAlternatives(failure.alternatives)}.`,
      }
    case 'schema':
      return { kind: 'schema_mismatch', actual, rule: 'It must match the schema.' }
  }
}

function describeMismatch(alternatives: readonly SchemaNode[], value: unknown): MessageParts {
  const rule = `It must be ${describeAlternatives(alternatives)}.`
  const actual = `is ${formatValue(value)}`
  const types = alternatives.reduce((combined, alternative) => combined | getAllowedTypes(alternative), 0)
  if (types === 0) return { kind: 'schema_mismatch', actual, rule: 'No value is allowed here.' }
  if (alternatives.every((alternative) => getEnumValues(alternative))) return { kind: 'invalid_enum', actual, rule }
  if (types & getValueType(value)) return { kind: 'schema_mismatch', actual, rule }
  const noun = value === null || typeof value === 'boolean' ? '' : `the ${getTypeNoun(value)} `
  return { kind: 'wrong_type', actual: `is ${noun}${formatValue(value)}`, rule: rule + getTypeHint(types, value) }
}

function getTypeHint(types: number, value: unknown): string {
  if (typeof value !== 'string') return ''
  const expectedTypes = types & ~TYPE.null
  if (expectedTypes === TYPE.array)
    return ' Write it in square brackets, with commas between the items and no quotes around it.'
  const isNumber = expectedTypes === TYPE.number || expectedTypes === TYPE.integer
  return isNumber && /\d/.test(value) ? ' Write only the number, without quotes or units.' : ''
}

function getTypeNoun(value: unknown): string {
  return Array.isArray(value) ? 'array' : typeof value === 'bigint' ? 'number' : typeof value
}

function describeMissingProperty(
  discriminatorNodes: readonly SchemaNode[] | undefined,
  requiredBy: string | undefined,
  location: ValueLocation,
): MessageParts {
  // `location.node` requires the property, but another conjunct of the parent may declare it.
  const key = String(location.key)
  const property =
    findPropertyNode(location.node, key) ?? (location.parent && findPropertyNode(location.parent.node, key))
  const alternatives = discriminatorNodes ?? (property && [property])
  const conditionText = requiredBy === undefined ? '' : ` whenever ${formatValue(requiredBy)} is given`
  const valueText = alternatives ? `: ${describeAlternatives(alternatives)}` : ''
  const rule = `Add the required property ${formatValue(key)}${conditionText}${valueText}${property && !discriminatorNodes ? formatDescription(property) : ''}.`
  return { kind: 'missing_property', actual: 'is missing', rule }
}

function describeForbiddenProperty(node: SchemaNode, names: Iterable<string>, value: unknown): MessageParts {
  const allowedNames = [...names].filter((name) => node.properties.get(name)?.types !== 0)
  const allowedTexts = [
    ...(allowedNames.length > 0 ? [formatValueList(allowedNames)] : []),
    ...node.patternProperties.flatMap(([{ source }, { types }]) =>
      types ? `names matching ${truncateText(source, 60)}` : [],
    ),
  ]
  const isClosed = (node.additionalProperties ?? node.unevaluatedProperties)?.types === 0
  const rule =
    allowedTexts.length > 0
      ? `Remove or rename it. The only properties allowed here are ${allowedTexts.join(', and ')}.`
      : 'Remove it. No properties are allowed here.'
  return {
    kind: 'unknown_property',
    actual: `(set to ${formatValue(value, 30)}) is not an allowed property`,
    rule: isClosed ? rule : 'Remove it.',
  }
}

function describeCountMismatch(node: SchemaNode, value: JsonObject | unknown[]): MessageParts {
  const [size, min, max, singular, pluralForm] = Array.isArray(value)
    ? [value.length, node.minItems, node.maxItems, 'item', 'items']
    : [Object.keys(value).length, node.minProperties, node.maxProperties, 'property', 'properties']
  const rule = `It must have ${describeSize(min, max, singular, pluralForm)}.`
  return { kind: 'wrong_length', actual: `has ${formatCount(size, singular, pluralForm)}`, rule }
}

function describeDuplicate(items: unknown[]): MessageParts {
  const budget = new StepBudget()
  budget.reset(items)
  const [first, second] = findDuplicateIndexes(items, budget) ?? [0, 0]
  const actual = `has ${formatValue(items[first])} twice, at [${first}] and [${second}]`
  return { kind: 'duplicate_item', actual, rule: 'Each item may appear only once, so remove the repeats.' }
}

function describeNegation(node: SchemaNode, value: unknown): string {
  if (isJsonObject(value) && node.required.length > 0 && node.properties.size === 0) {
    return `It must not have ${formatValueList(node.required)}${node.required.length > 1 ? ' together' : ''}.`
  }
  const forbidden = describeAlternatives([node])
  return forbidden === 'any value'
    ? 'The schema forbids that here, so change it or leave it out.'
    : `It must not be ${forbidden}.`
}

/** The truncated `description` of `node` in parentheses, or an empty string. */
function formatDescription(node: SchemaNode): string {
  const description = getConjuncts(node).find((conjunct) => conjunct.description)?.description
  if (!description) return ''
  return ` (${truncateText(description.slice(0, 400).replace(/\s+/g, ' ').trim(), 120).replace(/\.$/, '')})`
}
