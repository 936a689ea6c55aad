import t from 'tap'
import { request as rawRequest } from 'undici'
import { buildUserRequest, callGateway, INVALID_CALL, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { fetchInspectorApi, sendGet } from '../inspector/support.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const ladder = [{ upstream: 'primary', reasks: 0 }, { upstream: 'secondary' }]
const withApiKey = (model, api_key) => ({ ...model, settings: { api_key } })
const headers = {
  authorization: 'Bearer caller-secret',
  'openai-organization': 'org-secret',
  'x-team': 'blue',
  cookie: 'a=secret',
}
t.beforeEach(() => {
  primary.setScript([INVALID_CALL])
  secondary.setScript([VALID_CALL])
})

t.test("the client's key is sent only to the primary upstream", async (t) => {
  await callGateway(await startRoute(t, { primary, secondary }, { ladder }), WEATHER_REQUEST, { headers })
  t.match(primary.requests[0].headers, { ...headers, cookie: undefined })
  t.notMatch(JSON.stringify(secondary.requests[0].headers), /secret|blue/)
})

t.test('with api_keys, the client key is not forwarded', async (t) => {
  const gateway = await startRoute(
    t,
    { primary, secondary: withApiKey(secondary, 'secondary-key') },
    { ladder },
    { server: { api_keys: ['caller-secret'] } },
  )
  for (const rejected of [{}, { authorization: 'Bearer wrong' }])
    t.equal((await callGateway(gateway, WEATHER_REQUEST, { headers: rejected })).status, 401)
  for (const accepted of [headers, { 'api-key': 'caller-secret' }])
    t.equal((await callGateway(gateway, WEATHER_REQUEST, { headers: accepted })).outcome, 'escalated')
  t.notMatch(JSON.stringify(primary.requests.map((item) => item.headers)), /secret/)
  t.equal(secondary.requests[0].headers.authorization, 'Bearer secondary-key')
})

t.test('keys and prompts are absent from errors, logs and metrics', async (t) => {
  const gateway = await startRoute(t, { primary: withApiKey(primary, 'held-secret') })
  primary.setScript([{ status: 401, body: '{"error": {"message": "Incorrect key held-secret for private-words"}}' }])
  const result = await callGateway(gateway, buildUserRequest('private-words'), { headers })
  t.equal(result.error.message, 'Incorrect key [key] for private-words')
  primary.setScript([{ calls: [{ name: 'forecast', args: { 'private-words': 1 } }] }])
  await callGateway(gateway, WEATHER_REQUEST, { headers })
  t.match(gateway.logs, [
    { outcome: 'error', status: 401 },
    { outcome: 'failed', attempts: 3, model: 'small' },
  ])
  t.notMatch(JSON.stringify(gateway.logs) + (await (await fetch(`${gateway.url}/metrics`)).text()), /secret|private/)
})

t.test('a configured key is used only for inference paths', async (t) => {
  const gateway = await startRoute(t, { primary: withApiKey(primary, 'held-secret') })
  primary.setScript([{ body: '{}' }])
  const getStatus = async (method, path) => (await fetch(gateway.url + path, { method })).status
  for (const [method, path] of [
    ['GET', '/v1/models'],
    ['POST', '/v1/embeddings'],
    ['GET', '/v1/responses/resp_1'],
  ])
    t.equal(await getStatus(method, path), 200, path)
  for (const [method, path] of [
    ['GET', '/v1/files'],
    ['GET', '/v1/chat/completions'],
    ['DELETE', '/v1/models/mine'],
    ['GET', '/v1/models/..%2Ffiles'],
  ])
    t.ok([403, 404].includes(await getStatus(method, path)), path)
  t.equal(primary.requests.length, 3)
})

t.test('a web page cannot use a configured key', async (t) => {
  const page = 'http://localhost:3000'
  const gateway = await startRoute(
    t,
    { primary: withApiKey(primary, 'held-secret') },
    {},
    { server: { allowed_origins: [page] } },
  )
  primary.setScript(['Hello.'])
  const sendRequest = async (headers, method = 'POST') => {
    const response = await rawRequest(`${gateway.url}/v1/chat/completions`, {
      method,
      headers,
      body: JSON.stringify(buildUserRequest('Hi')),
    })
    await response.body.dump()
    return [response.statusCode, response.headers['access-control-allow-origin']]
  }
  for (const headers of [
    { origin: 'https://page.example' },
    { origin: 'null' },
    { host: 'page.example' },
    { 'sec-fetch-site': 'cross-site' },
  ])
    t.same(await sendRequest(headers), [403, undefined])
  t.equal(primary.requests.length, 0)
  t.same(
    [await sendRequest({ origin: page }, 'OPTIONS'), await sendRequest({ origin: page }), await sendRequest({})],
    [
      [204, page],
      [200, page],
      [200, undefined],
    ],
  )
})

t.test("a non-JSON response is quoted without the client's key", async (t) => {
  primary.setScript([{ body: '<p>Unknown key caller-secret</p>' }])
  const { error } = await callGateway(await startRoute(t, { primary }, {}), WEATHER_REQUEST, { headers })
  t.match(error.message, 'Unknown key [key]')
})

t.test('a configured key is redacted from an upstream error, with any JSON escaping and length', async (t) => {
  const token = `eyJ${'a1'.repeat(400)}.private-signature`
  for (const [key, quoted] of [
    ['private/held+key=', String.raw`private\/held\u002Bkey=`],
    [token, token],
  ]) {
    const gateway = await startRoute(t, { primary: withApiKey(primary, key) }, { capture: true })
    primary.setScript([{ status: 401, body: `{"error": {"message": "Incorrect key ${quoted}."}}` }])
    t.equal((await callGateway(gateway, buildUserRequest('Hi'))).error.message, 'Incorrect key [key].')
    t.equal((await (await fetch(`${gateway.url}/v1/models`)).json()).error.message, 'Incorrect key [key].')
    await callGateway(gateway, buildUserRequest(`My key is ${quoted}.`))
    const { requests } = await fetchInspectorApi(gateway, 'requests')
    t.notMatch(JSON.stringify(await fetchInspectorApi(gateway, `requests/${requests.at(-1).id}`)), /private/)
  }
})

t.test('headers listed in Connection are not forwarded', async (t) => {
  const gateway = await startRoute(t, { primary })
  primary.setScript([{ body: '{}' }])
  await sendGet(gateway, '/v1/models', { connection: 'X-One , x-two', 'x-one': 'a', 'x-two': 'b', 'x-three': 'c' })
  t.same(
    Object.keys(primary.requests[0].headers).filter((name) => name.startsWith('x-')),
    ['x-three'],
  )
})
