// A gateway client for tests. Streams are assembled by the official SDKs, which reject malformed ones.
import Anthropic from '@anthropic-ai/sdk'
import OpenAI from 'openai'
import { RawJson } from '../../src/core/json/raw.js'

export const API_MODES = [
  { api: 'chat', stream: false },
  { api: 'chat', stream: true },
  { api: 'responses', stream: false },
  { api: 'responses', stream: true },
  { api: 'messages', stream: false },
  { api: 'messages', stream: true },
].map((mode) => ({ ...mode, name: `${mode.api}, ${mode.stream ? 'streaming' : 'non-streaming'}` }))

export const OPENAI_MODES = API_MODES.filter(({ api }) => api !== 'messages')
export const MESSAGES_MODES = API_MODES.filter(({ api }) => api === 'messages')

/** The HTTP status of `repair_failed` and `low_confidence`. */
export const getFailureStatus = ({ api }) => (api === 'messages' ? 502 : 400)

export const buildObjectSchema = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})
export const buildTool = (name, parameters?) => ({ type: 'function', function: { name, parameters } })
export const buildUserRequest = (content) => ({ messages: [{ role: 'user', content }] })
export const buildSchemaRequest = (schema) => ({
  ...buildUserRequest('Answer in JSON.'),
  response_format: { type: 'json_schema', json_schema: { name: 'answer', schema } },
})

/** Requests and model turns that many tests share. */
export const WEATHER_REQUEST = {
  ...buildUserRequest('Weather in Bergen?'),
  tools: [buildTool('forecast', buildObjectSchema({ city: { type: 'string' } }))],
}
export const VALID_CALL = { calls: [{ name: 'forecast', args: { city: 'Bergen' } }] }
export const INVALID_CALL = { calls: [{ name: 'horoscope', args: { sign: 'Leo' } }] }
export const SEATS_REQUEST = buildSchemaRequest(buildObjectSchema({ seats: { type: 'integer', maximum: 9 } }))

function toResponsesRequest({ messages, tools, tool_choice, response_format, ...rest }) {
  return {
    input: messages,
    tools: tools?.map((definition) =>
      definition.function ? { type: 'function', ...definition.function } : definition,
    ),
    tool_choice: tool_choice?.function ? { type: 'function', ...tool_choice.function } : tool_choice,
    text: response_format && { format: { type: response_format.type, ...response_format.json_schema } },
    ...rest,
  }
}

function toMessagesTurn({ role, content, tool_calls, tool_call_id }) {
  if (role === 'tool') return { role: 'user', content: [{ type: 'tool_result', tool_use_id: tool_call_id, content }] }
  if (!tool_calls) return { role, content }
  const calls = tool_calls.map(({ id, function: { name, arguments: text } }) => ({
    type: 'tool_use',
    id,
    name,
    input: JSON.parse(text),
  }))
  return { role, content: [...(content ? [{ type: 'text', text: content }] : []), ...calls] }
}

function toMessagesToolChoice(choice, allowsParallel) {
  if (!choice && allowsParallel !== false) return undefined
  const type = choice === 'required' ? 'any' : (choice ?? 'auto')
  return {
    ...(choice?.function ? { type: 'tool', name: choice.function.name } : { type }),
    ...(allowsParallel === false && { disable_parallel_tool_use: true }),
  }
}

function toMessagesRequest({ messages, tools, tool_choice, parallel_tool_calls, response_format, ...rest }) {
  const hasSystem = messages[0]?.role === 'system'
  const schema = response_format?.json_schema?.schema ?? { type: 'object' }
  return {
    max_tokens: 1024,
    system: hasSystem ? messages[0].content : undefined,
    messages: messages.slice(hasSystem ? 1 : 0).map(toMessagesTurn),
    tools: tools?.map((definition) => {
      const { parameters = { type: 'object' }, ...fields } = definition.function ?? {}
      return definition.function ? { ...fields, input_schema: parameters } : definition
    }),
    tool_choice: toMessagesToolChoice(tool_choice, parallel_tool_calls),
    output_config: response_format && { format: { type: 'json_schema', schema } },
    ...rest,
  }
}

const REQUEST_CONVERTERS = { chat: (request) => request, responses: toResponsesRequest, messages: toMessagesRequest }

/** The source text of a `tool_use` block's input, which the SDK's parsed object does not preserve. */
function getInputText({ raw, events }, blockIndex) {
  if (!events) return RawJson.fromText(raw).fields.content.items[blockIndex].fields.input.text
  return events.map(({ index, delta }) => (index === blockIndex && delta?.partial_json) || '').join('') || '{}'
}

function extractOutput(result) {
  const { body } = result
  if (body.content) {
    const calls = body.content.flatMap(({ type, id, name }, index) =>
      type === 'tool_use' ? { id, name, text: getInputText(result, index) } : [],
    )
    return {
      text: body.content.map((block) => block.text ?? '').join(''),
      calls,
      finish: body.stop_reason,
    }
  }
  if (body.choices) {
    const [{ message, finish_reason }] = body.choices
    const calls = (message.tool_calls ?? []).map(({ id, function: target, custom }) => ({
      id,
      name: (target ?? custom).name,
      text: target?.arguments ?? custom.input,
    }))
    return { text: message.content ?? '', calls, finish: finish_reason }
  }
  const parts = body.output.flatMap((item) => (item.type === 'message' ? item.content : []))
  const calls = body.output.filter(({ type }) => type === 'function_call')
  return {
    text: parts.map((part) => part.text ?? '').join(''),
    calls: calls.map(({ call_id, name, arguments: text }) => ({ id: call_id, name, text })),
    finish: body.status,
  }
}

export const postJson = (url, body, init: any = {}) =>
  fetch(url, {
    method: 'POST',
    body: typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    ...init,
    headers: { 'content-type': 'application/json', ...init.headers },
  })

async function assembleStream(raw, api) {
  const fetchRecordedStream = async () => new Response(raw, { headers: { 'content-type': 'text/event-stream' } })
  if (api === 'messages') {
    const { messages } = new Anthropic({ apiKey: 'unused', fetch: fetchRecordedStream })
    const stream = messages.stream({ model: 'any', max_tokens: 1, messages: [] })
    let emend
    stream.on('streamEvent', (event: any) => {
      emend ??= event.emend
    })
    return { ...(await stream.finalMessage()), emend }
  }
  const client = new OpenAI({ apiKey: 'unused', fetch: fetchRecordedStream })
  if (api === 'chat') return client.chat.completions.stream({ model: 'any', messages: [] }).finalChatCompletion()
  return client.responses.stream({ model: 'any', input: [] }).finalResponse()
}

/** Sends `request`, given in Chat Completions format, through the API that `api` names. */
export async function callGateway(
  { url },
  request,
  { api = 'chat', stream = false, base = '/v1', headers, signal }: any = {},
) {
  const body = {
    model: 'small',
    ...REQUEST_CONVERTERS[api](request),
    ...(stream && { stream }),
  }
  const response = await postJson(`${url}${base}/${api === 'chat' ? 'chat/completions' : api}`, body, {
    headers,
    signal,
  })
  const result: any = {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    raw: await response.text(),
  }
  if (result.headers['content-type'].includes('event-stream')) {
    result.events = [...result.raw.matchAll(/^data: (\{.*)$/gm)].map(([, data]) => JSON.parse(data))
    result.error = result.events.find(({ error }) => error)?.error
    if (!result.error) result.body = await assembleStream(result.raw, api)
  } else {
    result.body = JSON.parse(result.raw)
    result.error = result.body.error ?? undefined
  }
  if (!result.error) Object.assign(result, extractOutput(result), { report: result.body.emend })
  result.outcome = result.report?.outcome ?? result.headers['x-emend-outcome'] ?? (result.error ? undefined : 'passed')
  return result
}
