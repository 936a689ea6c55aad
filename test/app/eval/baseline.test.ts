import { fileURLToPath } from 'node:url'
import t from 'tap'
import { renderReport } from '../../../src/app/eval/report/page.js'
import { formatRunSummary } from '../../../src/app/eval/terminal.js'
import { buildUserRequest, callGateway, SEATS_REQUEST, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { spawnEmend, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { buildCases, buildEndpoint, createTestSuite, getCaseIndex } from './suites.js'

const CORRECT_BOOKING = '{"seats":2}'
const BOOKINGS = { response_format: SEATS_REQUEST.response_format, expected: { seats: 2 } }
const buildGatewayEndpoint = ({ url }, settings?) => ({ url: `${url}/v1`, model: 'small', ...settings })
const resolveConfigPath = (name) => fileURLToPath(new URL(`../../../config/${name}`, import.meta.url))
const toMicrodollars = (dollars) => Math.round(dollars * 1e6)

t.test('the statistics of both variants match precomputed values', async (t) => {
  // Cases in order: right, valid but wrong, fixed locally, valid after a re-ask, valid after escalation, never valid.
  const model = await startModel(t, (request) => {
    const [isLarge, isReask] = [request.model === 'large', request.messages.length > 1]
    const invalidBooking = '{"seats":20}'
    const responses = [
      CORRECT_BOOKING,
      '{"seats":3}',
      '{"seats":"2"}',
      isReask ? CORRECT_BOOKING : invalidBooking,
      isLarge ? CORRECT_BOOKING : invalidBooking,
    ]
    return responses[getCaseIndex(request)] ?? invalidBooking
  })
  const price = { input: 1, output: 2 }
  const ladder = [
    { reasks: 1, price },
    { model: 'large', reasks: 0, price: { input: 10, output: 20 } },
  ]
  const gateway = await startRoute(t, { model }, { ladder })
  const settings = { target: buildGatewayEndpoint(gateway, { price }), baseline: buildEndpoint(model, { price }) }
  const run = await createTestSuite(t, settings, buildCases(6, BOOKINGS)).run()

  // Each call uses 30 input and 10 output tokens: 50 microdollars on the small model, 500 on the large one.
  t.match(run, { passed: 4, errors: 0, valid: { count: 5, of: 6 }, calls: 11, input_tokens: 330, output_tokens: 110 })
  t.match(run.baseline, { passed: 1, valid: { count: 2, of: 6 }, calls: 6, input_tokens: 180, output_tokens: 60 })
  t.same([toMicrodollars(run.cost_usd), toMicrodollars(run.baseline.cost_usd)], [9 * 50 + 2 * 500, 6 * 50])
  t.same(run.outcomes, { passed: 2, fixed: 1, reasked: 1, escalated: 1, failed: 1 })
  t.same(run.comparison, { gain: 0.5, cases: 6, gained: 3, lost: 0, p_value: 0.25 })
  t.match(run.failures[1], { id: 'c5', status: 'failed', score: 0, reason: /No response met its contract/ })

  const payoff =
    'emend gained here, but the cases are too few to be sure. ' +
    '66.7% right with emend and 16.7% without, for 1.83 times the model calls and 4.83 times the cost.'
  const report = renderReport(...run.reportArguments)
  t.match(report.slice(0, report.indexOf('<table')), payoff, 'the first lines say whether emend pays')
  t.match(report, /<th scope="col">With emend<.th><th scope="col">Without emend</)
  t.equal(formatRunSummary(run).split('\n\n')[1], payoff)

  const unpricedGateway = await startRoute(t, { model }, { ladder: [{ reasks: 0 }, { model: 'large' }] })
  const { cost_usd } = await createTestSuite(
    t,
    { target: buildGatewayEndpoint(unpricedGateway, { price }) },
    buildCases(5, BOOKINGS),
  ).run()
  t.equal(cost_usd, null, "an escalation is never priced as the small model's")
})

t.test('resample resends the unchanged request until a response is valid', async (t) => {
  const model = await startModel(t, ['no', 'no', CORRECT_BOOKING, 'no'])
  const run = await createTestSuite(t, { target: buildEndpoint(model, { resample: 2 }) }, buildCases(2, BOOKINGS)).run()
  t.match(run, { passed: 1, calls: 6, input_tokens: 180, valid: { count: 1, of: 2 } })
  t.equal(model.requests[2].raw, model.requests[0].raw)
})

t.test("confidence from the gateway's judge is calibrated against the expected answers", async (t) => {
  const scores = [9, 9, 8, 8, 7, 7, 5, 6, 6, 4, 3, 3, 8]
  const model = await startModel(t, (request) => (getCaseIndex(request) < 7 ? 'right' : 'wrong'))
  const critic = await startModel(t, (_, index) => JSON.stringify({ reason: 'So.', score: scores[index] }))
  const route = { judge: { upstream: 'critic', model: 'critic' }, confidence: { methods: ['new_context'] } }
  const gateway = await startRoute(t, { model, critic }, route)
  const { calibration } = await createTestSuite(t, { target: buildGatewayEndpoint(gateway) }, buildCases(13)).run()
  const expected = { right: 7, wrong: 6, mean_right: 53 / 7, mean_wrong: 5, auc: 36 / 42 }
  const suggested = { min: 7, wrong_caught: 5 / 6, right_lost: 1 / 7 }
  t.same(calibration, { ...expected, suggested, methods: { new_context: { ...expected, suggested } } })
})

t.test("a route's check that cannot run is an error, not a verdict", async (t) => {
  const model = await startModel(t, ({ messages }) =>
    messages[0].content === 'q0' ? 'right' : { status: 500, body: '' },
  )
  const config = {
    upstreams: { model: { url: model.url } },
    routes: [{ name: 'r', checks: [{ name: 'kind', judge: 'It is kind.' }] }],
  }
  const settings = { target: buildEndpoint(model), rules: { config: './emend.json', route: 'r' } }
  const run = await createTestSuite(t, settings, buildCases(1), { 'emend.json': config }).run()
  t.match(run, { passed: 0, valid: null, failures: [{ error_in: 'scorer', reason: /"kind" could not run/ }] })
})

t.test('cases downloaded from the inspector pass unchanged', async (t) => {
  const model = await startModel(t, ({ tools, response_format }) =>
    tools ? VALID_CALL : response_format ? CORRECT_BOOKING : 'Hi',
  )
  const gateway = await startRoute(t, { model }, { capture: true })
  for (const request of [WEATHER_REQUEST, SEATS_REQUEST, buildUserRequest('Hello')]) await callGateway(gateway, request)
  const download = await waitUntil(async () => {
    const lines = await (await fetch(`${gateway.url}/inspect/api/cases`)).text()
    return lines.trim().split('\n').length === 3 && lines
  })
  const run = await createTestSuite(t, { target: { url: `${gateway.url}/v1` } }, [], { 'cases.jsonl': download }).run()
  t.match(run, { cases: 3, passed: 3 })
})

async function runExample(t, name, serverArguments, env: any = {}) {
  const server = spawnEmend(t, [...serverArguments, '--port', '0'], { env })
  const EMEND_URL = `${await server.waitUntilListening()}/v1`
  const args = ['eval', resolveConfigPath(`suites/${name}.yaml`), '--json', '--no-history']
  const { code, stdout, stderr } = await spawnEmend(t, args, { env: { ...env, EMEND_URL } }).exited
  t.same([code, stderr], [0, ''])
  return JSON.parse(stdout)
}

t.test("the demo's suite shows a gain", async (t) => {
  const run = await runExample(t, 'demo', ['demo'])
  t.match(run, { cases: 15, passed: 14, valid: { rate: 1 }, baseline: { passed: 6 }, comparison: { lost: 0 } })
})

t.test('the multi-hop suite reports check and answer pass rates for both variants', async (t) => {
  // The model repeats its first search until it receives feedback, then searches for the first result.
  const model = await startModel(t, ({ messages }) => {
    const [first, second] = messages.filter(({ role }) => role === 'tool')
    const hasFeedback = JSON.stringify(messages).includes('new-query')
    if (second && !hasFeedback) return second.content
    return {
      calls: [
        { name: 'search', args: hasFeedback ? { query: first.content } : messages[2].tool_calls[0].function.arguments },
      ],
    }
  })
  const run = await runExample(t, 'multi-hop', ['serve', '--config', resolveConfigPath('multi-hop.yaml')], {
    UPSTREAM_URL: model.url,
  })
  t.match(run.baseline, { passed: 8, checks_met: { count: 8, of: 16 }, checks: { 'short-query': { count: 16 } } })
  t.match(run, { passed: 16, checks_met: { count: 16 } })
})

t.test('the long-form suite reports check and answer pass rates for both variants', async (t) => {
  const model = await startModel(t, ({ model, messages }) => {
    if (model === 'qwen3:14b') return '{"reason":"So.","pass":true,"score":10}'
    return messages.length > 2 ? 'It is as the passage says [1].' : 'It just is. It always was. It will be.'
  })
  const run = await runExample(t, 'long-form', ['serve', '--config', resolveConfigPath('long-form.yaml')], {
    UPSTREAM_URL: model.url,
  })
  t.match(run, { passed: 8, checks_met: { count: 8 }, valid: { count: 8 } })
  t.match(run.baseline, {
    passed: 8,
    checks_met: { count: 0 },
    checks: { faithful: { count: 8 } },
    valid: { count: 0 },
  })
})
