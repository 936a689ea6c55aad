import { asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { isHostedToolType } from '../../protocols/messages/blocks.js'
import { createFieldError } from '../../protocols/request-fields.js'
import type { ContentPart } from '../to-chat/history.js'
import { type Fields, joinTexts, omitNull, requireItems, requireString, type Text } from '../to-chat/json-strings.js'
import { unwrapReasoningState } from '../to-chat/reasoning-state.js'
import {
  copyCommonFields,
  createUnsupportedError,
  createUnsupportedTypeError,
  type FieldRules,
  FOREIGN_REASONING_WARNING,
  HOSTED_HISTORY_WARNING,
  type TranslationContext,
} from '../to-chat/request.js'
import { CONTENT_TYPES, translateBlock, translateContent } from './content.js'
import { addRequestTools, parseToolChoice } from './tools.js'

const FIELD_RULES: FieldRules = {
  handled: new Set([
    ...['system', 'messages', 'tools', 'tool_choice', 'max_tokens', 'stop_sequences', 'thinking'],
    ...['output_config', 'output_format', 'emend'],
    ...['cache_control', 'metadata', 'context_management', 'service_tier', 'speed'],
  ]),
  refused: new Set(['container', 'mcp_servers']),
}

/** Claude Code starts `system` with this line. Some versions vary it per request, which defeats prefix caches. */
const BILLING_HEADER = '"x-anthropic-billing-header:'

function removeBillingHeader(part: ContentPart): ContentPart {
  if (!(part instanceof RawJson) || part.bytes.toString('latin1', 0, BILLING_HEADER.length) !== BILLING_HEADER)
    return part
  return asString(part.value).replace(/^.*\s*/, '')
}

function addUserBlock(block: Fields, param: string, context: TranslationContext): void {
  if (block.type?.value !== 'tool_result') {
    context.history.addUserContent(translateBlock(block, param, context))
    return
  }
  const parts = translateContent(block.content, `${param}.content`, context)
  if (block.is_error?.value === true) parts.unshift('Error: the tool call failed.')
  context.history.addResult(asString(block.tool_use_id?.value), parts, `${param}.tool_use_id`)
}

function addToolUse({ id, name, input }: Fields, param: string, { history, toolTable }: TranslationContext): void {
  if (!input?.isObject) throw createFieldError(`${param}.input`, 'must be an object')
  const identity = { kind: 'function', name: asString(requireString(name, `${param}.name`).value) } as const
  history.addCall(
    asString(requireString(id, `${param}.id`).value),
    toolTable.loadTool(identity),
    input.toStringLiteral(),
  )
}

function addAssistantBlocks(blocks: readonly RawJson[], contentParam: string, context: TranslationContext): void {
  const { history, warnings } = context
  // Citations split one text into adjacent blocks, even within a sentence.
  const texts: Text[] = []
  history.openAssistantTurn()
  for (const [index, { fields }] of blocks.entries()) {
    const type = fields.type?.value
    const param = `${contentParam}.${index}`
    if (type === 'text') texts.push(requireString(fields.text, `${param}.text`))
    else if (type === 'tool_use') addToolUse(fields, param, context)
    else if (type === 'thinking') {
      const text = requireString(fields.thinking, `${param}.thinking`)
      const state = unwrapReasoningState(fields.signature?.value)
      if (!state && !text.value) warnings.add(FOREIGN_REASONING_WARNING)
      history.addReasoning(text, state)
    } else if (type === 'redacted_thinking') warnings.add(FOREIGN_REASONING_WARNING)
    else if (isHostedToolType(asString(type))) warnings.add(HOSTED_HISTORY_WARNING)
    else throw createUnsupportedTypeError(param, type)
  }
  history.addAssistantText(joinTexts(texts, ''))
}

function addMessage(
  { role: rawRole, content, output_config }: Fields,
  param: string,
  context: TranslationContext,
): void {
  const { history } = context
  const role = rawRole?.value
  const contentParam = `${param}.content`
  if (role === 'system') {
    context.updatedEffort = output_config?.fields.effort?.value ?? context.updatedEffort
    history.addSystemContent(translateContent(content, contentParam, context))
  } else if (role === 'user') {
    history.addUserContent(content?.isString ? [content] : [])
    if (content?.isString) return
    for (const [index, { fields }] of requireItems(content, contentParam, CONTENT_TYPES).entries())
      addUserBlock(fields, `${contentParam}.${index}`, context)
  } else if (role !== 'assistant') throw createFieldError(`${param}.role`, 'must be "user", "assistant" or "system"')
  else if (content?.isString) history.addAssistantText(content)
  else addAssistantBlocks(requireItems(content, contentParam, CONTENT_TYPES), contentParam, context)
}

function translateFormat({ output_config, output_format }: Fields): JsonObject | undefined {
  const format = omitNull(output_config?.fields.format) ?? omitNull(output_format)
  if (!format) return undefined
  const { type, schema } = format.fields
  const param = format === output_format ? 'output_format' : 'output_config.format'
  if (type?.value !== 'json_schema') throw createUnsupportedTypeError(param, type?.value)
  // Without `strict`, because Chat's strict subset forbids optional properties. emend validates the content.
  return { type: 'json_schema', json_schema: { name: 'reply', schema } }
}

/** `low`, `medium` and `high` are the values that all Chat servers with this field accept. */
function translateEffort({ fields, updatedEffort }: TranslationContext): unknown {
  if (fields.thinking?.fields.type?.value === 'disabled') return undefined
  const effort = updatedEffort ?? fields.output_config?.fields.effort?.value ?? undefined
  return effort === 'xhigh' || effort === 'max' ? 'high' : effort
}

export function buildChatRequest(context: TranslationContext): JsonObject {
  const { fields, history, toolTable, warnings } = context
  const request = copyCommonFields(context, FIELD_RULES)
  if (fields.max_tokens?.value === 0) throw createUnsupportedError('max_tokens', 'is 0')
  addRequestTools(context)
  history.addSystemContent(translateContent(fields.system, 'system', context).map(removeBillingHeader))
  for (const [index, message] of requireItems(fields.messages, 'messages').entries())
    addMessage(message.fields, `messages.${index}`, context)
  return Object.assign(request, toolTable.serializeFields(parseToolChoice(context), warnings), {
    max_tokens: omitNull(fields.max_tokens),
    stop: fields.stop_sequences?.items.length ? fields.stop_sequences : request.stop,
    reasoning_effort: translateEffort(context),
    response_format: translateFormat(fields),
    messages: history.serializeMessages(),
  })
}
