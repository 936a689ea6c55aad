import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { API_MODES, buildUserRequest, callGateway, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { createTempDirectory, readMetric, spawnEmend, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const check = { name: 'own', module: './own.mjs' }
const startModuleRoute = (t, source, overrides?) =>
  startRoute(t, { model }, { ladder: [{ reasks: 1 }], checks: [{ ...check, ...overrides }] }, {}, { 'own.mjs': source })

await t.test('a module receives the response and the conversation, on both APIs', async (t) => {
  const gateway = await startModuleRoute(
    t,
    'export default async (input) => ({ pass: false, feedback: JSON.stringify(input) })',
  )
  const tool_calls = [{ name: 'forecast', arguments: { city: 'Bergen' } }]
  const input = JSON.stringify({ text: '[1]', json: [1], tool_calls, messages: WEATHER_REQUEST.messages })
  for (const mode of API_MODES) {
    model.setScript([{ text: '[1]', ...VALID_CALL }])
    const { error } = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.equal(error.violations[0].message, `The check "own" is not met. ${input}`, mode.name)
  }
})

await t.test('a module cannot change the response', async (t) => {
  const gateway = await startModuleRoute(
    t,
    'export default (input) => { input.tool_calls[0].arguments.city = input.messages[0].content = "Oslo"; return { pass: true } }',
  )
  model.setScript([{ calls: [{ name: 'Forecast', args: { city: 'Bergen' } }] }])
  t.equal((await callGateway(gateway, WEATHER_REQUEST)).calls[0].text, '{"city":"Bergen"}')
})

const SCRIPTED_MODULE = `export default ({ text }) => ({
  fine: () => ({ pass: true }),
  throws() { throw new Error('no cast list') },
  rejects: () => Promise.reject(new Error('no cast list')),
  truthy: () => ({ pass: 'false' }),
  bare: () => true,
  nothing() {},
  exits: () => process.exit(3),
  crashes: () => new Promise(() => setTimeout(() => { throw new Error('later') })),
  waits: () => new Promise(() => {}),
  spins() { for (;;); },
})[text]()`

await t.test('a failing module never passes a response, and recovers afterwards', async (t) => {
  const gateway = await startModuleRoute(t, SCRIPTED_MODULE, { timeout_ms: 1500 })
  for (const [text, message] of [
    ['throws', /threw: no cast list/],
    ['rejects', /threw: no cast list/],
    ['truthy', /must return/],
    ['bare', /must return/],
    ['nothing', /must return/],
    ['exits', /exited with code 3/],
    ['crashes', /stopped: later/],
    ['waits', /within 1500 ms/],
    ['spins', /within 1500 ms/],
  ] as any[]) {
    model.setScript([text])
    const { status, error } = await callGateway(gateway, buildUserRequest('Go'))
    t.match({ status, ...error }, { status: 502, code: 'check_unavailable', message }, text)
    t.equal(model.requests.length, 1)
  }
  model.setScript(['fine'])
  t.equal((await callGateway(gateway, buildUserRequest('Go'))).outcome, 'passed')
  t.equal(await readMetric(gateway, 'emend_checks_total', { result: 'error' }), 9)

  model.setScript(['throws'])
  const response = await callGateway(
    await startModuleRoute(t, SCRIPTED_MODULE, { level: 'suggest' }),
    buildUserRequest('Go'),
  )
  t.same([response.outcome, response.headers['x-emend-warnings'], model.requests.length], ['passed', 'own', 1])
})

await t.test('a module that loops after the client disconnects is replaced before the next request', async (t) => {
  const gateway = await startModuleRoute(t, SCRIPTED_MODULE, { timeout_ms: 1000 })
  const abortController = new AbortController()
  model.setScript(['spins'])
  const pendingResponse = callGateway(gateway, buildUserRequest('Go'), { signal: abortController.signal })
  await waitUntil(() => gateway.gateway.activeRequests.contexts[0]?.record.attempts[0]?.response)
  abortController.abort()
  await t.rejects(pendingResponse)
  await waitUntil(() => readMetric(gateway, 'emend_requests_total', { outcome: 'cancelled' }))
  model.setScript(['fine'])
  t.equal((await callGateway(gateway, buildUserRequest('Go'))).outcome, 'passed')
})

await t.test('an invalid module file is a startup error', async (t) => {
  await t.rejects(
    startModuleRoute(t, 'export const check = 1'),
    /checks\[0\]\.module: .*default export must be a function/,
  )
  await t.rejects(startModuleRoute(t, 'export default ('), /cannot be loaded: Unexpected end/)
  await t.rejects(startModuleRoute(t, '', { module: './absent.mjs' }), /there is no file .*absent\.mjs/)
})

await t.test('SIGHUP reads a module and its imports again', async (t) => {
  const directory = createTempDirectory(t, {
    'emend.yaml': { upstreams: { model: { url: model.url } }, routes: [{ name: 'default', checks: [check] }] },
    'own.mjs': "import { pass } from './list.mjs'\nexport default () => ({ pass })",
    'list.mjs': 'export const pass = true',
  })
  const config = join(directory, 'emend.yaml')
  t.equal((await spawnEmend(t, ['check', config]).exited).code, 0, 'a thread does not keep `emend check` alive')
  const emendProcess = spawnEmend(t, ['serve', '--config', config, '--port', '0'])
  const gateway = { url: await emendProcess.waitUntilListening() }
  model.setScript(['Fine.'])
  t.equal((await callGateway(gateway, buildUserRequest('Go'))).outcome, 'passed')
  for (const [source, result] of [
    ['export const pass = false', 'ok'],
    ['export const', 'error'],
  ]) {
    writeFileSync(join(directory, 'list.mjs'), source)
    emendProcess.child.kill('SIGHUP')
    await waitUntil(() => readMetric(gateway, 'emend_config_reloads_total', { result }))
    t.equal((await callGateway(gateway, buildUserRequest('Go'))).outcome, 'failed')
  }
})
