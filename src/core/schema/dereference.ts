// Inlines every reference of a schema, so that it can be embedded in another schema or merged with one.
import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../json/plain.js'
import { RawJson } from '../json/raw.js'
import { restoreDigits } from './numbers.js'
import { ReferenceResolver, type SchemaLocation } from './references.js'
import type { Schema } from './schema.js'
import type { SizeBudget } from './size-budget.js'

export type InlinedSchema = JsonObject | boolean

/** Lists every type, because llama.cpp interprets `{}` as an object and rejects `true`. */
export const ANY_VALUE_SCHEMA: JsonObject = { type: ['string', 'number', 'boolean', 'null', 'array', 'object'] }

const MAX_DEPTH = 100

const SUBSCHEMA_KEYWORD =
  /^(items|(prefix|additional)Items|contains|additionalProperties|propertyNames|(all|any|one)Of|not|if|then|else)$/
const SUBSCHEMA_MAP_KEYWORD = /^(properties|patternProperties|dependentSchemas|dependencies)$/
const REFERENCE_SUPPORT_KEYWORD = /^(\$(schema|id|anchor|defs)|definitions|discriminator)$/
const ANNOTATION_KEYWORD = /^(title|description|default|examples|deprecated|\$comment)$/
/** The meaning of these keywords depends on the enclosing or adjacent schemas. */
const CONTEXT_DEPENDENT_KEYWORD = /^(\$(dynamic|recursive)Ref|unevaluated\w+)$/

class DereferenceError extends Error {}

/**
 * Under `format` and `tool`, an object schema with no declared properties allows any. Under `tool`, a nested one does
 * so even with `additionalProperties: false`.
 */
export type SchemaOrigin = 'route' | 'format' | 'tool'

/** Returns undefined if the schema is recursive or has a reference or keyword that cannot be inlined. */
export function dereferenceSchema(
  { source, text }: Schema,
  origin: SchemaOrigin,
  budget: SizeBudget,
): InlinedSchema | undefined {
  const references = new ReferenceResolver(text ? restoreDigits(source, text) : source)
  try {
    return new SchemaInliner(references, origin, budget).inlineSchema(references.root, 0)
  } catch (error) {
    if (error instanceof DereferenceError) return undefined
    throw error
  }
}

class SchemaInliner {
  constructor(
    readonly references: ReferenceResolver,
    readonly origin: SchemaOrigin,
    readonly budget: SizeBudget,
  ) {}

  inlineSchema(location: SchemaLocation, depth: number): InlinedSchema {
    if (location.source === false) return false
    const source = asObject(location.source)
    const keywords = Object.keys(source).filter((key) => source[key] !== null || key === 'const')
    this.#chargeBudget(keywords.join().length, depth)
    const retainedKeywords = keywords.filter((key) => key !== '$ref' && !REFERENCE_SUPPORT_KEYWORD.test(key))
    const inlinedKeywords = Object.fromEntries(
      retainedKeywords.map((key) => [key, this.#inlineKeyword(key, location, depth + 1)]),
    )
    if (!source.$ref)
      return retainedKeywords.length ? this.#declareImplicitProperties(inlinedKeywords, location) : ANY_VALUE_SCHEMA

    const target = this.references.resolveReference(asString(source.$ref), location)
    if (!target || !retainedKeywords.every((key) => ANNOTATION_KEYWORD.test(key))) throw new DereferenceError()
    const inlined = this.inlineSchema(target, depth + 1)
    return isJsonObject(inlined) && { ...inlined, ...inlinedKeywords }
  }

  #inlineKeyword(key: string, parent: SchemaLocation, depth: number): unknown {
    if (CONTEXT_DEPENDENT_KEYWORD.test(key)) throw new DereferenceError()
    const location = this.references.getChildLocation(parent, key)
    const { source } = location
    const inlineChild = (name: string) => {
      const child = this.references.getChildLocation(location, name)
      this.#chargeBudget(name.length, depth)
      return Array.isArray(child.source) ? this.#copyData(child.source, depth) : this.inlineSchema(child, depth)
    }
    if (SUBSCHEMA_MAP_KEYWORD.test(key))
      return Object.fromEntries(Object.keys(asObject(source)).map((name) => [name, inlineChild(name)]))
    if (!SUBSCHEMA_KEYWORD.test(key) || typeof source === 'boolean') return this.#copyData(source, depth)
    return Array.isArray(source) ? Object.keys(source).map(inlineChild) : this.inlineSchema(location, depth)
  }

  #copyData(value: unknown, depth: number): unknown {
    this.#chargeBudget(asString(value).length, depth)
    if (typeof value === 'bigint') return RawJson.fromText(String(value))
    if (typeof value === 'number' && !Number.isFinite(value)) throw new DereferenceError()
    if (Array.isArray(value)) return value.map((item) => this.#copyData(item, depth + 1))
    if (!isJsonObject(value)) return value
    return Object.fromEntries(Object.entries(value).map((entry) => asArray(this.#copyData(entry, depth))))
  }

  /** A grammar is built from `properties`, so a model could not generate a key that is only in `required`. */
  #declareImplicitProperties(inlined: JsonObject, location: SchemaLocation): JsonObject {
    const { type, properties, patternProperties, additionalProperties, required } = inlined
    if (type !== 'object' || patternProperties) return inlined
    const declaredProperties = asObject(properties)
    const hasNoProperties = !Object.keys(declaredProperties).length
    const isMap =
      this.origin === 'tool' && hasNoProperties && additionalProperties === false && location !== this.references.root
    const additionalSchema = isMap ? true : (additionalProperties ?? (hasNoProperties || undefined))
    const undeclaredNames = asArray(required).filter((key) => !Object.hasOwn(declaredProperties, asString(key)))
    const isOpen = hasNoProperties && (properties || this.origin !== 'route')
    if (additionalSchema === false || !(undeclaredNames.length || isOpen)) return inlined
    const addedProperties = undeclaredNames.map((key) => [
      key,
      isJsonObject(additionalSchema) ? additionalSchema : ANY_VALUE_SCHEMA,
    ])
    this.#chargeBudget(undeclaredNames.length * JSON.stringify(additionalSchema ?? '').length, 0)
    return {
      ...inlined,
      properties: { ...declaredProperties, ...Object.fromEntries(addedProperties) },
      additionalProperties: additionalSchema,
    }
  }

  #chargeBudget(characterCount: number, depth: number): void {
    this.budget.spendCharacters(characterCount + 2)
    if (depth > MAX_DEPTH) throw new DereferenceError()
  }
}
