import { once } from 'node:events'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { brotliCompressSync, gzipSync } from 'node:zlib'
import t from 'tap'
import {
  buildUserRequest,
  callGateway,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { readMetric, startRoute, waitUntil } from '../../support/gateway.js'
import { startHttpServer, startModel } from '../../support/mock-model.js'
import { chatFormat } from '../../support/wire-formats.js'

const model = await startModel(t, [VALID_CALL])
const gateway = await startRoute(t, { model }, {}, { server: { max_body_bytes: 5000, max_reply_bytes: 5000 } })
const endpoint = `${gateway.url}/v1/chat/completions`
const readError = async (response) => ({ status: response.status, ...(await response.json()).error })
const request = JSON.stringify(WEATHER_REQUEST)

t.test('a bad request gets an error that names the cause, and calls no model', async (t) => {
  model.setScript([VALID_CALL])
  for (const [body, headers, status, message] of [
    ['', {}, 400, /it is empty/],
    ['{"messages": [}', {}, 400, /not valid JSON: unexpected character at byte 14/],
    ['[]', {}, 400, /must be a JSON object/],
    ['{}', {}, 400, /`messages` must be an array/],
    ['{"messages": [], "tools": {}}', {}, 400, /`tools` must be an array/],
    ['{"messages": [], "stream": "yes"}', {}, 400, /`stream`/],
    ['['.repeat(2000), {}, 400, /nested/],
    [JSON.stringify(buildUserRequest('x'.repeat(2_000_000))), {}, 413, /max_body_bytes/],
    [gzipSync(' '.repeat(2_000_000)), { 'content-encoding': 'gzip' }, 413, /max_body_bytes/],
    [request, { 'content-encoding': 'gzip' }, 400, /not valid gzip/],
    [request, { 'content-encoding': 'lzma' }, 415, /lzma/],
  ])
    t.match(await readError(await postJson(endpoint, body, { headers })), { status, message, type: 'emend_error' })
  t.match(await readError(await fetch(`${gateway.url}/v1/%zz`)), { status: 400, type: 'emend_error' })
  t.match(await readError(await fetch(`${gateway.url}/api/chat`)), { status: 404, message: /end in \/v1/ })
  t.equal(model.requests.length, 0)
})

t.test('malformed HTTP gets an error in the same format', async (t) => {
  const socket = connect(Number(new URL(gateway.url).port), '127.0.0.1').end(
    'POST /v1/chat/completions HTTP/1.1\r\nbad header\r\n\r\n',
  )
  t.match(await text(socket), /^HTTP\/1.1 400 .*\{"error":\{"type":"emend_error"/s)
})

t.test('common request body variants are accepted', async (t) => {
  for (const [body, headers] of [
    [gzipSync(request), { 'content-encoding': 'gzip' }],
    [brotliCompressSync(request), { 'content-encoding': 'br' }],
    [`\ufeff${request}`, { 'content-type': 'application/x-www-form-urlencoded' }],
  ]) {
    model.setScript([VALID_CALL])
    t.equal((await postJson(endpoint, body, { headers })).headers.get('x-emend-outcome'), 'passed')
    t.same([model.requests[0].raw, model.requests[0].headers['content-encoding']], [request, undefined])
  }
})

t.test('a compressed response is validated, and delivered uncompressed', async (t) => {
  const plain = JSON.stringify(chatFormat.buildBody([VALID_CALL], 1, {}))
  model.setScript([{ body: gzipSync(plain), headers: { 'content-encoding': 'gzip' } }])
  t.match(await callGateway(gateway, WEATHER_REQUEST), {
    raw: plain,
    outcome: 'passed',
    headers: { 'content-encoding': undefined },
  })
})

t.test('the error for an invalid response names the upstream', async (t) => {
  for (const [turn, status, message] of [
    [{ body: '<html>Sign in</html>' }, 502, /"model" .* not JSON, and begins "<html>Sign in/],
    [{ body: '{"choices": []}' }, 502, /`choices` is missing or empty/],
    [{ body: '{"error": {"message": "no credit", "code": 402}}' }, 402, /^no credit$/],
    [
      { status: 308, body: '', headers: { location: 'https://elsewhere.example/' } },
      502,
      /redirects to https:\/\/elsewhere/,
    ],
    [{ reset: true }, 502, /closed the connection early/],
    ['x'.repeat(6000), 502, /max_reply_bytes/],
  ]) {
    model.setScript([turn])
    t.match(await callGateway(gateway, WEATHER_REQUEST), { status, outcome: 'error', error: { message } })
  }
})

t.test('a refused connection, a timeout and a wrong base URL', async (t) => {
  const { server, origin } = await startHttpServer(t, () => {})
  await once(server.close(), 'close')
  t.match(await callGateway(await startRoute(t, { gone: { url: `${origin}/v1` } }), WEATHER_REQUEST), {
    status: 502,
    error: { message: /"gone" \(http:\/\/127.*refused the connection/ },
  })

  model.setScript([{ ...VALID_CALL, delayMs: 60_000 }])
  const shortTimeoutGateway = await startRoute(t, { model: { ...model, settings: { timeout_ms: 100 } } })
  t.match(await callGateway(shortTimeoutGateway, WEATHER_REQUEST), {
    status: 504,
    error: { message: /sent nothing for 100 ms/ },
  })

  model.setScript([{ status: 404, body: '404 page not found' }])
  t.match(await callGateway(await startRoute(t, { model: { url: model.origin } }), WEATHER_REQUEST), {
    status: 404,
    error: { message: /lacks \/v1/ },
  })
})

t.test('a client disconnect cancels the upstream call', async (t) => {
  model.setScript([{ text: '{}', delayMs: 60_000 }])
  const abortController = new AbortController()
  const pendingRequest = callGateway(gateway, SEATS_REQUEST, { signal: abortController.signal })
  await waitUntil(() => model.requests.length)
  abortController.abort()
  await t.rejects(pendingRequest)
  await waitUntil(() => model.requests[0].wasCancelled)
  t.equal(await readMetric(gateway, 'emend_requests_total', { outcome: 'cancelled' }), 1)
  t.same(gateway.gateway.usage, { requests: 0, bytes: 0 })
})
