import fc from 'fast-check'
import t from 'tap'
import {
  API_MODES,
  buildObjectSchema,
  buildTool,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const startGateway = (t, route?) => startRoute(t, { primary, secondary }, route)
const gateway = await startGateway(t)

const buildCall = (args, name = 'forecast') => ({ calls: [{ name, args }] })
const buildError = (status, headers?) => ({ status, headers, body: '{"error":{"message":"try later"}}' })
const getCalls = ({ calls }: any) => calls?.map(({ name, text }) => [name, text])
const makeStrict = ({ function: definition }) => ({ type: 'function', function: { ...definition, strict: true } })
const STRICT_WEATHER = { ...WEATHER_REQUEST, tools: WEATHER_REQUEST.tools.map(makeStrict) }
const MIXED_WEATHER = {
  ...WEATHER_REQUEST,
  tools: [...STRICT_WEATHER.tools, buildTool('clock', buildObjectSchema({}))],
}
const EXTRA_KEY = '{"city": "Bergen",  "days": 3}'

for (const mode of API_MODES) {
  await t.test(`${mode.name}: the earliest response is delivered as written`, async (t) => {
    primary.setScript([buildCall(EXTRA_KEY), { text: 'Sorry. ', ...buildCall({ town: 'Oslo' }) }, buildCall({})])
    const result = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same([result.status, result.outcome, result.text], [200, 'failed', ''])
    t.same(getCalls(result), [['forecast', EXTRA_KEY]])
    t.equal(primary.requests.length, 3)
  })

  await t.test(`${mode.name}: a repair with neither a call nor an answer does not replace the call`, async (t) => {
    const unconfirmed = 'Hmm, so\n<tool_call>{"name": "forecast", "arguments": {"city": "Oslo"}}</tool_call>'
    for (const text of ['', 'Sorry. Let me try again.', unconfirmed]) {
      primary.setScript([buildCall(EXTRA_KEY), { text }])
      const result = await callGateway(gateway, WEATHER_REQUEST, mode)
      t.same([result.outcome, result.text, getCalls(result)], ['failed', '', [['forecast', EXTRA_KEY]]], text)
    }
    primary.setScript([buildCall(EXTRA_KEY), { text: 'I have no forecast for three days.' }])
    t.equal((await callGateway(gateway, WEATHER_REQUEST, mode)).text, 'I have no forecast for three days.')
  })

  await t.test(`${mode.name}: a fallback keeps its local fixes`, async (t) => {
    primary.setScript([buildCall('{"city": "Bergen", "days": 3,}', 'Forecast')])
    const result = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same([result.outcome, getCalls(result)], ['failed', [['forecast', '{"city":"Bergen","days":3}']]])
  })

  await t.test(`${mode.name}: only strict tools are binding`, async (t) => {
    const getResult = async (request, turn) => {
      primary.setScript([turn])
      const { error, calls } = await callGateway(gateway, request, mode)
      return error?.code ?? calls[0].name
    }
    t.equal(await getResult(STRICT_WEATHER, INVALID_CALL), 'repair_failed', 'an unknown name, and every tool is strict')
    t.equal(await getResult(MIXED_WEATHER, INVALID_CALL), 'horoscope')
    t.equal(await getResult(MIXED_WEATHER, buildCall(EXTRA_KEY)), 'repair_failed')
    t.equal(await getResult(MIXED_WEATHER, buildCall('{"zone": ', 'clock')), 'clock')
    const choosesClock = { ...MIXED_WEATHER, tool_choice: { type: 'function', function: { name: 'clock' } } }
    t.equal(await getResult(choosesClock, VALID_CALL), 'forecast')
    t.equal(await getResult(choosesClock, buildCall(EXTRA_KEY)), 'repair_failed', 'tool_choice hides no violation')
    t.equal(await getResult(SEATS_REQUEST, INVALID_CALL), 'repair_failed', 'a call does not evade the response format')
  })

  await t.test(`${mode.name}: text under tool_choice: required still meets the response format`, async (t) => {
    const request = { ...WEATHER_REQUEST, ...SEATS_REQUEST, tool_choice: 'required' }
    primary.setScript(['{"seats": 99}', '{"seats": "4"}', 'No.'])
    t.match(await callGateway(gateway, request, mode), { outcome: 'failed', text: '{"seats":4}' })
  })

  await t.test(`${mode.name}: an outage during repair is retryable`, async (t) => {
    primary.setScript(['{"seats": 99}', buildError(429, { 'retry-after': '7' })])
    const { status, headers } = await callGateway(gateway, SEATS_REQUEST, mode)
    t.same([status, headers['retry-after'], headers['x-should-retry']], [429, '7', undefined])
  })
}

await t.test('a stream is cancelled early only while another attempt can follow', async (t) => {
  const args = JSON.stringify({ note: 'line '.repeat(40) })
  primary.setScript([{ ...buildCall(args, 'deferred'), deltaDelayMs: 2 }])
  const result = await callGateway(gateway, WEATHER_REQUEST, { stream: true })
  t.same([result.outcome, getCalls(result)], ['failed', [['deferred', args]]])
  t.same(primary.requests.map(({ wasCancelled }) => wasCancelled).slice(0, 2), [true, true])
})

await t.test('the original request is resent if every repair request is refused after an early cancel', async (t) => {
  primary.setScript((body) => (JSON.stringify(body).includes('rejected') ? buildError(400) : INVALID_CALL))
  const result = await callGateway(gateway, WEATHER_REQUEST, { stream: true })
  t.same([result.outcome, result.calls[0].name], ['failed', 'horoscope'])
  t.equal(primary.requests.at(-1).raw, primary.requests[0].raw)
})

await t.test("a provider's error about its own generation is relayed if no repair succeeds", async (t) => {
  const error = { code: 'tool_use_failed', message: 'Failed to call a function.', failed_generation: 'forecast?' }
  primary.setScript([{ status: 400, body: JSON.stringify({ error }) }])
  const result = await callGateway(gateway, WEATHER_REQUEST)
  t.same([result.status, result.error], [400, error])
})

await t.test("a fallback meets the route's commands and the request's asserts", async (t) => {
  const commands = { allow: ['forecast'], inputs: { forecast: { properties: { city: { enum: ['Bergen'] } } } } }
  const restricted = await startGateway(t, { commands })
  primary.setScript([INVALID_CALL, buildCall({ city: 'Oslo', days: 1 }), buildCall(EXTRA_KEY)])
  t.same(getCalls(await callGateway(restricted, WEATHER_REQUEST)), [['forecast', EXTRA_KEY]])

  const checks = [{ name: 'inland', expr: 'tool_calls.all(c, c.arguments.city != "Bergen")' }]
  primary.setScript([buildCall(EXTRA_KEY)])
  t.equal((await callGateway(gateway, { ...WEATHER_REQUEST, emend: { checks } })).error?.code, 'repair_failed')
})

await t.test('a fallback counts as failed in the metrics', async (t) => {
  const counted = await startGateway(t)
  primary.setScript([INVALID_CALL])
  await callGateway(counted, WEATHER_REQUEST)
  t.equal(await readMetric(counted, 'emend_requests_total', { outcome: 'failed' }), 1)
  t.equal(await readMetric(counted, 'emend_contracts_total', { result: 'broken' }), 1)
})

await t.test("a route's schema binds content that a filter ended", async (t) => {
  const bound = await startGateway(t, { schema: SEATS_REQUEST.response_format.json_schema.schema })
  primary.setScript([{ text: '{"seats": 99}', finish: 'content_filter' }, '{"seats": 4}'])
  t.match(await callGateway(bound, { messages: SEATS_REQUEST.messages }), { outcome: 'reasked', text: '{"seats": 4}' })
})

await t.test('with nothing binding, no sequence of responses ends in repair_failed', async (t) => {
  const escalating = await startGateway(t, { ladder: [{ reasks: 1 }, { upstream: 'secondary', reasks: 1 }] })
  const markup = '<tool_call>{"name": "forecast", "arguments": {"town": 1}}</tool_call>'
  const call = fc.record({
    name: fc.constantFrom('forecast', 'Forecast', 'horoscope'),
    args: fc.constantFrom('{"city":"Bergen"}', EXTRA_KEY, '{"city": "Ber', '[]', '', `{"city":${' '.repeat(3000)}`),
  })
  const response = fc.record({
    text: fc.constantFrom('', 'Sunny.', markup, `Ni wnaf.\n${markup}`, '<tool_call>{"name": "fore'),
    calls: fc.array(call, { maxLength: 2 }),
    finish: fc.constantFrom(undefined, 'length', 'content_filter'),
    deltaLength: fc.constant(400),
  })
  const failure = fc.constantFrom(
    { reset: true },
    { ...VALID_CALL, isInterrupted: true },
    ...[400, 429, 503].map(buildError),
  )
  const options = fc.record({
    tool_choice: fc.constantFrom(undefined, 'required', 'none'),
    parallel_tool_calls: fc.constantFrom(undefined, false),
  })
  const later = fc.array(fc.oneof(response, failure), { minLength: 1, maxLength: 3 })
  const property = fc.asyncProperty(
    response,
    later,
    options,
    fc.constantFrom(...API_MODES),
    fc.constantFrom(gateway, escalating),
    async (first, rest, fields, mode, target) => {
      primary.setScript([first, ...rest])
      secondary.setScript(rest)
      const { error } = await callGateway(target, { ...WEATHER_REQUEST, ...fields }, mode)
      // Only a stream can be cancelled early, which leaves no response to deliver if the upstream then fails.
      return mode.stream ? error?.code !== 'repair_failed' : error === undefined
    },
  )
  await t.resolves(fc.assert(property, { seed: 13, numRuns: 300 }))
})
