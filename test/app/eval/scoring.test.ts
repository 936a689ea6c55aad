import t from 'tap'
import { WEATHER_REQUEST } from '../../support/client.js'
import { startModel } from '../../support/mock-model.js'
import { buildCases, buildEndpoint, createTestSuite, getCaseIndex, serializeJsonLines } from './suites.js'

/** Each row has the JSON text of `expected`, the model's response, and the expected failure reason, if any. */
async function assertReasons(t, scorer, rows) {
  const model = await startModel(t, (request) => rows[getCaseIndex(request)][1])
  const lines = rows.map(([expected], index) => `{"input":"q${index}","expected":${expected}}`).join('\n')
  const { results } = await createTestSuite(t, { target: buildEndpoint(model), scorer }, [], {
    'cases.jsonl': lines,
  }).run()
  t.same(
    results.map(({ score, reason }) => [score, reason]),
    rows.map(([, , reason]) => [reason ? 0 : 10, reason]),
  )
}
const buildCallResponse = (...calls) => ({ calls: calls.map(([name, args]) => ({ name, args })) })

t.test('exact', (t) =>
  assertReasons(t, 'exact', [
    ['"Crème"', ' Cre\u0300me\n'],
    ['12', '12'],
    ['"Oban"', 'oban', 'The answer is "oban", not "Oban".'],
    ['"Oban"', buildCallResponse(['find', {}]), 'It called "find" instead of answering.'],
  ]),
)

t.test('json', (t) =>
  assertReasons(t, 'json', [
    ['{"a":[1,2.50],"b":null}', '{"b": null, "a": [1.0, 25e-1]}'],
    ['"{\\"a\\":1}"', '{"a":1}'],
    ['{"a":{"$any":[1,2]},"b":{"$optional":{"$any":["x"]}}}', '{"a":2}'],
    ['{"b":{"$optional":null}}', '{"b":1}', '/b is 1, not null.'],
    ['{"id":9007199254740993}', '{"id":9007199254740992}', '/id is 9007199254740992, not 9007199254740993.'],
    ['{"a":1}', '{"a":"1"}', '/a is "1", not 1.'],
    ['{"a":1}', '{"a":1,"b":2}', '/b is not expected.'],
    ['{"a":{"b":1}}', '{"a":{}}', '/a/b is missing.'],
    ['[1,2]', '[2,1]', '/0 is 2, not 1.'],
    ['{"a":1}', "{'a':1}", 'The answer is not JSON.'],
  ]),
)

t.test('tool calls', (t) => {
  const ambiguousCalls = '[{"name":"f","arguments":{"n":{"$any":[1,2]}}},{"name":"f","arguments":{"n":1}}]'
  return assertReasons(t, 'tool_calls', [
    [ambiguousCalls, buildCallResponse(['f', { n: 1 }], ['f', { n: 2 }])],
    ['[]', 'No tool fits.'],
    ['[{"function":{"name":"f","arguments":"{\\"n\\":1}"}}]', buildCallResponse(['f', { n: 1 }])],
    [ambiguousCalls, buildCallResponse(['f', { n: 2 }], ['f', { n: 2 }]), 'In the call to "f": /n is 2, not 1.'],
    [ambiguousCalls, buildCallResponse(['f', { n: 1 }]), 'It called f, not f, f.'],
    ['{"name":"f","arguments":{}}', buildCallResponse(['g', {}]), 'It called g, not f.'],
    ['[{"name":"f","arguments":{}}]', '[{"name":"f","arguments":{}}]', 'It called nothing, not f.'],
  ])
})

t.test('the default scorer is selected by the expected value of each case', (t) =>
  assertReasons(t, undefined, [
    ['"Oban"', 'Oban'],
    ['{"a":1,"b":2}', '{"b":2,"a":1}'],
    ['[{"name":"f","arguments":{"n":1}}]', buildCallResponse(['f', { n: 1 }])],
    ['[]', '[]'],
  ]),
)

t.test("an empty list expects no call when the suite's own request offers tools", async (t) => {
  const model = await startModel(t, ['No tool fits.', buildCallResponse(['forecast', { city: 'Oslo' }])])
  const settings = { target: buildEndpoint(model), request: { tools: WEATHER_REQUEST.tools } }
  const { results } = await createTestSuite(t, settings, buildCases(2, { expected: [] })).run()
  t.match(results, [{ score: 10 }, { reason: 'It called forecast, not nothing.' }])
})

t.test('the judge prompt has the rubric, the examples and both answers; a judge error gives no score', async (t) => {
  const model = await startModel(t, (request) => `answer ${getCaseIndex(request)}`)
  const judgeResponses = [
    '{"reason":"Good.","score":9.5}',
    '```json\n{"reason":"Thin.","score":9.4}\n```',
    'Looks fine!',
  ]
  const judge = await startModel(
    t,
    ({ messages }) =>
      judgeResponses[/answer (\d)/.exec(messages[0].content)[1]] ?? { status: 500, body: 'judge broke' },
  )
  const settings = {
    target: buildEndpoint(model),
    judge: buildEndpoint(judge, { rubric: './rubric.md', examples: './scored.jsonl' }),
  }
  const examples = serializeJsonLines([{ expected: 'Neap', answer: 'Spring', score: 2 }])
  const run = await createTestSuite(t, settings, buildCases(4), {
    'rubric.md': 'Be harsh.',
    'scored.jsonl': examples,
  }).run()

  t.match(judge.requests[0].body.messages[0].content, /Be harsh\..*Neap.*Spring.*"score":2.*q0.*right.*answer 0/s)
  t.match(run, { passed: 1, failed: 1, errors: 2, pass_rate: 0.25, mean_score: 9.45 })
  t.match(run.failures, [
    { score: 9.4, reason: 'Thin.' },
    { score: undefined, error_in: 'scorer', reason: /no verdict/ },
    { score: undefined, error_in: 'scorer', reason: /The judge failed: judge broke/ },
  ])
})

t.test('a scorer module returns scores, and its exceptions and invalid results are errors', async (t) => {
  const model = await startModel(t, [buildCallResponse(['forecast', { city: 'Oslo' }])])
  const module = `export default ({ id, tool_calls }) => ({
    c0: () => tool_calls[0].arguments.city === 'Oslo', c1: () => ({ score: 4, reason: 'Thin.' }), c2: () => 11,
  })[id]()`
  const cases = buildCases(4, { tools: WEATHER_REQUEST.tools })
  const { results } = await createTestSuite(t, { target: buildEndpoint(model), scorer: './s.mjs' }, cases, {
    's.mjs': module,
  }).run()
  t.match(results, [
    { score: 10 },
    { score: 4, reason: 'Thin.' },
    { status: 'error', reason: /returned 11/ },
    { status: 'error', reason: /The scorer failed/ },
  ])
})
