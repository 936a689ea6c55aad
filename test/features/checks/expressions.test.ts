import fc from 'fast-check'
import t from 'tap'
import { buildUserRequest, callGateway, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { ladder: [{ reasks: 0 }] })

function evaluateExpression(expr, modelOutput, request = buildUserRequest('Go'), overrides: any = {}) {
  model.setScript([modelOutput])
  return callGateway(gateway, { ...request, emend: { checks: [{ name: 'rule', expr, ...overrides }] } })
}

const VALUE = '{"n":4,"price":10,"half":0.5,"id":9007199254740993,"no":null,"constructor":{"a":1},"tags":["x","y"]}'

await t.test('JSON values have the expected CEL semantics', async (t) => {
  for (const expr of [
    'json.n < 5 && json.n + 1 == 5 && json.n % 2 == 0 && json.n == 4.0',
    'json.price * 1.5 == 15 && json.half + 1 > 1 && json.half < 1',
    'json.id == 9007199254740993 && json.id != 9007199254740992',
    'json.no == null && json.constructor.a == 1 && !has(json.toString)',
    '"x" in json.tags && json.tags.join("") == "xy" && json.tags.filter(t, t != "x") == ["y"]',
    'json.tags.exists_one(t, t == "x") && json.tags.map(t, size(t)).all(n, [1].exists(m, m == n))',
    'json.?absent.orValue(1) == 1 && cel.bind(n, json.n, n * n == 16)',
    'json.tags.all(t, has(json.n)) && json.tags.all(t, true)',
    'text.matches("(?i)PRICE") && !text.matches("^price")',
    'messages[0].role == "user" && messages[0].content == "Go" && tool_calls == []',
  ]) {
    t.equal((await evaluateExpression(expr, VALUE)).outcome, 'passed', expr)
    t.equal((await evaluateExpression(`!(${expr})`, VALUE)).outcome, 'failed', `not ${expr}`)
  }
  t.equal(
    (await evaluateExpression('tool_calls[0].arguments.city == "Bergen"', VALID_CALL, WEATHER_REQUEST)).outcome,
    'passed',
  )
  t.notOk('emend' in model.requests[0].body, 'the field is not forwarded')
  t.equal(await readMetric(gateway, 'emend_checks_total'), 0, "a request's checks make no labels")

  const prefilled = { messages: [...buildUserRequest('Go').messages, { role: 'assistant', content: '{"n":' }] }
  const request = { ...prefilled, response_format: { type: 'json_object' } }
  t.equal(
    (await evaluateExpression('json.n == 4', '4}', request)).outcome,
    'passed',
    'a prefill is read with its continuation',
  )
})

await t.test('any JSON value is bound unchanged', async (t) => {
  const isPreserved = async (value) => {
    const text = JSON.stringify({ a: value, b: value })
    const response = await evaluateExpression('json.a == json.b && json != {"a": json.a}', text)
    return response.outcome === 'passed'
  }
  await t.resolves(fc.assert(fc.asyncProperty(fc.jsonValue({ maxDepth: 3 }), isPreserved), { seed: 5, numRuns: 60 }))
})

await t.test('an evaluation error is a violation that names its cause', async (t) => {
  for (const [expr, modelOutput, message, path] of [
    ['size(json.constructor.plan) < 9', VALUE, /json\.constructor\.plan is missing/, '/constructor/plan'],
    ['json.tags[2] == "z"', VALUE, /json\.tags\[2\] is missing/, '/tags/2'],
    ['json.n < 3', 'Four.', /json\.n is missing\. The reply must be JSON/, '/n'],
    ['tool_calls[0].name == "a"', 'Four.', /tool_calls\[0\] is missing/, ''],
    ['json.tags < 3', VALUE, /json\.tags < 3 cannot be worked out/, ''],
    ['json.n', VALUE, /must be true or false/, ''],
    ['json.n.matches("4")', VALUE, /needs a string/, ''],
    ['json != null', `${'['.repeat(5000)}${']'.repeat(5000)}`, /nested over 256/, ''],
  ] as any[]) {
    const { error } = await evaluateExpression(expr, modelOutput)
    t.match(error, { code: 'repair_failed', violations: [{ kind: 'check_failed', message }] }, expr)
    t.equal(error.violations[0].path, path)
  }
})

await t.test('a malformed field is rejected before any call', async (t) => {
  const buildOptions = (check) => ({ checks: [{ name: 'x', ...check }] })
  model.setScript(['Fine.'])
  for (const [emend, message] of [
    ['yes', /`emend` must be an object/],
    [{ on_failure: 'return_last' }, /takes only checks, not "on_failure"/],
    [{ checks: {} }, /`emend.checks`.*array/],
    [buildOptions({ module: './x.mjs' }), /`emend.checks\[0\]` takes only .* not "module"/],
    [buildOptions({ expr: 'true', webhook: model.url }), /not "webhook"/],
    [buildOptions({ judge: 'Fine.' }), /not "judge"/],
    [buildOptions({}), /expr/],
    [buildOptions({ expr: 'true', level: 'warn' }), /level/],
    [buildOptions({ expr: 'true', name: 'a\nb' }), /name/],
    [buildOptions({ expr: 'size(text) <' }), /at character 13/],
    [
      buildOptions({ expr: 'size(txt) < 3' }),
      /at character 6: Unknown variable: txt\. Available variables: text, json/,
    ],
    [buildOptions({ expr: 'size(text)' }), /true or false, not int/],
    [buildOptions({ expr: 'text.matches("(")' }), /character 14: Invalid regular expression/],
    [buildOptions({ expr: 'text.matches("(abcdef(gh|ij){1,10}){500}")' }), /repetitions expand to more than/],
    [buildOptions({ expr: 'text.matches(text)' }), /must be a string literal/],
    [buildOptions({ expr: 'cel.bind(a, {1: 1}, size({a: a}) > 0)' }), /must be a literal/],
    [buildOptions({ expr: `${'('.repeat(900)}true${')'.repeat(900)}` }), /cannot be compiled/],
    [buildOptions({ expr: `${'true && '.repeat(300)}true` }), /at most 2000 characters/],
    [{ checks: Array(33).fill({ expr: 'true' }) }, /at most 32/],
  ]) {
    const { status, error } = await callGateway(gateway, { ...buildUserRequest('Go'), emend })
    t.match({ status, ...error }, { status: 400, code: 'invalid_request', message })
  }
  t.equal(model.requests.length, 0)
  for (const emend of [null, {}, { checks: [] }])
    t.equal((await callGateway(gateway, { ...buildUserRequest('Go'), emend })).outcome, 'unchecked')
})

await t.test('expressions above the cost limit are stopped, and never pass', async (t) => {
  const list = JSON.stringify(Array.from({ length: 2000 }, (_, n) => n))
  const buildDoublingExpression = (seed, doublingStep) =>
    `cel.bind(a, ${seed}, ${`cel.bind(a, ${doublingStep}, `.repeat(29)}a == a${')'.repeat(30)}`
  for (const [expr, modelOutput] of [
    ['json.all(a, json.all(b, json.all(c, true)))', list],
    ['!json.exists(a, json.exists(b, json.exists(c, false))) || true', list],
    ['json.all(a, json.exists(b, b.absent) || true)', list],
    ['json.all(a, json.all(b, b.absent || true))', JSON.stringify(Array(100).fill(0))],
    ['json.all(a, timestamp(0).getHours("Europe/Oslo") >= 0)', list],
    ['size(json.map(a, json.map(b, json.filter(c, true)))) > 0', list],
    ['json.all(a, !(-1 in json))', list],
    ['size(text.split("").join(text)) > 0', 'x'.repeat(20_000)],
    ['duration(text) > duration("1s")', '1'.repeat(5000)],
    ['!text.matches("^(a+)+\\\\1b")', 'a'.repeat(60)],
    [buildDoublingExpression('text', 'a + a'), 'ab'],
    [buildDoublingExpression('[1]', 'a + a'), 'ab'],
    [buildDoublingExpression('[1]', '[a, a]'), 'ab'],
  ]) {
    const { status, error } = await evaluateExpression(expr, modelOutput)
    t.match({ status, ...error }, { status: 400, code: 'invalid_request', message: /cost limit/ }, expr.slice(0, 70))
  }
  const suggested = await evaluateExpression('json.all(a, json.all(b, true))', list, undefined, { level: 'suggest' })
  t.same([suggested.outcome, suggested.headers['x-emend-warnings']], ['passed', 'rule'])
  let now = performance.now()
  t.capture(performance, 'now', () => (now += 200))
  t.equal(
    (await evaluateExpression('!text.matches("^(a+)+$")', `${'a'.repeat(5000)}!`)).outcome,
    'passed',
    'linear time',
  )
  t.equal(
    (await evaluateExpression('json.all(a, a < size(json))', list)).outcome,
    'passed',
    'the cost of one loop is independent of elapsed time',
  )
})

await t.test('an invalid route check is a startup error', async (t) => {
  for (const [checks, message] of [
    [
      [{ name: 'a', expr: 'size(text) <= ' }],
      /line \d+: routes\[0\]\.checks\[0\]\.expr: cannot be compiled, at character 15/,
    ],
    [[{ name: 'a' }], /exactly one of expr, module, webhook, judge/],
    [[{ name: 'a', expr: 'true', judge: 'Fine.' }], /checks\[0\]\.judge: .*exactly one/],
    [Array(2).fill({ name: 'a', expr: 'true' }), /checks\[1\]\.name: is used twice/],
  ] as any[])
    await t.rejects(startRoute(t, { model }, { checks }), message)
})
