// One soak run: concurrent clients, a mock upstream and injected disruptions around a real gateway and Redis.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from 'undici'
import { auditMemory, auditMetrics, MIN_REQUESTS_FOR_MEMORY_AUDIT } from './audit.mjs'
import { checkResponse } from './checker.mjs'
import { sendScenario } from './client.mjs'
import { buildConfig } from './config.mjs'
import { spawnGateway } from './gateway-process.mjs'
import { createScenario } from './scenarios.mjs'
import { startUpstream } from './upstream.mjs'
import '../../test/register.mjs'

const { startRedis } = await import('../../test/support/redis.js')

const CLIENT_COUNT = 96
/** Each sample forces a garbage collection, so a short run takes fewer. Redis is killed once per 10 samples. */
const SAMPLE_COUNTS = { long: 40, short: 10 }
const REQUESTS_PER_RELOAD = 5000
const MAX_EXAMPLES_PER_FAILURE = 3
const WAIT_TIMEOUT_MS = 10_000
const INVALID_CONFIGS = ['routes: [', '{"upstreems": {}}']

const incrementCount = (counts, name) => {
  counts[name] = (counts[name] ?? 0) + 1
}

/** Resolves to false if `condition` is still false after WAIT_TIMEOUT_MS. */
async function waitUntil(condition) {
  for (const deadline = Date.now() + WAIT_TIMEOUT_MS; Date.now() < deadline; await sleep(20))
    if (await condition()) return true
  return false
}

class SoakRun {
  sentCount = 0
  /** Requests cancelled while the upstream was withholding the end of its response. */
  earlyCancelCount = 0
  loggedCount = 0
  redisKillCount = 0
  outcomes = {}
  reloads = { ok: 0, error: 0 }
  failures = {}
  examples = []
  samples = []
  #activeScenarios = new Map()
  #loggedReloadCount = 0
  #disruptions = Promise.resolve()
  /** All disruptions but the latest. Clients await them, or a short run could end before they start. */
  #earlierDisruptions

  constructor(options) {
    this.options = options
  }

  reportFailure = (failure, scenario, detail) => {
    incrementCount(this.failures, failure)
    if (this.failures[failure] > MAX_EXAMPLES_PER_FAILURE) return
    const { requestIndex, route, api, outputType, isStream, behavior, calls } = scenario ?? {}
    this.examples.push({ failure, requestIndex, route, api, outputType, isStream, behavior, calls, detail })
  }

  async start(scope) {
    const directory = mkdtempSync(join(tmpdir(), 'emend-soak-'))
    scope.teardown(() => rmSync(directory, { recursive: true }))
    this.configPath = join(directory, 'emend.yaml')
    this.redis = await startRedis(scope)
    this.mockUpstream = await startUpstream(this.#activeScenarios, this.reportFailure)
    scope.teardown(this.mockUpstream.close)
    writeFileSync(this.configPath, this.#serializeConfig())
    this.emend = await spawnGateway(['--config', this.configPath], {
      hasMemoryProbe: true,
      onLine: (line) => this.#handleLogLine(line),
    })
    scope.teardown(() => this.emend.child.kill('SIGKILL'))
  }

  async sendRequests() {
    const { requests, seconds, seed } = this.options
    const deadline = Date.now() + seconds * 1000
    const runClient = async () => {
      const client = new Client(this.emend.url)
      while (this.sentCount < requests && Date.now() < deadline && this.emend.child.connected) {
        const scenario = createScenario(seed, this.sentCount++)
        this.#scheduleDisruptions(this.sentCount)
        await this.#earlierDisruptions
        await this.#runScenario(client, scenario)
      }
      await client.destroy()
    }
    await Promise.all(Array.from({ length: CLIENT_COUNT }, runClient))
    await this.#disruptions
  }

  async auditRun() {
    const findMismatches = async () =>
      auditMetrics(await this.emend.scrapeMetrics(), { ...this, upstream: this.mockUpstream.counts })
    await waitUntil(async () => !(await findMismatches()).length)
    for (const message of await findMismatches()) this.reportFailure('metrics', undefined, message)
    if (this.samples.length === SAMPLE_COUNTS.long)
      for (const message of auditMemory(this.samples)) this.reportFailure('memory', undefined, message)
    this.readMetric = await this.emend.scrapeMetrics()
    if (!(await waitUntil(() => this.#isRedisInUse())))
      this.reportFailure('redis', undefined, 'no key was written after the restart')
    this.emend.child.kill('SIGTERM')
    const exitStatus = await Promise.race([this.emend.exited, sleep(WAIT_TIMEOUT_MS, 'no exit', { ref: false })])
    if (exitStatus !== 0)
      this.reportFailure('exit', undefined, `exit status after SIGTERM is ${exitStatus}, expected 0`)
  }

  /** Even a rejected request writes a record to Redis. */
  async #isRedisInUse() {
    await (await fetch(`${this.emend.url}/v1/responses`, { method: 'POST' })).text()
    return this.redis.runCommand('DBSIZE')
  }

  async #runScenario(client, scenario) {
    this.#activeScenarios.set(scenario.marker, scenario)
    const response = await sendScenario(client, scenario)
    this.#activeScenarios.delete(scenario.marker)
    const { outcome, failure, cause } = checkResponse(scenario, response)
    incrementCount(this.outcomes, outcome)
    if (response.isCancelled && scenario.behavior !== 'cancelledAtEnd') this.earlyCancelCount++
    if (failure) this.reportFailure(failure, scenario, { outcome, cause, ...response })
  }

  #handleLogLine(line) {
    if (/marker-|sk-soak/.test(line)) this.reportFailure('log', undefined, line)
    if (line.endsWith('"msg":"request"}')) this.loggedCount++
    else if (/"configuration (not )?reloaded/.test(line)) this.#loggedReloadCount++
    else if (!/"msg":"(connected to Redis|Redis cannot be used)/.test(line)) this.reportFailure('log', undefined, line)
  }

  #serializeConfig() {
    const { mode } = this.options
    return buildConfig({ upstream: this.mockUpstream.url, redis: this.redis.url, mode, revision: this.reloads.ok })
  }

  /** Disruptions are triggered by `requestCount` and run in sequence, concurrently with the clients. */
  #scheduleDisruptions(requestCount) {
    const { requests, onSample } = this.options
    const previousDisruptions = this.#disruptions
    const scheduleEvery = (period, disrupt) => {
      if (requestCount % Math.ceil(period)) return
      this.#earlierDisruptions = previousDisruptions
      this.#disruptions = this.#disruptions.then(() => disrupt(requestCount / Math.ceil(period)))
    }
    scheduleEvery(Math.min(REQUESTS_PER_RELOAD, requests / 8), (round) => this.#reloadConfig(round))
    scheduleEvery(
      requests / SAMPLE_COUNTS[requests < MIN_REQUESTS_FOR_MEMORY_AUDIT ? 'short' : 'long'],
      async (round) => {
        const readMetric = await this.emend.scrapeMetrics()
        const sample = {
          requests: requestCount,
          ...(await this.emend.sampleMemory()),
          openFileCount: readMetric('process_open_fds'),
        }
        this.samples.push(sample)
        onSample?.(sample, this.failures)
        await this.#disruptRedis(round % 10)
      },
    )
  }

  async #disruptRedis(step) {
    if (step === 2) this.redis.suspend()
    else if (step === 3) await this.redis.stop().then(() => this.redisKillCount++)
    else if (step === 4) await this.redis.start()
  }

  async #reloadConfig(round) {
    const isInvalid = round % 4 === 0
    this.reloads[isInvalid ? 'error' : 'ok']++
    writeFileSync(
      this.configPath,
      isInvalid ? INVALID_CONFIGS[(round / 4) % INVALID_CONFIGS.length] : this.#serializeConfig(),
    )
    this.emend.child.kill('SIGHUP')
    await waitUntil(() => this.#loggedReloadCount === this.reloads.ok + this.reloads.error)
  }
}

/** Stops after `requests` requests or `seconds` seconds, whichever comes first. */
export async function runSoak({ requests, seconds, seed = 1, mode = 'enforce', onSample }) {
  const teardowns = []
  const run = new SoakRun({ requests, seconds, seed, mode, onSample })
  try {
    await run.start({ teardown: (teardown) => teardowns.push(teardown) })
    await run.sendRequests()
    if (run.sentCount < requests)
      run.reportFailure('unfinished', undefined, `${run.sentCount} of ${requests} requests were sent`)
    await run.auditRun()
    return run
  } finally {
    for (const teardown of teardowns.reverse()) teardown()
  }
}
