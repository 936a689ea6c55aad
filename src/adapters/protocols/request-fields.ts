// Request parsing shared by all protocols.

import { GatewayError } from '../../core/errors.js'
import { hasLongNumber } from '../../core/json/lossless.js'
import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'
import { internValue } from '../../core/json/value-cache.js'
import type { RequestConstraints, Tool } from '../../core/model/choice.js'
import { compileSchema, type Schema } from '../../core/schema/schema.js'

/** Source text of each object whose numbers may exceed double precision, so that 64-bit bounds and enums are exact. */
const losslessTexts = new WeakMap<object, string>()
/** Deepest schema location in a request field: `tools[i].tools[j].parameters`. */
const MAX_SCHEMA_DEPTH = 4

function recordLosslessTexts(raw: RawJson, value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null || !hasLongNumber(raw.text)) return
  losslessTexts.set(value, raw.text)
  if (depth === MAX_SCHEMA_DEPTH) return
  for (const [key, child] of Object.entries(raw.isArray ? raw.items : raw.fields))
    recordLosslessTexts(child, (value as JsonObject)[key], depth + 1)
}

const getLosslessText = (schema: unknown): string | undefined => losslessTexts.get(asObject(schema))

/** Caches the result of `parse` by the input bytes, because agents send the same `tools` in every request. */
export function createCachedParser<T>(parse: (value: unknown, raw?: RawJson) => T): (raw: RawJson | undefined) => T {
  const defaultResult = parse(undefined)
  const results = new WeakMap<Buffer, { result: T }>()
  return (raw) => {
    if (!raw) return defaultResult
    const bytes = internValue(raw.bytes)
    const cached = bytes && results.get(bytes)
    if (cached) return cached.result
    const { text } = raw
    const value: unknown = JSON.parse(text)
    if (hasLongNumber(text)) recordLosslessTexts(raw, value, 0)
    const result = parse(value, raw)
    if (bytes) results.set(bytes, { result })
    return result
  }
}

export const createFieldError = (param: string, problem: string) =>
  new GatewayError('invalid_request', `\`${param}\` ${problem}.`, { details: { param } })

/** Returns [] for null or undefined. Rejects other non-arrays, because no contract can be built from them. */
export function requireObjectArray(value: unknown, param: string): JsonObject[] {
  if (value === undefined || value === null) return []
  if (Array.isArray(value) && value.every(isJsonObject)) return value
  throw createFieldError(param, 'must be an array of objects')
}

export function parseStreamFlag(fields: Readonly<Record<string, RawJson>>): boolean {
  const stream = fields.stream?.value ?? false
  if (typeof stream !== 'boolean') throw createFieldError('stream', 'must be true or false')
  return stream
}

/** Chat nests the details of a tool or format under a key named by `type`. Responses does not nest them. */
export const getTypeDetails = (definition: JsonObject): JsonObject => {
  const nested = definition[asString(definition.type) || 'function']
  return isJsonObject(nested) ? nested : definition
}

export function parseNamedTool(kind: 'function' | 'custom', { name, parameters, strict, format }: JsonObject): Tool {
  if (typeof name !== 'string' || !name) throw createFieldError('tools', 'has a tool without a name')
  const grammar = kind === 'custom' ? parseInputGrammar(asObject(format)) : undefined
  return { kind, name, parameters, losslessText: getLosslessText(parameters), isStrict: strict === true, grammar }
}

function parseInputGrammar(format: JsonObject): Tool['grammar'] {
  if (format.type !== 'grammar') return undefined
  const { syntax, definition } = getTypeDetails(format)
  return { syntax: typeof definition === 'string' ? asString(syntax) : '', definition: asString(definition) }
}

export function parseFormat(value: unknown): Schema | undefined {
  const format = asObject(value)
  if (format.type !== 'json_schema' && format.type !== 'json_object') return undefined
  const schema = getTypeDetails(format).schema ?? format.schema ?? { type: 'object' }
  return compileSchema(schema, { text: getLosslessText(schema) })
}

export const parseFormatName = (format: unknown): string => asString(getTypeDetails(asObject(format)).name)

const getChosenToolName = (choice: unknown) =>
  asString(getTypeDetails(asObject(choice)).name) || asString(asObject(choice).type)

export function parseToolChoice(value: unknown): Pick<RequestConstraints, 'toolChoice' | 'allowedToolNames'> {
  if (!isJsonObject(value))
    return { toolChoice: value === 'none' ? 'none' : value === 'required' || value === 'any' ? 'required' : 'auto' }
  if (value.type === 'auto' || value.type === 'none') return { toolChoice: value.type }
  if (value.type === 'any' || value.type === 'required') return { toolChoice: 'required' }
  if (value.type !== 'allowed_tools') return { toolChoice: 'required', allowedToolNames: [getChosenToolName(value)] }
  const { mode, tools } = getTypeDetails(value)
  return {
    toolChoice: mode === 'required' ? 'required' : 'auto',
    allowedToolNames: asArray(tools).map(getChosenToolName),
  }
}

/** The text of message content, which is a string or an array of parts. */
export const getContentText = (content: unknown): string =>
  Array.isArray(content) ? content.map((part) => asString(asObject(part).text)).join('') : asString(content)
