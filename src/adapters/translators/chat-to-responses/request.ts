import type { JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { readResponseOptions } from '../from-chat/completion.js'
import { readHistory } from '../from-chat/history.js'
import {
  getNestedFields,
  getTokenLimit,
  omitIfEmpty,
  readRequestFields,
  readResponseFormat,
  type TargetApi,
} from '../from-chat/request.js'
import {
  type ChatTool,
  cacheTranslation,
  EMPTY_PARAMETERS,
  readToolSettings,
  readTools,
  selectAllowedTools,
  type ToolSettings,
} from '../from-chat/tools.js'
import type { TranslatedRequest } from '../from-chat/translator.js'
import { type Fields, omitNull } from '../to-chat/json-strings.js'
import { translateInput } from './input.js'
import { REASONING_FORMAT } from './response.js'

const RESPONSES_API: TargetApi = {
  name: 'Responses',
  extraFields: ['logprobs'],
  unsupportedFields: { stop: (value) => [value].flat().some(Boolean) },
}

const IDENTICAL_FIELDS = [
  ...['model', 'stream', 'temperature', 'top_p', 'top_logprobs', 'metadata', 'service_tier', 'user'],
  ...['safety_identifier', 'prompt_cache_key', 'prompt_cache_retention'],
]

/** OpenAI rejects a lower `max_output_tokens`. */
const MIN_OUTPUT_TOKENS = 16

function translateTool({ type, name, fields }: ChatTool): JsonObject {
  const description = omitNull(fields.description)
  const format = omitNull(fields.format)
  if (type === 'custom')
    return { type, name, description, format: format && { type: format.fields.type, ...getNestedFields(format) } }
  // Unlike Chat, Responses makes a function strict by default.
  const strict = fields.strict?.value === true
  const emptyParameters = { ...EMPTY_PARAMETERS, additionalProperties: false }
  return { type, name, description, parameters: omitNull(fields.parameters) ?? emptyParameters, strict }
}

const translateTools = cacheTranslation((definitions) => {
  const tools = readTools(definitions)
  return { tools: RawJson.of(tools.map(translateTool)), references: tools.map(({ type, name }) => ({ type, name })) }
})

function buildToolFields(settings: ToolSettings): JsonObject {
  const { definitions, toolChoice: mode, allowedToolNames, allowsParallel } = settings
  if (!definitions) return {}
  const { tools, references } = translateTools(definitions)
  const fields = { tools, parallel_tool_calls: allowsParallel ? undefined : false }
  if (!allowedToolNames) return { ...fields, tool_choice: mode === 'auto' ? undefined : mode }
  const allowedTools = selectAllowedTools(references, allowedToolNames, settings)
  const isNamed = mode === 'required' && allowedTools.length === 1
  return { ...fields, tool_choice: isNamed ? allowedTools[0] : { type: 'allowed_tools', mode, tools: allowedTools } }
}

function translateFormat(fields: Fields): JsonObject | undefined {
  const format = readResponseFormat(fields, RESPONSES_API.name)
  if (!format) return undefined
  const { name = 'response', description, schema, strict } = format
  if (!omitNull(schema)) return { type: 'json_object' }
  return { type: 'json_schema', name, description: omitNull(description), schema, strict: strict?.value === true }
}

export function translateRequest(body: RawJson, warnings: Set<string>): TranslatedRequest {
  const fields = readRequestFields(body, RESPONSES_API, warnings)
  const toolSettings = readToolSettings(fields)
  const history = readHistory(fields.messages, {
    apiName: RESPONSES_API.name,
    reasoningFormat: REASONING_FORMAT,
    warnings,
  })
  const input = translateInput(history)
  if (input.at(-1)?.role === 'assistant')
    warnings.add("The upstream's Responses API may not continue the last assistant message as a prefill.")
  const tokenLimit = getTokenLimit(fields)
  if (tokenLimit !== undefined && tokenLimit < MIN_OUTPUT_TOKENS)
    warnings.add(`The output token limit was raised to ${MIN_OUTPUT_TOKENS}, the minimum of the Responses API.`)
  const effort = fields.reasoning_effort
  // A model without reasoning rejects a request for encrypted reasoning.
  const usesReasoning = effort ? effort.value !== 'none' : input.some(({ type }) => type === 'reasoning')
  const include = [
    ...(usesReasoning ? ['reasoning.encrypted_content'] : []),
    ...(fields.logprobs?.value ? ['message.output_text.logprobs'] : []),
  ]
  return {
    fields: {
      ...Object.fromEntries(IDENTICAL_FIELDS.map((name) => [name, fields[name]])),
      store: fields.store?.value === true,
      max_output_tokens: tokenLimit === undefined ? undefined : Math.max(tokenLimit, MIN_OUTPUT_TOKENS),
      reasoning: omitIfEmpty({ effort }),
      include: include.length ? include : undefined,
      text: omitIfEmpty({ format: translateFormat(fields), verbosity: fields.verbosity }),
      ...buildToolFields(toolSettings),
      input,
    },
    responseOptions: readResponseOptions(fields, toolSettings),
  }
}
