// The two scoring methods that call the answering model, and the auxiliary requests that they send.
import t from 'tap'
import {
  API_MODES,
  buildUserRequest,
  callGateway,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const [model, judgeModel] = [await startModel(t), await startModel(t)]
const startTestRoute = (methods) =>
  startRoute(t, { model, critic: judgeModel }, { judge: { upstream: 'critic' }, confidence: { methods } })
const [sameContextGateway, consistencyGateway] = [
  await startTestRoute(['same_context']),
  await startTestRoute(['consistency']),
]
const SCORE_OF_SIX = '{"reason": "Fair.", "score": 6}'
const REQUEST = buildUserRequest('When do we sail?')
const RESPONSES = { api: 'responses' }
const getMessages = ({ body }) => body.messages ?? body.input
const getPresentKeys = ({ body }, names) => names.filter((name) => name in body)

for (const mode of API_MODES)
  await t.test(mode.name, async (t) => {
    const limitKey = mode.api === 'responses' ? 'max_output_tokens' : 'max_tokens'
    const forcedRequest = {
      ...WEATHER_REQUEST,
      ...SEATS_REQUEST,
      tool_choice: 'required',
      [limitKey]: 20,
      user: 'ann',
      stream_options: {},
    }
    model.setScript([VALID_CALL, SCORE_OF_SIX])
    t.equal((await callGateway(sameContextGateway, forcedRequest, mode)).report.confidence.score, 6)
    const [, scoringRequest] = model.requests
    t.same(getPresentKeys(scoringRequest, ['stream', 'stream_options', 'response_format', 'text', 'output_config']), [])
    t.equal(scoringRequest.body[limitKey], mode.api === 'messages' ? 4096 : undefined)
    t.match(scoringRequest.body, {
      tool_choice: mode.api === 'messages' ? { type: 'none' } : 'none',
      user: 'ann',
      model: 'small',
    })
    t.match(getMessages(scoringRequest), [
      SEATS_REQUEST.messages[0],
      { role: 'assistant', content: /forecast.*Bergen/ },
      { role: 'user' },
    ])

    const waitForBothRequests = () => waitUntil(() => model.requests.length > 2)
    model.setScript((_body, index) =>
      index ? waitForBothRequests().then(() => `{"seats": ${index}.0}`) : '{"seats":1}',
    )
    const response = await callGateway(consistencyGateway, { ...SEATS_REQUEST, seed: 1, temperature: 0 }, mode)
    t.same([response.text, response.report.attempts, response.report.confidence.score], ['{"seats":1}', 1, 6.67])
    const [first, sample] = model.requests
    t.same(getPresentKeys(sample, ['stream', 'seed', 'temperature']), [])
    t.same([getMessages(sample), sample.body.text], [getMessages(first), first.body.text])
  })

await t.test('samples are compared by value, and text by the judge', async (t) => {
  const buildCalls = (...cities) => ({ calls: cities.map((city) => ({ name: 'forecast', args: { city } })) })
  judgeModel.setScript(({ messages }) => JSON.stringify({ reason: 'So.', pass: !messages[0].content.includes('noon') }))
  for (const [request, turns, score, judgeCallCount] of [
    [
      WEATHER_REQUEST,
      [buildCalls('Oslo', 'Bergen'), buildCalls('Bergen', 'Oslo'), { ...buildCalls('Oslo', 'Bergen'), text: 'Yes.' }],
      10,
      0,
    ],
    [WEATHER_REQUEST, [buildCalls('Oslo', 'Oslo'), buildCalls('Oslo'), 'No idea.'], 3.33, 0],
    [
      REQUEST,
      ['{"a":1,"b":9007199254740993}', '{"b":9007199254740993,"a":1}', '{"a":1,"b":9007199254740992}'],
      6.67,
      0,
    ],
    [SEATS_REQUEST, ['{"seats":1}', 'Plenty.'], 3.33, 0],
    [REQUEST, ['At dawn.', 'At dawn.\n', 'At dawn.'], 10, 0],
    [REQUEST, ['At dawn.', 'At first light.', 'At noon.'], 6.67, 2],
    [REQUEST, ['At dawn.', 'At dawn.', { status: 500, body: '{}' }], null, 0],
  ]) {
    model.setScript(turns)
    judgeModel.setScript(judgeModel.script)
    t.same(
      [(await callGateway(consistencyGateway, request)).report.confidence.score, judgeModel.requests.length],
      [score, judgeCallCount],
    )
  }
  model.setScript(['At dawn.', 'At first light.'])
  judgeModel.setScript(['They agree!'])
  t.equal((await callGateway(consistencyGateway, REQUEST)).report.confidence.score, null)
})

await t.test('the choices of one response share their samples', async (t) => {
  model.setScript([{ text: '1', otherChoices: [{ text: '2' }] }, '1'])
  const response = await callGateway(consistencyGateway, { ...REQUEST, n: 2 })
  t.same([response.report.confidence.score, model.requests.length, model.requests[1].body.n], [3.33, 3, undefined])
})

await t.test('the scored answer includes the prefill', async (t) => {
  model.setScript([' dawn.', SCORE_OF_SIX])
  await callGateway(sameContextGateway, { messages: [...REQUEST.messages, { role: 'assistant', content: 'At' }] })
  t.match(getMessages(model.requests[1]), [
    REQUEST.messages[0],
    { role: 'assistant', content: 'At dawn.' },
    { role: 'user' },
  ])
})

await t.test('nothing is stored, added to a conversation or run twice', async (t) => {
  const searchRequest = { ...REQUEST, tools: [{ type: 'web_search' }], tool_choice: 'auto' }
  const searchResponse = { text: 'At dawn.', items: [{ type: 'web_search_call', id: 'ws_1', status: 'completed' }] }
  for (const [request, turn] of [
    [{ ...REQUEST, conversation: 'conv_1', store: true }, 'At dawn.'],
    [searchRequest, searchResponse],
  ]) {
    model.setScript([turn, SCORE_OF_SIX])
    t.equal((await callGateway(sameContextGateway, request, RESPONSES)).report.confidence.score, 6)
    t.same(
      [getPresentKeys(model.requests[1], ['conversation', 'tools', 'tool_choice']), model.requests[1].body.store],
      [[], false],
    )

    model.setScript([turn])
    t.same(
      [(await callGateway(consistencyGateway, request, RESPONSES)).report.confidence.score, model.requests.length],
      [null, 1],
    )
  }
  model.setScript(['At dawn.'])
  await callGateway(consistencyGateway, { ...searchRequest, previous_response_id: 'resp_0' }, RESPONSES)
  t.same(model.requests[1].body, {
    model: 'small',
    input: REQUEST.messages,
    previous_response_id: 'resp_0',
    store: false,
  })
})
