import t from 'tap'
import { buildUserRequest, INVALID_CALL, postJson, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startGateway, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const otherModel = await startModel(t)

t.test('routes are selected by path, then by model, and validate every path variant', async (t) => {
  const rules = { schema: { type: 'array' } }
  const routes = [
    { name: 'matched', match: { model: 'mac*' }, ...rules },
    { name: 'by-path', ...rules },
  ]
  const { url } = await startGateway(t, { upstreams: { model: { url: model.url } }, routes })
  model.setScript(['Prose.'])
  for (const [path, name, status, fields] of [
    ['/v1/chat/completions', 'small', 200],
    ['/v1/chat/completions', 'macbeth', 400],
    ['/routes/by-path/v1/chat/completions', 'small', 400],
    ['/routes/by-path/responses', 'small', 400],
    ['/routes/absent/v1/chat/completions', 'small', 404],
    ['/chat/completions/', 'macbeth', 400],
    ['/V1//Chat%2Fcompletions?x=1', 'macbeth', 400],
    ['/openai/deployments/macbeth/chat/completions', 'small', 400],
    ['/v1/completions', 'macbeth', 400],
    ['/v1/completions', 'small', 200],
    ['/v1/embeddings', 'macbeth', 200],
    ['/v1/responses', 'macbeth', 400, { background: true }],
    ['/v1/responses', 'small', 200, { background: true }],
  ])
    t.equal(
      (await postJson(url + path, { model: name, ...buildUserRequest('Go'), ...(fields as any) })).status,
      status,
      `${path} ${name}`,
    )
})

t.test('other paths are relayed in both directions', async (t) => {
  const { url } = await startRoute(t, { model })
  model.setScript([{ status: 201, body: 'stored', headers: { 'content-type': 'text/plain', 'x-request-id': 'r1' } }])
  const form = new FormData()
  form.set('file', new Blob(['x'.repeat(300_000)]))
  const response = await fetch(`${url}/v1/files?purpose=batch`, { method: 'POST', body: form })
  t.same([response.status, response.headers.get('x-request-id'), await response.text()], [201, 'r1', 'stored'])
  t.match(model.requests[0], { url: '/v1/files?purpose=batch', headers: { 'content-type': /^multipart.*boundary/ } })
  t.ok(model.requests[0].raw.includes('x'.repeat(300_000)))
})

t.test('Azure paths', async (t) => {
  const classic = '/openai/deployments/small/chat/completions?api-version=2024-10-21'
  const getUpstreamRequest = async (upstreams, route, path, body: any = WEATHER_REQUEST) => {
    model.setScript([INVALID_CALL, VALID_CALL])
    otherModel.setScript([VALID_CALL])
    await postJson((await startRoute(t, upstreams, route)).url + path, body, { headers: { 'api-key': 'mine' } })
    return [...model.requests, ...otherModel.requests]
  }
  const ladder = [{ reasks: 0 }, { model: 'large' }]
  t.match(await getUpstreamRequest({ azure: { url: model.origin } }, { ladder }, classic), [
    { url: classic, headers: { 'api-key': 'mine' }, raw: JSON.stringify(WEATHER_REQUEST) },
    { url: classic.replace('small', 'large') },
  ])
  for (const path of ['/openai/responses?api-version=2025-04-01-preview', '/openai/v1/chat/completions'])
    t.equal((await getUpstreamRequest({ azure: { url: model.origin } }, {}, path, buildUserRequest('Hi')))[0].url, path)

  const [plain] = await getUpstreamRequest({ model }, {}, classic)
  t.match(plain, {
    url: /^\/v1\/chat\/completions/,
    body: { model: 'small' },
    headers: { authorization: 'Bearer mine' },
  })

  const azure = { url: `${otherModel.origin}?api-version=2024-10-21`, settings: { profile: 'azure', api_key: 'held' } }
  const [, escalation] = await getUpstreamRequest(
    { model, azure },
    { ladder: [{ reasks: 0 }, { upstream: 'azure', model: 'large' }] },
    '/v1/chat/completions',
  )
  t.match(escalation, {
    url: classic.replace('small', 'large'),
    headers: { 'api-key': 'held', authorization: undefined },
  })
})
