import { asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { encodeJsonLine, type RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { readResponseOptions } from '../from-chat/completion.js'
import { type HistoryMessage, readHistory } from '../from-chat/history.js'
import {
  formatOmission,
  getTokenLimit,
  omitIfEmpty,
  readRequestFields,
  readResponseFormat,
  type TargetApi,
} from '../from-chat/request.js'
import { cacheTranslation, readToolSettings } from '../from-chat/tools.js'
import type { TranslatedRequest } from '../from-chat/translator.js'
import { type Fields, omitNull } from '../to-chat/json-strings.js'
import { type TranslatedHistory, translateHistory } from './history.js'
import { REASONING_FORMAT } from './response.js'
import { isWithinLimits, reduceSchema } from './schema.js'
import { buildToolFields, type TranslatedTools, translateTools } from './tools.js'

const MESSAGES_API: TargetApi = {
  name: 'Messages',
  extraFields: ['stop', 'top_k', 'thinking'],
  unsupportedFields: { logprobs: Boolean },
}

/** `max_tokens` is required. This is the lowest output limit among Claude 4 and later models. */
const DEFAULT_MAX_TOKENS = 32_000
const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max']

const reduceCachedSchema = cacheTranslation((schema) => ({ reduced: reduceSchema(schema) }))

/** A format that constrained decoding cannot enforce becomes an instruction. A prefill excludes constrained decoding. */
function translateFormat(
  fields: Fields,
  { hasPrefill }: TranslatedHistory,
  tools: TranslatedTools | undefined,
): { format?: JsonObject; instruction?: string } {
  const format = readResponseFormat(fields, MESSAGES_API.name)
  if (!format) return {}
  const schema = omitNull(format.schema)
  const description = asString(format.description?.value)
  const reduced = schema && !hasPrefill ? reduceCachedSchema(schema).reduced : undefined
  if (reduced && isWithinLimits([reduced, ...(tools?.strictSchemas ?? [])]))
    return { format: { type: 'json_schema', schema: reduced.schema }, instruction: description }
  const target = schema ? `JSON that matches this JSON Schema: ${encodeJsonLine(schema)}` : 'one JSON object.'
  return {
    instruction: `${description}\nWrite your answer, with no other text or code fence, as ${target}`.trimStart(),
  }
}

function translateEffort({ reasoning_effort }: Fields): string | undefined {
  const effort = reasoning_effort?.value
  if (effort === undefined || effort === 'none') return undefined
  if (effort === 'minimal') return 'low'
  if (typeof effort === 'string' && EFFORTS.includes(effort)) return effort
  throw createFieldError('reasoning_effort', `must be one of none, minimal, ${EFFORTS.join(', ')}`)
}

/**
 * Thinking excludes a forced tool and a prefill. A fixed budget also requires the signed thinking of the current tool
 * turn, which most Chat clients do not replay; adaptive thinking does not.
 */
function selectThinking(
  requested: JsonObject | undefined,
  history: TranslatedHistory,
  isToolForced: boolean,
): JsonObject | undefined {
  if (requested?.type === 'disabled') return requested
  const isRejected = isToolForced || history.hasPrefill || (requested?.type === 'enabled' && history.lacksThinking)
  return isRejected ? undefined : requested
}

/** Claude rejects sampling fields during thinking, and `top_p` together with `temperature`. */
function buildSamplingFields(fields: Fields, isThinking: boolean, warnings: Set<string>): JsonObject {
  const samplingFields: JsonObject = {}
  for (const name of ['temperature', 'top_p', 'top_k']) {
    const field = fields[name]
    if (!isThinking && !(name === 'top_p' && fields.temperature)) samplingFields[name] = field
    else if (field && field.value !== 1) warnings.add(formatOmission(name, MESSAGES_API.name))
  }
  return samplingFields
}

/** A cache write costs extra, so it is requested only if the prefix will recur: in a tool loop, or with a cache key. */
function selectCacheControl(fields: Fields, history: readonly HistoryMessage[], tools?: TranslatedTools): unknown {
  if (fields.cache_control) return fields.cache_control
  if (tools?.hasCacheControl || history.some(({ parts }) => parts.some((part) => part.cacheControl))) return undefined
  return fields.prompt_cache_key || history.some(({ role }) => role === 'tool') ? { type: 'ephemeral' } : undefined
}

export function translateRequest(body: RawJson, warnings: Set<string>): TranslatedRequest {
  const apiName = MESSAGES_API.name
  const fields = readRequestFields(body, MESSAGES_API, warnings)
  const toolSettings = readToolSettings(fields)
  const tools = toolSettings.definitions && translateTools(toolSettings.definitions)
  const chatHistory = readHistory(fields.messages, { apiName, reasoningFormat: REASONING_FORMAT, warnings })
  const history = translateHistory(chatHistory)
  const { format, instruction } = translateFormat(fields, history, tools)
  const system = instruction ? [...history.system, { type: 'text', text: instruction }] : history.system
  const effort = translateEffort(fields)
  const requestedThinking = fields.thinking
    ? asObject(fields.thinking.value)
    : effort
      ? { type: 'adaptive' }
      : undefined
  const thinking = selectThinking(requestedThinking, history, toolSettings.toolChoice === 'required')
  if (fields.thinking && !thinking) warnings.add(formatOmission('thinking', apiName))
  const stopSequences = [fields.stop?.value ?? []].flat().filter((sequence) => sequence !== '')
  return {
    fields: {
      model: fields.model,
      max_tokens: getTokenLimit(fields) ?? DEFAULT_MAX_TOKENS + (asNumber(thinking?.budget_tokens) ?? 0),
      stream: fields.stream,
      ...buildSamplingFields(fields, thinking !== undefined && thinking.type !== 'disabled', warnings),
      stop_sequences: stopSequences.length ? stopSequences : undefined,
      thinking,
      output_config: omitIfEmpty({ format, effort }),
      metadata: omitIfEmpty({ user_id: fields.safety_identifier ?? fields.user }),
      cache_control: selectCacheControl(fields, chatHistory, tools),
      ...(tools && buildToolFields(tools, toolSettings)),
      system: system.length ? system : undefined,
      messages: history.messages,
    },
    responseOptions: { ...readResponseOptions(fields, toolSettings), customToolNames: tools?.customToolNames },
  }
}
