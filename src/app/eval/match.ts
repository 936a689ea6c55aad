// Compares JSON values and tool calls with the expected ones, and describes the first difference.
import { parseLiteral } from '../../core/fix/extract-json.js'
import {
  LosslessNumber,
  type LosslessObject,
  type LosslessValue,
  serializeLosslessJson,
} from '../../core/json/lossless.js'
import { parseJson } from '../../core/json/plain.js'
import { quoteValue, truncateText } from '../../core/json/quote.js'
import type { ToolCall } from '../../core/model/choice.js'
import { parseNumeric } from '../../core/schema/numbers.js'

export interface NamedCall {
  name: string
  arguments: LosslessValue
}

/** Returns undefined for invalid JSON: a response that a client cannot parse must not pass. */
export const parseStrictJson = (text: string): LosslessValue | undefined =>
  parseJson(text) === undefined ? undefined : parseLiteral(text, Number.POSITIVE_INFINITY)

const formatValue = (value: LosslessValue) => truncateText(serializeLosslessJson(value), 120)

/** The operand of `{ "$any": [...] }` or `{ "$optional": ... }`. */
const getOperand = (expected: LosslessValue, operator: '$any' | '$optional') =>
  expected instanceof Map && expected.size === 1 ? expected.get(operator) : undefined

function isSameScalar(expected: LosslessValue, actual: LosslessValue): boolean {
  if (!(expected instanceof LosslessNumber && actual instanceof LosslessNumber)) return expected === actual
  const [a, b] = [parseNumeric(expected.text), parseNumeric(actual.text)]
  return a <= b && a >= b
}

function findMemberDifference(expected: LosslessObject, actual: LosslessObject, path: string): string | undefined {
  for (const [key, expectedItem] of expected) {
    const optional = getOperand(expectedItem, '$optional')
    const actualItem = actual.get(key)
    if (actualItem === undefined && optional === undefined) return `${path}/${key} is missing.`
    const difference =
      actualItem !== undefined &&
      findDifference(optional === undefined ? expectedItem : optional, actualItem, `${path}/${key}`)
    if (difference) return difference
  }
  const extraKey = [...actual.keys()].find((key) => !expected.has(key))
  return extraKey === undefined ? undefined : `${path}/${extraKey} is not expected.`
}

/** Returns undefined if `actual` matches `expected`. Key order and number notation are ignored. */
export function findDifference(expected: LosslessValue, actual: LosslessValue, path = ''): string | undefined {
  const alternatives = getOperand(expected, '$any')
  const formatActual = () => `${path || 'The answer'} is ${formatValue(actual)}`
  if (Array.isArray(alternatives))
    return alternatives.some((alternative) => !findDifference(alternative, actual))
      ? undefined
      : `${formatActual()}, none of ${formatValue(alternatives)}.`
  if (expected instanceof Map && actual instanceof Map) return findMemberDifference(expected, actual, path)
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length)
    return expected
      .map((item, index) => findDifference(item, actual[index] as LosslessValue, `${path}/${index}`))
      .find(Boolean)
  return isSameScalar(expected, actual) ? undefined : `${formatActual()}, not ${formatValue(expected)}.`
}

/** A custom tool's input is free text. */
const parseArguments = (value: LosslessValue) => (typeof value === 'string' ? (parseStrictJson(value) ?? value) : value)

function parseCall(value: LosslessValue): NamedCall | undefined {
  const call = value instanceof Map ? (value.get('function') ?? value) : undefined
  const name = call instanceof Map && call.get('name')
  if (!(call instanceof Map) || typeof name !== 'string' || !call.has('arguments')) return undefined
  return { name, arguments: parseArguments(call.get('arguments') as LosslessValue) }
}

/** Parses one `{ name, arguments }` object or an array of them. Returns undefined for any other value. */
export function parseCalls(value: LosslessValue | undefined): NamedCall[] | undefined {
  const calls = value === undefined ? [undefined] : (Array.isArray(value) ? value : [value]).map(parseCall)
  return calls.every((call) => call !== undefined) ? calls : undefined
}

export const toNamedCall = (call: ToolCall): NamedCall => ({
  name: call.name,
  arguments: parseArguments(call.arguments),
})

/** Ignores call order. Uses bipartite matching, because one actual call may match several expected calls. */
export function findCallsDifference(expected: readonly NamedCall[], actual: readonly NamedCall[]): string | undefined {
  const formatNames = (calls: readonly NamedCall[]) =>
    truncateText(calls.map(({ name }) => name).join(', '), 200) || 'nothing'
  if (expected.length !== actual.length) return `It called ${formatNames(actual)}, not ${formatNames(expected)}.`

  const matches = new Map<NamedCall, NamedCall>()
  const findAugmentingPath = (expectedItem: NamedCall, visited: Set<NamedCall>): boolean =>
    actual.some((call) => {
      if (
        visited.has(call) ||
        call.name !== expectedItem.name ||
        findDifference(expectedItem.arguments, call.arguments)
      )
        return false
      visited.add(call)
      const previousMatch = matches.get(call)
      return (!previousMatch || findAugmentingPath(previousMatch, visited)) && Boolean(matches.set(call, expectedItem))
    })
  const [unmatched] = expected.filter((expectedItem) => !findAugmentingPath(expectedItem, new Set()))
  if (!unmatched) return undefined
  const nearest = actual.find((call) => !matches.has(call) && call.name === unmatched.name)
  if (!nearest) return `It called ${formatNames(actual)}, not ${formatNames(expected)}.`
  return `In the call to ${quoteValue(unmatched.name)}: ${findDifference(unmatched.arguments, nearest.arguments)}`
}
