import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import t from 'tap'
import { dashboard } from '../../docker/grafana/dashboard.mjs'
import { createTempDirectory } from '../support/gateway.js'
import { requirePrograms } from '../support/programs.js'
import {
  committedDashboard,
  findPanel,
  interpolateQuery,
  readProjectFile,
  readYaml,
  resolveProjectPath,
} from './project.js'

function runPromtool(t, ...args) {
  const { status, stdout, stderr } = spawnSync('promtool', args, { encoding: 'utf8' })
  t.equal(status, 0, `promtool ${args[0]} ${args[1]}`, { output: stdout + stderr })
}

t.test('the committed dashboard is current', async (t) => {
  t.strictSame(committedDashboard, JSON.parse(JSON.stringify(dashboard)), 'else: node docker/grafana/generate.mjs')
})

t.test('every alert has a test in which it fires, and a line in the manual', async (t) => {
  const alerts = readYaml('docker/prometheus/rules.yml').groups.flatMap(({ rules }) =>
    rules.flatMap((rule) => rule.alert ?? []),
  )
  const cases = readYaml('docker/prometheus/rules.test.yml').tests.flatMap((test) => test.alert_rule_test)
  t.same(
    new Set(cases.filter((testCase) => testCase.exp_alerts).map((testCase) => testCase.alertname)),
    new Set(alerts),
  )
  t.same(readProjectFile('docs/monitoring.md').match(/(?<=^\| `)Emend\w+/gm), alerts)
})

t.test('the configuration is valid and the alerts pass their tests', requirePrograms('promtool'), async (t) => {
  runPromtool(t, 'check', 'config', resolveProjectPath('docker/prometheus/prometheus.yml'))
  runPromtool(t, 'test', 'rules', resolveProjectPath('docker/prometheus/rules.test.yml'))
})

t.test('totals count new series, old ones and restarts', requirePrograms('promtool'), async (t) => {
  const histories = [
    ['one request, ever', '_x25 1x5', 1],
    ['nothing within the range', '7x30', 0],
    ['an old series that grows', '100x20 103x9', 3],
    ['a new series across a restart', '_x18 0 2 4 _ 1 3x7', 7],
  ]
  const expr = `round(${interpolateQuery(findPanel('Repaired').targets[0].expr)})`
  const tests = histories.map(([name, values, value]) => ({
    name,
    interval: '1m',
    input_series: [{ series: 'emend_contracts_total{route="r", model="m", result="repaired"}', values }],
    promql_expr_test: [{ expr, eval_time: '30m', exp_samples: [{ labels: '{}', value }] }],
  }))
  runPromtool(t, 'test', 'rules', join(createTempDirectory(t, { 'totals.yml': { tests } }), 'totals.yml'))
})
