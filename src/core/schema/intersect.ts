// Merges two dereferenced schemas. `allOf` would be exact, but upstreams do not build a correct grammar from it.
import { asArray, asObject, isJsonObject, type JsonObject } from '../json/plain.js'
import { encodeJsonLine } from '../json/raw.js'
import type { InlinedSchema } from './dereference.js'
import type { SizeBudget } from './size-budget.js'

/** Keywords that change the meaning of their siblings, or that replace them in a grammar. */
const UNMERGEABLE_KEYWORDS = ['allOf', 'if', 'then', 'else', 'nullable', 'patternProperties', 'prefixItems', 'contains']

/** In draft 4, a tuple is an array under `items`, and an exclusive bound is a boolean. */
const isUnmergeable = (schema: JsonObject) =>
  UNMERGEABLE_KEYWORDS.some((key) => key in schema) ||
  Array.isArray(schema.items) ||
  [schema.exclusiveMinimum, schema.exclusiveMaximum].includes(true)

const asSchema = (value: unknown): InlinedSchema => (isJsonObject(value) ? value : value !== false)

const findUnionKeyword = (schema: JsonObject) => ['anyOf', 'oneOf'].find((key) => key in schema)

function buildUnion(siblingKeywords: JsonObject, key: string, branches: readonly InlinedSchema[]): InlinedSchema {
  const satisfiableBranches = branches.filter((branch) => branch !== false)
  return satisfiableBranches.length > 0 && { ...siblingKeywords, [key]: satisfiableBranches }
}

/**
 * Returns a schema that accepts every value that both accept, and none that `base` rejects. Unmergeable subschemas use
 * `base` alone. Properties keep the order of `base`, because a grammar generates them in schema order.
 */
export function intersectSchemas(base: InlinedSchema, added: InlinedSchema, budget: SizeBudget): InlinedSchema {
  budget.spendCharacters(JSON.stringify([base, added]).length)
  if (base === false || added === true) return base
  if (base === true || added === false) return added
  if (isUnmergeable(base)) return base

  const baseKeyword = findUnionKeyword(base)
  if (baseKeyword) {
    const branches = asArray(base[baseKeyword]).map((branch) => intersectSchemas(asSchema(branch), added, budget))
    return buildUnion(base, baseKeyword, branches)
  }
  const addedKeyword = findUnionKeyword(added)
  if (addedKeyword) {
    const { [addedKeyword]: branches, ...siblingKeywords } = added
    const intersection = intersectSchemas(base, siblingKeywords, budget)
    return buildUnion(
      {},
      'anyOf',
      asArray(branches).map((branch) => intersectSchemas(intersection, asSchema(branch), budget)),
    )
  }
  return isUnmergeable(added) ? base : mergeKeywords(base, added, budget)
}

function mergeKeywords(base: JsonObject, added: JsonObject, budget: SizeBudget): InlinedSchema {
  const types = intersectLists(getDeclaredTypes(base), getDeclaredTypes(added))
  const values = intersectLists(getDeclaredValues(base), getDeclaredValues(added))
  const members = mergeMembers(base, added, budget)
  const type = types?.filter(
    (name) => (name !== 'integer' || !types.includes('number')) && (members || name !== 'object'),
  )
  if (type?.length === 0 || values?.length === 0) return false
  const { const: _, ...keywords } = { ...added, ...base }
  return {
    ...keywords,
    ...intersectBounds(base, added),
    ...members,
    ...(type && { type: type.length > 1 ? type : type[0] }),
    ...(values && { enum: values }),
    ...('items' in keywords && { items: intersectSchemas(asSchema(base.items), asSchema(added.items), budget) }),
    ...(!members && { properties: base.properties, additionalProperties: base.additionalProperties }),
  }
}

function intersectBounds(base: JsonObject, added: JsonObject): JsonObject {
  const bounds: JsonObject = {}
  for (const [key, bound] of Object.entries(added)) {
    const baseBound = base[key]
    if (typeof bound !== 'number' || typeof baseBound !== 'number') continue
    if (/^(min|exclusiveMin)/.test(key)) bounds[key] = Math.max(baseBound, bound)
    else if (/^(max|exclusiveMax)/.test(key)) bounds[key] = Math.min(baseBound, bound)
  }
  return bounds
}

function getDeclaredTypes({ type }: JsonObject): unknown[] | undefined {
  return type === undefined
    ? undefined
    : [type].flat().flatMap((name) => (name === 'number' ? [name, 'integer'] : name))
}

const getDeclaredValues = (schema: JsonObject) =>
  intersectLists('const' in schema ? [schema.const] : undefined, schema.enum ? asArray(schema.enum) : undefined)

/** Equal objects and arrays can serialize differently, so those in `base` are always retained. */
function intersectLists(base: readonly unknown[] | undefined, added: readonly unknown[] | undefined) {
  if (!base || !added) return base ?? added
  const texts = new Set(added.map(encodeJsonLine))
  return base.filter((value) => texts.has(encodeJsonLine(value)) || /^[[{]/.test(encodeJsonLine(value)))
}

/** Returns undefined if no object satisfies both schemas. */
function mergeMembers(base: JsonObject, added: JsonObject, budget: SizeBudget): JsonObject | undefined {
  const getMemberSchema = ({ properties, additionalProperties }: JsonObject, name: string) =>
    asSchema(Object.hasOwn(asObject(properties), name) ? asObject(properties)[name] : additionalProperties)
  const names = Object.keys({ ...asObject(base.properties), ...asObject(added.properties) })
  const required = [...new Set([...asArray(base.required), ...asArray(added.required)])]
  const members = names.map(
    (name) => [name, intersectSchemas(getMemberSchema(base, name), getMemberSchema(added, name), budget)] as const,
  )
  if (members.some(([name, member]) => member === false && required.includes(name))) return undefined

  // A grammar generates only declared properties, unless `additionalProperties` explicitly allows others.
  const usesUpstreamDefault =
    base.properties && base.additionalProperties === undefined && added.additionalProperties === true
  const hasAdditionalProperties =
    !usesUpstreamDefault && (base.additionalProperties ?? added.additionalProperties) !== undefined
  const additionalSchema = intersectSchemas(
    asSchema(base.additionalProperties),
    asSchema(added.additionalProperties),
    budget,
  )
  const declaredMembers = members.filter(([, member]) => member !== false || additionalSchema !== false)
  return {
    properties: names.length ? Object.fromEntries(declaredMembers) : undefined,
    required: required.length ? required : undefined,
    additionalProperties: hasAdditionalProperties ? additionalSchema : undefined,
  }
}
