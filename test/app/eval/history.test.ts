import { appendFileSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { History } from '../../../src/app/eval/history.js'
import { waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { buildCases, buildEndpoint, createSeededRandom, createTestSuite, getCaseIndex } from './suites.js'

const readHistoryEntries = (suite) =>
  suite
    .readFile('suite.history.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

t.test('an injected drop is a regression and lists its cases; noise and an outage are not', async (t) => {
  const random = createSeededRandom(5)
  const generateNoisyAnswer = () => (random() < 0.85 ? 'right' : 'wrong')
  const model = await startModel(t, generateNoisyAnswer)
  const suite = createTestSuite(t, { target: buildEndpoint(model) }, buildCases(40))
  t.equal((await suite.run()).trend, null)
  for (let run = 1; run < 6; run++) t.match((await suite.run()).trend, { regression: false, runs: run })

  model.setScript((request) => (getCaseIndex(request) < 30 ? { status: 500, body: 'down' } : generateNoisyAnswer()))
  t.match(await suite.run(), { errors: 30, regression: false, trend: { cases: 10 } })

  model.setScript((request) => (getCaseIndex(request) < 14 ? 'wrong' : generateNoisyAnswer()))
  const { regression, trend } = await suite.run()
  t.equal(regression, true)
  const worse = trend.worse.map(({ id }) => id)
  t.same(
    buildCases(14).filter(({ id }) => !worse.includes(id)),
    [],
  )
})

t.test('repeats give the failure rate, and the flaky cases', async (t) => {
  const random = createSeededRandom(6)
  const passProbabilities = [1, 1, 0, 0.5, 0.5]
  const model = await startModel(t, (request) =>
    random() < passProbabilities[getCaseIndex(request)] ? 'right' : 'wrong',
  )
  const run = await createTestSuite(t, { target: buildEndpoint(model) }, buildCases(5)).run({ repeat: 40 })
  const [low, high] = run.failure_rate_interval_these_cases
  t.ok(low < 0.4 && 0.4 < high && high - low < 0.15)
  t.ok(run.failure_rate_interval[0] < low && high < run.failure_rate_interval[1], 'the population interval is wider')
  t.same([run.cases, run.trials, run.flaky.map(({ id }) => id)], [5, 200, ['c3', 'c4']])
})

t.test('review_after consecutive runs that meet min_pass_rate prompt a review', async (t) => {
  const model = await startModel(t, (request, index) => (getCaseIndex(request) && index > 7 ? 'right' : 'wrong'))
  const suite = createTestSuite(t, { target: buildEndpoint(model), min_pass_rate: 0.8, review_after: 2 }, buildCases(8))
  const reviews = []
  for (let run = 0; run < 5; run++) reviews.push((await suite.run()).review)
  t.same(reviews.map(Boolean), [false, false, true, false, true])
  const { sample } = reviews[2]
  t.equal(new Set(sample.map(({ id }) => id)).size, 5)
  for (const item of sample) t.match(item, { input: /^q[1-7]$/, expected: 'right', answer: 'right' })
})

for (const signal of ['SIGINT', 'SIGKILL'])
  t.test(`a run ended by ${signal} keeps its finished results, is no regression, and resumes`, async (t) => {
    const model = await startModel(t, ['right'])
    const suite = createTestSuite(t, { target: buildEndpoint(model), concurrency: 1 }, buildCases(20))
    await suite.run()
    model.setScript((_, index) => (index < 12 ? 'wrong' : new Promise<any>(() => {})))
    const running = suite.spawn(['--json'])
    await waitUntil(() => model.requests.length === 13)
    running.child.kill(signal)
    const { code, stdout } = await running.exited
    if (signal === 'SIGINT') {
      t.equal(code, 1)
      t.match(JSON.parse(stdout), { complete: false, trials: 12, errors: 0, regression: false })
    }
    t.equal(readHistoryEntries(suite).filter(({ status }) => status === 'failed').length, 12)
    appendFileSync(suite.historyFile, '{"v":1,"type":"tri')
    t.equal((await History.open(suite.historyFile)).runs.length, 1)

    model.setScript(['right'])
    t.match(await suite.run({ resume: true }), { complete: true, passed: 8, failed: 12, trend: { runs: 1 } })
    t.equal(model.requests.length, 8)
    t.equal((await History.open(suite.historyFile)).runs.length, 2, 'a partial line does not corrupt the next')
  })

t.test('resuming retries errors and replaces the run, but rejects a changed target', async (t) => {
  const model = await startModel(t, ['right', { status: 500, body: 'down' }, 'right'])
  const suite = createTestSuite(t, { target: buildEndpoint(model) }, buildCases(3))
  await suite.run()
  t.match(await suite.run({ resume: true }), { passed: 3, trend: null })
  t.equal(model.requests.length, 4)
  writeFileSync(suite.file, JSON.stringify({ target: buildEndpoint(model, { model: 'large' }), cases: 'cases.jsonl' }))
  await t.rejects(suite.run({ resume: true }), /cannot be resumed/)
})

t.test('the number of runs in memory is bounded', async (t) => {
  const history = await History.open(undefined)
  for (let count = 0; count < 300; count++) {
    const run = String(count)
    history.appendEntry({ type: 'start', run } as Parameters<typeof history.appendEntry>[0])
    history.appendEntry({
      type: 'trial',
      run,
      side: 'target',
      key: 'k',
      status: count < 280 ? 'passed' : 'error',
    } as Parameters<typeof history.appendEntry>[0])
    history.appendEntry({ type: 'end', run, complete: true } as Parameters<typeof history.appendEntry>[0])
  }
  t.equal(history.runs.length, 200)
  t.same(
    history.runs.filter(({ passCounts }) => passCounts).map(({ run }) => Number(run)),
    Array.from({ length: 10 }, (_, index) => 270 + index),
    'an outage does not evict earlier pass counts',
  )
})
