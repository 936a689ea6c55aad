// The `logprobs` method, and `escalate_share`.
import t from 'tap'
import { ScoreWindow } from '../../../src/features/confidence/score-window.js'
import {
  API_MODES,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const [weak, strong] = [await startModel(t), await startModel(t)]
const models = { weak: { url: weak.url, settings: { api: 'chat' } }, strong }
const ladder = [{ upstream: 'weak' }, { upstream: 'strong' }]
const STRONG_CALL = { calls: [{ name: 'forecast', args: { city: 'Oslo' } }] }
const buildCall = (logprob) => ({ ...VALID_CALL, logprobs: [logprob, -0.001] })
const getCity = ({ calls }) => JSON.parse(calls[0].text).city

async function startWarmRoute(t, mode, request: any = WEATHER_REQUEST, turn: any = VALID_CALL) {
  const gateway = await startRoute(t, models, { ladder, confidence: { escalate_share: 0.25 } })
  weak.setScript([{ ...turn, logprobs: [-0.1] }])
  strong.setScript([STRONG_CALL])
  for (let count = 0; count < 4; count++) await callGateway(gateway, request, mode)
  t.equal(strong.requests.length, 0)
  return gateway
}

for (const mode of API_MODES)
  await t.test(mode.name, async (t) => {
    const gateway = await startWarmRoute(t, mode)
    weak.setScript([buildCall(-0.01)])
    const confident = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.strictSame([confident.outcome, confident.report.confidence.score, getCity(confident)], ['passed', 9.89, 'Bergen'])
    t.notMatch(confident.raw, '"logprob"', 'the client did not ask for log probabilities')

    weak.setScript([buildCall(-3)])
    const escalated = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.strictSame([escalated.outcome, escalated.calls.length, getCity(escalated)], ['escalated', 1, 'Oslo'])
    t.equal(
      (strong.requests[0].body.messages ?? strong.requests[0].body.input).length,
      1,
      'the next model gets the original request',
    )

    for (const [index, turn] of [{ status: 500, body: '{}' }, INVALID_CALL, { text: '' }].entries()) {
      weak.setScript([buildCall(-4 - index)])
      strong.setScript([turn])
      const original = await callGateway(gateway, WEATHER_REQUEST, mode)
      t.strictSame([original.outcome, getCity(original), strong.requests.length], ['passed', 'Bergen', 1])
    }
  })

t.test('whole prose is escalated, and streamed prose is not held', async (t) => {
  const request = buildUserRequest('When do we sail?')
  const gateway = await startWarmRoute(t, {}, request, { text: 'At noon.' })
  weak.setScript([{ text: 'At dusk.', logprobs: [-5] }])
  strong.setScript(['At dawn.'])
  t.equal((await callGateway(gateway, request, { stream: true })).text, 'At dusk.')
  t.equal(strong.requests.length, 0)
  t.equal((await callGateway(gateway, request)).text, 'At dawn.')
})

t.test('a client that asks for log probabilities receives them', async (t) => {
  const gateway = await startRoute(t, models, { confidence: { methods: ['logprobs'] } })
  weak.setScript([buildCall(-1)])
  const { body, report } = await callGateway(gateway, { ...WEATHER_REQUEST, logprobs: true })
  t.strictSame([body.choices[0].logprobs.content.length, report.confidence.score], [2, 3.68])
  t.equal(weak.requests[0].body.top_logprobs, undefined)
})

t.test('a server that refuses the field is asked again without it, and gives no score', async (t) => {
  const gateway = await startRoute(t, models, { ladder, confidence: { escalate_share: 1 } })
  const refusal = { status: 400, body: '{"error":{"message":"logprobs is not supported with tools + stream"}}' }
  weak.setScript(({ logprobs }) => (logprobs ? refusal : VALID_CALL))
  for (const requestCount of [2, 3]) {
    const result = await callGateway(gateway, WEATHER_REQUEST, { stream: true })
    t.strictSame(
      [getCity(result), result.report.confidence.score, weak.requests.length],
      ['Bergen', null, requestCount],
    )
  }
})

t.test('escalate_share needs a second model, and excludes min', async (t) => {
  await t.rejects(startRoute(t, models, { confidence: { escalate_share: 0.2 } }), /needs a stronger model/)
  await t.rejects(
    startRoute(t, models, { ladder, confidence: { escalate_share: 0.2, min: 5 } }),
    /alternative to `min`/,
  )
})

t.test('a model is not its own judge by default', async (t) => {
  const gateway = await startRoute(t, models, { confidence: {} })
  weak.setScript([VALID_CALL])
  t.strictSame((await callGateway(gateway, WEATHER_REQUEST)).report.confidence.methods, { consistency: 10 })
})

t.test('ScoreWindow selects the share, also among equal scores', async (t) => {
  const countSelected = (getScore) => {
    const window = new ScoreWindow()
    return Array.from({ length: 1000 }, (_, index) => window.recordScore(getScore(index), 0.2)).filter(Boolean).length
  }
  t.equal(Math.round(countSelected((index) => (index * 37) % 101) / 50), 4)
  t.equal(Math.round(countSelected((index) => index % 2) / 50), 4)
  t.equal(
    countSelected(() => 7),
    0,
  )
})
