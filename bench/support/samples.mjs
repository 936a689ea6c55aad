// Sample requests and responses of a given size, for each API.
const SENTENCE = 'Moved the "retry" logic to src/queue.ts; 14 of 15 tests pass – one is flaky.\n'

export const buildText = (bytes) => SENTENCE.repeat(Math.ceil(bytes / SENTENCE.length))
export const buildArray = (count, buildItem) => Array.from({ length: count }, (_, index) => buildItem(index))

export const buildObjectSchema = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})

export const TICKET = { title: 'Queue test is flaky', priority: 'high', hours: 3, labels: ['ci'], body: buildText(200) }
export const TICKET_SCHEMA = buildObjectSchema({
  title: { type: 'string', description: 'One line that says what is wrong.' },
  priority: { type: 'string', enum: ['low', 'normal', 'high'], description: 'How soon it needs attention.' },
  hours: { type: 'integer', minimum: 1, description: 'The estimated work, in whole hours.' },
  labels: { type: 'array', items: { type: 'string' }, description: 'The areas that it touches.' },
  body: { type: 'string', description: 'What happened, and how to make it happen again.' },
})

/** Adds an enum violation that no local fix can repair. */
export const invalidateTicket = (ticket) => ({ ...ticket, priority: 'whenever' })

export const buildTicketTools = (count, parameters = TICKET_SCHEMA) =>
  buildArray(count, (index) => ({
    name: `ticket_${index}`,
    description: `Files a ticket on board ${index}.`,
    parameters,
  }))

const API_FORMATS = {
  chat: {
    path: '/chat/completions',
    buildStep: (id, call, output) => [
      { role: 'assistant', content: null, tool_calls: [{ id, type: 'function', function: call }] },
      { role: 'tool', tool_call_id: id, content: output },
    ],
    wrapHistory: (messages) => ({ messages }),
    wrapTool: (tool) => ({ type: 'function', function: tool }),
    wrapFormat: (format) => ({ response_format: { type: 'json_schema', json_schema: format } }),
  },
  responses: {
    path: '/responses',
    buildStep: (call_id, call, output) => [
      { type: 'function_call', call_id, ...call },
      { type: 'function_call_output', call_id, output },
    ],
    wrapHistory: (input) => ({ input }),
    wrapTool: (tool) => ({ type: 'function', ...tool }),
    wrapFormat: (format) => ({ text: { format: { type: 'json_schema', ...format } } }),
  },
  messages: {
    path: '/messages',
    buildStep: (id, call, content) => [
      { role: 'assistant', content: [{ type: 'tool_use', id, name: call.name, input: JSON.parse(call.arguments) }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content }] },
    ],
    wrapHistory: ([system, ...messages]) => ({ max_tokens: 4096, system: system.content, messages }),
    wrapTool: ({ parameters, ...tool }) => ({ ...tool, input_schema: parameters }),
    wrapFormat: ({ schema }) => ({ output_config: { format: { type: 'json_schema', schema } } }),
  },
}

export const getApiPath = (api) => `/v1${API_FORMATS[api].path}`

/** `steps` is the number of earlier tool calls in the history. A call and its result are about 2 KiB. */
export function buildRequest(api, { steps = 0, tools, schema, ...rest }) {
  const apiFormat = API_FORMATS[api]
  const call = { name: 'ticket_0', arguments: JSON.stringify(TICKET) }
  const history = [
    { role: 'system', content: 'You look after a build, and file a ticket for each fault that you find.' },
    { role: 'user', content: buildText(200) },
    ...buildArray(steps, (index) => apiFormat.buildStep(`call_${index}`, call, buildText(1400))).flat(),
  ]
  return {
    model: 'small',
    ...apiFormat.wrapHistory(history),
    ...(tools && { tools: tools.map(apiFormat.wrapTool) }),
    ...(schema && apiFormat.wrapFormat({ name: 'ticket', schema })),
    ...rest,
  }
}
