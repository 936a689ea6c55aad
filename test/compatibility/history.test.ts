import { appendFileSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { buildCases, buildEndpoint, createTestSuite } from '../app/eval/suites.js'
import { startModel } from '../support/mock-model.js'
import { getFixturePath, readFixture } from './fixtures.js'
import { parseMasked, readLines, startEvaluation } from './scenarios/evaluation.js'

const expected = readFixture('expected/evaluation.json')
const parseEntry = (line) => {
  const entry = parseMasked(line)
  return 'ms' in entry ? { ...entry, ms: typeof entry.ms } : entry
}

t.test('a released history without a baseline resumes with the same summary', async (t) => {
  const { runSuite } = await startEvaluation(t)
  t.hasStrict(await runSuite('command', '--resume', '--history', 'command.jsonl'), expected.command)
})

t.test('a released history with a baseline and a judge', async (t) => {
  const { model, runSuite, getPath, getJudgePrompt } = await startEvaluation(t)
  const released = readLines(getPath('endpoint.jsonl'))
  await runSuite('endpoint', '--history', 'new.jsonl')
  const written = readLines(getPath('new.jsonl'))
  t.hasStrict(
    written.map(parseEntry),
    released.slice(0, written.length).map(parseEntry),
    'a new run writes the same entries',
  )
  t.strictSame(getJudgePrompt(), expected.judgePrompt)

  // The `sides` fingerprint covers the URLs, whose ports differ in each test run.
  const [releasedSides, currentSides] = [released, written].map(([start]) => JSON.parse(start).sides)
  writeFileSync(getPath('endpoint.jsonl'), `${released.join('\n').replaceAll(releasedSides, currentSides)}\n`)
  model.setScript(model.script)
  const summary = await runSuite('endpoint', '--resume', '--history', 'endpoint.jsonl', '--report', 'report.html')
  t.hasStrict(summary, expected.endpoint, 'a resumed run has the same summary')
  t.notMatch(model.requests.map(({ raw }) => raw).join(), 'Verbose', 'scored cases are not sent again')
  t.match(readFileSync(getPath('report.html'), 'utf8'), 'Compared.')
})

t.test('the runs of a released history form the trend, and a later version is skipped', async (t) => {
  const suite = createTestSuite(
    t,
    { target: buildEndpoint(await startModel(t, ['wrong'])), scorer: 'exact' },
    buildCases(5),
  )
  copyFileSync(getFixturePath('history-v1.jsonl'), suite.historyFile)
  appendFileSync(suite.historyFile, '{"v":2,"type":"start","run":"later"}\n')
  const { stdout, stderr } = await suite.spawn(['--json']).exited
  t.hasStrict(JSON.parse(stdout).trend, { runs: 2, cases: 5, pass_rate_before: 0.9, pass_rate_now: 0 })
  t.match(stderr, 'a later release')
})
