// Compares emend with a bare relay, Portkey and LiteLLM. Requires Linux, two cores and, for LiteLLM, Python 3.
//   npm run bench -- [--workloads json,agent] [--gateways relay,emend] [--scale 2] [--plot FILE.svg]
// --scale multiplies every duration. A run of all workloads and gateways writes docs/images/peers.svg by default.
// The peers are installed once, under .cache/bench or EMEND_BENCH_CACHE.
import { writeFileSync } from 'node:fs'
import { cpus } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { startMockModel } from '../support/mock-model.mjs'
import { formatMarkdownTable, formatNumber, selectEntries } from '../support/report.mjs'
import { GATEWAYS } from './gateways.mjs'
import { CLIENT_COUNT, measureWorkload } from './measure.mjs'
import { renderPlot } from './plot.mjs'
import { reserveCore } from './server.mjs'
import { WORKLOADS } from './workloads.mjs'

const COLUMNS = {
  'CPU ms per request': ({ cpuMs }) => formatNumber(cpuMs),
  'Requests per second': ({ requestsPerSecond, isSaturated }) =>
    `${isSaturated ? '' : '≥ '}${formatNumber(requestsPerSecond)}`,
  'Added p50 ms': ({ p50 }) => formatNumber(p50),
  'Added p99 ms': ({ p99 }) => formatNumber(p99),
  'MiB at start': ({ startMib }) => startMib.toFixed(0),
  'MiB at peak': ({ peakMib }) => peakMib.toFixed(0),
  'Invalid response': ({ invalidResponseResult }) => invalidResponseResult,
}

function buildRows({ title, requestKib, rows }) {
  return rows.map((row, index) => [
    index ? '' : `${title}, ${formatNumber(requestKib)} KiB`,
    row.title,
    ...Object.values(COLUMNS).map((formatCell) => formatCell(row)),
  ])
}

const flags = ['workloads', 'gateways', 'scale', 'plot']
const { values } = parseArgs({ options: Object.fromEntries(flags.map((flag) => [flag, { type: 'string' }])) })
const workloads = selectEntries(WORKLOADS, values.workloads, 'workloads')
const gateways = selectEntries(GATEWAYS, values.gateways, 'gateways')
const machine = `${cpus()[0].model}, Node ${process.versions.node}`
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))
for (const [, { install }] of gateways) install?.()

const environment = { core: reserveCore(), model: await startMockModel(), scale: Number(values.scale ?? 1) }
const results = []
for (const [name, workload] of workloads) results.push(await measureWorkload(name, workload, gateways, environment))
console.log(
  `${formatMarkdownTable([['Workload', 'Server', ...Object.keys(COLUMNS)], ...results.flatMap(buildRows)])}\n`,
)
console.log(`Latency samples per workload: ${results.map(({ sampleCount }) => sampleCount).join(', ')}.`)
console.log(`${machine}. Each server has one core. CPU, throughput and peak memory are with ${CLIENT_COUNT} clients.`)
console.log('"≥" marks a server that did not saturate its core. Added latency is relative to a direct connection.')

const isFullRun = !values.workloads && !values.gateways
const plotPath = values.plot ?? (isFullRun && resolve(import.meta.dirname, '../../docs/images/peers.svg'))
if (plotPath) {
  writeFileSync(plotPath, renderPlot(results, machine))
  console.error(`Wrote ${plotPath}`)
}
