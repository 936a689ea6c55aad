// Sends fixed traffic through a gateway and a canary, then runs the dashboard's queries on a real Prometheus.
import { join } from 'node:path'
import t from 'tap'
import {
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { createTempDirectory, spawnEmend, startGateway, waitUntil } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { requirePrograms } from '../support/programs.js'
import { committedDashboard, findPanel, interpolateQuery, panels, readProjectFile } from './project.js'
import { startPrometheus } from './prometheus.js'

const ladder = [
  { upstream: 'weak', reasks: 1, price: { input: 1, output: 2 } },
  { upstream: 'strong', model: 'large', reasks: 0, price: { input: 10, output: 20 } },
]
const ROUTES = [
  { name: 'default', ladder },
  { name: 'checked', checks: [{ name: 'brief', expr: 'size(text) < 9' }] },
  { name: 'scored', judge: { upstream: 'strong', model: 'judge' }, confidence: { methods: ['new_context'] } },
  { name: 'learns', ladder, learn: true },
  { name: 'offline', ladder: [{ upstream: 'down' }] },
  { name: 'stalled', ladder: [{ upstream: 'slow' }] },
]

/** [route, request, weak model's responses, strong model's responses]. Each call has 30 input and 10 output tokens. */
const ROUND = [
  ['default', WEATHER_REQUEST, [VALID_CALL]],
  ['default', { ...WEATHER_REQUEST, model: 'medium' }, [VALID_CALL]],
  ['default', SEATS_REQUEST, ['{"seats": "2"}']],
  ['default', WEATHER_REQUEST, [INVALID_CALL, VALID_CALL]],
  ['default', WEATHER_REQUEST, [INVALID_CALL], [VALID_CALL]],
  ['default', SEATS_REQUEST, ['{"seats": 20}'], ['{"seats": 30}']],
  ['default', buildUserRequest('No contract here.'), ['Hello']],
  ['checked', buildUserRequest('Hello'), ['Far too long for it.', 'Hello']],
  ['scored', buildUserRequest('Hello'), ['Hello'], ['{"reason": "Apt.", "score": 8}']],
  ...Array(40).fill(['learns', WEATHER_REQUEST, [INVALID_CALL], [VALID_CALL]]),
  ...Array(5).fill(['offline', WEATHER_REQUEST, []]),
]

async function startCanary(t) {
  const { url } = await startModel(t, ['Oslo'])
  const directory = createTempDirectory(t, {
    'suite.yaml': { name: 'capitals', target: { url, model: 'small' }, cases: './cases.csv', scorer: 'exact' },
    'cases.csv': 'input,expected\nNorway?,Oslo\nPeru?,Lima\n',
  })
  const run = spawnEmend(t, ['eval', join(directory, 'suite.yaml'), '--every', '1h', '--port', '0'])
  return (
    await waitUntil(() => /http:\/\/127\.0\.0\.1:\d+(?=\/metrics)/.exec(run.stdout + run.stderr), 'the canary')
  )[0]
}

t.test('the dashboard on a real Prometheus', requirePrograms('prometheus'), async (t) => {
  const [weak, strong] = [await startModel(t), await startModel(t)]
  const down = await startModel(t, [{ status: 503, body: '{"error": {}}' }])
  const slow = await startModel(t, [{ delayMs: 300_000 }])
  const upstreams = Object.fromEntries(
    Object.entries({ weak, strong, down, slow }).map(([name, { url }]) => [name, { url }]),
  )
  const budgetedKey = { name: 'ci', key: 'ci-key', routes: ['default'], budget: { usd: 0.1, per: 'month' } }
  const gateway = await startGateway(t, { upstreams, routes: ROUTES, server: { api_keys: [budgetedKey, 'other-key'] } })
  const buildOptions = (route) => ({
    base: `/routes/${route}/v1`,
    headers: { authorization: `Bearer ${route === 'default' ? 'ci-key' : 'other-key'}` },
  })
  const sendRound = async () => {
    for (const [route, request, weakScript, strongScript = []] of ROUND) {
      weak.setScript(weakScript)
      strong.setScript(strongScript)
      await callGateway(gateway, request, buildOptions(route))
    }
  }

  // This request runs until the gateway closes, so that the load gauges are nonzero.
  callGateway(gateway, WEATHER_REQUEST, buildOptions('stalled')).catch(() => undefined)
  // One round comes before the first scrape, as on a new stack; totals must count it.
  await sendRound()
  const urls = { emend: gateway.url, 'emend-canary': await startCanary(t) }
  const query = await startPrometheus(t, urls)
  const waitForSeries = (expr) => waitUntil(async () => (await query(expr)).length, expr)
  await waitForSeries('emend_running_requests')
  await sendRound()
  await waitForSeries(`count_over_time((sum(emend_requests_total) == ${2 * ROUND.length})[1m:500ms]) >= 4`)
  await waitForSeries('emend_canary_score and on () ALERTS')

  /** A panel's values by legend. */
  const getPanelValues = async (title, filters?) => {
    const values = {}
    for (const { expr, legendFormat } of findPanel(title).targets)
      for (const { labels, value } of await query(interpolateQuery(expr, filters)))
        values[legendFormat.replace(/\{\{(\w+)\}\}/g, (_, name) => labels[name])] = Number(value.toPrecision(4))
    return values
  }

  t.test('every query gives data, with the labels that its panel shows', async (t) => {
    for (const { title, targets, transformations } of panels)
      for (const { expr, legendFormat } of targets) {
        const series = await query(interpolateQuery(expr))
        const columns = Object.keys(transformations?.[0].options.renameByName ?? {}).filter((name) => name !== 'Value')
        const expectedLabels = [...(legendFormat.match(/(?<=\{\{)\w+/g) ?? []), ...columns]
        const hasData = series.some(({ labels, value }) => value > 0 && expectedLabels.every((name) => labels[name]))
        t.ok(hasData, `${title}: ${legendFormat}`, { series })
      }
  })

  t.test('the summary panels have exact values', async (t) => {
    const filters = { route: 'default' }
    t.same(await getPanelValues('Valid at first attempt', filters), { valid: 0.3333 })
    t.same(await getPanelValues('Valid as delivered', filters), { valid: 0.8333 })
    t.same(await getPanelValues('Validity', filters), { 'first attempt': 0.3333, delivered: 0.8333 })
    t.same(await getPanelValues('Repaired', filters), { repaired: 6 })
    t.same(await getPanelValues('Not repaired', filters), { broken: 2 })
    // Six re-asks at $0.00005 and four escalations at $0.0005.
    t.same(await getPanelValues('Tokens spent on repair', filters), { tokens: 400 })
    t.same(await getPanelValues('Cost of repair', filters), { cost: 0.0023 })
    const costs = { 'repairs alone': 0.0023, 'with emend': 0.003, 'always the strong model': 0.007 }
    t.same(await getPanelValues('Cost against the strong model', filters), costs)
    t.match(await getPanelValues('Spend by key'), { ci: 0.003 })
    t.same(await getPanelValues('Budget used'), { ci: 0.03 })
  })

  t.test('the breakdown panels have exact values', async (t) => {
    const filters = { route: 'default' }
    const violations = await query(interpolateQuery(findPanel('Violations').targets[0].expr, filters))
    t.same(Object.fromEntries(violations.map(({ labels, value }) => [`${labels.model} ${labels.kind}`, value])), {
      'small unknown_tool': 6,
      'small out_of_range': 4,
      'small wrong_type': 2,
      'large out_of_range': 2,
    })
    t.same(await getPanelValues('Valid at first attempt, by model', filters), {
      'small on default': 0.2,
      'medium on default': 1,
    })
    t.same(await getPanelValues('Local fixes'), { string_to_number: 2 })
    t.same(await getPanelValues('Checks met'), { 'brief on checked': 0.5 })
    t.same(await getPanelValues('Confidence'), { scored: 8 })
    t.same(await getPanelValues('Canary score'), { capitals: 5 })
    t.same(await getPanelValues('Upstreams'), { weak: 1, strong: 1, slow: 1, down: 0 })
  })

  t.test('the filters have values and restrict the queries', async (t) => {
    for (const { name, query: source } of committedDashboard.templating.list.filter(({ type }) => type === 'query')) {
      const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(source)
      t.ok((await query(`count by (${label}) (${interpolateQuery(series)})`)).length > 1, name)
    }
    t.same(await getPanelValues('Valid at first attempt', { model: 'medium' }), { valid: 1 })
    t.same(await getPanelValues('Valid at first attempt', { route: 'checked' }), { valid: 0 }, 'never valid is 0')
    t.same(await getPanelValues('Valid at first attempt', { route: 'offline' }), {}, 'no value without responses')
  })

  t.test('the alerts read metrics that exist, and the manual lists them all', async (t) => {
    const pages = await Promise.all(Object.values(urls).map(async (url) => (await fetch(`${url}/metrics`)).text()))
    const names = pages.join('\n').match(/(?<=^# TYPE )emend_\w+/gm)
    for (const name of new Set(readProjectFile('docker/prometheus/rules.yml').match(/\bemend_\w+\b(?!:)/g)))
      t.ok(names.includes(name), name)
    t.same(
      names.filter((name) => !readProjectFile('docs/monitoring.md').includes(`| \`${name}\``)),
      [],
    )
  })
})
