// Provider-specific formats of errors and refusals.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import {
  API_MODES,
  buildUserRequest,
  callGateway,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { readMetric, startRoute } from '../support/gateway.js'
import { startHttpServer, startModel } from '../support/mock-model.js'
import { formatSse } from '../support/wire-formats.js'
import { buildErrorTurn, buildStreamTurn } from './support.js'

const primary = await startModel(t)
const secondary = await startModel(t, [VALID_CALL])
const gateway = await startRoute(t, { primary })
const NO_CONTRACT = buildUserRequest('Hello.')
const RESPONSE_CREATED = { type: 'response.created', response: { id: 'resp_1', status: 'in_progress', output: [] } }

t.test('Gemini: a content_filter with a suffix is delivered as a refusal', async (t) => {
  const finish = 'content_filter: PROHIBITED_CONTENT'
  for (const request of [SEATS_REQUEST, { ...WEATHER_REQUEST, tool_choice: 'required' }]) {
    for (const stream of [false, true]) {
      primary.setScript([{ text: '', finish }])
      t.match(await callGateway(gateway, request, { stream }), { status: 200, outcome: 'passed', finish })
      t.equal(primary.requests.length, 1)
    }
    const body = JSON.stringify({ choices: [{ index: 0, finish_reason: finish }] })
    primary.setScript([{ body }])
    const response = await postJson(`${gateway.url}/v1/chat/completions`, request)
    t.same([response.status, await response.text(), primary.requests.length], [200, body, 1], 'without `message`')
  }
})

const SENDERS = {
  guarded: (target) => callGateway(target, WEATHER_REQUEST),
  streamed: (target) => callGateway(target, WEATHER_REQUEST, { api: 'responses', stream: true }),
  relayed: async ({ url }) => {
    const response = await postJson(`${url}/v1/completions`, { prompt: 'Hello.' })
    return { status: response.status, error: (await response.json()).error }
  },
}
const FAILOVER_ROUTE = { ladder: [{ upstream: 'primary' }, { upstream: 'secondary', failover: true }] }
const BREAKER_THRESHOLD = 5

for (const [name, sendRequest] of Object.entries(SENDERS))
  t.test(`llama.cpp: a 500 for an invalid request is not an outage: ${name}`, async (t) => {
    const target = await startRoute(t, { primary, secondary }, FAILOVER_ROUTE)
    secondary.setScript([VALID_CALL])
    const runUntilThreshold = async (message) => {
      primary.setScript([buildErrorTurn(500, { code: 500, message, type: 'server_error' })])
      for (let count = 1; count < BREAKER_THRESHOLD; count++) await sendRequest(target)
      return sendRequest(target)
    }
    for (const message of [
      'Failed to parse tool call arguments as JSON: [json.exception.parse_error.101] parse error',
      'image input is not supported - hint: if this is unexpected, you may need to provide the mmproj',
      'Failed to parse tools: Missing tool type',
    ]) {
      t.match(await runUntilThreshold(message), { status: 500, error: { message } })
      t.equal(await readMetric(target, 'emend_upstream_up', { upstream: 'primary' }), 1)
    }
    t.equal(secondary.requests.length, 0)

    await runUntilThreshold('Compute error.')
    t.equal(await readMetric(target, 'emend_upstream_up', { upstream: 'primary' }), 0, 'any other 500 is an outage')
  })

const UNKNOWN_PATH = 'Unexpected endpoint or method. (POST /v1/responses). Returning 200 anyway'
const OVERFLOW = 'Input does not fit in context length. The input has 31430 tokens.'
const OVERFLOW_EVENT = `event: error\n${formatSse({ error: { message: OVERFLOW }, message: OVERFLOW })}`

for (const mode of API_MODES)
  t.test(`LM Studio: an error under status 200 gets its status: ${mode.name}`, async (t) => {
    for (const request of [WEATHER_REQUEST, NO_CONTRACT]) {
      primary.setScript([buildErrorTurn(200, UNKNOWN_PATH)])
      t.match(await callGateway(gateway, request, mode), { status: 404, error: { message: UNKNOWN_PATH } })
      for (const turn of [
        buildErrorTurn(200, 'Trying to keep the first 15857 tokens when context the overflows.'),
        mode.stream ? buildStreamTurn(OVERFLOW_EVENT) : buildErrorTurn(200, { message: OVERFLOW }),
      ]) {
        primary.setScript([turn])
        t.match(await callGateway(gateway, request, mode), { status: 400, error: { code: 'context_length_exceeded' } })
        t.equal(primary.requests.length, 1)
      }
    }
  })

t.test('LM Studio: a relayed path, a missing /v1, and an error after the first event', async (t) => {
  primary.setScript([buildErrorTurn(200, UNKNOWN_PATH)])
  t.equal((await SENDERS.relayed(gateway)).status, 404)
  t.equal(
    (await callGateway(await startRoute(t, { primary: { url: primary.origin } }), WEATHER_REQUEST)).error.code,
    'upstream_path',
  )

  primary.setScript([buildStreamTurn(formatSse(RESPONSE_CREATED) + OVERFLOW_EVENT)])
  t.equal(
    (await callGateway(gateway, WEATHER_REQUEST, { api: 'responses', stream: true })).error.code,
    'context_length_exceeded',
  )
})

t.test('an error event is recognised in fragments, and an unknown one is relayed unchanged', async (t) => {
  let event
  const { origin } = await startHttpServer(t, async (_request, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    for (const fragment of [event.slice(0, 3), event.slice(3, 30), event.slice(30)]) {
      response.write(fragment)
      await sleep(15)
    }
    response.end()
  })
  const target = await startRoute(t, { upstream: { url: `${origin}/v1` } })
  event = OVERFLOW_EVENT
  t.equal((await callGateway(target, NO_CONTRACT, { stream: true })).status, 400)
  event = formatSse({ error: { message: 'The model has crashed.' } })
  const { status, raw } = await callGateway(target, NO_CONTRACT, { stream: true })
  t.same([status, raw], [200, event])
})

t.test('an early rate limit in a stream has Retry-After', async (t) => {
  for (const [code, message, headers, expected] of [
    ['rate_limit_exceeded', 'Slow down.', {}, '1'],
    ['rate_limit_exceeded', 'Please try again in 11.054s.', {}, '12'],
    ['rate_limit_exceeded', 'Please try again in 1m2s.', {}, '62'],
    ['rate_limit_exceeded', 'Please try again in 28ms.', {}, '1'],
    ['rate_limit_exceeded', 'Slow down.', { 'retry-after': '7' }, '7'],
    ['insufficient_quota', 'Check your plan.', {}, undefined],
  ] as any[]) {
    const failed = { type: 'response.failed', response: { status: 'failed', error: { code, message } } }
    primary.setScript([buildStreamTurn(formatSse(RESPONSE_CREATED, failed), headers)])
    const response = await callGateway(gateway, WEATHER_REQUEST, { api: 'responses', stream: true })
    t.same([response.status, response.error.code, response.headers['retry-after']], [429, code, expected], message)
  }
})
