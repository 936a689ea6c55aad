import t from 'tap'
import { API_MODES, buildUserRequest, callGateway, SEATS_REQUEST } from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const enforcingModel = Object.assign(await startModel(t), { settings: { profile: 'ollama' } })
const SEATS_SCHEMA = SEATS_REQUEST.response_format.json_schema.schema
const [INVALID, VALID] = ['{"seats": 99}', '{"seats": 4}']

const hasFeedback = (body) => JSON.stringify(body).includes('was rejected')
const getStrategies = ({ requests }) =>
  requests.slice(1).map(({ body }) => (hasFeedback(body) ? 'feedback' : 'resample'))

for (const mode of API_MODES)
  await t.test(
    `${mode.name}: feedback continues while the violations change, and then a resample follows`,
    async (t) => {
      const gateway = await startRoute(t, { model }, { ladder: [{ reasks: 4 }] })
      model.setScript(['{}', INVALID, '{ "seats": 99 }', VALID])
      t.equal((await callGateway(gateway, SEATS_REQUEST, mode)).text, VALID)
      t.same(getStrategies(model), ['feedback', 'feedback', 'resample'])
      t.equal(model.requests[3].raw, model.requests[0].raw)
      t.equal(await readMetric(gateway, 'emend_repairs_total', { strategy: 'feedback', result: 'invalid' }), 2)
      t.equal(await readMetric(gateway, 'emend_repairs_total', { strategy: 'resample', result: 'valid' }), 1)
    },
  )

await t.test('a model that repeats its response under both strategies gets no further re-ask', async (t) => {
  model.setScript([INVALID])
  await callGateway(await startRoute(t, { model }, { ladder: [{ reasks: 9 }] }), SEATS_REQUEST)
  t.same(getStrategies(model), ['feedback', 'resample'])
})

await t.test('a resample never repeats a deterministic request', async (t) => {
  for (const feedback of ['auto', false]) {
    const gateway = await startRoute(t, { model }, { ladder: [{ feedback }] })
    model.setScript((body, index) => (index && !hasFeedback(body) ? VALID : INVALID))
    await callGateway(gateway, { ...SEATS_REQUEST, temperature: 0, seed: 1 })
    t.same([model.requests.at(-1).body.temperature, model.requests.at(-1).body.seed], [0.7, undefined])
  }
})

await t.test('a model that copies its failures gets a resample first, and other models do not', async (t) => {
  const gateway = await startRoute(t, { model })
  const callModel = async (name) => {
    model.setScript((body, index) => (index && !hasFeedback(body) ? VALID : INVALID))
    await callGateway(gateway, { ...SEATS_REQUEST, model: name })
    return getStrategies(model).join()
  }
  for (let count = 0; count < 5; count++) t.equal(await callModel('tiny'), 'feedback,resample')
  t.equal(await callModel('tiny'), 'resample')
  t.equal(await callModel('other'), 'feedback,resample')
})

await t.test('on a server that enforces schemas, a resample is constrained and keeps temperature 0', async (t) => {
  const gateway = await startRoute(t, { enforcingModel }, { schema: SEATS_SCHEMA })
  enforcingModel.setScript([INVALID, INVALID, VALID])
  await callGateway(gateway, { ...buildUserRequest('Go'), temperature: 0 })
  t.same(getStrategies(enforcingModel), ['resample', 'feedback'])
  t.same(
    enforcingModel.requests.map(({ body }) => [body.response_format?.type, body.temperature]),
    [undefined, 'json_schema', 'json_schema'].map((type) => [type, 0]),
  )
})

await t.test('an invented command and a failed check get feedback, also under a grammar', async (t) => {
  const commands = { allow: ['narrate'], name_at: '/name' }
  const checks = [{ name: 'few', expr: 'json.seats < 3' }]
  for (const [route, responses, expected] of [
    [{ commands }, ['{"name": "Ross"}', '{"name": "narrate"}'], ['feedback']],
    [{ checks, schema: SEATS_SCHEMA }, [VALID, '{"seats": 5}', '{"seats": 6}'], ['feedback', 'feedback']],
  ] as const) {
    enforcingModel.setScript(responses)
    await callGateway(await startRoute(t, { enforcingModel }, route), buildUserRequest('Go'))
    t.same(getStrategies(enforcingModel), expected)
    t.ok(enforcingModel.requests[1].body.response_format)
  }
})
