import t from 'tap'
import {
  buildObjectSchema,
  buildSchemaRequest,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const gateway = await startRoute(t, { primary })

/** Returns the request body that the model with `profile` receives after the first model fails. */
async function getEscalatedBody(t, profile, model, request, failure = INVALID_CALL, mode: any = {}) {
  primary.setScript([failure])
  secondary.setScript([VALID_CALL])
  const ladder = [
    { upstream: 'primary', reasks: 0 },
    { upstream: 'secondary', model },
  ]
  await callGateway(
    await startRoute(t, { primary, secondary: { ...secondary, settings: { profile } } }, { ladder }),
    request,
    mode,
  )
  return secondary.requests[0]?.body
}

t.test('feedback on an unparseable call asks for a call only where one is required', async (t) => {
  const truncatedMarkup = '<tool_call>{"name": "forecast", "arguments": {"city": "Ber'
  for (const failure of [
    { text: truncatedMarkup, finish: 'length' },
    { text: `${truncatedMarkup}gen"}, "done"]</tool_call>` },
  ])
    for (const [tool_choice, expectedInstruction] of [
      ['required', 'Make the tool call now.'],
      ['auto', 'Try again now.'],
    ]) {
      primary.setScript([failure, VALID_CALL])
      await callGateway(gateway, { ...WEATHER_REQUEST, tool_choice })
      t.equal(primary.requests[1].body.messages.at(-1).content.split('\n').at(-1), expectedInstruction)
    }
})

t.test('failed calls are replayed in a form that strict servers accept', async (t) => {
  const calls = [
    { name: 'forecast', args: { city: 'Oslo' }, id: 'same' },
    { name: 'forecast', args: '{"city": "Ber', id: 'same' },
    { name: 'no such.tool!', args: '[]', id: '' },
  ]
  primary.setScript([{ calls }, VALID_CALL])
  await callGateway(gateway, WEATHER_REQUEST)
  const [question, turn, ...results] = primary.requests[1].body.messages
  t.same(question, WEATHER_REQUEST.messages[0])
  t.same(
    turn.tool_calls.map((call) => Object.values(call.function)),
    [
      ['forecast', '{"city":"Oslo"}'],
      ['forecast', '{}'],
      ['no_such_tool_', '{}'],
    ],
  )
  const ids = turn.tool_calls.map(({ id }) => id)
  t.same(
    results.map(({ role, tool_call_id }) => [role, tool_call_id]),
    ids.map((id) => ['tool', id]),
  )
  t.equal(new Set(ids.filter((id) => /^[A-Za-z0-9]{9}$/.test(id))).size, 3)
  t.match(results[0].content, /Not executed/)
  t.match(
    results[2].content,
    /Call 2 .*Call 3 .*no such\.tool!.*You wrote these arguments: \{"city": "Ber\nSend all the calls/s,
  )
})

t.test('feedback and the replayed response have length limits', async (t) => {
  const names = Array.from({ length: 200 }, (_, index) => `field_number_${index}`)
  const schema = buildObjectSchema(Object.fromEntries(names.map((name) => [name, { type: 'integer' }])))
  primary.setScript([JSON.stringify(Object.fromEntries(names.map((name) => [name, 'x'.repeat(500)])))])
  await callGateway(gateway, buildSchemaRequest(schema))
  const [, replayed, feedback] = primary.requests[1].body.messages
  t.ok(replayed.content.length <= 6000)
  t.ok(feedback.content.replace(/^The JSON must match.*\n/m, '').length <= 2000)
  t.ok(feedback.content.includes(JSON.stringify(schema)))
})

t.test('all other fields are preserved losslessly', async (t) => {
  primary.setScript(['{"seats": 10}', '{"seats": 1}'])
  const extraFields = '"seed":18446744073709551615,"vendor":{"ratio": 1.50}'
  await postJson(`${gateway.url}/v1/chat/completions`, JSON.stringify(SEATS_REQUEST).replace('{', `{${extraFields},`), {
    headers: { 'idempotency-key': 'once' },
  })
  t.ok(primary.requests[1].raw.startsWith(`{${extraFields},`))
  t.same(
    primary.requests.map(({ headers }) => headers['idempotency-key']),
    ['once', undefined],
  )
})

t.test('legacy functions are validated, extracted from text and replayed in the legacy format', async (t) => {
  const buildLegacyTurn = (name) => ({
    body: JSON.stringify({
      choices: [{ message: { function_call: { name, arguments: '{"city":"Oslo"}' } }, finish_reason: 'function_call' }],
    }),
  })
  const request = {
    ...buildUserRequest('Weather?'),
    functions: [WEATHER_REQUEST.tools[0].function],
    function_call: { name: 'forecast' },
  }
  primary.setScript([buildLegacyTurn('horoscope'), 'forecast(city="Oslo")'])
  const { body } = await callGateway(gateway, request)
  t.match(primary.requests[1].body.messages.slice(1), [
    { function_call: { name: 'horoscope' } },
    { role: 'function', name: 'horoscope' },
  ])
  t.same(body.choices[0].message, {
    role: 'assistant',
    content: null,
    function_call: { name: 'forecast', arguments: '{"city":"Oslo"}' },
  })
  t.equal(body.choices[0].finish_reason, 'function_call')
})

t.test('a prefill is validated with its continuation, and resent', async (t) => {
  const prefill = { role: 'assistant', content: '{"seats":' }
  primary.setScript([' 10}', ' 1}'])
  t.match(await callGateway(gateway, { ...SEATS_REQUEST, messages: [...SEATS_REQUEST.messages, prefill] }), {
    outcome: 'reasked',
    text: /^ 1}$/,
  })
  t.match(primary.requests[1].body.messages.slice(1), [{ content: '{"seats": 10}' }, { role: 'user' }, prefill])
})

t.test('reasoning and signatures are replayed only to the provider that generated them', async (t) => {
  const extra = { extra_content: { google: { thought_signature: 'signed' } } }
  const failure = { reasoning: 'Hmm.', calls: [{ ...INVALID_CALL.calls[0], extra }] }
  primary.setScript([failure, VALID_CALL])
  await callGateway(gateway, WEATHER_REQUEST)
  t.match(primary.requests[1].body.messages[1], { reasoning_content: 'Hmm.', tool_calls: [extra] })

  const getReplayedTurn = async (profile) =>
    (await getEscalatedBody(t, profile, 'large', WEATHER_REQUEST, failure)).messages[1]
  t.notMatch(JSON.stringify(await getReplayedTurn('mistral')), /Hmm|signed/)
  t.equal((await getReplayedTurn('deepseek')).reasoning_content, ' ')
  t.equal(
    (await getReplayedTurn('gemini')).tool_calls[0].extra_content.google.thought_signature,
    'skip_thought_signature_validator',
  )
})

t.test('a request is adapted to the profile of the escalation target', async (t) => {
  const tunedRequest = { ...WEATHER_REQUEST, max_tokens: 50, temperature: 1.5, stop: ['x'], top_k: 4 }
  const getSentSettings = async (profile, model) => {
    const {
      messages: _messages,
      tools: _tools,
      model: _model,
      ...settings
    } = await getEscalatedBody(t, profile, model, tunedRequest)
    return settings
  }
  t.strictSame(await getSentSettings('openai', 'gpt-5'), { max_completion_tokens: 50 })
  t.strictSame(await getSentSettings('openai', 'gpt-4.1'), { max_completion_tokens: 50, temperature: 1.5, stop: ['x'] })
  t.strictSame(await getSentSettings('anthropic', 'claude'), { max_tokens: 50, temperature: 1, stop: ['x'], top_k: 4 })
  t.strictSame(await getSentSettings('generic', 'any'), { max_tokens: 50, temperature: 1.5, stop: ['x'], top_k: 4 })

  const id = 'functions.forecast:0'
  const history = [
    { role: 'developer', content: 'Be brief.' },
    {
      role: 'assistant',
      reasoning_content: 'Hmm.',
      tool_calls: [{ id, type: 'function', function: { name: 'forecast', arguments: '{}' } }],
    },
    { role: 'tool', tool_call_id: id, content: 'Rain.' },
  ]
  const [system, turn, result] = (
    await getEscalatedBody(t, 'mistral', 'large', { ...WEATHER_REQUEST, messages: history })
  ).messages
  t.same([system.role, turn.reasoning_content, result.tool_call_id], ['system', undefined, turn.tool_calls[0].id])
  t.match(result.tool_call_id, /^[A-Za-z0-9]{9}$/)
})

t.test('Responses: stored ids pin the upstream, and escalation removes reasoning', async (t) => {
  const mode = { api: 'responses' }
  t.equal(
    await getEscalatedBody(
      t,
      'generic',
      'large',
      { ...WEATHER_REQUEST, previous_response_id: 'resp_1' },
      INVALID_CALL,
      mode,
    ),
    undefined,
  )
  const messages = [
    { type: 'reasoning', id: 'rs_1', summary: [] },
    { type: 'message', id: 'msg_1', role: 'assistant', content: 'Yes?' },
    ...WEATHER_REQUEST.messages,
  ]
  const { input } = await getEscalatedBody(t, 'generic', 'large', { ...WEATHER_REQUEST, messages }, INVALID_CALL, mode)
  t.same(
    input.map(({ type, role, id }) => [role ?? type, id]),
    [
      ['assistant', undefined],
      ['user', undefined],
      ['function_call', undefined],
      ['function_call_output', undefined],
    ],
  )
})

t.test('Responses: an item or a tool that references stored data pins the upstream', async (t) => {
  const canEscalate = async (fields) => {
    const request = { ...WEATHER_REQUEST, ...fields }
    return Boolean(await getEscalatedBody(t, 'generic', 'large', request, INVALID_CALL, { api: 'responses' }))
  }
  const withItem = (item) => ({ messages: [item, ...WEATHER_REQUEST.messages] })
  const withFile = (file_id) => withItem({ role: 'user', content: [{ type: 'input_file', file_id }] })
  t.notOk(await canEscalate(withItem({ type: 'item_reference', id: 'msg_1' })))
  t.notOk(await canEscalate(withItem({ id: 'msg_1' })))
  t.notOk(await canEscalate(withFile('file-1')))
  t.notOk(await canEscalate({ tools: [...WEATHER_REQUEST.tools, { type: 'file_search', vector_store_ids: ['vs_1'] }] }))
  t.ok(await canEscalate(withFile(null)))
})

t.test('Responses: tools that the input defines are part of the contract', async (t) => {
  const tools = [{ type: 'function', name: 'book', parameters: buildObjectSchema({ seats: { type: 'integer' } }) }]
  const getOutcome = async (type) => {
    primary.setScript([{ calls: [{ name: 'book', args: { seats: '2' } }] }, VALID_CALL])
    const messages = [{ type, tools }, ...WEATHER_REQUEST.messages]
    return (await callGateway(gateway, { ...WEATHER_REQUEST, messages }, { api: 'responses' })).headers[
      'x-emend-outcome'
    ]
  }
  t.equal(await getOutcome('additional_tools'), 'fixed')
  t.equal(await getOutcome('tool_search_output'), 'fixed')
  t.equal(await getOutcome('mcp_list_tools'), 'reasked')
})
