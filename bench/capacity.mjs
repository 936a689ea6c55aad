// Measures start-up time, idle memory, peak memory with 5,000 open streams, and installed size. Exits 1 if one exceeds
// its limit. Packs and installs the last commit, or uses dist/ with `--built`. Requires Linux and `ulimit -n` above
// 11,000.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { Agent } from 'undici'
import { checkResponse } from './soak/checker.mjs'
import { sendScenario } from './soak/client.mjs'
import { CLI_PATH, MIB, spawnGateway } from './soak/gateway-process.mjs'
import { createScenario, MARKER_PATTERN } from './soak/scenarios.mjs'
import { buildFrames, TURN_BUILDERS } from './soak/turns.mjs'
import { computeQuantile } from './support/report.mjs'

const STREAM_COUNT = 5000
const BATCH_SIZE = 250
const START_COUNT = 9
const IDLE_MS = 3000
/** Longer than the gateway's keep-alive interval. */
const HOLD_MS = 12_000
const DELTA_LENGTH = 8

function reportMeasurement(label, value, limit, unit, detail = '') {
  console.log(`${label}: ${value.toFixed(1)} ${unit} (limit ${limit})${detail && `, ${detail}`}`)
  if (!(value < limit)) process.exitCode = 1
}

const readMemoryMib = ({ child }, field) =>
  (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) * 1024) / MIB

async function stopGateway(emend) {
  emend.child.kill('SIGKILL')
  await emend.exited
}

function installPackage(tempDirectory) {
  const [cloneDirectory, installDirectory] = ['clone', 'user'].map((name) => join(tempDirectory, name))
  const runCommand = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe' })
  runCommand(tempDirectory, 'git', 'clone', fileURLToPath(new URL('..', import.meta.url)), cloneDirectory)
  const tarball = join(cloneDirectory, runCommand(cloneDirectory, 'npm', 'pack').trim().split('\n').at(-1))
  mkdirSync(installDirectory)
  writeFileSync(join(installDirectory, 'package.json'), '{}')
  runCommand(installDirectory, 'npm', 'install', '--no-audit', '--no-fund', tarball)

  const modulesDirectory = join(installDirectory, 'node_modules')
  const entries = readdirSync(modulesDirectory, { recursive: true }).map((path) =>
    lstatSync(join(modulesDirectory, path)),
  )
  const sumMegabytes = (getSize) => entries.reduce((sum, entry) => sum + getSize(entry), 0) / 1e6
  const diskUsage = `${sumMegabytes(({ blocks }) => blocks * 512).toFixed(1)} MB of disk blocks`
  reportMeasurement(
    'installed',
    sumMegabytes((entry) => (entry.isFile() ? entry.size : 0)),
    50,
    'MB',
    diskUsage,
  )
  return join(modulesDirectory, 'emend/dist/app/cli/main.js')
}

/** Subtracts the main thread's time in the run queue, which depends on other processes. */
async function measureStartup(startGateway) {
  const [wallTimes, adjustedTimes] = [[], []]
  for (let index = 0; index < START_COUNT; index++) {
    const startTime = performance.now()
    const emend = await startGateway()
    wallTimes.push(performance.now() - startTime)
    const queuedNs = readFileSync(`/proc/${emend.child.pid}/schedstat`, 'utf8').split(' ')[1]
    adjustedTimes.push(wallTimes[index] - queuedNs / 1e6)
    await stopGateway(emend)
  }
  reportMeasurement(
    'start-up',
    computeQuantile(adjustedTimes, 0.5),
    500,
    'ms',
    `${computeQuantile(wallTimes, 0.5).toFixed(0)} ms including run queue time`,
  )
}

/** Valid tool calls and JSON on both APIs, some with a unique schema. */
function createStreamScenarios() {
  const scenarios = new Map()
  for (let requestIndex = 0; scenarios.size < STREAM_COUNT; requestIndex++) {
    const scenario = createScenario(1, requestIndex)
    if (scenario.route === 'plain' && scenario.behavior === 'valid' && scenario.isStream && !scenario.expectedText)
      scenarios.set(scenario.marker, { ...scenario, route: 'default' })
  }
  return scenarios
}

/** Sends all but the last frames of each response, and adds to `streamFinishers` a function that sends them. */
async function startModel(scenarios, streamFinishers) {
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString()
    const scenario = scenarios.get(body.match(MARKER_PATTERN)[0])
    const frames = buildFrames(scenario, TURN_BUILDERS.valid(scenario), DELTA_LENGTH)
    const finalFrames = frames.splice(-4)
    scenario.calls.small++
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(frames.join(''))
    streamFinishers.push(() => response.end(finalFrames.join('')))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server.unref()
}

async function measureStreams(emend, scenarios, streamFinishers) {
  const agent = new Agent()
  const dispatcher = { dispatch: (request, handler) => agent.dispatch({ ...request, origin: emend.url }, handler) }
  const failures = []
  let endedCount = 0
  for (const scenario of scenarios.values()) {
    failures.push(
      sendScenario(dispatcher, scenario).then((response) => ++endedCount && checkResponse(scenario, response).failure),
    )
    if (failures.length % BATCH_SIZE === 0) while (streamFinishers.length + endedCount < failures.length) await sleep(5)
  }
  await sleep(HOLD_MS)
  const openCount = (await emend.scrapeMetrics())('emend_running_requests')
  for (const finishStream of streamFinishers) finishStream()
  const validCount = (await Promise.all(failures)).filter((failure) => !failure).length
  reportMeasurement(
    `peak with ${openCount} open streams`,
    readMemoryMib(emend, 'VmHWM'),
    500,
    'MiB',
    `${validCount} delivered valid`,
  )
  if (openCount !== STREAM_COUNT || validCount !== STREAM_COUNT) process.exitCode = 1
  await agent.destroy()
}

const { built } = parseArgs({ options: { built: { type: 'boolean' } } }).values
const tempDirectory = mkdtempSync(join(tmpdir(), 'emend-capacity-'))
process.on('exit', () => rmSync(tempDirectory, { recursive: true }))
const cliPath = built ? CLI_PATH : installPackage(tempDirectory)
const scenarios = createStreamScenarios()
const streamFinishers = []
const model = await startModel(scenarios, streamFinishers)
const startGateway = () => spawnGateway(['--upstream', `http://127.0.0.1:${model.address().port}/v1`], { cliPath })

await measureStartup(startGateway)
const emend = await startGateway()
try {
  await sleep(IDLE_MS)
  reportMeasurement('idle', readMemoryMib(emend, 'VmRSS'), 100, 'MiB')
  await measureStreams(emend, scenarios, streamFinishers)
} finally {
  await stopGateway(emend)
}
