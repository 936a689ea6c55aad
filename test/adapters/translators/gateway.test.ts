// Every pair of a client's API and another upstream API, through a gateway.
import t from 'tap'
import {
  API_MODES,
  buildObjectSchema,
  buildSchemaRequest,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  MESSAGES_MODES,
  OPENAI_MODES,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { chatFormat, formatNamedEvents, formatSse } from '../../support/wire-formats.js'

const EVENT_STREAM = { 'content-type': 'text/event-stream' }
const RESPONSES_MODES = API_MODES.filter(({ api }) => api === 'responses')

async function startUpstreamRoute(t, upstreamSettings, route = {}, settings = {}) {
  const model: any = await startModel(t)
  const gateway = await startRoute(t, { main: { url: model.url, settings: upstreamSettings } }, route, settings)
  function sendRequest(mode, request, ...turns) {
    model.setScript(turns)
    return callGateway(gateway, request, mode)
  }
  return { model, gateway, sendRequest }
}

const routes = {
  chat: await startUpstreamRoute(t, { api: 'chat' }),
  messages: await startUpstreamRoute(t, { api: 'messages' }),
  responses: await startUpstreamRoute(t, { api: 'responses' }),
}

for (const mode of MESSAGES_MODES) {
  await t.test(`${mode.name}: a format without a name takes the name of the requested object`, async (t) => {
    const format = buildSchemaRequest(buildObjectSchema({ total: { type: 'number' } }))
    for (const [prompt, key, expected] of [
      ['Extract the receipt.', 'receipt_data', 'fixed'],
      ['Parse this delivery note: 3 crates', 'deliveryNote', 'fixed'],
      ['Extract the receipt.', 'previous_receipt', 'reasked'],
      ['Extract the receipt.', 'receipt_errors', 'reasked'],
      ['Extract the old receipt.', 'old_data', 'reasked'],
      ['Correct the draft.', 'draft', 'reasked'],
    ]) {
      const request = { ...format, ...buildUserRequest(prompt) }
      const { outcome, text } = await routes.messages.sendRequest(
        mode,
        request,
        `{"${key}":{"total":1}}`,
        '{"total":2}',
      )
      t.same([outcome, JSON.parse(text).total], [expected, expected === 'fixed' ? 1 : 2], key)
    }
  })

  await t.test(`${mode.name}: the text of a paused turn must satisfy the route's schema`, async (t) => {
    const { schema } = SEATS_REQUEST.response_format.json_schema
    const { sendRequest } = await startUpstreamRoute(t, { api: 'messages' }, { schema })
    const blocks = [{ type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} }]
    for (const finish of ['pause_turn', 'server_timeout']) {
      const sendPaused = (text) => sendRequest(mode, buildUserRequest('Seats?'), { blocks, text, finish })
      for (const text of ['', '{"seats":3}']) t.match(await sendPaused(text), { outcome: 'passed', finish })
      for (const text of ['Searching.', '{"seats":3']) t.equal((await sendPaused(text)).error?.code, 'repair_failed')
    }
  })

  await t.test(`${mode.name}: usage is estimated if the upstream reports none`, async (t) => {
    const turns = [{ text: 'x'.repeat(400) }]
    const turn = mode.stream
      ? { body: [...chatFormat.generateFrames(turns, 1, {}, 50)].join(''), headers: EVENT_STREAM }
      : { body: JSON.stringify({ ...chatFormat.buildBody(turns, 1, {}), usage: undefined }) }
    const request = { ...WEATHER_REQUEST, ...buildUserRequest('y'.repeat(40_000)), max_tokens: 100 }
    const { body, finish } = await routes.chat.sendRequest(mode, request, turn)
    t.same([Math.round(body.usage.input_tokens / 1000), body.usage.output_tokens, finish], [10, 100, 'end_turn'])
  })
}

for (const mode of OPENAI_MODES) {
  await t.test(`${mode.name}: the signature of a re-ask does not reach the client`, async (t) => {
    const { sendRequest } = routes.messages
    const signedCall = { ...VALID_CALL, reasoning: 'Hm.' }
    const signatureField = /"(reasoning_details|encrypted_content)"/
    t.match((await sendRequest(mode, WEATHER_REQUEST, signedCall)).raw, signatureField)
    const { outcome, raw } = await sendRequest(mode, WEATHER_REQUEST, INVALID_CALL, signedCall)
    t.equal(outcome, 'reasked')
    t.notMatch(raw, signatureField)
  })

  await t.test(`${mode.name}: text that a server timeout interrupted is not a complete answer`, async (t) => {
    const turn = { text: '{"seats":3', finish: 'server_timeout' }
    t.ok((await routes.messages.sendRequest(mode, SEATS_REQUEST, turn)).error)
  })
}

for (const mode of RESPONSES_MODES) {
  await t.test(`${mode.name}: only a hosted tool_search or a stored history hides tools`, async (t) => {
    const clientSearch = { type: 'tool_search', execution: 'client', parameters: { type: 'object' } }
    for (const [upstreamApi, search, fields, expected] of [
      ['chat', clientSearch, {}, 'reasked'],
      ['responses', clientSearch, {}, 'reasked'],
      ['responses', clientSearch, { previous_response_id: 'resp_1' }, 'passed'],
      ['responses', { type: 'tool_search' }, {}, 'passed'],
    ] as const) {
      const request = { ...WEATHER_REQUEST, tools: [...WEATHER_REQUEST.tools, search], ...fields }
      t.equal((await routes[upstreamApi].sendRequest(mode, request, INVALID_CALL, VALID_CALL)).outcome, expected)
    }
  })

  await t.test(`${mode.name}: the response echoes previous_response_id, tools and instructions`, async (t) => {
    const { sendRequest } = routes.chat
    const { body } = await sendRequest(mode, buildUserRequest('Hello.'), 'Hi.')
    t.same([body.previous_response_id, body.tools, body.instructions], [null, [], null])
    const fields = { previous_response_id: body.id, instructions: 'Be brief.' }
    const next = await sendRequest(mode, { ...WEATHER_REQUEST, ...fields }, INVALID_CALL, VALID_CALL)
    t.match(next.body, { ...fields, tools: [{ type: 'function', name: 'forecast' }] })
  })
}

await t.test("an error of the second translation names the client's field", async (t) => {
  for (const [api, upstreamApi, fields, param] of [
    ['messages', 'responses', { stop_sequences: ['END'] }, 'stop_sequences'],
    ['responses', 'messages', { reasoning: { effort: 'extreme' } }, 'reasoning.effort'],
    ['responses', 'messages', buildUserRequest([{ type: 'input_audio', input_audio: { data: 'AA==' } }]), 'input'],
  ] as const) {
    const { status, error } = await routes[upstreamApi].sendRequest({ api }, { ...WEATHER_REQUEST, ...fields })
    t.same([status, error.message.split('`')[1]], [400, param])
  }
})

for (const [upstreamApi, { sendRequest }] of Object.entries(routes))
  for (const mode of API_MODES.filter(({ api }) => api !== upstreamApi))
    await t.test(`${mode.name} to ${upstreamApi}: errors and stop reasons, with and without tools`, async (t) => {
      const buildError = (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } })
      const overflow = buildError('input length and `max_tokens` exceed context limit: 8190 + 1024 > 8192')
      const overflowTurns: any[] = [{ status: 400, body: JSON.stringify(overflow) }]
      if (mode.stream) overflowTurns.push({ body: formatNamedEvents(overflow), headers: EVENT_STREAM })
      for (const request of [WEATHER_REQUEST, buildUserRequest('Hello.')]) {
        for (const turn of overflowTurns) {
          const { status, error } = await sendRequest(mode, request, turn)
          t.equal(status, 400)
          t.match(
            error,
            mode.api === 'messages' ? { message: /^prompt is too long/ } : { code: 'context_length_exceeded' },
          )
        }
        const { finish } = await sendRequest(mode, request, { text: 'It will', finish: 'length' })
        t.equal(finish, { chat: 'length', responses: 'incomplete', messages: 'max_tokens' }[mode.api])
        if (!mode.stream) continue
        const interrupted = await sendRequest(mode, request, { text: 'It will rain', isInterrupted: true })
        t.match(interrupted.error?.message, /before the response was complete/)
      }
    })

await t.test('a translated effort that the model refuses is omitted', async (t) => {
  for (const [api, upstreamApi, fields, message] of [
    ['chat', 'messages', { reasoning_effort: 'low' }, 'adaptive thinking is not supported on this model'],
    ['responses', 'messages', { reasoning: { effort: 'low' } }, 'This model does not support the effort parameter.'],
    [
      'messages',
      'responses',
      { output_config: { effort: 'low' } },
      "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
    ],
  ] as const) {
    const { model, sendRequest } = await startUpstreamRoute(t, { api: upstreamApi })
    const refusal = { status: 400, body: JSON.stringify({ error: { type: 'invalid_request_error', message } }) }
    const { outcome } = await sendRequest({ api }, { ...WEATHER_REQUEST, ...fields }, refusal, VALID_CALL)
    t.same([outcome, model.requests.map(({ raw }) => /effort|adaptive/.test(raw))], ['passed', [true, false]], message)
  }
})

await t.test('what a translator buffers counts toward max_reply_bytes, and only once', async (t) => {
  const settings = { server: { max_reply_bytes: 20_000 } }
  const repeatEvent = (count, buildEvent) => Array.from({ length: count }, (_, index) => buildEvent(index))
  const tools = [{ type: 'custom', custom: { name: 'patch' } }]
  const block = { type: 'tool_use', id: 'toolu_1', name: 'patch', input: {} }
  const delta = { type: 'input_json_delta', partial_json: 'x'.repeat(500) }
  const unfinishedStreams = {
    messages: formatNamedEvents(
      { type: 'content_block_start', index: 0, content_block: block },
      ...repeatEvent(60, () => ({ type: 'content_block_delta', index: 0, delta })),
    ),
    responses: formatSse(...repeatEvent(200, (output_index) => ({ type: 'response.output_item.added', output_index }))),
  }
  for (const [api, body] of Object.entries(unfinishedStreams)) {
    const { model, gateway } = await startUpstreamRoute(t, { api }, {}, settings)
    model.setScript([{ body, headers: EVENT_STREAM }])
    const request = { model: 'm', ...buildUserRequest('Edit.'), tools, stream: true }
    t.match(await (await postJson(`${gateway.url}/v1/chat/completions`, request)).text(), /reply_too_large/, api)
  }

  const { sendRequest } = await startUpstreamRoute(t, { tools: 'prompt' }, {}, settings)
  const sendCall = (length) =>
    sendRequest({ stream: true }, WEATHER_REQUEST, {
      text: `<tool_call>{"name":"forecast","arguments":{"city":"Oslo"}${' '.repeat(length)}}</tool_call>`,
      deltaLength: 500,
    })
  t.equal((await sendCall(30_000)).error?.code, 'reply_too_large')
  const city = 'x'.repeat(12_000)
  const text = `<tool_call>${JSON.stringify({ name: 'forecast', arguments: { city } })}</tool_call>`
  t.equal((await sendRequest({ stream: true }, WEATHER_REQUEST, { text, deltaLength: 500 })).outcome, 'passed')
})
