import t from 'tap'
import { callGateway, SEATS_REQUEST } from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { buildKeyOptions } from './fixtures.js'

const [VALID, INVALID, UNAVAILABLE] = ['{"seats": 3}', '{"seats": 12}', { status: 503, body: '{}' }]
const models = { weak: await startModel(t), middle: await startModel(t), strong: await startModel(t) }
const { weak, middle, strong } = models
const buildTarget = (upstream, settings?) => ({ upstream, reasks: 0, ...settings })

async function startLearningRoute(t, ladder = [buildTarget('weak'), buildTarget('strong', { model: 'large' })]) {
  const gateway = await startRoute(t, models, { learn: true, ladder })
  weak.setScript([INVALID])
  strong.setScript([VALID])
  /** Sends `count` requests sequentially, and returns their outcomes. */
  async function sendRequests(count, request: any = SEATS_REQUEST, mode = buildKeyOptions('one')) {
    for (const model of Object.values(models)) model.setScript(model.script)
    const outcomes = []
    while (outcomes.length < count) outcomes.push((await callGateway(gateway, request, mode)).outcome)
    return outcomes
  }
  return { gateway, sendRequests }
}

await t.test('a failing model is skipped, probed and restored', async (t) => {
  const { gateway, sendRequests } = await startLearningRoute(t)
  await sendRequests(20)
  t.equal(weak.requests.length, 20, 'skipping requires 20 outcomes')
  t.same(new Set(await sendRequests(65)), new Set(['escalated']))
  t.equal(weak.requests.length, 5, 'one request in thirteen probes')
  t.equal(await readMetric(gateway, 'emend_models_skipped_total', { route: 'default', model: 'small' }), 60)

  await sendRequests(1, SEATS_REQUEST, buildKeyOptions('two'))
  t.equal(weak.requests.length, 1, 'not for another key')
  await sendRequests(2, { ...SEATS_REQUEST, model: 'better' })
  t.equal(weak.requests.length, 2, 'not for another model name')

  weak.setScript([VALID])
  t.same((await sendRequests(20)).slice(12), Array(8).fill('passed'), 'it is restored from the next probe on')
  weak.setScript([INVALID, VALID])
  t.same(await sendRequests(2), ['escalated', 'passed'], 'one failure does not cause skipping again')
})

await t.test('a model is not skipped when', async (t) => {
  const cases = {
    'its upstream was down': () => weak.setScript((_, index) => (index % 4 === 3 ? INVALID : UNAVAILABLE)),
    'its re-asks ended in an outage': () => weak.setScript((_, index) => (index % 2 ? UNAVAILABLE : INVALID)),
    'a re-ask repairs its responses': () => weak.setScript((_, index) => (index % 2 ? VALID : INVALID)),
    'it is valid one time in five': () => weak.setScript((_, index) => (index % 9 === 8 ? VALID : INVALID)),
    'the model after it fails too': () => strong.setScript([INVALID]),
  }
  for (const [name, arrange] of Object.entries(cases)) {
    const { gateway, sendRequests } = await startLearningRoute(t, [
      buildTarget('weak', { reasks: 1 }),
      buildTarget('strong', { failover: true }),
    ])
    arrange()
    await sendRequests(30)
    t.equal(await readMetric(gateway, 'emend_models_skipped_total'), 0, name)
  }
})

await t.test('a skipped model is called when no other is available', async (t) => {
  const limited = await startLearningRoute(t, [buildTarget('weak'), buildTarget('strong', { max_per_minute: 21 })])
  await limited.sendRequests(21)
  t.equal(weak.requests.length, 20)
  weak.setScript([VALID])
  t.same(await limited.sendRequests(1), ['passed'], 'past max_per_minute')

  const { gateway, sendRequests } = await startLearningRoute(t)
  await sendRequests(20)
  weak.setScript([VALID])
  strong.setScript([UNAVAILABLE])
  const response = await callGateway(gateway, SEATS_REQUEST, buildKeyOptions('one'))
  t.same([response.text, response.outcome, strong.requests.length], [VALID, 'escalated', 1], 'in an outage')
  t.equal(await readMetric(gateway, 'emend_models_skipped_total'), 0)
})

await t.test('a failing model in the middle is skipped', async (t) => {
  const { gateway, sendRequests } = await startLearningRoute(t, [
    buildTarget('weak'),
    buildTarget('middle', { model: 'medium' }),
    buildTarget('strong'),
  ])
  weak.setScript((_, index) => (index % 4 === 3 ? VALID : INVALID))
  middle.setScript([INVALID])
  await sendRequests(27)
  t.same(await sendRequests(3), Array(3).fill('escalated'))
  t.same([weak.requests.length, middle.requests.length], [3, 0])
  t.ok((await readMetric(gateway, 'emend_models_skipped_total', { model: 'medium' })) >= 3)
})
