import t from 'tap'
import {
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { readMetric, startGateway, startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'

async function getContractCounts(gateway, labels?) {
  const getCount = (result) => readMetric(gateway, 'emend_contracts_total', { ...labels, result })
  return { met: await getCount('met'), repaired: await getCount('repaired'), broken: await getCount('broken') }
}

t.test('outcomes and checks are counted from zero, also after a reload', async (t) => {
  const upstreams = { weak: { url: (await startModel(t)).url } }
  const { url, gateway } = await startGateway(t, { upstreams })
  const scrapeMetrics = async () => (await fetch(`${url}/metrics`)).text()
  t.match(await scrapeMetrics(), 'emend_requests_total{route="default",api="responses",outcome="failed"} 0')

  const routes = [{ name: 'added', checks: [{ name: 'brief', expr: 'size(text) < 9' }] }]
  gateway.config = (await startGateway(t, { upstreams, routes })).gateway.config
  const reloaded = await scrapeMetrics()
  t.match(reloaded, 'emend_requests_total{route="added",api="chat",outcome="escalated"} 0')
  t.match(reloaded, 'emend_checks_total{route="added",check="brief",result="fail"} 0')
})

t.test('a contract counts once, and a request without one not at all', async (t) => {
  const weak = await startModel(t)
  const gateway = await startRoute(t, { weak })
  const cases = [
    [WEATHER_REQUEST, [VALID_CALL]],
    [SEATS_REQUEST, ['{"seats": "2"}']],
    [WEATHER_REQUEST, [INVALID_CALL, VALID_CALL]],
    [WEATHER_REQUEST, [INVALID_CALL]],
    [buildUserRequest('Hello'), ['Hello']],
    [WEATHER_REQUEST, [{ status: 400, body: '{"error": {}}' }]],
  ]
  for (const [request, script] of cases) {
    weak.setScript(script)
    await callGateway(gateway, request)
  }
  t.same(await getContractCounts(gateway, { model: 'small' }), { met: 1, repaired: 2, broken: 1 })
})

t.test('with mode: observe, a violation counts as result="broken"', async (t) => {
  const weak = await startModel(t, ['{"seats": 2}', '{"seats": "2"}', '{"seats": 20}', ''])
  const gateway = await startRoute(t, { weak }, { mode: 'observe' })
  for (const request of [SEATS_REQUEST, SEATS_REQUEST, SEATS_REQUEST, buildUserRequest('Hello')])
    await callGateway(gateway, request)
  t.same(await getContractCounts(gateway), { met: 1, repaired: 0, broken: 2 })
})

t.test('after a failover, the contract is counted for the failover target', async (t) => {
  const models = {
    weak: await startModel(t, [{ status: 503, body: '{"error": {}}' }]),
    failover: await startModel(t, [VALID_CALL]),
  }
  const gateway = await startRoute(t, models, {
    ladder: [{}, { upstream: 'failover', model: 'large', failover: true }],
  })
  await callGateway(gateway, WEATHER_REQUEST)
  t.same(await getContractCounts(gateway, { model: 'large' }), { met: 1, repaired: 0, broken: 0 })
  t.same(await getContractCounts(gateway, { model: 'small' }), { met: 0, repaired: 0, broken: 0 })
})

t.test('model names that are equal on output share one series', async (t) => {
  const weak = await startModel(t)
  const gateway = await startRoute(t, { weak })
  const prefix = 'm'.repeat(98)
  const surrogates = ['a\ud800', 'a\udc00', 'a\ufffd']
  const clipped = [`${prefix}😀1`, `${prefix}😁2`, `${prefix}…`, `${prefix}\udc00ab`, `${prefix}\udc01ab`]
  const escaped = ['a\n', 'a\\n', 'a"', 'a\\"', '', 'none']
  const models = [...surrogates, ...clipped, ...escaped]
  weak.setScript(['Hello'])
  for (const model of models) await callGateway(gateway, { ...buildUserRequest('Hello'), model })
  const lines = (await (await fetch(`${gateway.url}/metrics`)).text()).split('\n')
  const series = lines.filter((line) => line.startsWith('emend_')).map((line) => line.slice(0, line.lastIndexOf(' ')))
  t.strictSame(series, [...new Set(series)])
  t.equal(await readMetric(gateway, 'emend_attempts_total', { model: 'a\ufffd' }), surrogates.length)
  t.equal(await readMetric(gateway, 'emend_attempts_total'), models.length)
})
