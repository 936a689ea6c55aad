import { asArray, type JsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { omitNull, requireItems, requireString } from '../to-chat/json-strings.js'
import {
  copyCommonFields,
  createUnsupportedTypeError,
  type FieldRules,
  type TranslationContext,
} from '../to-chat/request.js'
import { addInputItem } from './input.js'
import { addDeclaredTools, parseToolChoice } from './tools.js'

const FIELD_RULES: FieldRules = {
  handled: new Set([
    ...['instructions', 'input', 'tools', 'tool_choice', 'parallel_tool_calls', 'max_output_tokens', 'reasoning'],
    ...['text', 'store', 'include', 'truncation', 'emend'],
    ...['metadata', 'client_metadata', 'user', 'safety_identifier', 'service_tier', 'stream_options'],
    ...['prompt_cache_key', 'prompt_cache_retention', 'prompt_cache_options', 'context_management', 'max_tool_calls'],
  ]),
  refused: new Set(['conversation', 'prompt', 'background', 'previous_response_id']),
}

function translateFormat(format: RawJson | undefined): JsonObject | undefined {
  const { type: rawType, ...details } = format?.fields ?? {}
  const type = rawType?.value ?? 'text'
  if (type === 'text') return undefined
  if (type === 'json_object') return { type }
  if (type !== 'json_schema') throw createUnsupportedTypeError('text.format', type)
  return { type, json_schema: { name: 'reply', ...details } }
}

export function buildChatRequest(context: TranslationContext): JsonObject {
  const { fields, history, toolTable, warnings } = context
  const request = copyCommonFields(context, FIELD_RULES)
  if (fields.truncation?.value === 'auto') warnings.add('Omitted `truncation`, which this upstream does not support.')
  if (asArray(fields.include?.value).includes('message.output_text.logprobs'))
    warnings.add('Omitted `message.output_text.logprobs` of `include`, which is not translated.')

  addDeclaredTools(fields.tools, toolTable)
  if (omitNull(fields.instructions)) history.addSystemContent([requireString(fields.instructions, 'instructions')])
  const input = omitNull(fields.input)
  if (input?.isString) history.addUserContent([input])
  else if (input || !fields.instructions)
    for (const [index, item] of requireItems(input, 'input', 'a string or an array of items').entries())
      addInputItem(item.fields, `input[${index}]`, context)

  return Object.assign(request, toolTable.serializeFields(parseToolChoice(context), warnings), {
    max_tokens: omitNull(fields.max_output_tokens),
    reasoning_effort: context.updatedEffort ?? omitNull(fields.reasoning?.fields.effort),
    response_format: translateFormat(fields.text?.fields.format),
    messages: history.serializeMessages(),
  })
}
