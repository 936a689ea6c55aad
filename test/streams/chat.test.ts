import t from 'tap'
import {
  buildObjectSchema,
  buildTool,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { formatSse } from '../support/wire-formats.js'
import { formatCalls, getStreamedText, sendStreamRequest } from './canonical.js'
import { buildChunk, buildEventTurn, EVENT_STREAM } from './upstream.js'

const model = await startModel(t)
const gateway = await startRoute(t, { model })
const BERGEN = 'forecast {"city":"Bergen"}'
const OSLO = 'forecast {"city":"Oslo"}'
const buildCallChunk = (index, id, name, text, extraFields?) =>
  buildChunk({ tool_calls: [{ index, id, function: { name, arguments: text }, ...extraFields }] })
const buildFinishChunk = (reason) => buildChunk({}, { finish_reason: reason })
const END = [buildFinishChunk('tool_calls'), '[DONE]']
const _ = undefined
const buildForecastChunk = (index, id, city) => buildCallChunk(index, id, 'forecast', JSON.stringify({ city }))
const getDeltas = ({ events }: any, field) => events.flatMap(({ choices }) => choices[0]?.delta[field] ?? [])

function runScript(turns, request: any = WEATHER_REQUEST) {
  model.setScript(turns)
  return sendStreamRequest(gateway, request)
}

await t.test('tool call deltas with non-standard indexes, names and fragments', async (t) => {
  const cases = {
    'no index, and a `stop`': [
      [buildForecastChunk(_, 'a', 'Bergen'), buildForecastChunk(_, 'b', 'Oslo'), buildFinishChunk('stop')],
      BERGEN,
      OSLO,
    ],
    'no index and empty ids': [
      [buildForecastChunk(_, '', 'Bergen'), buildForecastChunk(_, '', 'Oslo'), ...END],
      BERGEN,
      OSLO,
    ],
    'no index, interleaved by id': [
      [
        buildCallChunk(_, 'a', 'forecast', '{"city":'),
        buildForecastChunk(_, 'b', 'Oslo'),
        buildCallChunk(_, 'a', _, '"Bergen"}'),
        ...END,
      ],
      BERGEN,
      OSLO,
    ],
    'interleaved by index': [
      [
        buildCallChunk(0, 'a', 'forecast', '{"city":'),
        buildForecastChunk(1, 'b', 'Oslo'),
        buildCallChunk(0, _, _, '"Bergen"}'),
        ...END,
      ],
      BERGEN,
      OSLO,
    ],
    'indexes from 1, with a gap': [
      [buildForecastChunk(1, 'a', 'Bergen'), buildForecastChunk(5, 'b', 'Oslo'), ...END],
      BERGEN,
      OSLO,
    ],
    'one index for two calls': [
      [buildForecastChunk(0, 'a', 'Bergen'), buildForecastChunk(0, 'b', 'Oslo'), ...END],
      BERGEN,
      OSLO,
    ],
    'one index and one id for two calls': [
      [buildForecastChunk(0, 'a', 'Bergen'), buildForecastChunk(0, 'a', 'Oslo'), ...END],
      BERGEN,
      OSLO,
    ],
    'the name in every chunk': [
      [buildCallChunk(0, 'a', 'forecast', '{"city":'), buildCallChunk(0, 'a', 'forecast', '"Bergen"}'), ...END],
      BERGEN,
    ],
    'the name in every chunk, and braces in a string': [
      [buildCallChunk(0, 'a', 'forecast', '{"city":"\\"{a}'), buildCallChunk(0, 'a', 'forecast', '{b}"}'), ...END],
      'forecast {"city":"\\"{a}{b}"}',
    ],
    'a split name': [
      [
        buildCallChunk(0, 'a', 'fore', ''),
        buildCallChunk(0, _, 'cast', ''),
        buildCallChunk(0, _, _, '{"city":"Bergen"}'),
        ...END,
      ],
      BERGEN,
    ],
    'a new id for each fragment': [
      [buildCallChunk(0, 'a', 'forecast', '{"city":'), buildCallChunk(0, 'b', _, '"Bergen"}'), ...END],
      BERGEN,
    ],
    'arguments before the name': [
      [buildCallChunk(0, 'a', _, '{"city":'), buildCallChunk(0, _, 'forecast', '"Bergen"}'), ...END],
      BERGEN,
    ],
    'the complete call repeated at its end': [
      [
        buildCallChunk(0, 'a', 'forecast', '{"city":'),
        buildCallChunk(0, _, _, '"Bergen"}'),
        buildForecastChunk(0, 'a', 'Bergen'),
        ...END,
      ],
      BERGEN,
    ],
    'the same call twice, each with an id': [
      [buildForecastChunk(0, 'a', 'Bergen'), buildForecastChunk(0, 'b', 'Bergen'), ...END],
      BERGEN,
      BERGEN,
    ],
    'arguments as an object': [[buildCallChunk(0, 'a', 'forecast', { city: 'Bergen' }), ...END], BERGEN],
    'arguments as objects, in several events': [
      [
        buildCallChunk(0, 'a', 'forecast', { city: 'Bergen' }),
        buildCallChunk(1, 'b', 'forecast', { city: 'Oslo' }),
        ...END,
      ],
      BERGEN,
      OSLO,
    ],
    'no [DONE]': [[buildForecastChunk(0, 'a', 'Bergen'), buildFinishChunk('tool_calls')], BERGEN],
    'no finish reason': [[buildForecastChunk(0, 'a', 'Bergen'), '[DONE]'], BERGEN],
    'chunks without choices, and pings': [[{}, 'ping', '', buildForecastChunk(0, 'a', 'Bergen'), ...END], BERGEN],
    'an empty legacy call first': [
      [buildChunk({ function_call: { name: '', arguments: '' } }), buildForecastChunk(_, 'a', 'Bergen'), ...END],
      BERGEN,
    ],
  }
  for (const [name, [events, ...calls]] of Object.entries(cases))
    t.same([formatCalls(await runScript([buildEventTurn(...events)])), model.requests.length], [calls, 1], name)
})

await t.test('framing', async (t) => {
  const body = formatSse(
    buildChunk({ content: 'Hei' }),
    buildForecastChunk(0, 'a', 'Bergen'),
    buildFinishChunk('tool_calls'),
  )
  const completion = {
    choices: [
      {
        message: { content: 'Hei', tool_calls: buildForecastChunk(_, 'a', 'Bergen').choices[0].delta.tool_calls },
        finish_reason: 'stop',
      },
    ],
  }
  const bodies = {
    'comments and named pings': `: OPENROUTER PROCESSING\n\nevent: ping\n\n${body}`,
    CRLF: body.replaceAll('\n', '\r\n'),
    'a byte order mark': `\uFEFF${body}`,
    'no space after the colon': body.replaceAll('data: ', 'data:'),
    'an event on several lines': body.replaceAll(',"model"', '\ndata: ,"model"'),
    'no blank line at the end': body.trimEnd(),
    'a non-streamed completion as one event': formatSse(completion),
    'a non-streamed completion labelled as a stream': JSON.stringify(completion),
  }
  for (const [name, body] of Object.entries(bodies)) {
    const response = await runScript([{ body, headers: EVENT_STREAM }])
    t.same([response.text, formatCalls(response), model.requests.length], ['Hei', [BERGEN], 1], name)
  }
})

await t.test('an empty legacy call does not turn text into a call', async (t) => {
  const emptyCall = { content: 'Hei', function_call: { name: '', arguments: '' } }
  const body = JSON.stringify({ choices: [{ message: emptyCall, finish_reason: 'stop' }] })
  for (const turn of [buildEventTurn(buildChunk(emptyCall), buildFinishChunk('stop')), { body }]) {
    const response = await runScript([turn])
    t.same([response.text, response.finish, getDeltas(response, 'function_call')], ['Hei', 'stop', []])
  }
})

await t.test("Azure's opening chunk and late filter results", async (t) => {
  const emptyCall = { id: '', object: '', created: 0, model: '' }
  const filtered = { hate: { filtered: false } }
  const buildFilterChunk = (finish_reason) => ({
    ...emptyCall,
    choices: [{ index: 0, finish_reason, content_filter_results: filtered }],
  })
  const start = [{ ...emptyCall, choices: [], prompt_filter_results: [filtered] }, buildChunk({ content: 'Hei' })]
  const response = await runScript([
    buildEventTurn(...start, buildFinishChunk('stop'), buildFilterChunk(null), '[DONE]'),
  ])
  t.match(response.events.at(-1), { id: 'chatcmpl-1', model: 'small', prompt_filter_results: [filtered] })
  t.match(response.events.at(-1).choices, [{ finish_reason: 'stop', content_filter_results: filtered }])
  t.match(await runScript([buildEventTurn(...start, buildFilterChunk('content_filter'))]), {
    text: 'Hei',
    finish: 'content_filter',
  })
})

await t.test('usage has a separate chunk only with include_usage', async (t) => {
  const withUsage = await runScript([INVALID_CALL, VALID_CALL], {
    ...WEATHER_REQUEST,
    stream_options: { include_usage: true },
  })
  t.same([withUsage.events.at(-1).choices, withUsage.events.at(-1).usage.total_tokens], [[], 40])
  const usage = { prompt_tokens: 3, completion_tokens: 4 }
  const withoutUsage = await runScript([
    buildEventTurn(
      buildForecastChunk(0, 'a', 'Bergen'),
      buildFinishChunk('stop'),
      buildChunk({}, {}, { choices: [], usage }),
    ),
  ])
  t.same([withoutUsage.events.filter(({ choices }) => !choices.length), withoutUsage.events.at(-1).usage], [[], usage])
  t.notOk(model.requests[0].body.stream_options, 'and the option is never added')
})

await t.test('reasoning', async (t) => {
  for (const field of ['reasoning_content', 'reasoning']) {
    const response = await runScript([
      buildEventTurn(
        buildChunk({ [field]: 'Hm' }),
        buildChunk({ [field]: 'm.', content: 'Hei' }),
        buildFinishChunk('stop'),
      ),
    ])
    t.same([getDeltas(response, field), response.text], [['Hm', 'm.'], 'Hei'], field)
  }
  const buildSignedChunk = (id) => buildChunk({ reasoning: `On ${id}`, reasoning_details: [{ id, data: 'sealed' }] })
  const response = await runScript([
    buildEventTurn(buildSignedChunk('a'), buildCallChunk(0, 'a', 'horoscope', '{}'), ...END),
    buildEventTurn(buildSignedChunk('b'), buildForecastChunk(0, 'b', 'Bergen'), ...END),
  ])
  t.same(getDeltas(response, 'reasoning'), ['On a'], "a retry's reasoning is not sent again")
  t.same(
    getDeltas(response, 'reasoning_details').map(({ id }) => id),
    ['a', 'b'],
    'but its signature arrives',
  )
})

await t.test('a thought signature in its own delta stays on its call', async (t) => {
  const extra_content = { google: { thought_signature: 'c2ln' } }
  const response = await runScript([
    buildEventTurn(
      buildCallChunk(_, 'a', 'Forecast', '{"city":"Bergen"}'),
      buildChunk({ tool_calls: [{ extra_content }] }),
      ...END,
    ),
  ])
  t.match(getDeltas(response, 'tool_calls'), [{ extra_content, function: { name: 'forecast' } }])
})

await t.test('log probabilities follow their text', async (t) => {
  const buildTokenChunks = (...tokenTexts) =>
    buildEventTurn(
      ...tokenTexts.map((token) => buildChunk({ content: token }, { logprobs: { content: [{ token }] } })),
      buildFinishChunk('stop'),
    )
  const getTokens = ({ events }: any) =>
    events.flatMap(({ choices }) => choices[0].logprobs?.content ?? []).map(({ token }) => token)
  for (const tokenTexts of [
    ['a ', '<', 'b', '', 'é'],
    ['a ', '<'],
    ['a', ''],
  ])
    t.same(getTokens(await runScript([buildTokenChunks(...tokenTexts)])), tokenTexts, 'forwarded')
  t.same(
    getTokens(await runScript([buildTokenChunks('{"seats"', ':9}')], SEATS_REQUEST)),
    ['{"seats"', ':9}'],
    'buffered',
  )
  t.same(
    getTokens(await runScript([buildTokenChunks('{"seats"', ':9,}')], SEATS_REQUEST)),
    [],
    'and are dropped with a fix',
  )
})

await t.test('a refusal passes', async (t) => {
  const response = await runScript([{ refusal: 'I cannot book that.' }], SEATS_REQUEST)
  t.same([response.outcome, response.body.choices[0].message.refusal], ['passed', 'I cannot book that.'])
})

await t.test('several choices', async (t) => {
  const getChoices = ({ body }: any) =>
    body.choices.map(({ message }) => [message.content, message.tool_calls?.[0].function.name])
  let response = await runScript(
    [
      { text: 'Rain.', otherChoices: [INVALID_CALL, { calls: [{ name: 'Forecast', args: { city: 'Oslo' } }] }] },
      'Sun.',
    ],
    { ...WEATHER_REQUEST, n: 3 },
  )
  t.same(
    getChoices(response),
    [
      ['Rain.', _],
      ['Sun.', _],
      [null, 'forecast'],
    ],
    'a retry replaces only the invalid choice',
  )
  response = await runScript(
    [
      { text: 'Wait here.', ...INVALID_CALL, otherChoices: [{ text: 'Rain.' }] },
      { text: 'Again.', ...VALID_CALL },
    ],
    { ...WEATHER_REQUEST, n: 2 },
  )
  t.same(
    getChoices(response),
    [
      ['Wait here.', 'forecast'],
      ['Rain.', _],
    ],
    'and continues its text',
  )
  const buildChoiceOutput = (index, content, finish_reason?) => buildChunk({ content }, { index, finish_reason })
  response = await runScript(
    [
      buildEventTurn(
        buildChoiceOutput(1, '{"seats"'),
        buildChoiceOutput(0, '{"seats":'),
        buildChoiceOutput(1, ':"2"}', 'stop'),
        buildChoiceOutput(0, '1}', 'stop'),
      ),
    ],
    {
      ...SEATS_REQUEST,
      n: 2,
    },
  )
  t.same(
    response.body.choices.map(({ message }) => JSON.parse(message.content).seats),
    [1, 2],
    'interleaved',
  )
})

await t.test('legacy functions', async (t) => {
  const request = {
    ...buildUserRequest('Weather?'),
    functions: [buildTool('forecast', buildObjectSchema({ city: { type: 'string' } })).function],
  }
  const buildLegacyChunk = (name, text) =>
    buildEventTurn(
      buildChunk({ function_call: { name, arguments: '' } }),
      buildChunk({ function_call: { arguments: text } }),
      buildFinishChunk('function_call'),
    )
  const scripts = {
    passed: [buildLegacyChunk('forecast', '{"city":"Bergen"}')],
    fixed: ['<tool_call>{"name":"forecast","arguments":{"city":"Bergen"}}</tool_call>'],
    reasked: [buildLegacyChunk('horoscope', '{}'), buildLegacyChunk('forecast', '{"city":"Bergen"}')],
  }
  for (const [outcome, turns] of Object.entries(scripts) as any[]) {
    const response = await runScript(turns, request)
    const { name, arguments: text } = response.body.choices[0].message.function_call
    t.same(
      [response.outcome, response.finish, name, JSON.parse(text), response.calls],
      [outcome, 'function_call', 'forecast', { city: 'Bergen' }, []],
    )
  }
})

await t.test('a stream with neither a finish reason nor [DONE] is truncated', async (t) => {
  t.same(
    formatCalls(await runScript([buildEventTurn(buildForecastChunk(0, 'a', 'Oslo')), VALID_CALL])),
    [BERGEN],
    'a call is asked for again',
  )
  const response = await runScript([buildEventTurn(buildChunk({ content: 'It will' }))])
  t.same(
    [getStreamedText(response), response.error.code, model.requests.length],
    ['It will', 'upstream_broke', 1],
    'text ends in an error',
  )
})

await t.test("a provider's generation error in the middle of a stream", async (t) => {
  const failed_generation = '<function=forecast>{"city":"Oslo"}</function>'
  const error = { error: { message: 'Failed to call a function.', code: 'tool_use_failed', failed_generation } }
  let response = await runScript([buildEventTurn(buildChunk({ content: 'Let me look.' }), error)])
  t.same([response.outcome, response.text, response.calls.length], ['fixed', 'Let me look.', 1], 'is extracted')
  model.setScript([
    buildEventTurn(buildForecastChunk(0, 'a', 'Bergen'), error),
    buildEventTurn(buildForecastChunk(0, 'a', 'Bergen'), buildForecastChunk(1, 'b', 'Oslo'), ...END),
  ])
  response = await callGateway(gateway, WEATHER_REQUEST, { stream: true })
  t.same([response.outcome, formatCalls(response)], ['reasked', [BERGEN, OSLO]], 'but never replaces an earlier call')
})

await t.test('non-array tool_calls are an error, as in a non-streamed response', async (t) => {
  const [lone] = buildForecastChunk(0, 'a', 'Bergen').choices[0].delta.tool_calls
  const response = await runScript([
    buildEventTurn(buildChunk({ content: 'Let me look.' }), buildChunk({ tool_calls: lone }), ...END),
  ])
  t.equal(response.error?.code, 'upstream_invalid_reply')
})

await t.test('a closing `stop` does not hide an earlier reason', async (t) => {
  const truncated = buildEventTurn(
    buildChunk({ content: '{"seats":9 ' }, { finish_reason: 'length' }),
    buildFinishChunk('stop'),
    '[DONE]',
  )
  t.match(await runScript([truncated, '{"seats":1}'], SEATS_REQUEST), { outcome: 'reasked', text: '{"seats":1}' })
  t.match(await runScript([truncated]), { finish: 'length' })
})

await t.test("an error within a choice ends the stream with the server's message", async (t) => {
  const error = { message: 'The provider went away.' }
  const response = await runScript([
    buildEventTurn(buildChunk({ content: 'It will' }), buildChunk({}, { error }), '[DONE]'),
  ])
  t.same(response.error, error)
})

await t.test('a stream that ends before every choice has started is truncated', async (t) => {
  const first = [buildChunk({ content: '{"seats":1}' }), buildFinishChunk('stop')]
  const response = await runScript(
    [buildEventTurn(...first), { text: '{"seats":2}', otherChoices: [{ text: '{"seats":3}' }] }],
    {
      ...SEATS_REQUEST,
      n: 2,
    },
  )
  t.same(
    response.body.choices.map(({ message }) => message.content),
    ['{"seats":1}', '{"seats":2}'],
  )
  const ignoring = await runScript([buildEventTurn(...first, '[DONE]')], { ...SEATS_REQUEST, n: 2 })
  t.same([ignoring.outcome, ignoring.body.choices.length], ['passed', 1], 'unless the server sent [DONE]')
})

await t.test('choices that are numbered from 1', async (t) => {
  const buildChoiceOutput = (index, content) => [
    buildChunk({ content }, { index }),
    buildChunk({}, { index, finish_reason: 'stop' }),
  ]
  const getTexts = ({ body }: any) => body.choices.map(({ message }) => message.content).sort()
  t.same(getTexts(await runScript([buildEventTurn(...buildChoiceOutput(1, 'Rain.'), '[DONE]')])), ['Rain.'])
  const two = await runScript(
    [buildEventTurn(...buildChoiceOutput(1, 'Rain.'), ...buildChoiceOutput(2, 'Sun.'), '[DONE]')],
    { ...WEATHER_REQUEST, n: 2 },
  )
  t.same(getTexts(two), ['Rain.', 'Sun.'])
})

await t.test('speech or an image is not an empty response', async (t) => {
  for (const media of [
    { audio: { id: 'audio_1', data: 'UklG', transcript: 'Rain.' } },
    { images: [{ url: 'a.png' }] },
  ]) {
    const response = await runScript([buildEventTurn(buildChunk(media), buildFinishChunk('stop'))])
    t.same([response.outcome, model.requests.length], ['passed', 1])
  }
})
