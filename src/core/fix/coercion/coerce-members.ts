import type { LosslessObject, LosslessValue } from '../../json/lossless.js'
import { getAllowedTypes, getEnumValues, getPropertyNames } from '../../schema/introspection.js'
import { ANY_TYPE, type SchemaNode, TYPE } from '../../schema/schema-node.js'
import type { FixName } from '../names.js'
import { NULL_LITERAL } from './coerce-type.js'
import { type CoercionContext, type CoercionResult, createUnchangedResult } from './context.js'
import { matchKey } from './schema-names.js'

/** Coerces the keys and values of `object`, and omits each top-level optional property whose `null` is invalid. */
export function coerceMembers(
  parts: readonly SchemaNode[],
  object: LosslessObject,
  isRoot: boolean,
  context: CoercionContext,
): CoercionResult {
  const renamedKeys = findKeyRenames(parts, object, context)
  const fixes = new Set<FixName>(renamedKeys.size > 0 ? ['key_name'] : [])
  const coerced: LosslessObject = new Map()
  let isChanged = renamedKeys.size > 0
  for (const [rawKey, member] of object) {
    const key = renamedKeys.get(rawKey) ?? rawKey
    const nodes = context.getMemberNodes(parts, key)
    const isUntyped = typeof member === 'string' && isRoot && context.untypedKeys?.has(rawKey)
    const isOptionalKey = () => isOptional(parts, key, nodes)
    const value = isUntyped && isNullLiteral(member, nodes, isOptionalKey, context) ? null : member
    // A nested null may be a condition, as in {"filter": {"owner": null}}.
    if (isRoot && value === null && !context.isValid(nodes, null) && isOptionalKey()) {
      fixes.add('optional_null')
      isChanged = true
      continue
    }
    const result = context.coerceValue(nodes, value, isUntyped ? 'untyped' : 'member')
    for (const fix of result.fixes) fixes.add(fix)
    isChanged ||= result.value !== member
    coerced.set(key, result.value)
  }
  return isChanged ? { value: coerced, fixes: [...fixes] } : createUnchangedResult(object)
}

const isRequired = (parts: readonly SchemaNode[], key: string) => parts.some((part) => part.required.includes(key))
const rejectsAllValues = (nodes: readonly SchemaNode[]) => nodes.some((node) => getAllowedTypes(node) === 0)

/** Whether `key` is declared, allowed and not required. Forbidden properties and map entries are never omitted. */
function isOptional(parts: readonly SchemaNode[], key: string, nodes: readonly SchemaNode[]): boolean {
  return parts.some((part) => part.properties.has(key)) && !isRequired(parts, key) && !rejectsAllValues(nodes)
}

/** Untyped markup writes null as `null` or `None`. They stay strings if in the enum or if only text is valid. */
function isNullLiteral(
  text: string,
  nodes: readonly SchemaNode[],
  isOptionalKey: () => boolean,
  context: CoercionContext,
): boolean {
  if (!NULL_LITERAL.test(text)) return false
  const word = text.trim().toLowerCase()
  const isWord = (value: unknown) => typeof value === 'string' && value.toLowerCase() === word
  if (nodes.some((node) => getEnumValues(node)?.some(isWord))) return false
  if (context.isValid(nodes, null))
    return nodes.some((node) => getAllowedTypes(node) !== ANY_TYPE && getAllowedTypes(node) & TYPE.null)
  return !context.isValid(nodes, text) && isOptionalKey()
}

/** Maps each key of `object` that is a variant of a declared key to that declared key. */
function findKeyRenames(
  parts: readonly SchemaNode[],
  object: LosslessObject,
  context: CoercionContext,
): Map<string, string> {
  const rawKeysByName = new Map<string, string[]>()
  for (const rawKey of object.keys()) {
    context.spendSteps(parts.length)
    if (parts.some((part) => getPropertyNames(part).has(rawKey))) continue
    const key = matchKey(parts, rawKey)
    if (key === undefined || object.has(key) || rejectsAllValues(context.getMemberNodes(parts, key))) continue
    rawKeysByName.set(key, [rawKey, ...(rawKeysByName.get(key)?.slice(0, 1) ?? [])])
  }
  const renamedKeys = new Map<string, string>()
  let isRenameRequired = false
  for (const [key, [rawKey, conflictingKey]] of rawKeysByName) {
    if (rawKey === undefined || conflictingKey !== undefined) continue
    renamedKeys.set(rawKey, key)
    isRenameRequired ||= isRequired(parts, key) || isMemberRejected(parts, rawKey, object.get(rawKey) ?? null, context)
  }
  // If one key needs a rename, all are renamed: the client would ignore an optional key in the other naming style.
  return isRenameRequired ? renamedKeys : new Map()
}

function isMemberRejected(
  parts: readonly SchemaNode[],
  key: string,
  value: LosslessValue,
  context: CoercionContext,
): boolean {
  const nodes = context.getMemberNodes(parts, key)
  const keyNodes = parts.flatMap((part) => part.propertyNames ?? [])
  const valueNodes = nodes.length > 0 ? nodes : parts.flatMap((part) => part.unevaluatedProperties ?? [])
  return !context.isValid(keyNodes, key) || !context.isValid(valueNodes, value)
}
