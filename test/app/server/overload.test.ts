import { connect } from 'node:net'
import { gzipSync } from 'node:zlib'
import t from 'tap'
import { buildUserRequest, callGateway } from '../../support/client.js'
import { readMetric, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

for (const [limit, value, size] of [
  ['max_requests', 2, 1],
  ['max_buffered_bytes', 25_000, 10_000],
] as any[])
  t.test(`above ${limit}, 503 with Retry-After; then recovery`, async (t) => {
    let releaseResponse
    const responseReleased = new Promise<any>((resolve) => {
      releaseResponse = resolve
    })
    const model = await startModel(t, () => responseReleased)
    const gateway = await startRoute(t, { model }, {}, { server: { [limit]: value } })
    const request = buildUserRequest('x'.repeat(size))
    const pendingRequest = [callGateway(gateway, request), callGateway(gateway, request)]
    await waitUntil(() => model.requests.length === 2)

    t.match(await callGateway(gateway, request), {
      status: 503,
      headers: { 'retry-after': '1' },
      error: { code: 'overloaded', message: limit },
    })
    t.same(
      [(await fetch(`${gateway.url}/healthz`)).status, await readMetric(gateway, 'emend_running_requests')],
      [200, 2],
    )
    releaseResponse('Done.')
    t.match(await Promise.all(pendingRequest), [{ text: 'Done.' }, { text: 'Done.' }])
    t.equal((await callGateway(gateway, request)).status, 200)
    t.equal(await readMetric(gateway, 'emend_buffered_bytes'), 0)
  })

t.test('a disconnect releases all pipelined requests', async (t) => {
  const model = await startModel(t, () => new Promise<any>(() => {}))
  const gateway = await startRoute(t, { model })
  const body = JSON.stringify(buildUserRequest('Hi'))
  const client = connect(Number(new URL(gateway.url).port), '127.0.0.1')
  client.write(
    `POST /v1/chat/completions HTTP/1.1\r\nhost: a\r\ncontent-length: ${body.length}\r\n\r\n${body}`.repeat(3),
  )
  await waitUntil(() => model.requests.length === 3)
  client.destroy()
  await waitUntil(() => model.requests[0].wasCancelled)
  t.same(gateway.gateway.usage, { requests: 0, bytes: 0 })
  t.equal(await readMetric(gateway, 'emend_requests_total', { outcome: 'cancelled' }), 3)
})

for (const [limit, status, code] of [
  ['max_buffered_bytes', 503, 'overloaded'],
  ['max_reply_bytes', 502, 'reply_too_large'],
])
  t.test(`on a relayed path, an error body is limited by ${limit}`, async (t) => {
    const page = 'x'.repeat(100_000)
    const model = await startModel(t, [
      { status: 400, body: page },
      { status: 400, body: gzipSync(page), headers: { 'content-encoding': 'gzip' } },
    ])
    const gateway = await startRoute(t, { model }, {}, { server: { [limit]: 25_000 } })
    for (const encoding of ['identity', 'gzip']) {
      const response = await fetch(`${gateway.url}/v1/models`)
      t.equal(response.status, status, encoding)
      t.match(await response.text(), `"code":"${code}"`)
    }
  })

t.test('a client that stops reading is disconnected, and one that waits for the model is not', async (t) => {
  let releaseResponse
  const responseReleased = new Promise<any>((resolve) => {
    releaseResponse = resolve
  })
  const model = await startModel(t, () => (model.requests.length === 1 ? responseReleased : 'word '.repeat(6e6)))
  const gateway = await startRoute(t, { model }, {}, { server: { send_timeout_ms: 1 } })
  const waitingClient = callGateway(gateway, buildUserRequest('Hi'))
  await waitUntil(() => model.requests.length === 1)

  const body = JSON.stringify(buildUserRequest('Hi'))
  const client = connect(Number(new URL(gateway.url).port), '127.0.0.1')
  t.teardown(() => client.destroy())
  client.write(`POST /v1/chat/completions HTTP/1.1\r\nhost: a\r\ncontent-length: ${body.length}\r\n\r\n${body}`)
  await waitUntil(() => model.requests.length === 2)
  await waitUntil(() => gateway.gateway.usage.requests === 1)
  releaseResponse('Done.')
  t.equal((await waitingClient).text, 'Done.')
})
