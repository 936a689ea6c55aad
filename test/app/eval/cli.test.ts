import { mkdirSync } from 'node:fs'
import t from 'tap'
import { renderReport } from '../../../src/app/eval/report/page.js'
import { formatRunSummary, ProgressBar } from '../../../src/app/eval/terminal.js'
import { waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { buildCases, buildEndpoint, createTestSuite, getCaseIndex } from './suites.js'

const answerThreeOfFour = (request) => (getCaseIndex(request) < 3 ? 'right' : 'wrong')
const UNAVAILABLE_RESPONSE = { status: 503, body: '{"error":{"message":"no model is loaded"}}' }

t.test('exit codes', async (t) => {
  const [model, unavailableModel] = [
    await startModel(t, answerThreeOfFour),
    await startModel(t, [UNAVAILABLE_RESPONSE]),
  ]
  const runEval = (settings, ...args) =>
    createTestSuite(t, { target: buildEndpoint(model), ...settings }, buildCases(4)).spawn(args).exited
  t.match(await runEval({ min_pass_rate: 0.75 }), { code: 0, stdout: /Target met: 75% passed/, stderr: /^$/ })
  t.match(await runEval({ min_pass_rate: 0.76 }), { code: 1, stdout: /c3, score 0.*Target missed/s })
  t.match(await runEval({ target: buildEndpoint(unavailableModel) }), {
    code: 1,
    stdout: /c0 and 3 more, target: no model is loaded/,
  })
  t.match(await runEval({ baseline: buildEndpoint(unavailableModel) }, '--json'), {
    code: 1,
    stderr: /baseline: no model is loaded/,
  })
  model.setScript([])
  t.match(await runEval({}, '--report', 'absent/r.html'), { code: 2, stderr: /cannot write the report/ })
  t.match(await runEval({}, '--every', '15'), { code: 2, stderr: /Use a duration such as/ })
  t.equal(model.requests.length, 0)
})

t.test('--json prints a large summary completely, even if the history file is not writable', async (t) => {
  const model = await startModel(t, ['w'.repeat(200)])
  const suite = createTestSuite(t, { target: buildEndpoint(model) }, buildCases(400, { notes: 'x' }))
  mkdirSync(suite.historyFile)
  const { stdout, stderr } = await suite.spawn(['--json']).exited
  t.equal(JSON.parse(stdout).failures.length, 400)
  t.match(stderr, /Runs will not be stored.*ignoring "notes"/s)
})

t.test("--json redirects a scorer's console output to stderr", async (t) => {
  const files = { 'score.mjs': 'export default ({ id }) => !console.log("scoring", id)' }
  const settings = { target: buildEndpoint(await startModel(t, ['right'])), scorer: './score.mjs' }
  const { stdout, stderr } = await createTestSuite(t, settings, buildCases(1), files).spawn(['--json']).exited
  t.equal(JSON.parse(stdout).passed, 1)
  t.match(stderr, /scoring c0/)
})

t.test('keys are redacted from the output, the history and the report', async (t) => {
  const keys = { TARGET: 'sk-target-0123456789', JUDGE: 'sk-judge-0123456789', AGENT_TOKEN: 'agent-0123456789' }
  const model = await startModel(t, [`I saw ${keys.TARGET}`, { status: 401, body: `bad key ${keys.TARGET}` }])
  const judge = await startModel(t, [JSON.stringify({ reason: `Mine is ${keys.JUDGE}`, score: 1 })])
  const settings = {
    target: buildEndpoint(model, { api_key: `\${TARGET}` }),
    baseline: { command: [process.execPath, '-e', 'throw process.argv[1]', `\${AGENT_TOKEN}`] },
    judge: { url: `${judge.url}?key=\${JUDGE}`, model: 'critic' },
    concurrency: 1,
  }
  const suite = createTestSuite(t, settings, buildCases(2))
  const { stdout, stderr } = await suite.spawn(['--report', 'r.html'], keys).exited
  for (const text of [stdout + stderr, suite.readFile('r.html'), suite.readFile('suite.history.jsonl')]) {
    t.notMatch(text, '0123456789')
    t.match(text, 'Mine is [key]')
  }
})

t.test('model output is escaped in the report and in the terminal', async (t) => {
  const markup = '</pre><script>alert(1)</script><img src=x onerror=alert(1)>\u001b[2J\u009b2J'
  const model = await startModel(t, [markup, { status: 500, body: markup }])
  const cases = [1, 2].map((count) => ({ id: markup + count, input: markup, expected: `"${markup}` }))
  const run = await createTestSuite(t, { target: buildEndpoint(model) }, cases).run()
  const page = renderReport(...run.reportArguments)
  t.notMatch(page, /<script|<img/)
  t.match(page, '&#60;script&#62;alert(1)')
  t.notMatch(formatRunSummary(run).replaceAll('\n', ''), /\p{Cc}/u)
})

t.test('each failing case links to its chain', async (t) => {
  const model = await startModel(t, ['wrong'])
  const command = [process.execPath, '-p', '1']
  const suites = [
    [{ target: buildEndpoint(model, { url: `${model.origin}/routes/r/v1` }) }, model.origin, 250],
    [{ target: { command } }, 'http://localhost:8787', 1],
    [{ target: { command }, inspector: 'https://example.com/emend/inspect/' }, 'https://example.com/emend', 1],
  ]
  for (const [settings, base, count] of suites) {
    const { reportArguments, failures } = await createTestSuite(t, settings, buildCases(count)).run()
    const links = [...renderReport(...reportArguments).matchAll(/href="(.*?)"/g)].map(([, link]) => link)
    t.same(
      links,
      failures.map(({ chain }) => `${base}/inspect#/chains/${chain}`),
    )
  }
})

t.test('the progress bar counts results on one line', async (t) => {
  const writes = []
  const bar = new ProgressBar({ columns: 80, write: (text) => writes.push(text) } as any, 4)
  bar.recordResult({ side: 'target', status: 'failed' } as Parameters<typeof bar.recordResult>[0])
  t.match(writes.at(-1), /^\r█{6}░{18} 1\/4: 0 passed, 1 failed, 0 errors/)
})

t.test('a canary distinguishes an outage from drift', async (t) => {
  const model = await startModel(t, ['right'])
  const canary = createTestSuite(t, { target: buildEndpoint(model) }, buildCases(4)).spawn([
    '--every',
    '0.05s',
    '--port',
    '0',
  ])
  const [url] = await waitUntil(() => /http:\/\/127\.0\.0\.1:\d+\/metrics/.exec(canary.stderr))
  const hasGaugeValues = async (expected) => {
    const text = await (await fetch(url)).text()
    const getGauge = (name) => new RegExp(`^emend_canary_${name}{suite="trial"} (.*)`, 'm').exec(text)?.[1]
    return Object.entries(expected).every(([name, value]) => getGauge(name) === value)
  }
  const stages = {
    healthy: [['right'], { up: '1', score: '10' }],
    outage: [[UNAVAILABLE_RESPONSE], { up: '0', score: undefined, target_error_ratio: '1', regression: '0' }],
    'one error': [
      (request) => (getCaseIndex(request) ? 'right' : UNAVAILABLE_RESPONSE),
      { up: '1', score: '10', pass_rate: '0.75' },
    ],
    drift: [answerThreeOfFour, { up: '1', score: '7.5', target_error_ratio: '0' }],
  }
  for (const [name, [script, expected]] of Object.entries(stages)) {
    model.setScript(script)
    t.ok(await waitUntil(() => hasGaugeValues(expected), name), name)
  }
  canary.child.kill('SIGTERM')
  t.equal((await canary.exited).code, 0)
})

t.test('a closed stdout changes neither the run nor its exit code', async (t) => {
  const run = createTestSuite(t, { target: buildEndpoint(await startModel(t, ['right'])) }, buildCases(2)).spawn()
  run.child.stdout.destroy()
  const { code, stderr } = await run.exited
  t.same([code, stderr], [0, ''])
})
