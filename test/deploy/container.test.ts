// Tests the container's entry script outside a container, and the compose file.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import t from 'tap'
import { callGateway, SEATS_REQUEST } from '../support/client.js'
import { createTempDirectory, readMetric, waitUntil } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { requirePrograms } from '../support/programs.js'
import { readProjectFile, readYaml, resolveProjectPath } from './project.js'

// Debian 12 and Ubuntu 22.04 ship a version that is too old for the file.
const isComposeOld = /^1\./.test(spawnSync('docker-compose', ['version', '--short']).stdout as any)
const NEEDS_COMPOSE =
  isComposeOld && !process.env.CI ? { skip: 'docker-compose is too old' } : requirePrograms('docker-compose')

function startEntryScript(t, env, ...args) {
  const child = spawn(process.execPath, [resolveProjectPath('docker/start.mjs'), ...args], {
    env: { EMEND_HOST: '127.0.0.1', EMEND_PORT: '0', ...env },
  })
  const run: any = { child, output: '', exited: once(child, 'close').then(([code]) => code) }
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => Object.assign(run, { output: run.output + text }))
  run.waitForOutput = async (pattern) => (await waitUntil(() => pattern.exec(run.output), String(pattern)))[1]
  run.waitForGateway = async () => ({
    url: await run.waitForOutput(/(?:serving at|and Responses:) (http:[\d./:]+)\/v1/),
  })
  t.teardown(() => child.kill('SIGKILL'))
  return run
}

t.test('with empty variables it runs the demo, with traffic and a canary, until SIGTERM', async (t) => {
  const run = startEntryScript(t, { EMEND_UPSTREAM: '', EMEND_CONFIG: '', EMEND_ADMIN_KEY: '' })
  const gateway = await run.waitForGateway()
  const before = await readMetric(gateway, 'emend_requests_total')
  await waitUntil(async () => (await readMetric(gateway, 'emend_requests_total')) > before, 'traffic')

  const canary = startEntryScript(t, { EMEND_URL: `${gateway.url}/v1`, EMEND_UPSTREAM: '', CANARY_SUITE: '' }, 'canary')
  const url = await canary.waitForOutput(/(http:\S+)\/metrics/)
  t.ok((await waitUntil(() => readMetric({ url }, 'emend_canary_score', { suite: 'demo' }), 'a score')) >= 9)
  for (const { child, exited } of [canary, run]) {
    child.kill('SIGTERM')
    t.equal(await exited, 0)
  }
})

t.test("one variable serves a real upstream, with the client's key and no traffic of its own", async (t) => {
  const model = await startModel(t, ['{"seats": "2"}'])
  const run = startEntryScript(t, {
    EMEND_UPSTREAM: model.url,
    EMEND_UPSTREAM_KEY: '',
    EMEND_API_KEY: '',
    EMEND_ADMIN_KEY: '',
  })
  const gateway = await run.waitForGateway()
  t.equal((await callGateway(gateway, SEATS_REQUEST, { headers: { authorization: 'Bearer mine' } })).outcome, 'fixed')
  t.match(model.requests, { length: 1, 0: { headers: { authorization: 'Bearer mine' } } })
  t.match(run.output, /key for \/inspect.*: [\w-]{24} /)
})

t.test('"localhost" means the machine that EMEND_LOCALHOST names', async (t) => {
  const cases = [
    ['http://localhost:11434/v1', 'host.docker.internal', 'http://host.docker.internal:11434/v1'],
    ['http://[::1]:8000/v1', 'host.docker.internal', 'http://host.docker.internal:8000/v1'],
    ['http://localhost.example:8000/v1', 'host.docker.internal', 'http://localhost.example:8000/v1'],
    ['http://localhost:11434/v1', '', 'http://localhost:11434/v1'],
  ]
  for (const [EMEND_UPSTREAM, EMEND_LOCALHOST, expected] of cases)
    t.equal(
      await startEntryScript(t, { EMEND_UPSTREAM, EMEND_LOCALHOST }).waitForOutput(/"upstreams":\["(.+?)"/),
      expected,
    )
})

t.test("a provider's key needs a client's key", async (t) => {
  const model = await startModel(t, ['{"seats": 2}'])
  const env = { EMEND_UPSTREAM: model.url, EMEND_UPSTREAM_KEY: 'provider-secret', EMEND_ADMIN_KEY: 'admin-secret' }
  const rejected = startEntryScript(t, { ...env, EMEND_API_KEY: '' })
  t.equal(await rejected.exited, 2)
  t.match(rejected.output, 'Set EMEND_API_KEY')

  const run = startEntryScript(t, { ...env, EMEND_API_KEY: 'client-secret' })
  const gateway = await run.waitForGateway()
  t.equal((await callGateway(gateway, SEATS_REQUEST)).status, 401)
  t.equal(
    (await callGateway(gateway, SEATS_REQUEST, { headers: { authorization: 'Bearer client-secret' } })).status,
    200,
  )
  t.match(model.requests, { length: 1, 0: { headers: { authorization: 'Bearer provider-secret' } } })
  t.notMatch(run.output, '-secret')
})

t.test('other arguments go to emend, and a canary without a suite exits', async (t) => {
  const check = startEntryScript(
    t,
    { EMEND_UPSTREAM: 'http://127.0.0.1:1/v1' },
    'check',
    resolveProjectPath('docker/emend.yaml'),
  )
  t.equal(await check.exited, 0)
  t.match(check.output, 'is valid')
  const canary = startEntryScript(t, { EMEND_UPSTREAM: 'http://127.0.0.1:1/v1', CANARY_SUITE: '' }, 'canary')
  t.equal(await canary.exited, 0)
  t.match(canary.output, 'No canary runs')
})

t.test('no image is older than its minimum version', async (t) => {
  // Node.js: the JSON.parse defect. Redis: CVE-2025-62507 and later security fixes. Grafana: a supported release.
  const minimumVersions = { node: '24.24.0', redis: '8.2.11', 'grafana/grafana': '13.4.0' }
  const text = readProjectFile('Dockerfile') + readProjectFile('docker-compose.yml')
  for (const [image, minimum] of Object.entries(minimumVersions)) {
    const versions = Array.from(
      text.matchAll(new RegExp(`(?:FROM|image:) ${image}:([\\d.]*)`, 'g')),
      (match) => match[1],
    )
    const isCurrent = (version) => version.localeCompare(minimum, 'en', { numeric: true }) >= 0
    t.ok(versions.length > 0 && versions.every(isCurrent), `${image}: ${versions} is at least ${minimum}`)
  }
})

t.test('images are pinned, ports are on loopback, and no secret has a default', async (t) => {
  for (const [name, { image, ports = [], environment = {} }] of Object.entries(
    readYaml('docker-compose.yml').services,
  ) as any) {
    if (image) t.match(image, /:v?\d+\.\d+\.\d+/, `${name}'s image`)
    for (const port of ports) t.match(port, /^127\.0\.0\.1:/, `${name}'s port`)
    for (const [key, value] of Object.entries(environment))
      if (/KEY$|PASSWORD|SECRET|TOKEN/.test(key)) t.equal(value, `\${${key}:-}`, key)
  }
  t.notMatch(readProjectFile('.env.example'), /(KEY|PASSWORD)=./)
})

t.test('Prometheus targets match the service ports, and Grafana matches the scrape interval', async (t) => {
  const { emend, canary } = readYaml('docker-compose.yml').services
  const { global, scrape_configs } = readYaml('docker/prometheus/prometheus.yml')
  t.same(
    scrape_configs.flatMap((job) => job.static_configs[0].targets),
    [`emend:${emend.environment.EMEND_PORT}`, `canary:${canary.environment.EMEND_PORT}`],
  )
  const [source] = readYaml('docker/grafana/provisioning/datasources/prometheus.yml').datasources
  t.equal(source.jsonData.timeInterval, global.scrape_interval)
})

t.test('compose accepts the file, and passes on the variables of .env', NEEDS_COMPOSE, async (t) => {
  const EMEND_UPSTREAM = 'http://localhost:11434/v1'
  const cwd = createTempDirectory(t, {
    'docker-compose.yml': readProjectFile('docker-compose.yml'),
    '.env': `${readProjectFile('.env.example').replace('EMEND_UPSTREAM=', `$&${EMEND_UPSTREAM}`)}OWN=1\nEMEND_PORT=1\n`,
  })
  const { stdout, stderr } = spawnSync('docker-compose', ['config', '--format', 'json'], {
    cwd,
    env: { PATH: process.env.PATH },
    encoding: 'utf8',
  })
  t.equal(stderr, '')
  const { emend, canary } = JSON.parse(stdout).services
  t.has(emend.environment, { EMEND_UPSTREAM, OWN: '1', EMEND_PORT: '8787', REDIS_URL: 'redis://redis:6379' })
  t.has(canary.environment, { EMEND_UPSTREAM })
})

t.test('hadolint accepts the Dockerfile', requirePrograms('hadolint'), async (t) => {
  t.has(spawnSync('hadolint', [resolveProjectPath('Dockerfile')], { encoding: 'utf8' }), { status: 0, stdout: '' })
})
