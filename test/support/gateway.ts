import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { pino } from 'pino'
import { loadConfig } from '../../src/app/config/config.js'
import { Gateway } from '../../src/app/gateway/gateway.js'
import { listen } from '../../src/app/server/server.js'

const CLI_PATH = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url))

/** Creates a directory with `files`, removed when the test ends. Objects are written as JSON. */
export function createTempDirectory(t, files) {
  const directory = mkdtempSync(join(tmpdir(), 'emend-test-'))
  t.teardown(() => rmSync(directory, { recursive: true, force: true }))
  for (const [name, content] of Object.entries(files))
    writeFileSync(
      join(directory, name),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
    )
  return directory
}

/** Starts the gateway in this process, on a real socket. `logs` collects its log lines. */
export async function startGateway(t, settings, files: any = {}) {
  const directory = createTempDirectory(t, {
    ...files,
    'emend.yaml': { ...settings, server: { drain_ms: 0, ...settings.server } },
  })
  const logs = []
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) })
  const gateway = new Gateway(await loadConfig({ config: join(directory, 'emend.yaml'), port: 0 }), log)
  const server = await listen(gateway)
  t.teardown(() => server.close())
  return { url: server.url, gateway, logs }
}

/** Starts a gateway with one upstream per entry of `models`, and `route` as its default route. */
export function startRoute(t, models, route: any = {}, settings: any = {}, files: any = {}) {
  const upstreams = Object.fromEntries(
    Object.entries(models).map(([name, { url, settings }]: any) => [name, { url, ...settings }]),
  )
  return startGateway(t, { upstreams, routes: [{ name: 'default', ...route }], ...settings }, files)
}

export async function waitUntil(condition, description = 'a condition') {
  for (let pollCount = 0; pollCount < 2000; pollCount++) {
    const result = await condition()
    if (result) return result
    await sleep(10)
  }
  throw new Error(`Timed out waiting for ${description}`)
}

/** Runs the `emend` command in a child process. */
export function spawnEmend(t, args, { env, cwd }: any = {}) {
  const inheritedEnv = Object.entries(process.env).filter(([name]) => !/^(EMEND_|NODE_OPTIONS|_TAP|TAP)/.test(name))
  const child = spawn(process.execPath, [CLI_PATH, ...args], {
    cwd,
    env: { ...Object.fromEntries(inheritedEnv), ...env },
  })
  const run: any = { child, stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => Object.assign(run, { [name]: run[name] + text }))
  run.exited = once(child, 'close').then(([code]) => Object.assign(run, { code }))
  run.waitUntilListening = async () =>
    (await waitUntil(() => /(http:\/\/127\.0\.0\.1:\d+)/.exec(run.stdout), `emend to listen`))[1]
  t.teardown(() => child.kill('SIGKILL'))
  return run
}

/** Sums the samples of the metric `name` that have all of `labels`. */
export async function readMetric({ url }, name, labels: any = {}) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n')
  return lines
    .filter((line) => new RegExp(`^${name}[{ ]`).test(line))
    .filter((line) => Object.entries(labels).every(([key, value]) => line.includes(`${key}="${value}"`)))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}
