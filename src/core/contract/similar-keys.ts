// Finds undeclared keys that a tool would ignore, and that differ from a declared key only in case or separators.
import { extractJsonValue } from '../fix/extract-json.js'
import { hasSymbolCaseChange } from '../fix/letter-case.js'
import { type LosslessValue, serializeLosslessJson } from '../json/lossless.js'
import { isJsonObject } from '../json/plain.js'
import { findPropertyNode, getAllowedTypes, getApplicableNodes, getPropertyNames } from '../schema/introspection.js'
import { memoize } from '../schema/memoize.js'
import { ANY_TYPE, type SchemaNode } from '../schema/schema-node.js'

export interface SimilarKey {
  /** The location of the object that has `key`. */
  parentPath: readonly (string | number)[]
  key: string
  declaredKeys: readonly string[]
  /** Whether `key` can only mean the first of `declaredKeys`. */
  isUnambiguous: boolean
}

/** Leading separators are kept, because `_id` and `id` are different fields by convention. */
const normalizeKey = (key: string) => key.toLowerCase().replace(/(?<=[^\s_.-])[\s_.-]+/g, '')

const getKeysByNormalForm = memoize((node: SchemaNode) => {
  const groups = new Map<string, string[]>()
  for (const name of getPropertyNames(node))
    groups.set(normalizeKey(name), [...(groups.get(normalizeKey(name)) ?? []), name])
  return groups
})

/** Whether the schema describes undeclared keys, which are then data. */
const isOpenMap = memoize((node: SchemaNode) =>
  getApplicableNodes(node).some(
    ({ additionalProperties, patternProperties, propertyNames }) =>
      patternProperties.length > 0 || propertyNames || (additionalProperties && isTyped(additionalProperties)),
  ),
)

const isTyped = (node: SchemaNode) => ![0, ANY_TYPE].includes(getAllowedTypes(node))

function findChildNode(node: SchemaNode, key: string | number): SchemaNode | undefined {
  if (typeof key === 'string' && findPropertyNode(node, key)) return findPropertyNode(node, key)
  const children = getApplicableNodes(node).flatMap((branch) =>
    typeof key === 'number'
      ? (branch.prefixItems[key] ?? branch.items ?? [])
      : (branch.properties.get(key) ?? branch.additionalProperties ?? []),
  )
  return children.length === 1 ? children[0] : undefined
}

/** Each violation is a line of feedback, so more would not be shown. */
const MAX_SIMILAR_KEYS = 50

export function findSimilarKeys(
  value: unknown,
  node: SchemaNode | undefined,
  parentPath: readonly (string | number)[] = [],
  matches: SimilarKey[] = [],
): SimilarKey[] {
  if (!node) return matches
  const visitChild = (key: string | number, child: unknown) => {
    if (child && typeof child === 'object')
      findSimilarKeys(child, findChildNode(node, key), [...parentPath, key], matches)
  }
  if (Array.isArray(value)) for (const [index, item] of value.entries()) visitChild(index, item)
  if (!isJsonObject(value)) return matches
  const names = getPropertyNames(node)
  const keys = Object.keys(value)
  for (const key of keys) {
    visitChild(key, value[key])
    if (names.has(key) || isOpenMap(node) || matches.length > MAX_SIMILAR_KEYS) continue
    const normalForm = normalizeKey(key)
    const candidates = getKeysByNormalForm(node).get(normalForm) ?? []
    const declaredKeys = candidates.filter((name) => !Object.hasOwn(value, name))
    if (declaredKeys[0] === undefined) continue
    const isUnambiguous =
      matches.length < MAX_SIMILAR_KEYS &&
      candidates.length === 1 &&
      !hasSymbolCaseChange(key, declaredKeys[0]) &&
      !keys.some((other) => other !== key && normalizeKey(other) === normalForm)
    matches.push({ parentPath, key, declaredKeys, isUnambiguous })
  }
  return matches
}

/** Returns `text` with each of `matches` renamed. Values and key order are preserved. */
export function renameSimilarKeys(text: string, matches: readonly SimilarKey[]): string | undefined {
  const parsed = extractJsonValue(text, { isComplete: true })
  if (!parsed.ok) return undefined
  for (const { parentPath, key, declaredKeys } of matches) {
    let parent: LosslessValue | undefined = parsed.value
    for (const segment of parentPath)
      parent =
        parent instanceof Map
          ? parent.get(String(segment))
          : Array.isArray(parent)
            ? parent[Number(segment)]
            : undefined
    if (!(parent instanceof Map)) return undefined
    const entries = [...parent]
    parent.clear()
    for (const [name, value] of entries) parent.set(name === key ? (declaredKeys[0] ?? name) : name, value)
  }
  return serializeLosslessJson(parsed.value)
}
