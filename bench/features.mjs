// Gateway CPU time per request for each feature, as a multiple of a valid call with the same API, mode and size.
//   node bench/features.mjs [--features fix,reask] [--apis chat,responses] [--modes non-streaming] [--sizes small]
//     [--seconds 0.15] [--profile DIRECTORY]
// Requires a build. `--profile` writes a CPU profile of the gateway.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { Pool } from 'undici'
import { createLogger } from '../dist/adapters/telemetry/log.js'
import { loadConfig } from '../dist/app/config/config.js'
import { Gateway } from '../dist/app/gateway/gateway.js'
import { listen } from '../dist/app/server/server.js'
import { buildSettings, CHECK_MODULE, createScenario, FEATURES, SIZES } from './support/features.mjs'
import { getBodyText, postRequest, runClosedLoop } from './support/load-generator.mjs'
import { startMockModel } from './support/mock-model.mjs'
import { computeQuantile, formatMarkdownTable, formatNumber, selectEntries } from './support/report.mjs'

const WARMUP_ROUND_COUNT = 2
const ROUND_COUNT = 3
const CLIENT_COUNT = 4

/** Runs in a child process, so that its CPU time excludes the clients. Logs and metrics have default settings. */
async function runGatewayProcess(configPath) {
  const config = await loadConfig({ config: configPath, port: 0 })
  const { url } = await listen(new Gateway(config, createLogger(config.server.log_level)))
  process.on('message', () => process.send(process.cpuUsage())).on('disconnect', () => process.exit())
  process.send(url)
}

async function startGateway(model, profile) {
  const directory = mkdtempSync(join(tmpdir(), 'emend-bench-'))
  process.once('exit', () => rmSync(directory, { recursive: true }))
  writeFileSync(join(directory, 'check.mjs'), CHECK_MODULE)
  writeFileSync(join(directory, 'emend.json'), JSON.stringify(buildSettings(model.origin)))
  const child = fork(import.meta.filename, [join(directory, 'emend.json')], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    execArgv: profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [],
  })
  const [url] = await once(child, 'message')
  const readCpuMicroseconds = async () => {
    child.send('cpu')
    const [{ user, system }] = await once(child, 'message')
    return user + system
  }
  return { pool: new Pool(url), readCpuMicroseconds }
}

async function measureCpuPerRequest(
  gateway,
  model,
  { name, respond, buildNextRequest, outcome, requiresHint },
  seconds,
) {
  const sendRequest = async () => {
    const response = await postRequest(gateway.pool, buildNextRequest())
    // A stream that passes after its headers were sent reports no outcome.
    const actualOutcome =
      response.headers['x-emend-outcome'] ?? /"outcome":"(\w+)"/.exec(getBodyText(response))?.[1] ?? 'passed'
    if (actualOutcome !== outcome)
      throw new Error(`${name}: outcome is ${actualOutcome}, expected ${outcome}: ${getBodyText(response).slice(-500)}`)
  }
  model.respond = respond
  if (requiresHint) await postRequest(gateway.pool, buildNextRequest())
  const cpuBefore = await gateway.readCpuMicroseconds()
  const count = await runClosedLoop(sendRequest, CLIENT_COUNT, seconds)
  return ((await gateway.readCpuMicroseconds()) - cpuBefore) / count
}

async function runBenchmark() {
  const flags = ['features', 'apis', 'modes', 'sizes', 'seconds', 'profile']
  const { values } = parseArgs({ options: Object.fromEntries(flags.map((flag) => [flag, { type: 'string' }])) })
  const features = selectEntries(FEATURES, values.features && `pass,${values.features}`, 'features').map(
    ([name]) => name,
  )
  const apis = selectEntries({ chat: 'Chat', responses: 'Responses' }, values.apis ?? 'chat', 'apis')
  const modes = selectEntries({ 'non-streaming': false, streaming: true }, values.modes, 'modes')
  const columns = selectEntries(SIZES, values.sizes, 'sizes').flatMap(([, size]) =>
    modes.map(([, stream]) => ({ title: `${size.title}${stream ? ', streamed' : ''}`, size, stream })),
  )
  const seconds = Number(values.seconds ?? 0.15)
  const model = await startMockModel()
  const gateway = await startGateway(model, values.profile)

  for (const [api, apiTitle] of apis) {
    const cells = features.map((name) =>
      columns.map(({ size, stream }) => ({ ...createScenario(name, size, { api, stream }), costs: [] })),
    )
    // Rounds are interleaved, so that a load spike on the host does not bias one feature.
    for (let round = 0; round < WARMUP_ROUND_COUNT + ROUND_COUNT; round++)
      for (const cell of cells.flat()) cell.costs.push(await measureCpuPerRequest(gateway, model, cell, seconds))

    const medians = cells.map((row) => row.map(({ costs }) => computeQuantile(costs.slice(WARMUP_ROUND_COUNT), 0.5)))
    const [baseline] = medians
    const formatCells = (row) =>
      row.map((cpuUs, index) =>
        row === baseline ? `${formatNumber(cpuUs)} µs` : `${(cpuUs / baseline[index]).toFixed(1)}×`,
      )
    const rows = medians.map((row, index) => [FEATURES[features[index]].title, ...formatCells(row)])
    console.log(`${formatMarkdownTable([[apiTitle, ...columns.map(({ title }) => title)], ...rows])}\n`)
  }
  process.exit()
}

await (process.send ? runGatewayProcess(process.argv[2]) : runBenchmark())
