// Reduces a JSON Schema to the subset that Anthropic's constrained decoding accepts. emend validates the original.
import { asArray, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import { encodeJsonLine, RawJson } from '../../../core/json/raw.js'

const STRING_FORMATS = /^(date-time|time|date|duration|email|hostname|uri|ipv4|ipv6|uuid)$/
const DEFINITION_REFERENCE = /^#\/(\$defs|definitions)\/([\w.-]+)$/
const TYPE_KEYWORDS = ['type', 'enum', 'const', 'anyOf', 'oneOf', '$ref']
/** Without these, closing an object or dropping the keyword could exclude every valid value. */
const STRUCTURAL_KEYWORDS = new Set([
  ...['allOf', 'patternProperties', 'prefixItems', 'if', 'minProperties', '$dynamicRef'],
  ...['dependencies', 'dependentSchemas', 'dependentRequired'],
])
const MAX_DEPTH = 64
/** Anthropic's limits for all strict schemas of one request. */
const MAX_OPTIONAL_PROPERTIES = 24
const MAX_UNIONS = 16

export interface SchemaComplexity {
  optionalCount: number
  unionCount: number
}

export interface StrictSchema extends SchemaComplexity {
  schema: RawJson
}

class UnsupportedSchemaError extends Error {}

function assertSupported(condition: unknown): asserts condition {
  if (!condition) throw new UnsupportedSchemaError()
}

const isPrimitive = (value: unknown) => value === null || typeof value !== 'object'

function isSupportedKeyword(keyword: string, raw: RawJson): boolean {
  if (keyword === 'format') return STRING_FORMATS.test(asString(raw.value))
  if (keyword === 'minItems') return raw.value === 0 || raw.value === 1
  if (keyword === 'enum') assertSupported(asArray(raw.value).every(isPrimitive))
  if (keyword === 'const') assertSupported(isPrimitive(raw.value))
  return ['type', 'enum', 'const', 'required', 'title', 'description'].includes(keyword)
}

class SchemaReducer implements SchemaComplexity {
  optionalCount = 0
  unionCount = 0
  /** The referenced definitions by reference. A value is undefined while its definition is being reduced. */
  readonly #definitions = new Map<string, JsonObject | undefined>()

  constructor(readonly root: RawJson) {}

  reduceRoot(): JsonObject {
    const schema = this.#reduceSchema(this.root, 0)
    for (const [reference, definition] of this.#definitions) {
      const [, keyword = '', name = ''] = DEFINITION_REFERENCE.exec(reference) ?? []
      schema[keyword] ??= Object.create(null)
      Object.assign(schema[keyword] as JsonObject, { [name]: definition })
    }
    return schema
  }

  #reduceSchema({ fields }: RawJson, depth: number): JsonObject {
    const typeKeywords = TYPE_KEYWORDS.filter((keyword) => fields[keyword])
    const isComposite = fields.anyOf || fields.oneOf || fields.$ref
    assertSupported(depth < MAX_DEPTH && (isComposite ? typeKeywords.length === 1 : typeKeywords.length))
    assertSupported(!isComposite || !(fields.properties || fields.required || fields.items))
    const schema: JsonObject = {}
    const removed: JsonObject = {}
    for (const [keyword, raw] of Object.entries(fields)) {
      assertSupported(!STRUCTURAL_KEYWORDS.has(keyword))
      if (keyword === 'anyOf' || keyword === 'oneOf')
        schema.anyOf = raw.items.map((branch) => this.#reduceSchema(branch, depth + 1))
      else if (keyword === 'items') schema.items = this.#reduceSchema(raw, depth + 1)
      else if (keyword === '$ref') schema.$ref = this.#reduceReference(asString(raw.value), depth)
      else if (isSupportedKeyword(keyword, raw)) schema[keyword] = raw
      else if (!/^(\$.*|definitions|properties|additionalProperties)$/.test(keyword)) removed[keyword] = raw
    }
    const types = [fields.type?.value].flat()
    if (types.length > 1 || schema.anyOf) this.unionCount++
    assertSupported(!types.includes('array') || fields.items)
    if (types.includes('object')) Object.assign(schema, this.#reduceProperties(fields, depth))
    // The model still reads the removed constraints.
    if (Object.keys(removed).length)
      schema.description = `${asString(fields.description?.value)}\n\n${encodeJsonLine(removed)}`.trimStart()
    return schema
  }

  /** Every object must be closed, which would leave a map or a free-form object empty. */
  #reduceProperties({ properties, required, additionalProperties }: RawJson['fields'], depth: number): JsonObject {
    const entries = Object.entries(properties?.fields ?? {})
    const requiredNames = new Set(asArray(required?.value))
    assertSupported(additionalProperties ? additionalProperties.value === false : entries.length)
    assertSupported(entries.filter(([name]) => requiredNames.has(name)).length === requiredNames.size)
    this.optionalCount += entries.length - requiredNames.size
    return {
      properties: Object.fromEntries(entries.map(([name, raw]) => [name, this.#reduceSchema(raw, depth + 1)])),
      additionalProperties: false,
    }
  }

  #reduceReference(reference: string, depth: number): string {
    if (!this.#definitions.has(reference)) {
      const [, keyword = '', name = ''] = DEFINITION_REFERENCE.exec(reference) ?? []
      const definition = this.root.fields[keyword]?.fields[name]
      assertSupported(definition instanceof RawJson)
      this.#definitions.set(reference, undefined)
      this.#definitions.set(reference, this.#reduceSchema(definition, depth + 1))
    }
    assertSupported(isJsonObject(this.#definitions.get(reference)))
    return reference
  }
}

export function isWithinLimits(schemas: readonly SchemaComplexity[]): boolean {
  const sumCounts = (name: keyof SchemaComplexity) => schemas.reduce((sum, schema) => sum + schema[name], 0)
  return sumCounts('optionalCount') <= MAX_OPTIONAL_PROPERTIES && sumCounts('unionCount') <= MAX_UNIONS
}

/** Returns undefined if the subset cannot express the structure of `schema`, such as recursion or a map. */
export function reduceSchema(schema: RawJson): StrictSchema | undefined {
  const reducer = new SchemaReducer(schema)
  try {
    const reduced = RawJson.of(reducer.reduceRoot())
    return { schema: reduced, optionalCount: reducer.optionalCount, unionCount: reducer.unionCount }
  } catch (error) {
    if (error instanceof UnsupportedSchemaError) return undefined
    throw error
  }
}
