import t from 'tap'
import { chatProtocol } from '../../../src/adapters/protocols/chat/protocol.js'
import { messagesProtocol } from '../../../src/adapters/protocols/messages/protocol.js'
import { PROFILES } from '../../../src/adapters/upstream/profiles.js'
import { GatewayError } from '../../../src/core/errors.js'
import { RawJson } from '../../../src/core/json/raw.js'
import { sendStreamRequest } from '../../streams/canonical.js'
import { EVENT_STREAM } from '../../streams/upstream.js'
import {
  callGateway,
  INVALID_CALL,
  MESSAGES_MODES,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { messagesFormat } from '../../support/wire-formats.js'

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { ladder: [{ reasks: 2 }] })
const QUESTION = { role: 'user', content: 'Weather in Bergen?' }
const buildThinking = (signature) => ({ type: 'thinking', thinking: 'Hm.', signature })
const addThinking = (turn, signature) => ({ ...turn, reasoning: 'Hm.', signature })
const getSignatures = (blocks) => blocks.flatMap(({ signature }) => signature ?? [])
const getSentSignatures = ({ body }) =>
  body.messages.flatMap(({ content }) => (Array.isArray(content) ? getSignatures(content) : []))

for (const { name, stream } of MESSAGES_MODES) {
  function sendRequest(request, ...turns) {
    model.setScript(turns)
    return stream ? sendStreamRequest(gateway, request, 'messages') : callGateway(gateway, request, { api: 'messages' })
  }

  await t.test(`${name}: a valid response is relayed byte for byte`, async (t) => {
    const blocks = [{ type: 'redacted_thinking', data: 'opaque' }]
    const turn = { ...addThinking(VALID_CALL, 'first'), blocks, text: 'Let me look.', deltaLength: 100 }
    t.equal((await sendRequest(WEATHER_REQUEST, turn)).raw, model.requests[0].rawResponse)
    t.ok(await readMetric(gateway, 'emend_requests_total', { api: 'messages', outcome: 'passed' }))
  })

  await t.test(`${name}: only signatures that cover the client's history are sent or delivered`, async (t) => {
    const turns = [
      addThinking(INVALID_CALL, 'first'),
      addThinking({ calls: [{ name: 'forecast', args: {} }] }, 'second'),
      addThinking(VALID_CALL, 'third'),
    ]
    const { body, outcome } = await sendRequest(WEATHER_REQUEST, ...turns)
    t.same([outcome, getSignatures(body.content)], ['reasked', stream ? ['first'] : []])
    t.same(model.requests.map(getSentSignatures), [[], ['first'], []])

    const reasked = await sendRequest(WEATHER_REQUEST, INVALID_CALL, addThinking(VALID_CALL, 'second'))
    t.same(
      reasked.body.content.map(({ type }) => type),
      ['tool_use'],
    )
    const unsigned = await sendRequest(WEATHER_REQUEST, INVALID_CALL, addThinking(VALID_CALL, ''))
    t.same(unsigned.body.content[0], buildThinking(''), 'unsigned thinking is delivered')
    const fixed = await sendRequest(
      WEATHER_REQUEST,
      addThinking({ calls: [{ name: 'Forecast', args: { city: 'Oslo' } }] }, 'first'),
    )
    t.same([fixed.outcome, fixed.body.content[0]], ['fixed', buildThinking('first')])
  })

  await t.test(`${name}: a call written as text leaves no blank text block`, async (t) => {
    const { body } = await sendRequest(
      WEATHER_REQUEST,
      '\n\n<tool_call>{"name":"forecast","arguments":{"city":"Oslo"}}</tool_call>',
    )
    t.same([body.stop_reason, body.content.map(({ input }) => input)], ['tool_use', [{ city: 'Oslo' }]])
  })

  await t.test(`${name}: input is always an object`, async (t) => {
    const { body, outcome } = await sendRequest(WEATHER_REQUEST, { calls: [{ name: 'forecast', args: 'not json' }] })
    t.same([outcome, body.content[0].input], ['failed', { INVALID_JSON: 'not json' }])
  })

  await t.test(`${name}: dated tools and tool changes`, async (t) => {
    const tools = [
      ...WEATHER_REQUEST.tools,
      { type: 'bash_20250124', name: 'bash' },
      { type: 'web_search_20250305', name: 'web_search' },
    ]
    const changes = [
      { type: 'tool_removal', tool: { type: 'tool_reference', name: 'forecast' } },
      {
        type: 'tool_addition',
        tool: { type: 'tool_definition', definition: { name: 'tides', input_schema: { type: 'object' } } },
      },
    ]
    const request = { tools, messages: [QUESTION, { role: 'system', content: changes }] }
    for (const [name, expected] of Object.entries({
      bash: 'passed',
      tides: 'passed',
      forecast: 'failed',
      web_search: 'failed',
    }))
      t.equal((await sendRequest(request, { calls: [{ name, args: { city: 'Oslo' } }] })).outcome, expected, name)
  })

  await t.test(`${name}: stop reasons`, async (t) => {
    const blocks = [{ type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} }]
    const paused = await sendRequest(SEATS_REQUEST, { blocks, text: 'Searching.', finish: 'pause_turn' })
    t.same([paused.outcome, paused.finish, paused.body.content.length], ['passed', 'pause_turn', 2])
    const invalid = await sendRequest(SEATS_REQUEST, { blocks, text: 'Nine.' })
    t.same([invalid.error.code, model.requests.length], ['repair_failed', 1], 'a hosted tool is not run twice')
    const discarded = await sendRequest(WEATHER_REQUEST, { finish: 'schema_enforcement_failed' }, VALID_CALL)
    t.same([discarded.outcome, discarded.finish], ['reasked', 'tool_use'])
  })

  await t.test(`${name}: the report counts cached input tokens`, async (t) => {
    const usage = { input_tokens: 1, cache_read_input_tokens: 20, cache_creation_input_tokens: 300, output_tokens: 4 }
    const { report, body } = await sendRequest(SEATS_REQUEST, { text: '{"seats": "9"}', usage })
    t.same([report.usage, body.usage], [{ input_tokens: 321, output_tokens: 4 }, usage])
  })

  await t.test(`${name}: upstream errors have the client's shape`, async (t) => {
    const error = { type: 'rate_limit_error', message: 'Slow down.' }
    const body = `{"type": "error", "error": ${JSON.stringify(error)}, "request_id": "req_1"}`
    t.equal((await sendRequest(WEATHER_REQUEST, { status: 429, body })).raw, body)
    const converted = await callGateway(gateway, WEATHER_REQUEST, { stream })
    t.strictSame([converted.status, converted.body], [429, { error: { code: null, param: null, ...error } }])
    for (const body of [
      '{"error": {"message": "Slow down.", "type": "tokens"}}',
      '{"error": "Slow down."}',
      'Slow down.',
    ])
      t.match((await sendRequest(WEATHER_REQUEST, { status: 429, body })).body, { type: 'error', error })
  })
}

await t.test('thinking that was interrupted is removed from the next request', async (t) => {
  const frames = [...messagesFormat.generateFrames([{ reasoning: 'Hm.' }], 1, { model: 'small' }, 1)]
  model.setScript([{ body: frames.slice(0, 3).join(''), headers: EVENT_STREAM }, VALID_CALL])
  const { body } = await sendStreamRequest(gateway, WEATHER_REQUEST, 'messages')
  t.same(
    body.content.map(({ type }) => type),
    ['thinking', 'tool_use'],
  )
  const result = { role: 'tool', tool_call_id: body.content[1].id, content: 'Rain.' }
  model.setScript(['Rain.'])
  const messages = [QUESTION, { role: 'assistant', content: body.content }, result]
  await sendStreamRequest(gateway, { ...WEATHER_REQUEST, messages }, 'messages')
  t.same(model.requests[0].body.messages[1].content, [body.content[1]])
})

await t.test('a revision keeps the request valid for Anthropic', async (t) => {
  const toolUse = { type: 'tool_use', id: 'toolu_1', name: 'a', input: {} }
  const toolResult = { type: 'tool_result', tool_use_id: 'toolu_1', content: 'Rain.' }
  const system = { role: 'system', content: 'Be brief.' }
  const tools = ['a', 'b'].map((name) => ({ name, input_schema: { type: 'object' } }))
  const messages = [
    QUESTION,
    { role: 'assistant', content: [...['', 'emend:e30=', 'signed'].map(buildThinking), toolUse] },
    { role: 'user', content: [toolResult] },
    system,
  ]
  const toolChoice = { type: 'tool', name: 'a', disable_parallel_tool_use: true }
  const request = messagesProtocol.parseRequest(
    RawJson.of({ model: 'small', temperature: 0.5, tools, tool_choice: toolChoice, messages }),
  )
  const reviseRequest = (revision) =>
    JSON.parse(request.serializeRevision({ profile: PROFILES.anthropic, retargeted: false, ...revision }).toString())

  const hinted = reviseRequest({ instruction: 'Hint.', isHint: true })
  t.same(hinted.messages.slice(1), [
    messages[1],
    { role: 'user', content: [toolResult, { type: 'text', text: 'Hint.' }] },
    system,
  ])
  const constrained = reviseRequest({ constraintFields: { tools: [tools[0]], tool_choice: 'required' } })
  t.same([constrained.tools, constrained.tool_choice], [tools, toolChoice], 'signatures cover the tools')
  const escalated = reviseRequest({ retargeted: 'provider', model: 'claude-opus-5-5' })
  t.same(escalated.messages[1].content, [buildThinking('signed'), toolUse])
  t.same([escalated.temperature, escalated.tool_choice], [undefined, { type: 'auto', disable_parallel_tool_use: true }])
})

await t.test("emend's own errors have Anthropic's shape", async (t) => {
  for (const [path, body, status, type, message] of [
    ['/v1/messages', { messages: 'Hi' }, 400, 'invalid_request_error', /`messages`/],
    ['/v1/messages', { messages: [], tools: [{}] }, 400, 'invalid_request_error', /`tools`/],
    ['/routes/missing/v1/messages/count_tokens', { messages: [] }, 404, 'not_found_error', /"missing"/],
  ] as const) {
    const response = await postJson(gateway.url + path, body)
    t.match([response.status, await response.json()], [status, { type: 'error', error: { type, message } }])
  }
})

await t.test('a context overflow has the form that each client recognises', async (t) => {
  const upstreamBody = Buffer.from('{"error": {"message": "Too long."}}')
  const contextOverflow = { promptTokens: 9000, maxTokens: 8192 }
  const error = new GatewayError('upstream_error', 'Too long.', { status: 500, upstreamBody, contextOverflow })
  const [messagesError, chatError] = [messagesProtocol, chatProtocol].map((protocol) => {
    const { status, body } = protocol.serializeError(error)
    return { status, ...JSON.parse(body.toString()).error }
  })
  t.match(messagesError, {
    status: 400,
    type: 'invalid_request_error',
    message: /^prompt is too long: 9000 tokens > 8192 maximum$/,
  })
  t.match(chatError, { status: 400, code: 'context_length_exceeded' })
})
