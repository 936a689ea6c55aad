// Reads the top-level fields of a Chat request that goes to another API.
import { asArray, asNumber, asObject, type JsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { type Fields, omitNull } from '../to-chat/json-strings.js'

/** For each field that an API lacks, whether a value changes the meaning of the request. */
export type UnsupportedFields = Readonly<Record<string, (value: unknown) => boolean>>

const UNSUPPORTED_FIELDS: UnsupportedFields = {
  n: (value) => value !== 1,
  audio: () => true,
  modalities: (value) => asArray(value).some((modality) => modality !== 'text'),
  logit_bias: (value) => Object.keys(asObject(value)).length > 0,
  web_search_options: () => true,
}

const COMMON_FIELDS = new Set([
  ...['model', 'messages', 'stream', 'stream_options', 'max_tokens', 'max_completion_tokens', 'temperature', 'top_p'],
  ...['tools', 'tool_choice', 'parallel_tool_calls', 'functions', 'function_call', 'response_format', 'user'],
  ...['reasoning_effort', 'safety_identifier', 'prompt_cache_key', 'prompt_cache_retention', 'cache_control'],
  ...['store', 'metadata', 'service_tier', 'verbosity', 'prediction', 'top_logprobs', 'emend'],
])

export interface TargetApi {
  name: string
  /** The fields beyond `COMMON_FIELDS` that are translated. */
  extraFields: readonly string[]
  unsupportedFields: UnsupportedFields
}

export const createUnsupportedError = (param: string, apiName: string) =>
  createFieldError(param, `cannot be translated to the upstream's ${apiName} API`)

export const formatOmission = (param: string, apiName: string): string =>
  `\`${param}\` was omitted from the request to the upstream's ${apiName} API.`

/** Returns the non-null fields. Rejects unsupported fields, and adds a warning for each other field that is omitted. */
export function readRequestFields(body: RawJson, api: TargetApi, warnings: Set<string>): Fields {
  const unsupportedFields = new Map(Object.entries({ ...UNSUPPORTED_FIELDS, ...api.unsupportedFields }))
  const fields: Record<string, RawJson> = {}
  for (const [name, field] of Object.entries(body.fields)) {
    if (!omitNull(field)) continue
    const changesMeaning = unsupportedFields.get(name)
    if (changesMeaning?.(field.value)) throw createUnsupportedError(name, api.name)
    if (COMMON_FIELDS.has(name) || api.extraFields.includes(name)) fields[name] = field
    else if (!changesMeaning && !(name.endsWith('_penalty') && field.value === 0))
      warnings.add(formatOmission(name, api.name))
  }
  return fields
}

/** llama.cpp and Ollama clients send -1 for no limit. */
export function getTokenLimit(fields: Fields): number | undefined {
  const name = fields.max_completion_tokens ? 'max_completion_tokens' : 'max_tokens'
  if (!fields[name]) return undefined
  const limit = asNumber(fields[name].value)
  if (limit === undefined || !Number.isInteger(limit)) throw createFieldError(name, 'must be an integer')
  return limit < 0 ? undefined : limit
}

/** The members of a tool, call, format or choice, which Chat nests under a key named by `type`. */
export function getNestedFields({ fields }: RawJson): Fields {
  const nested = fields[String(fields.type?.value ?? 'function')]
  return nested?.isObject ? nested.fields : fields
}

/** Returns undefined for plain text. */
export function readResponseFormat({ response_format }: Fields, apiName: string): Fields | undefined {
  const type = response_format?.fields.type?.value
  if (!response_format || type === 'text') return undefined
  if (type !== 'json_schema' && type !== 'json_object') throw createUnsupportedError('response_format.type', apiName)
  const { schema } = response_format.fields
  return { ...(schema && { schema }), ...getNestedFields(response_format) }
}

export const omitIfEmpty = (object: JsonObject): JsonObject | undefined =>
  Object.values(object).some((value) => value !== undefined) ? object : undefined
