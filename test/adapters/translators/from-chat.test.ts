import fc from 'fast-check'
import OpenAI from 'openai'
import t from 'tap'
import { createTranslator } from '../../../src/adapters/translators/create-translator.js'
import { RawJson } from '../../../src/core/json/raw.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { formatSse } from '../../support/wire-formats.js'

const APIS = ['messages', 'responses'] as const
const USER_MESSAGE = { role: 'user', content: 'Find the tides.' } as const
const PARAMETERS = { type: 'object', properties: { port: { type: 'string' } }, required: ['port'] }
const TOOL = { type: 'function', function: { name: 'tides', parameters: PARAMETERS } } as const
const CUSTOM_TOOL = { type: 'custom', custom: { name: 'patch' } } as const
const buildCall = (id, args = '{}') => ({ id, type: 'function', function: { name: 'tides', arguments: args } })
const buildTextBlock = (text) => ({ type: 'text', text })
const buildFormat = (schema) => ({ response_format: { type: 'json_schema', json_schema: { name: 'x', schema } } })

function translateRequest(api, fields, clientApi: any = 'chat') {
  const translator = createTranslator(clientApi, api)
  const defaults = clientApi === 'chat' ? { model: 'm', messages: [USER_MESSAGE] } : {}
  const raw = translator.translateRequest(RawJson.of({ ...defaults, ...fields }))
  return { body: raw.value as any, text: raw.text, translator }
}

const splitText = (text) => text.match(/.{1,4}/gsu) ?? []

function buildMessagesEvents({ content, stop_reason, usage }) {
  const blockEvents = content.flatMap((block, index) => {
    const [start, deltas] = {
      text: () => [{ text: '' }, splitText(block.text).map((text) => ({ type: 'text_delta', text }))],
      thinking: () => [
        { thinking: '', signature: '' },
        [
          ...splitText(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
      ],
      tool_use: () => [
        { input: {} },
        splitText(JSON.stringify(block.input)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ],
    }[block.type]()
    return [
      { type: 'content_block_start', index, content_block: { ...block, ...start } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]
  })
  return [
    { type: 'message_start', message: { model: 'large', content: [], usage: { ...usage, output_tokens: 1 } } },
    { type: 'ping' },
    ...blockEvents,
    {
      type: 'message_delta',
      delta: { stop_reason },
      usage: { input_tokens: null, output_tokens: usage.output_tokens },
    },
    { type: 'message_stop' },
  ]
}

function buildResponsesEvents(response) {
  const itemEvents = response.output.flatMap((item, output_index) => [
    { type: 'response.output_item.added', output_index, item: { ...item, arguments: '' } },
    ...splitText(item.arguments ?? item.content?.[0].text ?? '').map((delta) => ({
      type: item.arguments ? 'response.function_call_arguments.delta' : 'response.output_text.delta',
      output_index,
      delta,
    })),
    { type: 'response.output_item.done', output_index, item },
  ])
  return [{ type: 'response.created', response: {} }, ...itemEvents, { type: `response.${response.status}`, response }]
}

const buildEvents = { messages: buildMessagesEvents, responses: buildResponsesEvents }
const THINKING_BLOCK = { type: 'thinking', thinking: 'Two ports.', signature: 'c2ln' }
const REASONING_ITEM = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'c2ln' }
const PORTS = ['Oban', 'Mallaig']
const RESPONSES = {
  messages: {
    content: [
      THINKING_BLOCK,
      buildTextBlock('Checking.'),
      ...PORTS.map((port) => ({ type: 'tool_use', id: port, name: 'tides', input: { port } })),
    ],
    stop_reason: 'tool_use',
    usage: { input_tokens: 5, cache_read_input_tokens: 20, cache_creation_input_tokens: 5, output_tokens: 9 },
  },
  responses: {
    status: 'completed',
    output: [
      { ...REASONING_ITEM, summary: [{ type: 'summary_text', text: 'Two ports.' }] },
      { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Checking.' }] },
      ...PORTS.map((port) => ({
        type: 'function_call',
        call_id: port,
        name: 'tides',
        arguments: `{"port":"${port}"}`,
      })),
    ],
    usage: { input_tokens: 30, input_tokens_details: { cached_tokens: 20 }, output_tokens: 9 },
  },
}

/** Starts a gateway whose upstream has only `api` and always sends `response`. */
async function startClient(t, api, response, editEvents = (events) => events) {
  const model = await startModel(t, ({ stream }) =>
    stream
      ? { body: formatSse(...editEvents(buildEvents[api](response))), headers: { 'content-type': 'text/event-stream' } }
      : { body: JSON.stringify(response) },
  )
  const { url } = await startRoute(t, { main: { url: model.url, settings: { api } } })
  const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'key', maxRetries: 0 }).chat
  const createCompletion = (fields, isStream): Promise<any> => {
    const request = { model: 'm', messages: [USER_MESSAGE], ...fields }
    return isStream
      ? completions.stream({ ...request, stream_options: { include_usage: true } }).finalChatCompletion()
      : completions.create(request)
  }
  return { model, createCompletion }
}

for (const api of APIS)
  for (const isStream of [false, true]) {
    t.test(`${api}, stream ${isStream}: the SDK receives calls and usage, and replays signed reasoning`, async (t) => {
      const { model, createCompletion } = await startClient(t, api, RESPONSES[api])
      const { choices, usage } = await createCompletion({ tools: [TOOL] }, isStream)
      const [{ message, finish_reason }] = choices
      t.same([message.content, finish_reason, model.requests.length], ['Checking.', 'tool_calls', 1])
      t.match(
        message.tool_calls,
        PORTS.map((port) => buildCall(port, `{"port":"${port}"}`)),
      )
      t.match(usage, { prompt_tokens: 30, total_tokens: 39, prompt_tokens_details: { cached_tokens: 20 } })

      const results = PORTS.map((port) => ({ role: 'tool', tool_call_id: port, content: '09:40' }))
      await createCompletion({ tools: [TOOL], messages: [USER_MESSAGE, message, ...results] }, isStream)
      const { body } = model.requests[1]
      if (api === 'responses') t.same([body.input[1], body.store], [REASONING_ITEM, false])
      else {
        t.same(body.messages[1].content, RESPONSES.messages.content)
        t.same(
          body.messages[2].content.map((block) => block.tool_use_id),
          PORTS,
        )
      }
    })

    t.test(`${api}, stream ${isStream}: legacy functions receive function_call`, async (t) => {
      const key = api === 'messages' ? 'content' : 'output'
      const response = { ...RESPONSES[api], [key]: RESPONSES[api][key].slice(2, 3) }
      const { createCompletion } = await startClient(t, api, response)
      const { choices } = await createCompletion({ functions: [TOOL.function] }, isStream)
      t.match(choices[0], {
        finish_reason: 'function_call',
        message: { function_call: { name: 'tides', arguments: '{"port":"Oban"}' } },
      })
    })
  }

for (const api of APIS) {
  t.test(`${api}: an interrupted or failed stream is an error`, async (t) => {
    const error = { type: 'error', error: { type: 'invalid_request_error', message: 'bad image' } }
    for (const [message, editEvents] of Object.entries({
      'before the response was complete': (events) => events.slice(0, -1),
      'bad image': () => [error],
    })) {
      const { createCompletion } = await startClient(t, api, RESPONSES[api], editEvents)
      await t.rejects(createCompletion({ tools: [TOOL], tool_choice: 'required' }, true), { message })
    }
  })

  t.test(`${api}: what cannot be carried is an error that names the field`, async (t) => {
    const buildContent = (part) => ({ messages: [{ role: 'user', content: [part] }] })
    for (const [param, fields] of Object.entries({
      n: { n: 2 },
      logit_bias: { logit_bias: { 1: 5 } },
      web_search_options: { web_search_options: {} },
      tool_choice: { tools: [TOOL], tool_choice: { type: 'function', function: { name: 'other' } } },
      'messages[0].content[0].input_audio': buildContent({ type: 'input_audio' }),
      'messages[0].content[0].file.file_id': buildContent({ type: 'file', file: { file_id: 'f' } }),
      'messages[0].tool_call_id': { messages: [{ role: 'tool', tool_call_id: 'a', content: '' }] },
      ...(api === 'messages' ? { logprobs: { logprobs: true } } : { stop: { stop: 'x' } }),
    }))
      t.throws(() => translateRequest(api, fields), { message: `\`${param}\` ` })
    const { translator } = translateRequest(api, { n: 1, seed: 1, presence_penalty: 0, stop: null })
    t.same(translator.warnings.length, 1)
    t.match(translator.warnings[0], '`seed`')
  })
}

t.test('a custom tool is a function toward Messages, and its call is mapped back', async (t) => {
  const { body, translator } = translateRequest('messages', { tools: [CUSTOM_TOOL] })
  t.same(body.tools[0].input_schema.required, ['input'])
  const content = [{ input: 'a"b' }, { other: 1 }].map((input) => ({ type: 'tool_use', id: 'a', name: 'patch', input }))
  const expected = [
    { type: 'custom', custom: { name: 'patch', input: 'a"b' } },
    { type: 'function', function: { name: 'patch', arguments: '{"other":1}' } },
  ]
  t.match(translator.translateResponse(RawJson.of({ content })).value, {
    choices: [{ message: { tool_calls: expected } }],
  })
  const streamedCalls = buildMessagesEvents({ content, stop_reason: 'tool_use', usage: {} })
    .flatMap((event) => translator.translateEvent({ data: JSON.stringify(event) }))
    .slice(0, -1)
    .flatMap(({ data }) => JSON.parse(data).choices[0].delta.tool_calls ?? [])
  t.match(streamedCalls, expected)
})

t.test('stop reasons, refusals and long numbers', async (t) => {
  const translateChoice = (api, text) =>
    (translateRequest(api, {}).translator.translateResponse(RawJson.fromText(text)).value as any).choices[0]
  for (const [reason, expected] of Object.entries({
    max_tokens: 'length',
    refusal: 'content_filter',
    end_turn: 'stop',
  }))
    t.equal(translateChoice('messages', `{"content":[],"stop_reason":"${reason}"}`).finish_reason, expected)
  t.equal(translateChoice('responses', '{"output":[],"status":"incomplete"}').finish_reason, 'length')
  const refusal = '{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}'
  t.equal(translateChoice('responses', refusal).message.refusal, 'No.')
  const input = '{"id":12345678901234567891}'
  const { message } = translateChoice(
    'messages',
    `{"content":[{"type":"tool_use","id":"a","name":"f","input":${input}}]}`,
  )
  t.equal(message.tool_calls[0].function.arguments, input)
  t.match(translateRequest('messages', { messages: [USER_MESSAGE, message] }).text, `"input":${input}`)
})

t.test('each form of tool_choice', async (t) => {
  const buildAllowed = (mode) => ({ type: 'allowed_tools', allowed_tools: { mode, tools: [CUSTOM_TOOL] } })
  const reference = { type: 'custom', name: 'patch' }
  for (const [tool_choice, messagesChoice, toolCount, responsesChoice] of [
    ['none', { type: 'none' }, 2, 'none'],
    ['required', { type: 'any' }, 2, 'required'],
    [TOOL, { type: 'tool', name: 'tides' }, 2, { type: 'function', name: 'tides' }],
    [buildAllowed('required'), { type: 'tool', name: 'patch' }, 2, reference],
    [buildAllowed('auto'), undefined, 1, { type: 'allowed_tools', mode: 'auto', tools: [reference] }],
  ]) {
    const [messages, responses] = APIS.map(
      (api) => translateRequest(api, { tools: [TOOL, CUSTOM_TOOL], tool_choice }).body,
    )
    t.same(
      [messages.tool_choice, messages.tools.length, responses.tool_choice],
      [messagesChoice, toolCount, responsesChoice],
    )
  }
})

t.test('toward Messages, a schema is reduced to the supported subset or moves to the prompt', async (t) => {
  const schema = { type: 'object', properties: { n: { type: 'integer', minimum: 1 } }, required: ['n'] }
  t.same(translateRequest('messages', buildFormat(schema)).body.output_config.format.schema, {
    ...schema,
    properties: { n: { type: 'integer', description: '{"minimum":1}' } },
    additionalProperties: false,
  })
  const node = { type: 'object', properties: { next: { $ref: '#/$defs/node' } } }
  for (const unsupported of [
    { ...node, $defs: { node } },
    { type: 'object', additionalProperties: { type: 'string' } },
  ]) {
    const { body } = translateRequest('messages', buildFormat(unsupported))
    t.equal(body.output_config, undefined)
    t.match(body.system[0].text, JSON.stringify(unsupported))
  }
  t.match(translateRequest('messages', { response_format: { type: 'json_object' } }).body.system[0].text, 'JSON object')
})

t.test('toward Messages, thinking is omitted where it would be rejected', async (t) => {
  const getThinking = (fields) => translateRequest('messages', fields).body.thinking
  const thinking = { type: 'enabled', budget_tokens: 2000 }
  const toolTurn = [
    { role: 'assistant', tool_calls: [buildCall('a')] },
    { role: 'tool', tool_call_id: 'a', content: 'x' },
  ]
  t.same(getThinking({ reasoning_effort: 'high' }), { type: 'adaptive' })
  t.same(getThinking({ thinking }), thinking)
  t.equal(getThinking({ thinking, messages: [USER_MESSAGE, ...toolTurn] }), undefined)
  t.equal(getThinking({ reasoning_effort: 'high', tools: [TOOL], tool_choice: 'required' }), undefined)
})

t.test('toward Messages, a late system message keeps its position, and a prefill is trimmed', async (t) => {
  const messages = [
    { role: 'developer', content: 'First.' },
    USER_MESSAGE,
    { role: 'assistant', content: ' \n' },
    { role: 'system', content: 'Late.' },
    { role: 'assistant', content: 'It is ' },
  ]
  const { body } = translateRequest('messages', { messages })
  t.same(body.system, [buildTextBlock('First.')])
  t.same(body.messages, [
    { role: 'user', content: [USER_MESSAGE.content, '<system>\nLate.\n</system>'].map(buildTextBlock) },
    { role: 'assistant', content: [buildTextBlock('It is')] },
  ])
})

const texts = fc.string({ unit: 'grapheme', maxLength: 12 }).map((text) => `${text}.`)
const exchanges = fc.record({
  question: texts,
  image: fc.constantFrom(undefined, 'data:image/png;base64,AAAA', 'https://example.com/a.png'),
  answer: texts,
  calls: fc.array(fc.record({ id: fc.constantFrom('call_0', 'functions.f:1', 'b'), port: texts, result: texts }), {
    maxLength: 3,
  }),
})

const buildExchange = ({ question, image, answer, calls }) => [
  {
    role: 'user',
    content: image ? [buildTextBlock(question), { type: 'image_url', image_url: { url: image } }] : question,
  },
  {
    role: 'assistant',
    content: answer,
    tool_calls: calls.map(({ id, port }) => buildCall(id, JSON.stringify({ port }))),
  },
  ...calls.map(({ id, result }) => ({ role: 'tool', tool_call_id: id, content: result })),
]

/** The roles, texts, images and calls of `messages`, with each result beside its call. */
function summarizeMessages(messages) {
  const openCalls = []
  return messages.map(({ role, content, tool_calls = [], tool_call_id }) => {
    openCalls.push(...tool_calls)
    const callIndex = openCalls.findIndex(({ id }) => id === tool_call_id)
    const calls = role === 'tool' ? openCalls.splice(callIndex, Number(callIndex >= 0)) : tool_calls
    const parts = typeof content === 'string' ? [content] : content.map((part) => part.text ?? part.image_url.url)
    return JSON.stringify([role, parts, calls.map((call) => call.function.arguments)])
  })
}

for (const api of APIS)
  t.test(`${api}: a history survives the round trip, and its translation is stable as it grows`, async (t) => {
    const property = fc.property(fc.array(exchanges, { minLength: 1, maxLength: 4 }), (history) => {
      const messages = [...history.flatMap(buildExchange), USER_MESSAGE]
      const { body } = translateRequest(api, { messages, tools: [TOOL] })
      const restored = translateRequest('chat', body, api).body.messages
      const earlier = translateRequest(api, {
        messages: [...history.slice(0, -1).flatMap(buildExchange), USER_MESSAGE],
      })
      const getItems = ({ input, messages }) => input ?? messages.flatMap(({ content }) => content)
      const prefix = JSON.stringify(getItems(earlier.body).slice(0, -1)).slice(0, -1)
      const ids = restored.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id))
      return (
        summarizeMessages(restored).join() === summarizeMessages(messages).join() &&
        JSON.stringify(getItems(body)).startsWith(prefix) &&
        new Set(ids.filter((id) => /^[\w-]+$/.test(id))).size === ids.length
      )
    })
    t.doesNotThrow(() => fc.assert(property, { seed: 15, numRuns: 150 }))
  })
