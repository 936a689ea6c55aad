// Soak test: node bench/soak/run.mjs [--requests 1000000] [--minutes 60] [--seed 1] [--mode observe]
// Requires a build and redis-server. Exits 1 on any failure. `--mode observe` repairs nothing, so it must exit 1.
import { parseArgs } from 'node:util'
import { computeQuarterMedians, MIN_REQUESTS_FOR_MEMORY_AUDIT } from './audit.mjs'
import { MIB } from './gateway-process.mjs'
import { runSoak } from './soak.mjs'

const buildOption = (defaultValue) => ({ type: 'string', default: defaultValue })
const { values } = parseArgs({
  options: {
    requests: buildOption('1000000'),
    minutes: buildOption('60'),
    seed: buildOption('1'),
    mode: buildOption('enforce'),
  },
})

const startTime = performance.now()
const getElapsedSeconds = () => Math.round((performance.now() - startTime) / 1000)
const formatMib = (bytes) => (bytes / MIB).toFixed(1)
const formatCounts = (counts) =>
  Object.entries(counts)
    .map(([name, count]) => `${name} ${count}`)
    .join(', ') || 'none'

const run = await runSoak({
  requests: Number(values.requests),
  seconds: Number(values.minutes) * 60,
  seed: Number(values.seed),
  mode: values.mode,
  onSample: ({ requests, liveBytes, rssBytes, openFileCount }, failures) =>
    console.error(
      `${getElapsedSeconds()} s, ${requests} requests: live ${formatMib(liveBytes)} MiB, resident ${formatMib(rssBytes)} MiB, ${openFileCount} files, failures: ${formatCounts(failures)}`,
    ),
})

const { sentCount, readMetric, samples, reloads } = run
const formatQuarters = (field, formatValue) => computeQuarterMedians(samples, field).map(formatValue).join(', ')
for (const example of run.examples) console.log(JSON.stringify(example))
console.log(`requests       ${sentCount} in ${getElapsedSeconds()} s, seed ${values.seed}, Node ${process.version}
outcomes       ${formatCounts(run.outcomes)}
model calls    ${run.mockUpstream.counts.calls}
reloads        ${reloads.ok} successful, ${reloads.error} failed
Redis          suspended and killed ${run.redisKillCount} times, ${readMetric('emend_store_errors_total')} store errors
emend's CPU    ${((readMetric('process_cpu_seconds_total') * 1000) / sentCount).toFixed(2)} ms per request
live MiB       ${formatQuarters('liveBytes', formatMib)} by quarter${sentCount < MIN_REQUESTS_FOR_MEMORY_AUDIT ? ' (too few requests for the memory audit)' : ''}
resident MiB   ${formatQuarters('rssBytes', formatMib)}
open files     ${formatQuarters('openFileCount', String)}
failures       ${formatCounts(run.failures)}`)
process.exitCode = run.examples.length ? 1 : 0
