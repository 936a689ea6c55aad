// Converts a Responses request to Chat Completions. Schemas stay RawJson to preserve number precision.

import { asArray, asObject, asString, isJsonObject, type JsonObject } from '../../core/json/plain.js'
import { quoteValue } from '../../core/json/quote.js'
import type { RawJson } from '../../core/json/raw.js'
import type { ModelRequest } from '../../core/model/protocol.js'

/** The request cannot become an evaluation case. The message is a clause that the page appends to a sentence. */
export class NotReplayableError extends Error {}

const createUnsupportedTypeError = (type: unknown) =>
  new NotReplayableError(`type ${quoteValue(type)} has no equivalent in Chat Completions.`)

function convertContentPart({ type, text, refusal, image_url, detail, file_data, filename }: JsonObject): JsonObject {
  if (typeof text === 'string') return { type: 'text', text }
  if (type === 'refusal') return { type, refusal }
  if (type === 'input_image' && image_url) return { type: 'image_url', image_url: { url: image_url, detail } }
  if (type === 'input_file' && file_data) return { type: 'file', file: { file_data, filename } }
  throw createUnsupportedTypeError(type)
}

function convertContent(content: unknown): unknown {
  if (!Array.isArray(content)) return content
  const parts = content.map(asObject).map(convertContentPart)
  return parts.length === 1 && parts[0]?.type === 'text' ? parts[0].text : parts
}

function convertInputItems(items: readonly JsonObject[]): JsonObject[] {
  const messages: (JsonObject & { tool_calls?: JsonObject[] })[] = []
  for (const { type, role, content, call_id, name, arguments: args, input, output } of items) {
    if (role) messages.push({ role, content: convertContent(content) })
    else if (type === 'function_call_output' || type === 'custom_tool_call_output')
      messages.push({ role: 'tool', tool_call_id: call_id, content: convertContent(output) })
    else if (type === 'function_call' || type === 'custom_tool_call') {
      // Consecutive tool calls share one assistant message.
      const assistantMessage: (typeof messages)[number] = (messages.at(-1)?.role === 'assistant' && messages.pop()) || {
        role: 'assistant',
        content: null,
      }
      const call =
        type === 'function_call'
          ? { id: call_id, type: 'function', function: { name, arguments: args } }
          : { id: call_id, type: 'custom', custom: { name, input } }
      assistantMessage.tool_calls ??= []
      assistantMessage.tool_calls.push(call)
      messages.push(assistantMessage)
    } else if (type !== 'reasoning') throw createUnsupportedTypeError(type)
  }
  return messages
}

/** Chat Completions nests the fields of a tool, tool choice or response format under its `type`. */
function nestUnderType(flat: RawJson): JsonObject {
  const { type, ...details } = flat.fields
  return { type, [asString(type?.value)]: Object.keys(details).length ? details : undefined }
}

function convertTool(tool: RawJson): JsonObject {
  const { type, format } = asObject(tool.value)
  if (type !== 'function' && type !== 'custom') throw createUnsupportedTypeError(type)
  return format && tool.fields.format
    ? { type, custom: { ...tool.fields, type: undefined, format: nestUnderType(tool.fields.format) } }
    : nestUnderType(tool)
}

function convertToolChoice(choice: RawJson): unknown {
  if (!isJsonObject(choice.value)) return choice
  const { mode, tools } = choice.fields
  return tools
    ? { type: 'allowed_tools', allowed_tools: { mode, tools: tools.items.map(convertTool) } }
    : convertTool(choice)
}

export function convertToChatRequest(request: ModelRequest): JsonObject {
  if (request.isPinned()) throw new NotReplayableError('part of its conversation is stored at the provider.')
  const { model, instructions, input, tools, tool_choice, text, reasoning, ...rest } = request.body.fields
  const items = input?.isArray ? asArray(input.value).map(asObject) : [{ role: 'user', content: input?.value }]
  const system = instructions?.value ? [{ role: 'system', content: instructions }] : []
  const { format, verbosity } = text?.fields ?? {}
  return {
    model,
    messages: [...system, ...convertInputItems(items)],
    tools: tools?.items.length ? tools.items.map(convertTool) : undefined,
    tool_choice: tool_choice && convertToolChoice(tool_choice),
    parallel_tool_calls: rest.parallel_tool_calls,
    response_format: format?.isObject ? nestUnderType(format) : undefined,
    verbosity,
    reasoning_effort: reasoning?.fields.effort,
    max_completion_tokens: rest.max_output_tokens,
    temperature: rest.temperature,
    top_p: rest.top_p,
    emend: rest.emend,
  }
}
