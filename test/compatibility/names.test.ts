import { readFileSync } from 'node:fs'
import t from 'tap'
import { waitUntil } from '../support/gateway.js'
import { findMissingNames, listKeyPaths, listMetricNames, readFixture } from './fixtures.js'
import { startEvaluation } from './scenarios/evaluation.js'
import { readInspector, sendTraffic, startScenario } from './scenarios/gateway.js'

const expected = readFixture('expected/names.json')

t.test('metrics, log lines and the inspector API keep their released names', async (t) => {
  const gateway = await startScenario(t)
  const inspector = await readInspector(gateway, await sendTraffic(gateway))
  const exposition = await (await fetch(`${gateway.url}/metrics`)).text()
  t.same(findMissingNames(listKeyPaths(inspector), expected.inspector), [], 'inspector')
  t.same(findMissingNames(listMetricNames(exposition), expected.metrics), [], 'metrics')
  t.same(findMissingNames(listKeyPaths(gateway.logs), expected.log), [], 'log')
})

t.test('the canary keeps its released metrics', async (t) => {
  const canary = (await startEvaluation(t)).spawnSuite('command', '--every', '1h', '--port', '0')
  const [url] = await waitUntil(() => /http:\S+\/metrics/.exec(canary.stderr), 'the metrics URL')
  const readNames = async () => listMetricNames(await (await fetch(url)).text())
  await waitUntil(async () => (await readNames()).includes('emend_canary_up{suite}'), 'the first run')
  t.same(findMissingNames(await readNames(), expected.canary), [])
})

t.test('the package keeps its released exports', async (t) => {
  const packageUrl = new URL('../../package.json', import.meta.url)
  const { exports } = JSON.parse(readFileSync(packageUrl, 'utf8'))
  const declarations = readFileSync(new URL(exports['.'].types, packageUrl), 'utf8')
  const exported = [...declarations.matchAll(/(\w+)\s*[,}]/g)].map(([, name]) => name)
  t.same(findMissingNames(exported, ['CheckAnswer', 'CheckedCall', 'CheckedMessage', 'CheckInput', 'CheckModule']), [])
})
