import { setTimeout as sleep } from 'node:timers/promises'
import { Ajv } from 'ajv'
import t from 'tap'
import {
  API_MODES,
  buildObjectSchema,
  buildSchemaRequest,
  buildTool,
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

const model = await startModel(t)
const startGateway = (t, route: any = {}, profile = undefined, api = undefined) =>
  startRoute(t, { model: { url: model.url, settings: { profile, api } } }, { ladder: [{ constrain: true }], ...route })
const getFormat = ({ body }) => body.response_format?.json_schema ?? (body.text ?? body.output_config)?.format
const isAcceptedByFormat = (request, value) => new Ajv({ strict: false }).validate(getFormat(request).schema, value)
const getToolNames = ({ body }) => body.tools.map((item) => (item.function ?? item).name)
const getSettings = ({ body: { messages, input, ...settings } }) => settings
const buildRejection = (status) => ({ status, body: JSON.stringify({ error: { message: 'Not supported.' } }) })

const COMMAND_ROUTE = {
  schema: buildObjectSchema({ plan: { type: 'string' }, name: { type: 'string' }, input: { type: 'object' } }),
  commands: {
    allow: ['narrate', 'extra'],
    name_at: '/name',
    input_at: '/input',
    inputs: { narrate: buildObjectSchema({ text: { type: 'string' } }) },
  },
}
const buildCommand = (name, input: any = {}) => ({ plan: 'Go on.', name, input })
const [ROSS, LENNOX, EXTRA] = ['Ross', 'Lennox', 'extra'].map((name) => JSON.stringify(buildCommand(name)))
const COMMAND_REQUEST = buildUserRequest('Ross speaks.')
const TWO_TOOLS = { ...WEATHER_REQUEST, tools: [...WEATHER_REQUEST.tools, buildTool('almanac', buildObjectSchema({}))] }
const FORECAST = { type: 'function', function: { name: 'forecast' } }

for (const mode of API_MODES) {
  t.test(`a repair carries the route's schema and commands: ${mode.name}`, async (t) => {
    const gateway = await startGateway(t, COMMAND_ROUTE)
    model.setScript([ROSS, LENNOX, EXTRA])
    t.match(
      await callGateway(gateway, COMMAND_REQUEST, mode),
      { outcome: 'reasked', text: EXTRA },
      'a server that ignores it is checked',
    )
    const [first, second, third] = model.requests
    t.equal(getFormat(first), undefined)
    t.same(getFormat(third), getFormat(second))
    t.not(getFormat(second).strict, true)
    const steps = [
      buildCommand('extra'),
      buildCommand('narrate', { text: 'Rain.' }),
      buildCommand('Ross'),
      buildCommand('narrate'),
      { name: 'extra' },
    ]
    t.same(
      steps.map((item) => isAcceptedByFormat(second, item)),
      [true, true, false, false, false],
    )
  })

  t.test(`a request's own format is only tightened: ${mode.name}`, async (t) => {
    const gateway = await startGateway(t, { schema: { properties: { seats: { minimum: 2 } } } })
    const request = structuredClone(SEATS_REQUEST)
    ;(request.response_format.json_schema as any).strict = true
    model.setScript(['{"seats": 1}', '{"seats": 2}'])
    t.equal((await callGateway(gateway, request, mode)).outcome, 'reasked')
    t.match(
      getFormat(model.requests[1]),
      mode.api === 'messages' ? { type: 'json_schema' } : { name: 'answer', strict: true },
    )
    t.same(
      getFormat(model.requests[1]).schema,
      buildObjectSchema({ seats: { type: 'integer', minimum: 2, maximum: 9 } }),
    )
  })

  t.test(`a rejection of the added fields consumes no re-ask: ${mode.name}`, async (t) => {
    const gateway = await startGateway(t, COMMAND_ROUTE)
    for (const status of [400, 422, 500]) {
      model.setScript([ROSS, buildRejection(status), LENNOX, EXTRA])
      t.match(await callGateway(gateway, COMMAND_REQUEST, mode), { outcome: 'reasked', text: EXTRA })
      const [first, rejected, resent, last] = model.requests
      t.ok(getFormat(rejected))
      t.same([getSettings(resent), getSettings(last)], [getSettings(first), getSettings(first)])
      t.same(resent.body.messages ?? resent.body.input, rejected.body.messages ?? rejected.body.input)
    }
  })

  t.test(`tool_choice auto is not constrained: ${mode.name}`, async (t) => {
    const gateway = await startGateway(t, { schema: COMMAND_ROUTE.schema }, 'ollama')
    for (const invalidTurn of [INVALID_CALL, { calls: [{ name: 'forecast', args: {} }] }, 'Sunny.']) {
      model.setScript([invalidTurn, VALID_CALL])
      t.equal((await callGateway(gateway, TWO_TOOLS, mode)).outcome, 'reasked')
      t.same(getSettings(model.requests[1]), getSettings(model.requests[0]))
    }
  })

  t.test(`a named tool is offered alone: ${mode.name}`, async (t) => {
    const requiredChoice = mode.api === 'messages' ? { type: 'any' } : 'required'
    for (const profile of ['generic', 'openai']) {
      model.setScript(['Sunny.', VALID_CALL])
      const response = await callGateway(
        await startGateway(t, {}, profile),
        { ...TWO_TOOLS, tool_choice: FORECAST },
        mode,
      )
      const [first, second] = model.requests
      t.same(
        [response.outcome, getToolNames(second), second.body.tool_choice, getFormat(second)],
        ['reasked', ['forecast'], profile === 'openai' ? first.body.tool_choice : requiredChoice, undefined],
      )
    }
  })

  // On Messages, a format never replaces `tool_choice`.
  if (mode.api === 'messages') continue

  t.test(`Ollama is asked for required calls as JSON, and the client receives tool calls: ${mode.name}`, async (t) => {
    const calls = ['Bergen', 'Oslo'].map((city) => ({ name: 'forecast', arguments: { city } }))
    model.setScript([INVALID_CALL, JSON.stringify(calls, null, 2)])
    const response = await callGateway(
      await startGateway(t, {}, 'ollama'),
      { ...TWO_TOOLS, tool_choice: 'required' },
      mode,
    )
    t.same([response.outcome, response.text], ['reasked', ''])
    t.same(
      response.calls.map(({ name, text }) => ({ name, arguments: JSON.parse(text) })),
      calls,
    )
    const responses = [calls, [{ name: 'almanac', arguments: {} }], [], [{ name: 'forecast', arguments: {} }]]
    t.same(
      responses.map((item) => isAcceptedByFormat(model.requests[1], item)),
      [true, true, false, false],
    )
  })
}

t.test('only models with constrain: true are constrained, with or without feedback', async (t) => {
  const ladder = [{ reasks: 1 }, { model: 'large', feedback: false, constrain: true }]
  model.setScript([ROSS, LENNOX, EXTRA])
  t.equal(
    (await callGateway(await startGateway(t, { ...COMMAND_ROUTE, ladder }), COMMAND_REQUEST)).outcome,
    'escalated',
  )
  t.same(model.requests.map(getFormat).map(Boolean), [false, false, true])
  t.same(model.requests[2].body.messages, COMMAND_REQUEST.messages)

  model.setScript([ROSS, EXTRA])
  await callGateway(
    await startGateway(t, { ...COMMAND_ROUTE, ladder: [{ feedback: false, constrain: true }] }),
    COMMAND_REQUEST,
  )
  t.notOk(isAcceptedByFormat(model.requests[1], buildCommand('Ross')))
})

t.test('a second rejection omits the failed turn, and a third ends the attempts on that model', async (t) => {
  const gateway = await startGateway(t, COMMAND_ROUTE)
  model.setScript([ROSS, buildRejection(400)])
  t.equal((await callGateway(gateway, COMMAND_REQUEST)).error.code, 'repair_failed')
  t.same(
    model.requests.map((request) => [request.body.messages.length, Boolean(getFormat(request))]),
    [
      [1, false],
      [3, true],
      [3, false],
      [1, false],
    ],
  )
  model.setScript([ROSS, buildRejection(429)])
  await callGateway(gateway, COMMAND_REQUEST)
  t.equal(model.requests.length, 2, 'a busy server is not asked again')
})

t.test("llama-server's field on Responses combines the request's format and the route's", async (t) => {
  const gateway = await startGateway(t, { schema: { properties: { seats: { minimum: 2 } } } }, 'llamacpp', 'responses')
  model.setScript(['{"seats": 1}', '{"seats": 2}'])
  await callGateway(gateway, SEATS_REQUEST, { api: 'responses' })
  const { response_format, text } = model.requests[1].body
  const both = buildObjectSchema({ seats: { type: 'integer', minimum: 2, maximum: 9 } })
  t.same([response_format.json_schema.schema, text.format.schema], [both, both])
})

t.test('a rejected grammar is logged, and does not count as an outage', async (t) => {
  const { gateway, logs, url } = await startGateway(t, { ...COMMAND_ROUTE, ladder: [{ constrain: true, reasks: 1 }] })
  const count = 5
  let releaseAll
  const barrier = new Promise<any>((resolve) => {
    releaseAll = resolve
  })
  let plain = 0
  let wasOpen
  model.setScript(async (body) => {
    if (body.messages.length === 1) return ROSS
    if (body.response_format) return sleep(100, buildRejection(500))
    if (++plain === count) {
      wasOpen = gateway.upstreams.getUpstream(gateway.config.upstreams[0]).circuitBreaker.isOpen
      releaseAll()
    }
    return barrier.then(() => EXTRA)
  })
  await Promise.all(Array.from({ length: count }, () => callGateway({ url }, COMMAND_REQUEST)))
  t.equal(wasOpen, false)
  t.match(logs.at(-1), { outcome: 'reasked', constraint_status: 500 })
})

t.test('the call that follows a rejection stays within max_per_minute', async (t) => {
  const ladder = [{ reasks: 0 }, { model: 'large', constrain: true, max_per_minute: 1 }]
  model.setScript([ROSS, buildRejection(400), EXTRA])
  t.equal(
    (await callGateway(await startGateway(t, { ...COMMAND_ROUTE, ladder }), COMMAND_REQUEST)).error.code,
    'repair_failed',
  )
  t.equal(model.requests.length, 2)
})

t.test('commands.allow and allowed_tools narrow the tools, and keep the mode', async (t) => {
  model.setScript([INVALID_CALL, 'Which city?'])
  t.match(await callGateway(await startGateway(t, { commands: { allow: ['forecast'] } }), TWO_TOOLS), {
    text: 'Which city?',
  })
  t.same([getToolNames(model.requests[1]), model.requests[1].body.tool_choice], [['forecast'], undefined])

  const gateway = await startGateway(t)
  for (const mode of ['auto', 'required']) {
    const choices = {
      chat: { type: 'allowed_tools', allowed_tools: { mode, tools: [FORECAST] } },
      responses: { type: 'allowed_tools', mode, tools: [{ type: 'function', name: 'forecast' }] },
    }
    for (const [api, tool_choice] of Object.entries(choices)) {
      model.setScript([INVALID_CALL, VALID_CALL])
      await callGateway(gateway, { ...TWO_TOOLS, tool_choice }, { api })
      t.same([getToolNames(model.requests[1]), model.requests[1].body.tool_choice], [['forecast'], mode])
    }
  }
})

t.test('a request is unchanged if a constraint is redundant or would exclude a valid response', async (t) => {
  const required = { ...WEATHER_REQUEST, tool_choice: 'required' }
  const functions = TWO_TOOLS.tools.map((item) => item.function)
  const hosted = { ...TWO_TOOLS, tools: [...TWO_TOOLS.tools, { type: 'web_search' }], tool_choice: FORECAST }
  const prefilled = { messages: [...COMMAND_REQUEST.messages, { role: 'assistant', content: '{"plan":' }] }
  for (const [name, request, route, profile, api] of [
    ['its own format', SEATS_REQUEST, {}],
    ['a required call', required, { schema: COMMAND_ROUTE.schema }, 'vllm'],
    ['text calls turned off', required, { fixes: { disable: ['text_call'] } }, 'ollama'],
    ['legacy functions', { ...COMMAND_REQUEST, functions, function_call: { name: 'forecast' } }, {}],
    ['a hosted tool', hosted, {}, undefined, 'responses'],
    ['a stored prompt', { ...COMMAND_REQUEST, prompt: { id: 'pmpt_1' } }, COMMAND_ROUTE, undefined, 'responses'],
    [
      'a format that did not exclude calls',
      { ...SEATS_REQUEST, ...WEATHER_REQUEST },
      { schema: COMMAND_ROUTE.schema },
      'llamacpp',
      'responses',
    ],
    ['a prefill', prefilled, COMMAND_ROUTE],
    ["the server's own grammar", { ...COMMAND_REQUEST, grammar: 'root ::= .*' }, COMMAND_ROUTE],
  ] as any[]) {
    model.setScript(['No.'])
    await callGateway(await startGateway(t, route, profile), request, { api })
    t.same(getSettings(model.requests[1]), getSettings(model.requests[0]), name)
  }
})

t.test('content is constrained beside tools that cannot be called, or that a format already excludes', async (t) => {
  const gateway = await startGateway(t, COMMAND_ROUTE)
  for (const fields of [{ tool_choice: 'none' }, { response_format: { type: 'json_object' } }]) {
    model.setScript([ROSS, EXTRA])
    await callGateway(gateway, { ...WEATHER_REQUEST, ...fields })
    t.same(
      [
        isAcceptedByFormat(model.requests[1], buildCommand('extra')),
        isAcceptedByFormat(model.requests[1], buildCommand('Ross')),
      ],
      [true, false],
    )
  }
})

t.test("llama.cpp gets the format in chat's field on Responses too, for content and for required calls", async (t) => {
  const gateway = await startGateway(t, {}, 'llamacpp')
  for (const [request, type] of [
    [SEATS_REQUEST, 'object'],
    [{ ...WEATHER_REQUEST, tool_choice: 'required' }, 'array'],
  ]) {
    model.setScript(['Sunny.'])
    await callGateway(gateway, request, { api: 'responses' })
    t.equal(model.requests[1].body.response_format.json_schema.schema.type, type)
  }
})

t.test('at most one call is requested when parallel calls are off', async (t) => {
  model.setScript(['Sunny.', VALID_CALL])
  await callGateway(await startGateway(t, {}, 'ollama'), {
    ...WEATHER_REQUEST,
    tool_choice: 'required',
    parallel_tool_calls: false,
  })
  const call = { name: 'forecast', arguments: { city: 'Bergen' } }
  t.same(
    [isAcceptedByFormat(model.requests[1], [call]), isAcceptedByFormat(model.requests[1], [call, call])],
    [true, false],
  )
})

t.test("64-bit bounds and the text's other settings are preserved", async (t) => {
  const gateway = await startGateway(t, { schema: { required: ['id'] } })
  const format = {
    type: 'json_schema',
    ...buildSchemaRequest({ properties: { id: { maximum: 1 } } }).response_format.json_schema,
  }
  const body = JSON.stringify({ model: 'small', input: 'Go.', text: { verbosity: 'low', format } })
  model.setScript(['{}', '{"id": 1}'])
  await postJson(`${gateway.url}/v1/responses`, body.replace('"maximum":1', '"maximum":9223372036854775807'))
  t.match(model.requests[1].raw, '"maximum":9223372036854775807')
  t.match(model.requests[1].body.text, { verbosity: 'low', format: { schema: { required: ['id'] } } })
})

t.test("a judge's re-ask carries the schema of its result", async (t) => {
  const gateway = await startGateway(t, { confidence: { methods: ['same_context'] } })
  model.setScript(['Paris.', 'I would rather not say.', '{"reason": "It is.", "score": 9}'])
  t.equal((await callGateway(gateway, buildUserRequest('The capital of France?'))).report.confidence.score, 9)
  t.same(getFormat(model.requests[2]).schema.required, ['reason', 'score'])
})
