import t from 'tap'
import {
  buildUserRequest,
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
const startGateway = (t, first?, second?, route?) => {
  secondary.setScript(['{"seats": 2}'])
  const ladder = [
    { upstream: 'primary', ...first },
    ...(second ? [{ upstream: 'secondary', model: 'large', ...second }] : []),
  ]
  return startRoute(t, { primary, secondary }, { ladder, ...route })
}
const buildTooManySeats = (_, index) => `{"seats": ${10 + index}}`
const buildErrorTurn = (status, message = 'no', headers: any = {}) => ({
  status,
  headers,
  body: JSON.stringify({ error: { message } }),
})
const getLastMessage = ({ body }) => body.messages.at(-1)

t.test('attempts on a model end after its last re-ask, a repeated response, or two truncations', async (t) => {
  const gateway = await startGateway(t, { reasks: 4, feedback: true })
  const buildTruncatedTurn = (_, index) => ({ text: `{"seats": 1, "n${index}`, finish: 'length' })
  for (const [script, calls] of [
    [buildTooManySeats, 5],
    [['{"seats": 10}'], 2],
    [buildTruncatedTurn, 2],
  ]) {
    primary.setScript(script)
    t.same([(await callGateway(gateway, SEATS_REQUEST)).outcome, primary.requests.length], ['failed', calls])
    t.equal(primary.requests.at(-1).body.messages.length, 3, 'only the latest failure is replayed')
  }
  t.match(getLastMessage(primary.requests[1]).content, /shorter reply/)
})

t.test('a rejected re-ask is sent once more, with the feedback alone', async (t) => {
  const gateway = await startGateway(t, {}, {})
  primary.setScript([INVALID_CALL, buildErrorTurn(400), VALID_CALL])
  t.equal((await callGateway(gateway, WEATHER_REQUEST)).outcome, 'reasked')
  t.match(primary.requests[2].body.messages, [{ role: 'user', content: /^Weather in Bergen\?\n\n.*horoscope/s }])

  primary.setScript(['{"seats": 10}', buildErrorTurn(400)])
  t.same([(await callGateway(gateway, SEATS_REQUEST)).outcome, primary.requests.length], ['escalated', 3])
  primary.setScript(['{"seats": 10}', buildErrorTurn(503)])
  t.same(
    [(await callGateway(gateway, SEATS_REQUEST)).outcome, primary.requests.length],
    ['escalated', 2],
    'other errors end the attempts on the model',
  )
})

t.test('failover requires failover: true and an outage', async (t) => {
  primary.setScript([buildErrorTurn(429, 'slow down', { 'retry-after': '3' })])
  let response = await callGateway(await startGateway(t, {}, {}), SEATS_REQUEST)
  t.same(
    [response.status, response.headers['retry-after'], response.raw, secondary.requests.length],
    [429, '3', primary.requests[0].rawResponse, 0],
  )

  const gateway = await startGateway(t, {}, { failover: true })
  for (const outage of [buildErrorTurn(429), buildErrorTurn(500), { reset: true }, { body: '<html>' }]) {
    primary.setScript([outage])
    t.equal((await callGateway(gateway, SEATS_REQUEST)).outcome, 'escalated')
    t.same(secondary.requests.at(-1).body.messages, SEATS_REQUEST.messages)
  }
  primary.setScript([buildErrorTurn(404, 'no such model')])
  t.equal((await callGateway(gateway, SEATS_REQUEST)).status, 404)

  primary.setScript([buildErrorTurn(503, 'first')])
  secondary.setScript([buildErrorTurn(401, 'second')])
  response = await callGateway(gateway, SEATS_REQUEST)
  t.same([response.status, response.error.message], [503, 'first'])
})

t.test('an upstream with an open circuit breaker is skipped if a failover target exists', async (t) => {
  primary.setScript([buildErrorTurn(500)])
  const gateway = await startGateway(t, {}, { failover: true })
  for (let count = 0; count < 12; count++) t.equal((await callGateway(gateway, SEATS_REQUEST)).outcome, 'escalated')
  t.same([primary.requests.length, await readMetric(gateway, 'emend_upstream_up', { upstream: 'primary' })], [5, 0])

  const singleTargetGateway = await startGateway(t)
  for (let count = 0; count < 6; count++) await callGateway(singleTargetGateway, SEATS_REQUEST)
  primary.setScript(['{"seats": 1}'])
  t.same(
    [
      (await callGateway(singleTargetGateway, SEATS_REQUEST)).outcome,
      await readMetric(singleTargetGateway, 'emend_upstream_up', { upstream: 'primary' }),
    ],
    ['passed', 1],
  )
})

t.test('attempt_ms cancels a slow attempt, and deadline_ms ends repairs', async (t) => {
  primary.setScript([{ text: '{"seats": 1}', delayMs: 60_000 }, '{"seats": 2}'])
  let response = await callGateway(await startGateway(t, { attempt_ms: 1500 }), SEATS_REQUEST)
  t.match(response.report, { outcome: 'reasked', violations: [{ kind: 'cut_short' }], usage: { estimated: true } })

  primary.setScript(['{"seats": 10}', { text: '{"seats": 1}', delayMs: 60_000 }])
  response = await callGateway(await startGateway(t, {}, {}, { deadline_ms: 500 }), SEATS_REQUEST)
  t.match(response.error, { code: 'repair_failed', message: /deadline_ms/ })
  t.equal(secondary.requests.length, 0)

  primary.setScript([{ text: '{"seats": 1}', delayMs: 100 }])
  t.equal(
    (await callGateway(await startGateway(t, {}, {}, { deadline_ms: 1 }), SEATS_REQUEST)).outcome,
    'passed',
    'the first attempt has no time limit',
  )
})

t.test('a model at max_per_minute is skipped', async (t) => {
  primary.setScript(['{"seats": 1}'])
  const gateway = await startGateway(t, { max_per_minute: 1 }, { max_per_minute: 1 })
  const [first, second, third] = [
    await callGateway(gateway, SEATS_REQUEST),
    await callGateway(gateway, SEATS_REQUEST),
    await callGateway(gateway, SEATS_REQUEST),
  ]
  t.same(
    [first.outcome, second.outcome, third.status, third.error.code],
    ['passed', 'escalated', 429, 'models_at_capacity'],
  )
})

t.test('usage and cost', async (t) => {
  primary.setScript(['{"seats": 10}'])
  const gateway = await startGateway(t, { reasks: 0 }, { price: { input: 2, output: 10 } })
  const { body, report } = await callGateway(gateway, SEATS_REQUEST)
  t.same(
    [body.usage.total_tokens, report.usage],
    [40, { prompt_tokens: 60, completion_tokens: 20, total_tokens: 80, cost_usd: 0.00016 }],
  )
  t.equal(
    await readMetric(gateway, 'emend_cost_usd_total', { model: 'large', stage: 'escalation' }),
    (30 * 2 + 10 * 10) / 1e6,
  )
  t.equal(
    (await callGateway(await startGateway(t, { reasks: 0 }, {}, { usage: 'total' }), SEATS_REQUEST)).body.usage
      .total_tokens,
    80,
  )
})

t.test('with several choices, valid ones keep their indexes and invalid ones are replaced', async (t) => {
  const buildSeatChoices = (...counts) => {
    const [first, ...others] = counts.map((count) => ({ text: `{"seats": ${count}}` }))
    return { ...first, otherChoices: others }
  }
  const gateway = await startGateway(t)
  for (const stream of [false, true]) {
    primary.setScript([buildSeatChoices(10, 2, 11), buildSeatChoices(12, 4, 13), buildSeatChoices(5, 6, 7)])
    const { body } = await callGateway(gateway, { ...SEATS_REQUEST, n: 3 }, { stream })
    t.same(
      body.choices.map(({ index, message }) => [index, JSON.parse(message.content).seats]),
      [
        [0, 4],
        [1, 2],
        [2, 5],
      ],
    )
  }
})

t.test('an empty response under auto is asked again once, then delivered', async (t) => {
  const gateway = await startGateway(t, {}, {})
  primary.setScript([''])
  const response = await callGateway(gateway, WEATHER_REQUEST)
  t.same([response.status, response.text, primary.requests.length, secondary.requests.length], [200, '', 2, 0])
  primary.setScript(['', VALID_CALL])
  t.equal((await callGateway(gateway, WEATHER_REQUEST)).calls[0].name, 'forecast')
})

t.test("return_last delivers the last complete response, unless it violates the route's rules", async (t) => {
  const gateway = await startGateway(t, {}, undefined, { on_failure: 'return_last', commands: { allow: ['forecast'] } })
  primary.setScript(['{"seats": 10}', { text: '{"seats', finish: 'length' }])
  const response = await callGateway(gateway, SEATS_REQUEST)
  t.same([response.status, response.outcome, response.text], [200, 'failed', '{"seats": 10}'])
  for (const stream of [false, true]) {
    primary.setScript([INVALID_CALL])
    t.equal((await callGateway(gateway, WEATHER_REQUEST, { stream })).status, 400)
    primary.setScript([{ calls: [{ name: 'forecast', args: {} }] }])
    t.match(await callGateway(gateway, WEATHER_REQUEST, { stream }), {
      status: 200,
      outcome: 'failed',
      calls: [{ text: '{}' }],
    })
  }
})

t.test('observe counts violations and changes nothing', async (t) => {
  const gateway = await startGateway(t, {}, {}, { mode: 'observe' })
  for (const stream of [false, true]) {
    primary.setScript([INVALID_CALL])
    t.same(
      [(await callGateway(gateway, WEATHER_REQUEST, { stream })).raw],
      primary.requests.map(({ rawResponse }) => rawResponse),
    )
  }
  t.equal(await readMetric(gateway, 'emend_violations_total', { kind: 'unknown_tool' }), 2)
})

t.test('a provider error that reports an invalid generation is repaired', async (t) => {
  const gateway = await startGateway(t)
  const buildGroqError = (failed_generation) => ({
    status: 400,
    body: JSON.stringify({
      error: { message: 'Failed to call a function.', code: 'tool_use_failed', failed_generation },
    }),
  })
  for (const stream of [false, true]) {
    primary.setScript([buildGroqError('<function=forecast>{"city": "Bergen"}</function>')])
    t.match(await callGateway(gateway, WEATHER_REQUEST, { stream }), {
      outcome: 'fixed',
      calls: [{ name: 'forecast', text: '{"city":"Bergen"}' }],
    })
    for (const error of [
      buildGroqError('I would call forecast'),
      buildGroqError('<function=forecast>{"city": "Oslo"'),
      buildErrorTurn(500, `error parsing tool call: raw='{"city":', err=EOF`),
    ]) {
      primary.setScript([error, VALID_CALL])
      t.equal((await callGateway(gateway, WEATHER_REQUEST, { stream })).outcome, 'reasked')
    }
  }
  primary.setScript([buildGroqError('x')])
  t.equal(
    (await callGateway(gateway, buildUserRequest('Hello'))).raw,
    primary.requests[0].rawResponse,
    'without a contract it is only an error',
  )
})

t.test('feedback: false resends the original request, and the next model still gets the failed turn', async (t) => {
  const gateway = await startGateway(t, { reasks: 2, feedback: false }, {})
  primary.setScript(['{"seats": 10}', '{"seats": "3"}'])
  t.match(await callGateway(gateway, SEATS_REQUEST), { outcome: 'reasked', text: '{"seats":3}' })
  t.same(primary.requests[1].body, primary.requests[0].body)

  primary.setScript(buildTooManySeats)
  t.equal((await callGateway(gateway, SEATS_REQUEST)).outcome, 'escalated')
  t.match(getLastMessage(secondary.requests[0]).content, /`seats` is 12/)
})
