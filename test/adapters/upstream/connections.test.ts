import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { CircuitBreaker } from '../../../src/adapters/upstream/circuit-breaker.js'
import { buildUserRequest, callGateway, WEATHER_REQUEST } from '../../support/client.js'
import { createTempDirectory, spawnEmend, startRoute } from '../../support/gateway.js'
import { startHttpServer, startModel } from '../../support/mock-model.js'
import { requirePrograms } from '../../support/programs.js'
import { chatFormat } from '../../support/wire-formats.js'

const sendCompletion = (response, text) =>
  response.setHeader('content-type', 'application/json').end(JSON.stringify(chatFormat.buildBody([{ text }], 1, {})))

t.test('a call on a stale keep-alive connection is sent again', async (t) => {
  const usedSockets = new WeakSet()
  let closed = 0
  const { origin } = await startHttpServer(t, ({ socket }, response) => {
    if (usedSockets.has(socket)) {
      closed++
      socket.destroy()
    } else sendCompletion(response, 'Fresh.')
    usedSockets.add(socket)
  })
  const gateway = await startRoute(t, { model: { url: `${origin}/v1` } })
  for (let count = 0; count < 3; count++) {
    t.equal((await callGateway(gateway, buildUserRequest('Hi'))).text, 'Fresh.')
    await sleep(20)
  }
  t.ok(closed > 0)
})

t.test('a new connection that fails is not retried', async (t) => {
  const model = await startModel(t, [{ reset: true }])
  t.same(
    [(await callGateway(await startRoute(t, { model }), buildUserRequest('Hi'))).status, model.requests.length],
    [502, 1],
  )
})

t.test('concurrent long responses are not mixed', async (t) => {
  const buildText = (word) => `${word} `.repeat(200_000)
  const model = await startModel(t, ({ messages }) => buildText(messages[0].content))
  const gateway = await startRoute(t, { model })
  const words = ['alpha', 'bêta', 'gamma', 'δέλτα']
  const responses = await Promise.all(words.map((word) => callGateway(gateway, buildUserRequest(word))))
  t.same(
    responses.map(({ text }: any, index) => text === buildText(words[index])),
    [true, true, true, true],
  )
})

t.test('many fast streams arrive complete, and their connections are reusable', async (t) => {
  const buildText = (word) => `${word} `.repeat(60)
  const model = await startModel(t, ({ messages }) => ({
    text: buildText(messages[0].content),
    deltaLength: 4,
    deltaDelayMs: 1,
  }))
  const gateway = await startRoute(t, { model })
  for (const request of [{}, WEATHER_REQUEST]) {
    const words = Array.from({ length: 40 }, (_, index) => `word${index}`)
    const responses = await Promise.all(
      words.map((word) => callGateway(gateway, { ...request, ...buildUserRequest(word) }, { stream: true })),
    )
    t.same(
      responses.map(({ text }: any) => text),
      words.map(buildText),
    )
  }
})

t.test('an https upstream is used only when its certificate is trusted', requirePrograms('openssl'), async (t) => {
  const directory = createTempDirectory(t, {})
  const flags =
    '-x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=model -addext subjectAltName=IP:127.0.0.1'
  execFileSync('openssl', ['req', ...flags.split(' ')], { cwd: directory, stdio: 'ignore' })
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(directory, name)))
  const server = createServer({ key, cert }, (_request, response) => sendCompletion(response, 'In private.'))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  const upstream = `https://127.0.0.1:${(server.address() as any).port}/v1`
  const callWithEnvironment = async (env) => {
    const url = await spawnEmend(t, ['serve', '--port', '0', '--upstream', upstream], { env }).waitUntilListening()
    return callGateway({ url }, buildUserRequest('Hi'))
  }
  const [trustedResponse, untrustedResponse] = await Promise.all([
    callWithEnvironment({ NODE_EXTRA_CA_CERTS: join(directory, 'cert') }),
    callWithEnvironment({}),
  ])
  t.equal(trustedResponse.text, 'In private.')
  t.match(untrustedResponse, { status: 502, error: { message: /self-signed certificate/ } })
})

t.test('outbound proxies', async (t) => {
  const proxiedRequests = []
  const proxy = await startHttpServer(t, (request, response) => {
    proxiedRequests.push(request.url)
    sendCompletion(response, 'By proxy.')
  })
  proxy.server.on('connect', (request, socket) => {
    proxiedRequests.push(`CONNECT ${request.url}`)
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')
  })
  const model = await startModel(t, ['Direct.'])
  const callThroughProxy = async (upstream, NO_PROXY = '') => {
    const env = {
      HTTP_PROXY: proxy.origin,
      HTTPS_PROXY: proxy.origin,
      NO_PROXY,
      http_proxy: undefined,
      https_proxy: undefined,
      no_proxy: undefined,
    }
    const result = await callGateway(
      { url: await spawnEmend(t, ['serve', '--port', '0', '--upstream', upstream], { env }).waitUntilListening() },
      buildUserRequest('Hi'),
    )
    return result.text ?? result.status
  }
  // 0.0.0.0 reaches this machine, but emend does not exempt it from the proxy.
  const nonExemptUrl = model.url.replace('127.0.0.1', '0.0.0.0')
  const answers = [
    callThroughProxy(nonExemptUrl),
    callThroughProxy(nonExemptUrl, '0.0.0.0'),
    callThroughProxy(model.url),
    callThroughProxy(nonExemptUrl.replace('http', 'https')),
  ]
  t.same(await Promise.all(answers), ['By proxy.', 'Direct.', 'Direct.', 502])
  t.same(proxiedRequests.toSorted(), [`CONNECT ${new URL(nonExemptUrl).host}`, `${nonExemptUrl}/chat/completions`])
})

t.test('the circuit breaker doubles its cooldown, and closes on one success', async (t) => {
  let now = 0
  const breaker = new CircuitBreaker(() => now)
  const isInCooldownAt = (time) => {
    now = time
    return breaker.isInCooldown
  }
  for (let count = 0; count < 4; count++) breaker.recordResult(false)
  t.notOk(breaker.isOpen)
  breaker.recordResult(false)
  t.same([isInCooldownAt(4999), isInCooldownAt(5000)], [true, false])
  breaker.recordCall()
  breaker.recordResult(false)
  t.same([isInCooldownAt(14_999), isInCooldownAt(15_000)], [true, false])
  breaker.recordCall()
  breaker.recordResult(true)
  t.same([breaker.isOpen, breaker.isInCooldown], [false, false])
})
