import t from 'tap'
import {
  API_MODES,
  buildObjectSchema,
  buildSchemaRequest,
  buildUserRequest,
  callGateway,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'
import { buildBearerHeader, fetchInspectorApi, getRequestId, sendGet } from './support.js'

const model = await startModel(t)
const fetchDetail = (gateway, result, key?) => fetchInspectorApi(gateway, `requests/${getRequestId(result)}`, key)

async function readStoredEntries({ gateway: { store } }) {
  const { entries } = await store.requestLog.listEntries()
  return (
    await Promise.all(entries.map(async ({ id, summary }) => summary + (await store.requestLog.getDetail(id))))
  ).join()
}

await t.test('a captured repair shows each attempt', async (t) => {
  const gateway = await startRoute(t, { model }, { capture: true })
  for (const mode of API_MODES) {
    model.setScript(['{"seats": 12}', "{'seats': '9'}"])
    const { summary, attempts, prompt } = await fetchDetail(gateway, await callGateway(gateway, SEATS_REQUEST, mode))
    t.match(summary, { outcome: 'reasked', api: mode.api, attempts: 2, route: 'default', gist: '{"seats":9}' })
    t.same(prompt.messages, [{ role: 'user', text: 'Answer in JSON.', calls: [] }])
    t.match(attempts[0].choices, [
      { isDelivered: false, written: { text: '{"seats": 12}' }, findings: [{ path: '/seats', message: /is 12/ }] },
    ])
    t.match(attempts[1], { stage: 'reask', result: 'fixed', note: { kind: 'feedback', text: /at most 9/ } })
    t.match(attempts[1].choices, [
      { isDelivered: true, fixes: ['quotes', 'string_to_number'], mended: { text: '{"seats":9}' } },
    ])
  }
})

await t.test('without capture, no prompt text or response text is stored', async (t) => {
  const checks = [{ name: 'never', expr: 'size(tool_calls) > 0', feedback: 'Say PRIVATE.', level: 'suggest' }]
  const gateway = await startRoute(t, { model }, { checks })
  const schema = buildObjectSchema({
    seats: { enum: ['PRIVATE one'], description: 'PRIVATE' },
    code: { pattern: '(PRIVATE' },
  })
  const responses = [
    '{"seats": "PRIVATE", "PRIVATE": 1}',
    'PRIVATE text',
    '```json\n{"seats": "PRIVATE one", "code": 1}\n```',
    { calls: [{ name: 'PRIVATE', args: { PRIVATE: 'PRIVATE' } }] },
    { status: 400, body: '{"error": {"message": "PRIVATE", "code": "PRIVATE"}}' },
  ]
  for (const response of responses)
    for (const request of [WEATHER_REQUEST, buildSchemaRequest(schema)]) {
      model.setScript([response])
      await callGateway(gateway, { ...request, ...buildUserRequest('PRIVATE question') })
    }
  const storedText = await readStoredEntries(gateway)
  t.notMatch(storedText, /private/i)
  for (const kind of ['unknown_tool', 'unknown_property', 'invalid_enum', 'upstream_error']) t.match(storedText, kind)
  t.equal((await sendGet(gateway, '/inspect/api/cases')).raw, '')
})

await t.test('keys are redacted from captured text, even when truncated or escaped', async (t) => {
  const [upstreamKey, clientKey, adminKey] = [`sk-proj-UPSTREAM${'x7'.repeat(70)}`, 'CLIENT/key+1', 'ADMIN-key']
  const upstream = { ...model, settings: { api_key: upstreamKey } }
  const gateway = await startRoute(t, { upstream }, { capture: true }, { server: { admin_key: adminKey } })
  const allKeys = `${upstreamKey} ${clientKey} ${adminKey}`
  model.setScript([JSON.stringify({ seats: allKeys }), `${allKeys} {"seats": 1}`])
  const body = JSON.stringify({ model: 'small', ...SEATS_REQUEST, ...buildUserRequest(`${allKeys} é`) })
  const response = await fetch(`${gateway.url}/v1/chat/completions`, {
    method: 'POST',
    headers: { ...buildBearerHeader(clientKey), 'x-emend-chain': `run ${clientKey}` },
    body: body.replace('T/key+', String.raw`T\/key\u002B`),
  })
  t.notMatch(await readStoredEntries(gateway), /UPSTREAM|CLIENT|ADMIN|x7x7/)
  const { prompt } = await fetchInspectorApi(
    gateway,
    `requests/${response.headers.get('x-emend-request-id')}`,
    adminKey,
  )
  t.equal(prompt.messages[0].text, '[key] [key] [key] é')
})

await t.test('lists, filters and counts', async (t) => {
  const ladder = [{ reasks: 0 }, { model: 'large', reasks: 0 }]
  const gateway = await startRoute(t, { model }, { ladder })
  model.setScript((body) => (body.tools ? VALID_CALL : `{"seats": ${body.model === 'large' ? 2 : 12}}`))
  const passed = await callGateway(gateway, WEATHER_REQUEST)
  const { cursor } = await fetchInspectorApi(gateway, 'requests')
  const escalated = [
    getRequestId(await callGateway(gateway, SEATS_REQUEST)),
    getRequestId(await callGateway(gateway, SEATS_REQUEST)),
  ]
  const listIds = async (query) => (await fetchInspectorApi(gateway, `requests?${query}`)).requests.map(({ id }) => id)
  for (const query of [`after=${cursor}`, 'outcome=escalated', 'model=large', 'kind=out_of_range&model=small'])
    t.same(await listIds(query), escalated, query)
  t.same(await listIds(`q=${getRequestId(passed).slice(0, 13).toUpperCase()}`), [getRequestId(passed)])
  t.same(await listIds('route=other'), [])
  t.match((await fetchDetail(gateway, passed)).attempts, [
    { upstream: 'model', result: 'valid', tokens: { input: 30 } },
  ])
  const { faults } = await fetchInspectorApi(gateway, 'faults')
  t.equal(faults.length, 1)
  t.match(faults[0], { place: '/seats', model: 'small', requests: 2, outOf: 3, outcomes: { escalated: 2 } })
})

await t.test('a chain reports an unrepaired failure in preference to a repaired one', async (t) => {
  const gateway = await startRoute(t, { model })
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736'
  const runStep = async (...responses) => {
    model.setScript(responses)
    await callGateway(gateway, SEATS_REQUEST, { headers: { traceparent: `00-${traceId}-00f067aa0ba902b7-01` } })
    return (await fetchInspectorApi(gateway, `chains?chain=${traceId}`)).chains[0].firstWrong
  }
  t.equal(await runStep('{"seats": 1}'), undefined)
  t.match(await runStep("{'seats': 1}"), { position: 2, isRepaired: true })
  t.match(await runStep('{"seats": 12}', '{"seats": 1}'), { position: 3, isRepaired: true })
  t.match(await runStep('{"seats": 12}'), { position: 4, isRepaired: false })
  t.match(await runStep({ status: 500, body: '{"error": {}}' }), { position: 4 })

  const observingGateway = await startRoute(t, { model }, { mode: 'observe' })
  model.setScript(["{'seats': 1}"])
  await callGateway(observingGateway, SEATS_REQUEST, { headers: { 'x-emend-chain': 'run' } })
  t.match((await fetchInspectorApi(observingGateway, 'chains')).chains[0].firstWrong, {
    reason: 'was returned with a violation',
  })
})

await t.test('checks and confidence are reported, and a low score is a chain failure', async (t) => {
  const checks = [{ name: 'few', expr: 'json.seats < 5' }]
  const confidence = { methods: ['new_context'], min: 7, below: 'report' }
  const gateway = await startRoute(t, { model }, { checks, confidence })
  model.setScript(['{"seats": 8}', '{"seats": 2}', '{"reason": "PRIVATE doubt", "score": 3}'])
  const { summary, attempts } = await fetchDetail(
    gateway,
    await callGateway(gateway, SEATS_REQUEST, { headers: { 'x-emend-chain': 'run' } }),
  )
  t.match(summary, { confidence: 3, faults: [{ kind: 'check_failed', subject: 'few' }], tokens: { input: 90 } })
  t.match(attempts.slice(1), [
    { choices: [{ checks: [{ name: 'few', result: 'pass' }], confidence: { methods: { new_context: 3 } } }] },
    { stage: 'judge' },
  ])
  t.match((await fetchInspectorApi(gateway, 'chains')).chains[0].firstWrong, { reason: 'scored only 3 in confidence' })
  t.notMatch(await readStoredEntries(gateway), /private/i)
})

await t.test('entries of format version 1 are read, and later versions are skipped', async (t) => {
  const gateway = await startRoute(t, { model })
  const summary = '{"id":"a","time":1,"ms":5,"api":"chat","model":"m","outcome":"passed","status":200,"attempts":1}'
  for (const line of [`[1,null,${summary}]`, '[2,{}]'])
    gateway.gateway.store.requestLog.appendEntry({ id: line[1], summary: line, detail: line })
  t.same((await fetchInspectorApi(gateway, 'requests')).requests, [JSON.parse(summary)])
  t.match(await fetchInspectorApi(gateway, 'requests/1'), { attempts: [{ model: 'm', ms: 5 }] })
})

await t.test('replicas share records through Redis', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  const startReplica = () => startRoute(t, { model }, { capture: true }, { redis: redis.url })
  const [first, second] = [await startReplica(), await startReplica()]
  await waitUntil(async () => (await fetchInspectorApi(first, 'requests')).requests, 'Redis')
  model.setScript(['{"seats": 12}', '{"seats": 9}'])
  const result = await callGateway(first, SEATS_REQUEST)
  await waitUntil(async () => (await fetchInspectorApi(second, 'requests')).requests?.length, 'the record')
  t.match(await fetchDetail(second, result), { summary: { outcome: 'reasked' }, prompt: { earlier: 0 } })
  await redis.stop()
  t.match(await sendGet(second, '/inspect/api/requests'), { status: 503, raw: /cannot reach Redis/ })
})

await t.test('a key in a chain id is redacted from the log', async (t) => {
  const key = 'client-key-0123456789'
  const gateway = await startRoute(t, { model: await startModel(t, ['Fine.']) })
  await callGateway(gateway, WEATHER_REQUEST, {
    headers: { authorization: `Bearer ${key}`, 'x-emend-chain': `run-${key}` },
  })
  t.equal(gateway.logs.at(-1).chain, 'run-[key]')
})
