import { isJsonObject, type JsonObject } from '../json/plain.js'
import { compareToBound, isMultiple, isNumeric, type Numeric } from './numbers.js'
import { getValueType, type SchemaNode } from './schema-node.js'
import type { StepBudget } from './step-budget.js'
import { findDuplicateIndexes } from './values.js'

/** The keywords that need no subschema and whose result is never `UNKNOWN`. */
export type AssertionKeyword = 'type' | 'enum' | 'range' | 'multipleOf' | 'length' | 'format' | 'count' | 'uniqueItems'

export function findFailedAssertion(
  node: SchemaNode,
  value: unknown,
  budget: StepBudget,
): AssertionKeyword | undefined {
  if (!(node.types & getValueType(value))) return 'type'
  if (node.enumValues) {
    budget.recordIfRounded(value)
    if (!node.enumValues.has(value, budget)) return 'enum'
  }
  if (typeof value === 'string') return findFailedStringAssertion(node, value, budget)
  if (isNumeric(value)) return findFailedNumberAssertion(node, value, budget)
  if (isJsonObject(value)) return hasValidPropertyCount(node, value, budget) ? undefined : 'count'
  if (!Array.isArray(value)) return undefined
  if (!isInRange(value.length, node.minItems, node.maxItems)) return 'count'
  return node.uniqueItems && findDuplicateIndexes(value, budget) ? 'uniqueItems' : undefined
}

export const isInRange = (size: number, min = 0, max = size): boolean => size >= min && size <= max

function findFailedNumberAssertion(node: SchemaNode, value: Numeric, budget: StepBudget): AssertionKeyword | undefined {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = node
  if ((minimum ?? maximum ?? exclusiveMinimum ?? exclusiveMaximum ?? multipleOf) === undefined) return undefined
  budget.recordIfRounded(value)
  if (minimum !== undefined && compareToBound(value, minimum) < 0) return 'range'
  if (maximum !== undefined && compareToBound(value, maximum) > 0) return 'range'
  if (exclusiveMinimum !== undefined && compareToBound(value, exclusiveMinimum) <= 0) return 'range'
  if (exclusiveMaximum !== undefined && compareToBound(value, exclusiveMaximum) >= 0) return 'range'
  if (multipleOf === undefined) return undefined
  budget.spendSteps(16)
  return isMultiple(value, multipleOf) ? undefined : 'multipleOf'
}

function findFailedStringAssertion(
  { minLength, maxLength, format }: SchemaNode,
  text: string,
  budget: StepBudget,
): AssertionKeyword | undefined {
  // A character takes one or two code units, so most strings need no counting.
  if (!isInRange(text.length, 2 * (minLength ?? 0), maxLength)) {
    budget.spendSteps(text.length >> 4)
    if (!isInRange(countCharacters(text), minLength, maxLength)) return 'length'
  }
  if (!format) return undefined
  budget.spendSteps(8 + (text.length >> 2))
  return format.test(text) ? undefined : 'format'
}

export function countCharacters(text: string): number {
  let count = 0
  for (let index = 0; index < text.length; count++) index += (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1
  return count
}

function hasValidPropertyCount(
  { minProperties, maxProperties }: SchemaNode,
  value: JsonObject,
  budget: StepBudget,
): boolean {
  if (minProperties === undefined && maxProperties === undefined) return true
  const size = Object.keys(value).length
  budget.spendSteps(size)
  return isInRange(size, minProperties, maxProperties)
}
