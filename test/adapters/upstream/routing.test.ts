import t from 'tap'
import { PROTOCOLS } from '../../../src/adapters/protocols/protocols.js'
import { CAPABILITY_TTL_MS, UpstreamCapabilities } from '../../../src/adapters/upstream/capabilities.js'
import { selectApi } from '../../../src/adapters/upstream/select-api.js'
import { createUpstreamConfig } from '../../../src/adapters/upstream/upstream-config.js'
import { UpstreamRegistry } from '../../../src/adapters/upstream/upstream-registry.js'
import { compileConfig } from '../../../src/app/config/config.js'
import { FLAGS_SOURCE } from '../../../src/app/config/document.js'
import { RawJson } from '../../../src/core/json/raw.js'
import {
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  postJson,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const NOT_FOUND = { status: 404, body: '404 page not found' }
const GREETING = buildUserRequest('Hello')
const MESSAGES_BODY = { model: 'small', max_tokens: 100, ...GREETING }
const LLAMA_CPP_HEADERS = { server: 'llama.cpp' }
const NAMESPACE_TOOL = { type: 'namespace', name: 'weather', tools: [{ type: 'function', name: 'forecast' }] }

const getPaths = ({ requests }) => requests.map(({ url }) => url.replace('/v1', ''))

/** Starts a model that answers `turn` on Chat Completions, and `missingTurn` on any other path. */
async function startChatOnlyModel(t, turn, missingTurn = NOT_FOUND) {
  const model = await startModel(t, (_body, index) =>
    model.requests[index].url.includes('/chat/') ? turn : missingTurn,
  )
  return model
}

await t.test('a missing endpoint is one attempt, survives a reload, and expires', async (t) => {
  const model = await startChatOnlyModel(t, VALID_CALL)
  const target = await startRoute(t, { model })
  const sendRequest = () => callGateway(target, WEATHER_REQUEST, { api: 'responses' })
  t.match(await sendRequest(), { outcome: 'passed', headers: { 'x-emend-attempts': '1' } })
  t.match(target.logs.at(-1), { api: 'responses', upstream_api: 'chat' })
  target.gateway.setConfig(await compileConfig({ upstreams: { model: { url: model.url } } }, FLAGS_SOURCE))
  await sendRequest()
  t.same(getPaths(model), ['/responses', '/chat/completions', '/chat/completions'])

  const getTime = Date.now
  t.capture(Date, 'now', () => getTime() + CAPABILITY_TTL_MS)
  await sendRequest()
  t.equal(getPaths(model)[3], '/responses')
})

await t.test("one client's query does not change the API for others", async (t) => {
  const model = await startModel(t, (_body, index) =>
    model.requests[index].url.includes('responses?') ? NOT_FOUND : 'Hi',
  )
  const target = await startRoute(t, { model })
  await postJson(`${target.url}/v1/responses?version=0`, { model: 'small', input: 'Hello' })
  await callGateway(target, GREETING, { api: 'responses' })
  t.equal(getPaths(model).at(-1), '/responses')
})

await t.test('a missing stored id is relayed, and a 404 on both endpoints is not remembered', async (t) => {
  const error = { message: "Item 'rs_1' not found." }
  const model = await startModel(t, [{ status: 404, body: JSON.stringify({ error }) }, NOT_FOUND])
  const target = await startRoute(t, { model })
  const request = { messages: [{ type: 'item_reference', id: 'rs_1' }] }
  t.match(await callGateway(target, request, { api: 'responses' }), { status: 404, error })
  for (const _ of [0, 1]) t.equal((await postJson(`${target.url}/v1/messages`, MESSAGES_BODY)).status, 404)
  t.same(getPaths(model), ['/responses', '/messages', '/chat/completions', '/messages', '/chat/completions'])
})

for (const stream of [false, true]) {
  await t.test(`unchecked and observed responses are translated, with warnings: stream ${stream}`, async (t) => {
    const model = await startChatOnlyModel(t, 'Good morning')
    const options = { api: 'responses', stream }
    t.match(await callGateway(await startRoute(t, { model }), GREETING, options), {
      text: 'Good morning',
      finish: 'completed',
    })
    const request = { ...WEATHER_REQUEST, tools: [...WEATHER_REQUEST.tools, { type: 'web_search' }] }
    for (const mode of ['observe', 'enforce']) {
      const result = await callGateway(await startRoute(t, { model }, { mode }), request, options)
      t.match(result, { text: 'Good morning', headers: { 'x-emend-warnings': /web_search/ } })
      if (mode === 'enforce') t.match(result.report.warnings, [/web_search/])
    }
  })

  await t.test(`llama.cpp gets a namespace translated, from the first request: stream ${stream}`, async (t) => {
    const model = await startModel(t, [{ text: 'Hi', headers: LLAMA_CPP_HEADERS }])
    const target = await startRoute(t, { model })
    for (const tools of [[NAMESPACE_TOOL], [NAMESPACE_TOOL], WEATHER_REQUEST.tools]) {
      const result = await callGateway(target, { ...GREETING, tools, store: false }, { api: 'responses', stream })
      t.equal(result.text, 'Hi')
    }
    t.same(getPaths(model), ['/responses', '/chat/completions', '/chat/completions', '/responses'])
  })

  await t.test(`previous_response_id works on llama.cpp: stream ${stream}`, async (t) => {
    const model = await startModel(t, [{ text: 'Hi', headers: LLAMA_CPP_HEADERS }])
    const target = await startRoute(t, { model })
    const { body } = await callGateway(target, GREETING, { api: 'responses', stream })
    await callGateway(
      target,
      { ...buildUserRequest('Again'), previous_response_id: body.id },
      { api: 'responses', stream },
    )
    t.match(model.requests.at(-1).raw, /Hello.*Hi.*Again/s)
    t.equal(model.requests.at(-1).body.previous_response_id, undefined)
  })
}

await t.test("a fingerprint selects the profile unless one is set, and the client's bytes are forwarded", async (t) => {
  const choices = [{ index: 0, message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }]
  const model = await startModel(t, [{ body: JSON.stringify({ choices, system_fingerprint: 'fp_ollama' }) }])
  const request = '{ "model": "small", "max_completion_tokens": 9, "messages": [{"role":"developer","content":"Hi"}] }'
  for (const [profile, expectedField] of [
    [undefined, 'max_tokens'],
    ['generic', undefined],
  ]) {
    const { url, gateway } = await startRoute(t, { model: { url: model.url, settings: { profile } } })
    for (const _ of [0, 1]) await postJson(`${url}/v1/chat/completions`, request)
    t.equal(gateway.upstreams.getUpstream(gateway.config.upstreams[0]).profile.tokenLimitField, expectedField)
    t.equal(model.requests.at(-1).raw, request)
  }
})

await t.test('inspection pauses once a server is identified or unidentifiable', async (t) => {
  const capabilities = new UpstreamCapabilities()
  for (const _ of [0, 1, 2]) capabilities.recordUnidentifiedResponse('other')
  t.same([capabilities.needsInspection('other'), capabilities.needsInspection('chat')], [false, true])
  capabilities.recordServer('vllm')
  t.equal(capabilities.needsInspection('chat'), false)
})

await t.test('known hosts are routed without a call', async (t) => {
  for (const [host, clientApi, model, expectedApi] of [
    ['api.anthropic.com', 'responses', 'claude-opus-5', 'messages'],
    ['api.anthropic.com', 'messages', 'claude-opus-5', 'messages'],
    ['api.anthropic.com', 'chat', 'claude-opus-5', 'chat'],
    ['api.openai.com', 'messages', 'gpt-4.1', 'chat'],
    ['api.openai.com', 'messages', 'gpt-6-astra', 'responses'],
    ['api.openai.com', 'chat', 'gpt-6-astra', 'responses'],
  ]) {
    const config = createUpstreamConfig('hosted', { url: `https://${host}/v1`, timeout_ms: 1 })
    const body = RawJson.of({
      ...MESSAGES_BODY,
      tools: [{ name: 'forecast', ...(clientApi !== 'messages' && { type: 'function' }) }],
    })
    const request = PROTOCOLS.find(({ name }) => name === clientApi).parseRequest(body)
    const client = { headers: {}, query: '', primaryUpstream: config, hasUpstreamKey: true }
    const upstream = new UpstreamRegistry().getUpstream(config)
    t.equal(selectApi(request, model, upstream, client, false), expectedApi, `${clientApi} to ${model}`)
  }
})

await t.test("the key moves to the upstream's header, and Messages headers and queries are removed", async (t) => {
  const model = await startModel(t, ['Hi'])
  const { url } = await startRoute(t, { model: { url: model.url, settings: { api: 'chat' } } })
  const headers = { 'x-api-key': 'client-key', 'anthropic-version': '2023-06-01', 'anthropic-beta': 'some-beta' }
  await postJson(`${url}/v1/messages?beta=true&tenant=a`, MESSAGES_BODY, { headers })
  const [received] = model.requests
  t.same([received.url, received.headers.authorization], ['/v1/chat/completions?tenant=a', 'Bearer client-key'])
  t.same(
    Object.keys(headers).filter((name) => name in received.headers),
    [],
  )
})

await t.test('a later target that cannot take the request does not lose the response', async (t) => {
  const [weak, strong] = [await startModel(t, [INVALID_CALL]), await startModel(t, [VALID_CALL])]
  const ladder = [{ reasks: 0 }, { upstream: 'strong' }]
  const target = await startRoute(t, { weak, strong: { url: strong.url, settings: { api: 'chat' } } }, { ladder })
  const request = { ...WEATHER_REQUEST, messages: [...WEATHER_REQUEST.messages, { type: 'unknown_item' }] }
  for (const stream of [false, true])
    t.match(await callGateway(target, request, { api: 'responses', stream }), {
      outcome: 'failed',
      calls: [{ name: 'horoscope' }],
    })
  t.equal(strong.requests.length, 0)
})

await t.test('a translated reasoning effort that the model refuses is omitted, and remembered', async (t) => {
  const refusal = { status: 400, body: JSON.stringify({ error: { message: '"small" does not support thinking' } }) }
  const model = await startModel(t, (body) => (body.reasoning_effort ? refusal : 'Hi'))
  const target = await startRoute(t, { model: { url: model.url, settings: { api: 'chat' } } })
  for (const _ of [0, 1])
    t.equal((await callGateway(target, { ...GREETING, reasoning: { effort: 'low' } }, { api: 'responses' })).text, 'Hi')
  t.equal(model.requests.length, 3)
})

await t.test("count_tokens is relayed with the target's model, or estimated", async (t) => {
  const model = await startModel(t, [{ body: '{"input_tokens":7}' }, NOT_FOUND])
  const { url } = await startRoute(t, { model }, { ladder: [{ model: 'local' }] })
  const countTokens = async (content) =>
    (
      (await (
        await postJson(`${url}/v1/messages/count_tokens`, { model: 'small', ...buildUserRequest(content) })
      ).json()) as any
    ).input_tokens
  t.same([await countTokens('Hello'), model.requests[0].body.model], [7, 'local'])
  t.equal(Math.floor((await countTokens('word'.repeat(1000))) / 100), 10)
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'A'.repeat(400_000) } }
  t.equal(Math.floor((await countTokens([image])) / 100), 16)
  t.equal(model.requests.length, 2)
})

await t.test('--model, --upstream-api and --tools apply to the first upstream only', async (t) => {
  const upstreams = { first: { url: 'http://127.0.0.1:1/v1' }, second: { url: 'http://127.0.0.1:2/v1' } }
  const routes = [{ name: 'default', ladder: [{}, { model: 'medium' }, { upstream: 'second' }] }]
  const config = await compileConfig({ upstreams, routes }, FLAGS_SOURCE, {
    model: 'local',
    upstreamApi: 'chat',
    tools: 'prompt',
  })
  t.same(
    config.defaultRoute.modelTargets.map(({ model }) => model),
    ['local', 'medium', undefined],
  )
  t.same(
    config.upstreams.map(({ api, tools }) => `${api} ${tools}`),
    ['chat prompt', 'auto auto'],
  )
})
