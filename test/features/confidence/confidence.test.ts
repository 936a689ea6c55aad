import t from 'tap'
import { API_MODES, buildUserRequest, callGateway, getFailureStatus, SEATS_REQUEST } from '../../support/client.js'
import { readMetric, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const [weak, strong, judgeModel] = [await startModel(t), await startModel(t), await startModel(t)]
const ladder = [{ upstream: 'weak' }, { upstream: 'strong', model: 'large' }]
const startTestRoute = (t, confidence, overrides?) =>
  startRoute(
    t,
    { weak, strong, critic: judgeModel },
    { ladder, judge: { upstream: 'critic', model: 'critic' }, confidence, ...overrides },
  )
const buildScoreOutput = (score, overrides?) => JSON.stringify({ reason: 'It skips the tide.', score, ...overrides })
const REQUEST = buildUserRequest('When do we sail?')

const escalateGateway = await startTestRoute(t, { min: 7 })
const errorGateway = await startTestRoute(t, { min: 7, below: 'error' }, { stream: 'live', on_failure: 'return_last' })
const reportGateway = await startTestRoute(t, { min: 7, below: 'report' })

for (const mode of API_MODES)
  await t.test(mode.name, async (t) => {
    weak.setScript([{ reasoning: 'Guessing.', text: 'At noon.' }])
    judgeModel.setScript([buildScoreOutput(7)])
    let response = await callGateway(escalateGateway, REQUEST, mode)
    t.same([response.outcome, response.text, response.headers['x-emend-confidence']], ['passed', 'At noon.', '7'])
    t.same(response.report.confidence, { score: 7, methods: { new_context: 7 }, reason: 'It skips the tide.' })

    strong.setScript(['At dawn.'])
    judgeModel.setScript([buildScoreOutput(6.9), buildScoreOutput(9)])
    response = await callGateway(escalateGateway, REQUEST, mode)
    t.same(
      [response.outcome, response.text, response.report.confidence.score, response.report.attempts],
      ['escalated', 'At dawn.', 9, 2],
    )
    t.notMatch(response.raw, /Guess/, 'no part of the low-scoring response is sent')
    t.match(strong.requests[0].raw, /skips the tide/)

    judgeModel.setScript([buildScoreOutput(2)])
    t.match((await callGateway(escalateGateway, REQUEST, mode)).error, {
      code: 'low_confidence',
      confidence: { score: 2 },
    })

    strong.setScript([])
    judgeModel.setScript([buildScoreOutput(2), buildScoreOutput(9)])
    response = await callGateway(errorGateway, REQUEST, mode)
    t.same(
      [response.status, response.error.code, strong.requests.length],
      [getFailureStatus(mode), 'low_confidence', 0],
    )

    judgeModel.setScript([buildScoreOutput(2)])
    response = await callGateway(reportGateway, REQUEST, mode)
    t.same(
      [response.text, response.report.confidence.score, response.report.warnings],
      ['At noon.', 2, ['low_confidence']],
    )
    t.equal(response.headers['x-emend-confidence'], mode.stream ? undefined : '2', 'text is streamed before the score')

    weak.setScript([{ refusal: 'I will not.' }])
    judgeModel.setScript([])
    t.same(
      [(await callGateway(errorGateway, REQUEST, mode)).outcome, judgeModel.requests.length],
      ['passed', 0],
      'a refusal is not scored',
    )
  })

await t.test('a judge that fails yields no score', async (t) => {
  const gateway = await startTestRoute(t, { methods: ['same_context', 'new_context'], timeout_ms: 2000 })
  for (const turn of [
    'Great!',
    buildScoreOutput(11),
    buildScoreOutput(null),
    { status: 500, body: '{}' },
    new Promise<any>(() => {}),
  ]) {
    weak.setScript(['At noon.', buildScoreOutput(9)])
    judgeModel.setScript([turn])
    const { text, report, headers } = await callGateway(gateway, REQUEST)
    t.same([text, report.confidence.score, report.warnings], ['At noon.', null, ['no_confidence']])
    t.same(
      [report.confidence.methods, headers['x-emend-confidence']],
      [{ same_context: 9, new_context: null }, undefined],
    )
  }
  t.equal(await readMetric(gateway, 'emend_confidence_count'), 0)
  judgeModel.setScript(['Great!'])
  t.equal((await callGateway(errorGateway, REQUEST)).error.code, 'low_confidence')
})

await t.test('return_last scores what it delivers', async (t) => {
  for (const model of [weak, strong]) model.setScript(['Plenty.'])
  judgeModel.setScript([buildScoreOutput(8)])
  const response = await callGateway(errorGateway, SEATS_REQUEST)
  t.same([response.outcome, response.text, response.headers['x-emend-confidence']], ['failed', 'Plenty.', '8'])
  judgeModel.setScript([buildScoreOutput(3)])
  t.equal((await callGateway(errorGateway, SEATS_REQUEST)).status, 400)
})

await t.test('the new_context judge receives only the question and the answer, and may write criteria', async (t) => {
  const gateway = await startTestRoute(t, { criteria: true })
  weak.setScript(['At noon.'])
  judgeModel.setScript([buildScoreOutput(8, { criteria: ['Names a time'] })])
  const { report } = await callGateway(gateway, {
    messages: [{ role: 'system', content: 'Skipper.' }, ...REQUEST.messages],
  })
  t.same(report.confidence.criteria, ['Names a time'])
  t.match(judgeModel.requests[0].raw, /When do we sail.*At noon.*criteria/)
  t.notMatch(judgeModel.requests[0].raw, /Skipper/)
})

await t.test('a response with several choices has the lowest of their scores', async (t) => {
  weak.setScript([{ text: 'At dawn.', otherChoices: [{ text: 'At noon.' }, { refusal: 'No.' }] }])
  judgeModel.setScript(({ messages }) => buildScoreOutput(messages[0].content.includes('At dawn') ? 9 : 4))
  t.equal((await callGateway(reportGateway, { ...REQUEST, n: 3 })).headers['x-emend-confidence'], '4')
})

await t.test('mode: observe scores after the response is sent, and changes nothing', async (t) => {
  const gateway = await startTestRoute(t, { min: 7, below: 'error' }, { mode: 'observe' })
  weak.setScript(['At noon.'])
  judgeModel.setScript([buildScoreOutput(2)])
  t.equal((await callGateway(gateway, REQUEST)).raw, weak.requests[0].rawResponse)
  t.equal(await waitUntil(() => readMetric(gateway, 'emend_confidence_sum')), 2)
  t.equal(await readMetric(gateway, 'emend_violations_total', { kind: 'low_confidence' }), 1)
})
