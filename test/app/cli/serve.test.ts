import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { buildUserRequest, callGateway, SEATS_REQUEST, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { createTempDirectory, readMetric, spawnEmend, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const upstreams = { local: { url: model.url } }

async function spawnGateway(t, settings?) {
  const config = join(createTempDirectory(t, { 'emend.yaml': { upstreams, ...settings } }), 'emend.yaml')
  const run = spawnEmend(t, ['serve', '--config', config, '--port', '0'])
  return { run, config, url: await run.waitUntilListening() }
}

t.test('a usage error exits 2 and prints its cause', async (t) => {
  const cwd = createTempDirectory(t, { 'bad.yaml': 'upstream: {}' })
  const cases = [
    [['serve'], /--upstream URL/],
    [['serve', '--upstream', 'localhost:11434'], /Use a URL such as/],
    [['serve', '--upstream', model.url, '--port', new URL(model.url).port], /port is in use/],
    [['sevre'], /Unknown command "sevre"/],
    [['check', 'bad.yaml'], /line 1: upstream: unknown key.*"upstreams"/],
  ]
  for (const [args, stderr] of cases) t.match(await spawnEmend(t, args, { cwd }).exited, { code: 2, stderr })
})

t.test('check prints the routes and no key', async (t) => {
  const settings = {
    upstreams: { a: { url: model.url, api_key: 'upstream-secret' } },
    routes: [{ name: 'play', commands: { allow: ['narrate'] } }],
  }
  const { code, stdout } = await spawnEmend(t, ['check', 'e.json'], {
    cwd: createTempDirectory(t, { 'e.json': settings }),
  }).exited
  t.equal(code, 0)
  t.match(stdout, /route play\n.*commands +narrate.*route default/s)
  t.notMatch(stdout, /upstream-secret/)
})

t.test('with no command, emend reads environment variables, and flags override them', async (t) => {
  model.setScript((body) => (body.model === 'large' ? '{"seats": 1}' : 'No.'))
  const env = { EMEND_UPSTREAM: model.url, EMEND_ESCALATE_TO: 'medium', EMEND_PORT: '0', EMEND_CONFIG: '' }
  const url = await spawnEmend(t, ['--escalate-to', 'large'], { env }).waitUntilListening()
  t.equal((await callGateway({ url }, SEATS_REQUEST)).outcome, 'escalated')
})

t.test('SIGHUP loads a valid configuration and keeps it when the next is invalid', async (t) => {
  const gateway = await spawnGateway(t)
  model.setScript(['Prose.'])
  for (const [text, result] of [
    [JSON.stringify({ upstreams, routes: [{ name: 'default', schema: { type: 'array' } }] }), 'ok'],
    ['routes: [', 'error'],
  ]) {
    writeFileSync(gateway.config, text)
    gateway.run.child.kill('SIGHUP')
    await waitUntil(() => readMetric(gateway, 'emend_config_reloads_total', { result }))
    t.equal((await callGateway(gateway, buildUserRequest('Go'))).outcome, 'failed')
  }
})

t.test('a reload keeps an open circuit breaker', async (t) => {
  const gateway = await spawnGateway(t)
  model.setScript([{ status: 503, body: '{"error":{"message":"Busy."}}' }])
  for (let count = 0; count < 5; count++) await callGateway(gateway, buildUserRequest('Go'))
  gateway.run.child.kill('SIGHUP')
  await waitUntil(() => readMetric(gateway, 'emend_config_reloads_total', { result: 'ok' }))
  t.match(await (await fetch(`${gateway.url}/metrics`)).text(), /^emend_upstream_up\{.*\} 0$/m)
})

t.test('SIGTERM fails readiness first, lets a stream finish, and exits 0', async (t) => {
  const gateway = await spawnGateway(t, { server: { unready_ms: 1500 } })
  model.setScript([{ text: 'word '.repeat(40), ...VALID_CALL, deltaDelayMs: 50 }, 'Still here.'])
  const streamed = callGateway(gateway, WEATHER_REQUEST, { stream: true })
  await waitUntil(() => model.requests.length)
  gateway.run.child.kill('SIGTERM')
  await waitUntil(async () => (await fetch(`${gateway.url}/readyz`)).status === 503)
  t.equal((await callGateway(gateway, buildUserRequest('Hi'))).text, 'Still here.')
  t.equal((await streamed).calls[0].name, 'forecast')
  const { code, stdout } = await gateway.run.exited
  t.same([code, stdout.match(/"msg":"request"/g).length], [0, 2])
})

t.test('SIGTERM exits although stdout is closed', async (t) => {
  const gateway = await spawnGateway(t, { server: { drain_ms: 0 } })
  model.setScript([{ text: 'Never sent.', delayMs: 60_000 }])
  const pendingResponse = callGateway(gateway, buildUserRequest('Hi'))
  await waitUntil(() => model.requests.length)
  gateway.run.child.stdout.destroy()
  gateway.run.child.kill('SIGTERM')
  t.equal((await pendingResponse).error.code, 'shutting_down')
  t.equal((await gateway.run.exited).code, 0)
})

t.test('after drain_ms, a running stream ends with an error', async (t) => {
  const gateway = await spawnGateway(t, { server: { drain_ms: 200 } })
  model.setScript([{ text: 'word '.repeat(1000), deltaDelayMs: 50 }])
  const streamed = callGateway(gateway, WEATHER_REQUEST, { stream: true })
  await waitUntil(() => model.requests.length)
  gateway.run.child.kill('SIGTERM')
  t.equal((await streamed).error.code, 'shutting_down')
  t.equal((await gateway.run.exited).code, 0)
})
