// Converts Chat messages to Responses input items.
import type { JsonObject } from '../../../core/json/plain.js'
import { type ContentPart, getArgumentsObject, type HistoryCall, type HistoryMessage } from '../from-chat/history.js'
import { isEmptyText, joinTexts, type Text } from '../to-chat/json-strings.js'

function translatePart(part: ContentPart): JsonObject {
  if (part.type === 'text') return { type: 'input_text', text: part.text }
  if (part.type === 'image') return { type: 'input_image', image_url: part.url, detail: part.detail ?? 'auto' }
  return { type: 'input_file', filename: part.filename, file_data: part.data }
}

function translateContent(parts: readonly ContentPart[]): Text | JsonObject[] {
  const [first] = parts
  if (!first) return ''
  return parts.length === 1 && first.type === 'text' ? first.text : parts.map(translatePart)
}

const translateCall = (call: HistoryCall): JsonObject =>
  call.isCustom
    ? { type: 'custom_tool_call', call_id: call.id, name: call.name, input: call.input ?? '' }
    : { type: 'function_call', call_id: call.id, name: call.name, arguments: getArgumentsObject(call).text }

function translateAssistantMessage(message: Extract<HistoryMessage, { role: 'assistant' }>): JsonObject[] {
  const texts = message.parts.flatMap((part) => (part.type === 'text' ? [part.text] : []))
  const content = joinTexts(texts, '')
  const output = message.calls.map(translateCall)
  if (!isEmptyText(content)) output.unshift({ type: 'message', role: 'assistant', content })
  // A reasoning item is rejected without the output that followed it.
  if (!output.length) return []
  const reasoningItems = message.reasoningDetails
    .filter(({ type, data }) => type === 'reasoning.encrypted' && data)
    .map(({ id, data }) => ({ type: 'reasoning', id: id ?? undefined, summary: [], encrypted_content: data }))
  return [...reasoningItems, ...output]
}

export function translateInput(history: readonly HistoryMessage[]): JsonObject[] {
  const leadingSystemCount = history.findIndex(({ role }) => role !== 'system')
  return history.flatMap((message, index) => {
    if (message.role === 'assistant') return translateAssistantMessage(message)
    const content = translateContent(message.parts)
    if (message.role === 'tool') {
      const { id, isCustom } = message.call
      return { type: isCustom ? 'custom_tool_call_output' : 'function_call_output', call_id: id, output: content }
    }
    // Some servers accept `system` only at the start.
    const isLateSystem = message.role === 'system' && leadingSystemCount >= 0 && index > leadingSystemCount
    return { type: 'message', role: isLateSystem ? 'developer' : message.role, content }
  })
}
