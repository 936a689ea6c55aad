// Adds Responses input items to the Chat history.
import { asString, isJsonObject, parseJson } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { normalizeNamespace } from '../../protocols/responses/items.js'
import type { ContentPart } from '../to-chat/history.js'
import {
  concatTexts,
  type Fields,
  joinTexts,
  omitNull,
  requireItems,
  requireString,
  type Text,
} from '../to-chat/json-strings.js'
import { unwrapReasoningState } from '../to-chat/reasoning-state.js'
import {
  createUnsupportedError,
  createUnsupportedTypeError,
  FOREIGN_REASONING_WARNING,
  HOSTED_HISTORY_WARNING,
  type TranslationContext,
} from '../to-chat/request.js'
import { addDeclaredTools, TOOL_SEARCH, translateTools } from './tools.js'

const CONTENT_TYPES = 'a string or an array of content parts'
const HOSTED_ITEM_TYPE = /^(web_search|file_search|code_interpreter|image_generation|mcp)_call$|^mcp_list_tools$/

function translateTextPart(part: Fields, param: string): Text {
  const type = part.type?.value
  if (type === 'refusal') return requireString(part.refusal, `${param}.refusal`)
  if (type !== 'input_text' && type !== 'output_text' && type !== 'text') throw createUnsupportedTypeError(param, type)
  return requireString(part.text, `${param}.text`)
}

function translatePart(part: Fields, param: string): ContentPart {
  for (const name of ['file_id', 'file_url'])
    if (part[name]?.value) throw createUnsupportedError(`${param}.${name}`, 'refers to a file')
  switch (part.type?.value) {
    case 'input_image': {
      // Chat has no `original` detail.
      const detail = part.detail?.value === 'original' ? 'high' : omitNull(part.detail)
      return { type: 'image_url', image_url: { url: requireString(part.image_url, `${param}.image_url`), detail } }
    }
    case 'input_file': {
      const file_data = requireString(part.file_data, `${param}.file_data`)
      return { type: 'file', file: { filename: omitNull(part.filename), file_data } }
    }
    case 'input_audio':
      return { type: 'input_audio', input_audio: part.input_audio }
    default:
      return translateTextPart(part, param)
  }
}

function mapContent<Part>(
  content: RawJson | undefined,
  param: string,
  translate: (part: Fields, param: string) => Part,
): (Part | RawJson)[] {
  if (content?.isString) return [content]
  return requireItems(content, param, CONTENT_TYPES).map(({ fields }, index) => translate(fields, `${param}[${index}]`))
}

function addMessage({ role: rawRole, content }: Fields, param: string, { history }: TranslationContext): void {
  const role = rawRole?.value
  const contentParam = `${param}.content`
  if (role === 'assistant')
    history.addAssistantText(joinTexts(mapContent(content, contentParam, translateTextPart), ''))
  else if (role === 'user') history.addUserContent(mapContent(content, contentParam, translatePart))
  else if (role === 'system' || role === 'developer')
    history.addSystemContent(mapContent(content, contentParam, translatePart))
  else throw createFieldError(`${param}.role`, 'must be "user", "assistant", "system" or "developer"')
}

/** The AI SDK replays reasoning only as `summary`. */
function addReasoning(
  { content, summary, encrypted_content }: Fields,
  { history, warnings }: TranslationContext,
): void {
  const parts = content?.items.length ? content.items : (summary?.items ?? [])
  const texts = parts.flatMap(({ fields: { text } }) => (text?.isString ? text : []))
  const state = unwrapReasoningState(encrypted_content?.value)
  if (!state && encrypted_content?.value) warnings.add(FOREIGN_REASONING_WARNING)
  if (texts.length || state) history.addReasoning(joinTexts(texts), state)
}

/** Servers parse the arguments in a history, and answer 400 or 500 on every later turn unless they are an object. */
function translateArguments(raw: RawJson | undefined, param: string): Text {
  if (raw?.isObject) return raw.text
  const literal = requireString(raw, param)
  const text = asString(literal.value)
  if (isJsonObject(parseJson(text))) return literal
  return text.trim() ? JSON.stringify({ INVALID_JSON: text }) : '{}'
}

const getCallId = ({ call_id }: Fields, param: string) => asString(requireString(call_id, `${param}.call_id`).value)

function addCall(item: Fields, param: string, { history, toolTable }: TranslationContext): void {
  const name = asString(requireString(item.name, `${param}.name`).value)
  const chatName = toolTable.loadTool({ kind: 'function', name, namespace: normalizeNamespace(item.namespace?.value) })
  const text =
    item.type?.value === 'function_call'
      ? translateArguments(item.arguments, `${param}.arguments`)
      : `{"input":${requireString(item.input, `${param}.input`).text}}`
  history.addCall(getCallId(item, param), chatName, text)
}

/** The items of a hosted search have no `call_id`. */
const isHostedSearch = ({ execution, call_id }: Fields) => execution?.value === 'server' || !call_id?.value

function addSearchOutput(item: Fields, param: string, { history, toolTable }: TranslationContext): void {
  const list = translateTools(item.tools)
  toolTable.addTools(list, true)
  if (isHostedSearch(item)) return
  const names = list.tools.map((tool) => toolTable.getChatName(tool)).join(', ')
  const text = names ? `These tools are now available: ${names}.` : 'No tools were found.'
  history.addResult(getCallId(item, param), [text], `${param}.call_id`)
}

function addAgentMessage({ author, recipient, content }: Fields, param: string, { history }: TranslationContext): void {
  const header = concatTexts('Message from agent ', asString(author?.value), ' to ', asString(recipient?.value), ':')
  history.addUserContent([header, ...mapContent(content, `${param}.content`, translatePart)])
}

export function addInputItem(item: Fields, param: string, context: TranslationContext): void {
  const { history, toolTable, warnings } = context
  const type = item.type?.value ?? (item.id && !item.role ? 'item_reference' : 'message')
  switch (type) {
    case 'message':
      addMessage(item, param, context)
      break
    case 'reasoning':
      addReasoning(item, context)
      break
    case 'function_call':
    case 'custom_tool_call':
      addCall(item, param, context)
      break
    case 'function_call_output':
    case 'custom_tool_call_output':
      history.addResult(
        getCallId(item, param),
        mapContent(item.output, `${param}.output`, translatePart),
        `${param}.call_id`,
      )
      break
    case 'tool_search_call':
      if (isHostedSearch(item)) warnings.add(HOSTED_HISTORY_WARNING)
      else {
        const text = translateArguments(item.arguments, `${param}.arguments`)
        history.addCall(getCallId(item, param), toolTable.getChatName(TOOL_SEARCH), text)
      }
      break
    case 'tool_search_output':
      addSearchOutput(item, param, context)
      break
    case 'additional_tools':
      addDeclaredTools(item.tools, toolTable)
      break
    case 'agent_message':
      addAgentMessage(item, param, context)
      break
    case 'configuration_update':
      context.updatedEffort = item.reasoning?.fields.effort?.value ?? context.updatedEffort
      break
    default:
      if (!HOSTED_ITEM_TYPE.test(asString(type))) throw createUnsupportedTypeError(param, type)
      warnings.add(HOSTED_HISTORY_WARNING)
  }
}
