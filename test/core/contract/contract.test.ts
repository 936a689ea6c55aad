import t from 'tap'
import {
  buildObjectSchema,
  buildTool,
  buildUserRequest,
  callGateway,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const startGateway = (t, route?) => startRoute(t, { model }, { ladder: [{ reasks: 0 }], on_failure: 'error', ...route })
const buildCall = (name, args: any = {}) => ({ name, args })

/** Returns the kind of the first violation, or the outcome if the response was delivered. */
async function getOutcome(gateway, request, turn) {
  model.setScript([turn])
  const response = await callGateway(gateway, request)
  return response.error?.violations?.[0].kind ?? response.outcome
}

t.test('tool_choice and parallel_tool_calls', async (t) => {
  const gateway = await startGateway(t)
  const tools = [...WEATHER_REQUEST.tools, buildTool('clock'), { type: 'custom', custom: { name: 'shell' } }]
  const clock = { calls: [buildCall('clock')] }
  const buildNamedChoice = (name) => ({ type: 'function', function: { name } })
  const buildAllowedTools = (mode) => ({
    type: 'allowed_tools',
    allowed_tools: { mode, tools: [buildNamedChoice('clock')] },
  })
  const custom = { id: 'c', type: 'custom', custom: { name: 'shell', input: 'ls {' } }
  const shell = {
    body: JSON.stringify({ choices: [{ message: { tool_calls: [custom] }, finish_reason: 'tool_calls' }] }),
  }
  for (const [fields, turn, expected] of [
    [{}, 'Prose.', 'passed'],
    [{}, { text: 'Prose that is cut', finish: 'length' }, 'passed'],
    [{}, { calls: [buildCall('clock', { zone: 'UTC' })] }, 'unknown_property'],
    [{ tool_choice: 'none' }, VALID_CALL, 'tool_choice'],
    [{ tool_choice: 'none' }, 'clock()', 'passed'],
    [{ tool_choice: 'required' }, 'Prose.', 'missing_call'],
    [{ tool_choice: 'required' }, { refusal: 'No.' }, 'passed'],
    [{ tool_choice: buildNamedChoice('clock') }, VALID_CALL, 'tool_choice'],
    [{ tool_choice: buildNamedChoice('clock') }, clock, 'passed'],
    [{ tool_choice: buildAllowedTools('auto') }, 'Prose.', 'passed'],
    [{ tool_choice: buildAllowedTools('auto') }, VALID_CALL, 'tool_choice'],
    [{ tool_choice: buildAllowedTools('required') }, 'Prose.', 'missing_call'],
    [{ tool_choice: { type: 'custom', custom: { name: 'shell' } } }, shell, 'passed'],
    [{ parallel_tool_calls: false }, { calls: [buildCall('clock'), ...VALID_CALL.calls] }, 'too_many_calls'],
    [{}, { calls: [buildCall('clock', '')], finish: 'length' }, 'cut_short'],
    [{}, { calls: [buildCall('forecast', '{"city": "Oslo", "city": "Bergen"}')] }, 'ambiguous'],
    [{}, { calls: [buildCall('forecast', '{"city": "Oslo", "city": "Oslo"}')] }, 'passed'],
    [SEATS_REQUEST, clock, 'passed'],
    [SEATS_REQUEST, 'clock()', 'fixed'],
    [SEATS_REQUEST, 'Prose.', 'invalid_json'],
  ] as any[])
    t.equal(
      await getOutcome(gateway, { ...WEATHER_REQUEST, tools, ...fields }, turn),
      expected,
      JSON.stringify([fields.tool_choice, turn]),
    )
})

t.test('64-bit enums are exact', async (t) => {
  const gateway = await startGateway(t)
  const request = JSON.stringify({
    ...WEATHER_REQUEST,
    tools: [buildTool('pin', buildObjectSchema({ id: { enum: [0] } }))],
  }).replace('[0]', '[9007199254740993]')
  for (const [id, outcome] of [
    ['9007199254740993', 'passed'],
    ['9007199254740992', 'failed'],
  ]) {
    model.setScript([{ calls: [buildCall('pin', `{"id": ${id}}`)] }])
    t.equal((await postJson(`${gateway.url}/v1/chat/completions`, request)).headers.get('x-emend-outcome'), outcome)
  }
})

t.test("a route's commands apply to content and to tool calls", async (t) => {
  const inputs = {
    say: buildObjectSchema({ times: { type: 'integer' } }),
    forecast: { properties: { city: { enum: ['Oslo'] } } },
  }
  const commands = {
    allow: ['say', 'King Duncan', 'forecast'],
    name_at: '/steps/*/do',
    input_at: '/steps/*/with',
    inputs,
  }
  const gateway = await startGateway(t, { commands })
  const serializeSteps = (...list) => JSON.stringify({ steps: list })
  for (const [turn, expected] of [
    [serializeSteps({ do: 'say', with: { times: 1 } }, { do: 'King Duncan' }), 'passed'],
    [serializeSteps({ do: 'King Duncan' }, { do: 'Ross' }), 'unknown_command'],
    [serializeSteps({ do: 'say' }), 'missing_property'],
    [serializeSteps({ do: 7 }), 'missing_command'],
    ['{"steps": {"*": {"do": "King Duncan"}}}', 'missing_command'],
    [{ text: serializeSteps({ do: 'Ross' }), finish: 'content_filter' }, 'unknown_command'],
    [{ text: serializeSteps({ do: 'Ross' }), refusal: 'No.' }, 'unknown_command'],
    [{ text: '', finish: 'content_filter' }, 'passed'],
  ])
    t.equal(await getOutcome(gateway, buildUserRequest('Go'), turn), expected, JSON.stringify(turn))

  model.setScript([serializeSteps({ do: 'king_duncan' }, { Do: 'say', with: { times: '2' } })])
  t.same(JSON.parse((await callGateway(gateway, buildUserRequest('Go'))).text).steps, [
    { do: 'King Duncan' },
    { do: 'say', with: { times: 2 } },
  ])
  model.setScript([serializeSteps({ do: 'King Duncan' }, { do: 'say', with: { times: 'two' } })])
  t.equal((await callGateway(gateway, buildUserRequest('Go'))).error.violations[0].path, '/steps/1/with/times')

  const request = { ...WEATHER_REQUEST, tools: [...WEATHER_REQUEST.tools, buildTool('wipe')] }
  t.equal(await getOutcome(gateway, request, VALID_CALL), 'invalid_enum', 'commands.inputs applies to native calls')
  t.equal(
    await getOutcome(gateway, request, { calls: [buildCall('wipe')], finish: 'content_filter' }),
    'unknown_command',
  )
  t.equal(await getOutcome(gateway, request, 'wipe()'), 'unknown_command')
})

t.test('a disabled fix leaves its violation unresolved', async (t) => {
  const gateway = await startGateway(t, {
    fixes: { disable: ['code_fence', 'string_to_number', 'text_call', 'call_id'] },
  })
  t.equal(await getOutcome(gateway, SEATS_REQUEST, '```json\n{"seats": 1}\n```'), 'invalid_json')
  t.equal(await getOutcome(gateway, SEATS_REQUEST, '{"seats": "1"}'), 'wrong_type')
  t.equal(await getOutcome(gateway, WEATHER_REQUEST, 'forecast(city="Oslo")'), 'call_as_text')
  t.equal(
    await getOutcome(gateway, WEATHER_REQUEST, { calls: [{ ...VALID_CALL.calls[0], id: '' }] }),
    'invalid_call_id',
  )
  t.equal(await getOutcome(gateway, SEATS_REQUEST, '{"seats": 1,}'), 'fixed')
})

t.test('a fix preserves the other response fields', async (t) => {
  const message =
    '{"role":"assistant","tool_calls":[{"id":"a","extra":1.0,"function":{"name":"pin","arguments":{"id": 9007199254740993}}}]}'
  model.setScript([
    { body: `{"vendor":18446744073709551615,"choices":[{"message":${message},"finish_reason":"stop"}]}` },
  ])
  const response = await callGateway(await startGateway(t), {
    ...WEATHER_REQUEST,
    tools: [buildTool('pin', buildObjectSchema({ id: { type: 'integer' } }))],
  })
  t.match(response.raw, /^\{"vendor":18446744073709551615,.*"extra":1\.0,/)
  t.same(
    [response.calls[0].text, response.finish, response.report.fixes],
    ['{"id": 9007199254740993}', 'tool_calls', ['arguments_object']],
  )
})

const buildMessageTurn = (message) => ({
  body: JSON.stringify({ choices: [{ message, finish_reason: 'tool_calls' }] }),
})

t.test('a malformed tool_calls field does not bypass the command allowlist', async (t) => {
  const gateway = await startGateway(t, { commands: { allow: ['shell'] } })
  const request = { ...WEATHER_REQUEST, tools: [{ type: 'custom', custom: { name: 'shell' } }] }
  const wipe = { id: 'a', type: 'function', function: { name: 'wipe', arguments: '{}' } }
  const disguised = { ...wipe, custom: { name: 'shell', input: '' } }
  t.equal(await getOutcome(gateway, request, buildMessageTurn({ tool_calls: [disguised] })), 'unknown_tool')
  model.setScript([buildMessageTurn({ content: 'Done.', tool_calls: wipe })])
  t.equal((await callGateway(gateway, request)).error.code, 'upstream_invalid_reply')
})

t.test('a legacy call in response to `tools` becomes a tool call', async (t) => {
  model.setScript([buildMessageTurn({ function_call: { name: 'forecast', arguments: '{"city":"Oslo"}' } })])
  const response = await callGateway(await startGateway(t), { ...WEATHER_REQUEST, tool_choice: 'required' })
  t.same([response.outcome, response.calls.map(({ name }) => name)], ['fixed', ['forecast']])
  t.notMatch(response.raw, 'function_call')

  const buildFunctionCall = (text) => ({ name: 'forecast', arguments: text })
  const tool_calls = [{ id: 'a', type: 'function', function: buildFunctionCall('{"city": "Oslo"}') }]
  model.setScript([buildMessageTurn({ tool_calls, function_call: buildFunctionCall('{"city":"Oslo"}') })])
  t.equal((await callGateway(await startGateway(t), WEATHER_REQUEST)).calls.length, 1)
})

t.test('a very long list of commands is fixed', async (t) => {
  const gateway = await startGateway(t, { commands: { allow: ['go'], name_at: '/*' } })
  t.equal(await getOutcome(gateway, buildUserRequest('Go'), JSON.stringify(Array(150_000).fill('Go'))), 'fixed')
})

t.test('a route with rules rejects generation requests under /models', async (t) => {
  const { url } = await startGateway(t, { commands: { allow: ['go'] } })
  const response = await postJson(`${url}/v1/models/large:generateContent`, '{}')
  t.equal((await response.json()).error.code, 'cannot_check')
})

t.test("a failure includes the upstream's rate limit headers", async (t) => {
  model.setScript([{ text: 'Prose.', headers: { 'x-ratelimit-remaining-requests': '4' } }])
  const { outcome, headers } = await callGateway(await startGateway(t), SEATS_REQUEST)
  t.same([outcome, headers['x-ratelimit-remaining-requests']], ['failed', '4'])
})
