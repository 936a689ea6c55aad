import type { LosslessObject, LosslessValue } from '../../json/lossless.js'
import type { RequestConstraints } from '../../model/choice.js'
import { getPropertyNames } from '../../schema/introspection.js'
import { type SchemaNode, TYPE } from '../../schema/schema-node.js'
import { findMatchingName } from '../name-matching.js'
import { allowsType } from './coerce-type.js'
import { type CoercionContext, type CoercionResult, createUnchangedResult, prependFix } from './context.js'
import { matchKey } from './schema-names.js'

/** Keys that do not change the meaning of their value. Others may negate or qualify it: `not`, `errors`, `before`. */
const NEUTRAL_KEYS = ['data', 'json', 'properties', 'type']
const CONTENT_KEYS = [...NEUTRAL_KEYS, 'answer', 'final_answer', 'items', 'output', 'response', 'result', 'results']
const ARGUMENT_KEYS = [...NEUTRAL_KEYS, 'args', 'arguments', 'input', 'kwargs', 'parameters', 'params']

/** An instruction whose direct object is the result, as in "Extract the invoice." */
const REQUESTED_OBJECT =
  /^\s*(?:please )?(?:extract|parse|return|output|generate|produce) (?:the|this|an?) ([a-z]+(?: [a-z]+)??)(?=[.:\n]|$| (?:from|below|as)\b)/i
const NEUTRAL_SUFFIXES = ['', '_data', '_details', '_info', '_object', '_record']

/** A format without a name is known to the model only by what the last message calls the result. */
export function listContentWrapperKeys({ getFormatName, getMessageTexts }: RequestConstraints): string[] {
  const formatName = getFormatName?.()
  if (formatName) return [formatName, ...CONTENT_KEYS]
  const objectName = REQUESTED_OBJECT.exec(getMessageTexts?.().at(-1) ?? '')?.[1]?.replace(' ', '_')
  return objectName ? [...NEUTRAL_SUFFIXES.map((suffix) => objectName + suffix), ...CONTENT_KEYS] : CONTENT_KEYS
}

export const listArgumentWrapperKeys = (toolName: string): string[] => [toolName, ...ARGUMENT_KEYS]

/** Selects between `directResult` (`value` coerced without unwrapping) and the value of its only key. */
export function unwrapValue(
  root: SchemaNode,
  value: LosslessValue,
  directResult: CoercionResult,
  context: CoercionContext,
  wrapperKeys: readonly string[],
): CoercionResult {
  const nodes = [root]
  if (!(value instanceof Map) || value.size !== 1 || context.isValid(nodes, value)) return directResult
  const [key, wrappedValue] = value.entries().next().value as [string, LosslessValue]
  if (matchKey(nodes, key) !== undefined) return directResult
  if (!wrapperKeys.some((name) => findMatchingName(key, [name]) !== undefined)) return directResult

  const innerResult = context.coerceValue(nodes, wrappedValue, 'root')
  if (innerResult.fixes.includes('lone_item') && !Array.isArray(wrappedValue)) return directResult
  if (!allowsType(nodes, innerResult.value)) return directResult
  const isInnerValid = context.isValid(nodes, innerResult.value)
  if (innerResult.value instanceof Map) {
    const names = getPropertyNames(root)
    const isRecognised =
      names.size > 0
        ? [...innerResult.value.keys()].some((name) => names.has(name))
        : isInnerValid && innerResult.value.size > 0
    if (!isRecognised || isSchemaEcho(key, innerResult.value)) return directResult
  } else if (!Array.isArray(innerResult.value) || !isInnerValid) return directResult

  if (!context.isValid(nodes, directResult.value)) return prependFix('wrapper_key', innerResult)
  return isInnerValid ? createUnchangedResult(value) : directResult
}

/** Whether `object` is a copy of the schema. That is not an answer, even if it validates. */
function isSchemaEcho(key: string, object: LosslessObject): boolean {
  if (object.get('type') === 'object' && object.get('properties') instanceof Map) return true
  return key === 'properties' && [...object.values()].some(isPropertySchema)
}

function isPropertySchema(value: LosslessValue): boolean {
  if (!(value instanceof Map)) return false
  const type = value.get('type')
  return (
    (typeof type === 'string' && Object.hasOwn(TYPE, type)) || ['$ref', 'anyOf', 'enum'].some((key) => value.has(key))
  )
}
