import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { loadConfig } from '../../../src/app/config/config.js'
import { buildEditorSchema } from '../../../src/app/config/document.js'
import { configSchema } from '../../../src/app/config/schema.js'
import { buildUserRequest, callGateway } from '../../support/client.js'
import { createTempDirectory, spawnEmend } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const UPSTREAM = 'upstreams:\n  local: { url: "http://localhost:1/v1" }\n'
const buildRouteYaml = (lines) => `${UPSTREAM}routes:\n  - name: r\n    ${lines}\n`
const formatVariable = (expression) => `\${${expression}}`
const loadConfigText = (t, text, overrides?, files?) =>
  loadConfig({ config: join(createTempDirectory(t, { ...files, 'emend.yaml': text }), 'emend.yaml'), ...overrides })

t.test('a configuration error is reported with its line and cause', async (t) => {
  for (const [text, expected] of [
    [buildRouteYaml('comands: { allow: [x] }'), /line 5: routes\[0\]\.comands: unknown key.*"commands"/],
    [buildRouteYaml('ladder:\n      - { Reasks: 1 }'), /line 6: .*"reasks"/],
    [buildRouteYaml('ladder: [{ upstream: cloud }]'), /line 5: .*upstream: is not one of the upstreams: local/],
    [buildRouteYaml('mode: watch'), /line 5: routes\[0\]\.mode: .*"enforce"\|"observe"/],
    [buildRouteYaml('fixes: { disable: [fences] }'), /line 5: .*code_fence/],
    [buildRouteYaml('schema: ./absent.json'), /line 5: .*cannot read .*absent\.json/],
    [buildRouteYaml('schema: { $ref: "#/nowhere" }'), /line 5: .*cannot be compiled/],
    [
      buildRouteYaml('schema: { items: { requird: [a] } }'),
      /line 5: .*schema: unknown keyword "requird" at #\/items.*"required"/,
    ],
    [
      buildRouteYaml('commands: { allow: [a], inputs: { a: { maximun: 1 } } }'),
      /inputs\.a: unknown keyword "maximun".*"maximum"/,
    ],
    [buildRouteYaml('commands: { allow: [a], inputs: { b: {} } }'), /inputs\.b: is not one of the commands/],
    [buildRouteYaml('commands: { allow: [a], name_at: name }'), /must be a JSON Pointer/],
    [`${buildRouteYaml('learn: true')}  - name: r\n`, /line 6: .*is used twice/],
    ['upstreams:\n  a: { url: "localhost:11434" }', /line 2: .*starts with http/],
    [`${UPSTREAM}  2: { url: "http://localhost:2/v1" }`, /line 3: .*only digits/],
    ['routes: []', /upstreams: is required/],
    ['routes: [', /line 1: /],
    [
      `${UPSTREAM}redis: ${formatVariable('EMEND_TEST_UNSET')}`,
      /line 3: the environment variable EMEND_TEST_UNSET is not set/,
    ],
    [`upstreams:\n  a: { url: ${formatVariable('HOME')} }`, /put a variable in quotes/],
  ] as any[])
    await t.rejects(loadConfigText(t, text), expected)
})

t.test('variables fill values, and cannot change the structure', async (t) => {
  Object.assign(process.env, { EMEND_TEST_KEY: '123: [#x', EMEND_TEST_PORT: '9100' })
  const { server, apiKeys, redisUrl } = await loadConfigText(
    t,
    `${UPSTREAM}redis: ${formatVariable('EMEND_TEST_UNSET:-')}\nserver:\n  port: ${formatVariable('EMEND_TEST_PORT')}\n` +
      `  api_keys:\n    - ${formatVariable('EMEND_TEST_KEY')}\n    - ${formatVariable('EMEND_TEST_UNSET:-spare')}\n    - $${formatVariable('AS_WRITTEN')}`,
  )
  t.same(
    [server.port, apiKeys.map(({ key }) => key), redisUrl],
    [9100, ['123: [#x', 'spare', formatVariable('AS_WRITTEN')], undefined],
  )
})

t.test('a file saved on Windows reads like any other', async (t) => {
  const toWindowsText = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`
  const { routes } = await loadConfigText(
    t,
    toWindowsText(buildRouteYaml('schema: s.json')),
    {},
    { 's.json': toWindowsText('{\n\t"type": "array"\n}') },
  )
  t.same(routes[0].rules.schema.source, { type: 'array' })
})

t.test('UTF-16 is read, and an encoding that would need a guess is rejected', async (t) => {
  const text = buildRouteYaml('commands: { allow: [café] }')
  const { routes } = await loadConfigText(t, Buffer.from(`\ufeff${text}`, 'utf16le'))
  t.same(routes[0].settings.commands.allow, ['café'])
  await t.rejects(loadConfigText(t, Buffer.from(text, 'latin1')), /line 5: the text is not UTF-8\. Save/)
})

t.test('flags override the file', async (t) => {
  const text = 'server: { port: 1 }\nupstreams:\n  a: { url: "https://one.example/v1", api_key: secret }'
  const overrides = { upstream: 'http://localhost:2/v1', port: 2, escalateTo: 'large', onFailure: 'return_last' }
  const { server, defaultRoute, hasUpstreamKey } = await loadConfigText(t, text, overrides)
  t.same(
    defaultRoute.modelTargets.map(({ upstream, model }) => [upstream.displayUrl, model]),
    [
      [overrides.upstream, undefined],
      [overrides.upstream, 'large'],
    ],
  )
  t.same([server.port, defaultRoute.settings.on_failure], [2, 'return_last'])
  t.notOk(hasUpstreamKey, 'api_key is dropped when --upstream names another server')
})

t.test('an upstream key on a non-loopback host requires api_keys', async (t) => {
  const text = 'upstreams:\n  a: { url: "https://one.example/v1", api_key: secret }\n'
  await t.rejects(loadConfigText(t, text, { host: '0.0.0.0' }), /api_keys/)
  await t.rejects(loadConfigText(t, `${text}server: { api_keys: [""] }`, { host: '0.0.0.0' }), /api_keys/)
  await t.resolves(loadConfigText(t, `${text}server: { api_keys: [door] }`, { host: '0.0.0.0' }))
})

t.test('model patterns', async (t) => {
  const [{ matchesModel }] = (
    await loadConfigText(t, buildRouteYaml('match: { model: ["mac*", "*:4b", "a*b*a", "gpt-4.1"] }'))
  ).routes
  const models = ['mac', 'macbeth', 'imac', 'qwen3:4b', 'aba', 'ab', 'a', 'gpt-4.1', 'gpt-401']
  t.same(models.filter(matchesModel), ['mac', 'macbeth', 'qwen3:4b', 'aba', 'gpt-4.1'])
})

t.test('the examples load, and the editor schema is current', async (t) => {
  const directory = join(import.meta.dirname, '../../../config')
  process.env.OPENAI_API_KEY = 'placeholder'
  for (const name of readdirSync(directory).filter((fileName) => fileName.endsWith('.yaml')))
    await t.resolves(loadConfig({ config: join(directory, name) }), name)
  const committed = JSON.parse(readFileSync(join(directory, 'emend.schema.json'), 'utf8'))
  t.same(committed, buildEditorSchema(configSchema), 'run node scripts/editor-schema.mjs')
})

t.test('a password in a URL may contain an unencoded percent sign', async (t) => {
  const { upstreams } = await loadConfigText(t, 'upstreams:\n  a: { url: "http://me:50%off@localhost:1/v1" }')
  t.same(upstreams[0].secrets, [btoa('me:50%off')])
})

t.test("a route's schema keeps its 64-bit integers, wherever it is written", async (t) => {
  const [ID, NEIGHBOUR] = ['9007199254740993', '9007199254740992']
  const files = { 's.json': `{"enum": [${ID}]}`, 's.yaml': `minimum: ${ID}\nmaximum: +${ID}` }
  const model = await startModel(t)
  for (const schema of ['s.json', 's.yaml', `{ const: ${ID} }`, '{ <<: { const: 0x20000000000001 } }']) {
    const text = buildRouteYaml(`schema: ${schema}`)
    const directory = createTempDirectory(t, { ...files, 'emend.yaml': text })
    const emendProcess = spawnEmend(t, ['serve', '--config', 'emend.yaml', '--upstream', model.url, '--port', '0'], {
      cwd: directory,
    })
    model.setScript([NEIGHBOUR, ID])
    const response = await callGateway(
      { url: await emendProcess.waitUntilListening() },
      buildUserRequest('Which id?'),
      {
        base: '/routes/r/v1',
      },
    )
    t.same([response.outcome, response.text], ['reasked', ID], schema)
    t.match(
      model.requests[1]?.body.messages.at(-1).content,
      new RegExp(`JSON schema: .*${ID}`),
      'the feedback keeps them too',
    )
  }
})
