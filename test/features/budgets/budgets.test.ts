import t from 'tap'
import { getSpendPeriod } from '../../../src/features/budgets/budget.js'
import { API_MODES, callGateway, postJson, SEATS_REQUEST } from '../../support/client.js'
import { readMetric, startGateway, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'

const model = await startModel(t)
const paid = await startModel(t)
const [INVALID, VALID] = ['{"seats": 99}', '{"seats": 4}']
const PRICE = { input: 1e6, output: 0 }
const CI_OPTIONS = { headers: { authorization: 'Bearer ci-secret' } }

const buildKeys = (usd, fields = {}) => ({
  api_keys: ['plain-secret', { name: 'ci', key: 'ci-secret', budget: { usd, per: 'day' }, ...fields }],
})
const callWithKey = (gateway, mode = {}) => callGateway(gateway, SEATS_REQUEST, { ...mode, ...CI_OPTIONS })

for (const mode of API_MODES)
  await t.test(`${mode.name}: a spent budget is a 429 for that key alone`, async (t) => {
    const gateway = await startRoute(t, { model }, { ladder: [{ price: PRICE }] }, { server: buildKeys(1) })
    model.setScript([VALID])
    t.equal((await callWithKey(gateway, mode)).outcome, 'passed')
    const { status, error, headers } = await callWithKey(gateway, mode)
    t.same([status, error.code, headers['x-should-retry'], model.requests.length], [429, 'budget_exceeded', 'false', 1])
    const plainOptions = { ...mode, headers: { authorization: 'Bearer plain-secret' } }
    t.equal((await callGateway(gateway, SEATS_REQUEST, plainOptions)).outcome, 'passed')
    t.equal(await readMetric(gateway, 'emend_key_requests_total', { key: 'ci' }), 2)
    t.equal(
      await readMetric(gateway, 'emend_key_spend_usd'),
      await readMetric(gateway, 'emend_key_cost_usd_total', { key: 'ci' }),
    )
  })

await t.test('a judge counts against the budget, and a free model is still called', async (t) => {
  const judged = { judge: { upstream: 'paid', price: PRICE }, checks: [{ name: 'polite', judge: 'It is polite.' }] }
  const gateway = await startRoute(t, { model, paid }, judged, { server: buildKeys(1) })
  model.setScript([VALID])
  paid.setScript(['{"reason": "Yes.", "pass": true}'])
  t.equal((await callWithKey(gateway)).outcome, 'passed')
  t.same([(await callWithKey(gateway)).error.code, paid.requests.length], ['budget_exceeded', 1])

  const ladder = [{ reasks: 0 }, { upstream: 'paid', price: PRICE }]
  const escalating = await startRoute(t, { model, paid }, { ladder }, { server: buildKeys(0) })
  model.setScript([INVALID, VALID])
  t.same(
    [(await callWithKey(escalating)).error.code, (await callWithKey(escalating)).outcome],
    ['repair_failed', 'passed'],
  )
})

await t.test('a key with a budget cannot generate where no cost is counted', async (t) => {
  const gateway = await startRoute(t, { model }, { ladder: [{ price: PRICE }] }, { server: buildKeys(5) })
  model.setScript([VALID])
  t.equal((await postJson(`${gateway.url}/v1/completions`, { prompt: 'Hi' }, CI_OPTIONS)).status, 403)
  t.equal((await postJson(`${gateway.url}/v1/responses`, { input: 'Hi', background: true }, CI_OPTIONS)).status, 403)
  t.equal(model.requests.length, 0)
})

await t.test('a key is confined to its routes, by path, by model and on relayed paths', async (t) => {
  const routes = [{ name: 'free' }, { name: 'large', match: { model: 'large' } }]
  const api_keys = [{ name: 'ci', key: 'ci-secret', routes: ['free'] }]
  const gateway = await startGateway(t, { upstreams: { model: { url: model.url } }, routes, server: { api_keys } })
  model.setScript([VALID])
  t.equal((await callWithKey(gateway, { base: '/routes/free/v1' })).outcome, 'passed')
  t.equal((await callWithKey(gateway)).error.code, 'forbidden_route')
  t.equal((await callGateway(gateway, { ...SEATS_REQUEST, model: 'large' }, CI_OPTIONS)).error.code, 'forbidden_route')
  t.equal((await fetch(`${gateway.url}/v1/models`, CI_OPTIONS)).status, 403)
})

await t.test('an invalid key entry stops the start', async (t) => {
  for (const [server, expected] of [
    [buildKeys(1), /api_keys\[1\].budget: cannot apply on the route "default"/],
    [buildKeys(1, { routes: ['missing'] }), /"missing" is not one of the routes/],
    [buildKeys(1, { key: 'plain-secret' }), /key: is used twice/],
    [buildKeys(1, { key: '' }), /key: must not be empty/],
    [buildKeys(1, { budget: { usd: 1, per: 'week' } }), /budget.per: .*"hour"/],
    [buildKeys(1, { route: ['default'] }), /route: unknown key. The nearest known key is "routes"/],
  ] as const)
    await t.rejects(startRoute(t, { model }, {}, { server }), expected)
})

await t.test('periods begin and end in UTC', async (t) => {
  const now = new Date('2026-12-31T23:59:59Z')
  const periods = (['hour', 'day', 'month'] as const).map((per) => getSpendPeriod('ci', per, now))
  t.same(
    periods.map(({ id }) => id),
    ['2026-12-31T23', '2026-12-31', '2026-12'],
  )
  for (const { endsAt } of periods) t.equal(endsAt, Date.parse('2027-01-01T00:00:00Z'))
})

await t.test(
  'spend is shared through Redis, and what is spent during an outage arrives later',
  REQUIRES_REDIS,
  async (t) => {
    const redis = await startRedis(t)
    const startReplica = () =>
      startRoute(t, { model }, { ladder: [{ price: PRICE }] }, { redis: redis.url, server: buildKeys(1) })
    const first = await startReplica()
    model.setScript([VALID])
    redis.suspend()
    t.equal((await callWithKey(first)).outcome, 'passed')
    t.equal((await callWithKey(first)).error.code, 'budget_exceeded')
    redis.resume()

    const second = await startReplica()
    const spentUsd = await waitUntil(() => readMetric(second, 'emend_key_spend_usd'))
    t.equal(spentUsd, await readMetric(first, 'emend_key_cost_usd_total'))
    t.equal((await callWithKey(second)).error.code, 'budget_exceeded')
  },
)
