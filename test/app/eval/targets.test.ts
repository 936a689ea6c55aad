import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { WEATHER_REQUEST } from '../../support/client.js'
import { waitUntil } from '../../support/gateway.js'
import { startHttpServer, startModel } from '../../support/mock-model.js'
import { buildCases, buildEndpoint, createTestSuite, getCaseIndex } from './suites.js'

const buildErrorResponse = (status, message, headers?, code?) => ({
  status,
  headers,
  body: JSON.stringify({ error: { message, code } }),
})
const buildNodeCommand = (source) => ({ command: [process.execPath, '-e', source] })

t.test('a request has the fields of the suite, the case and the variant, and a unique chain id', async (t) => {
  const [model, baselineModel] = [await startModel(t, ['right']), await startModel(t, ['right'])]
  const emend = { checks: [{ name: 'short', expr: 'size(text) < 3' }] }
  const settings = {
    target: buildEndpoint(model, { api_key: 'sk-target-1', request: { top_k: 5 } }),
    baseline: buildEndpoint(baselineModel),
    system: 'Be brief.',
    request: { temperature: 1, seed: 7, top_k: 1, stream: true },
  }
  const run = await createTestSuite(t, settings, buildCases(2, { temperature: 0, model: 'other', emend })).run({
    repeat: 2,
  })
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'q0' },
  ]
  t.same(model.requests[0].body, { temperature: 0, seed: 7, top_k: 5, model: 'small', messages, emend })
  t.same(baselineModel.requests[0].body, { temperature: 0, seed: 7, top_k: 1, model: 'small', messages })
  t.same(
    [model, baselineModel].map(({ requests }) => requests[0].headers.authorization),
    ['Bearer sk-target-1', undefined],
  )
  const chains = model.requests.map(({ headers }) => headers['x-emend-chain'])
  t.same(
    chains,
    run.results.filter(({ side }) => side === 'target').map(({ chain }) => chain),
  )
  t.equal(new Set(chains).size, 4)
  t.equal(run.baseline.valid.count, 0, "the request's checks apply to both variants")
})

t.test('concurrency limits the number of active requests', async (t) => {
  let [activeCount, maxActiveCount] = [0, 0]
  const model = await startModel(t, async () => {
    maxActiveCount = Math.max(maxActiveCount, ++activeCount)
    await waitUntil(() => maxActiveCount >= 3)
    await sleep(10)
    activeCount--
    return 'right'
  })
  t.match(await createTestSuite(t, { target: buildEndpoint(model) }, buildCases(12)).run({ concurrency: 3 }), {
    passed: 12,
  })
  t.equal(maxActiveCount, 3)
})

t.test('the target and the judge honour Retry-After', async (t) => {
  const requestTimes = []
  const model = await startModel(t, (_, index) => {
    requestTimes.push(performance.now())
    return index ? 'right' : buildErrorResponse(429, 'slow down', { 'retry-after': '1' })
  })
  const judge = await startModel(t, [
    buildErrorResponse(503, 'busy', { 'retry-after-ms': '5' }),
    '{"reason":"Yes.","score":10}',
  ])
  t.match(
    await createTestSuite(t, { target: buildEndpoint(model), judge: buildEndpoint(judge) }, buildCases(1)).run(),
    { passed: 1, calls: 1 },
  )
  t.ok(requestTimes[1] - requestTimes[0] >= 990)
})

t.test('a rate-limited case is retried while other cases succeed', async (t) => {
  let responseCount = 0
  const model = await startModel(t, (request) => {
    if (getCaseIndex(request) === 0 && responseCount < 20)
      return buildErrorResponse(429, 'slow down', { 'retry-after-ms': '20' })
    responseCount++
    return { text: 'right', delayMs: 10 }
  })
  t.match(await createTestSuite(t, { target: buildEndpoint(model) }, buildCases(21)).run({ concurrency: 2 }), {
    passed: 21,
  })
})

t.test('every upstream error is reported as an error, after bounded retries', async (t) => {
  const errorCases = [
    [buildErrorResponse(429, 'slow down', { 'retry-after': '0' }), /slow down/, 6],
    [
      buildErrorResponse(429, 'tomorrow', { 'retry-after': new Date(Date.now() + 864e5).toUTCString() }),
      /limit is 60 s/,
      1,
    ],
    [buildErrorResponse(429, 'no credit', {}, 'insufficient_quota'), /no credit/, 1],
    [buildErrorResponse(500, 'out of memory'), /out of memory/, 1],
    [buildErrorResponse(200, 'an error under 200'), /an error under 200/, 1],
    [{ body: '<html>' }, /not JSON/, 1],
    [{ body: '{}' }, /choices/, 1],
    [{ text: 'right', delayMs: 20_000 }, /sent nothing for 2000 ms/, 1],
  ]
  const model = await startModel(t, (request) => errorCases[getCaseIndex(request)][0])
  const run = await createTestSuite(
    t,
    { target: buildEndpoint(model, { timeout_ms: 2000 }) },
    buildCases(errorCases.length),
  ).run()
  t.match(run, { passed: 0, errors: errorCases.length, pass_rate: 0, mean_score: null })
  for (const [index, [, reason, calls]] of errorCases.entries()) {
    t.match(run.failures[index], { status: 'error', error_in: 'target', reason })
    t.equal(model.requests.filter(({ body }) => getCaseIndex(body) === index).length, calls)
  }
})

t.test("a provider's error for a bad generation is a failure, which the comparison counts", async (t) => {
  const malformedErrors = [
    buildErrorResponse(400, 'Failed to call a function.', {}, 'tool_use_failed'),
    { status: 500, body: JSON.stringify({ error: "error parsing tool call: raw='{', err=unexpected end" }) },
  ]
  const [model, baselineModel] = [
    await startModel(t, ['right']),
    await startModel(t, (request) => malformedErrors[getCaseIndex(request)]),
  ]
  t.match(
    await createTestSuite(
      t,
      { target: buildEndpoint(model), baseline: buildEndpoint(baselineModel) },
      buildCases(2),
    ).run(),
    {
      baseline: { failed: 2, errors: 0, calls: 2, input_tokens: Number, valid: { count: 0, of: 2 } },
      comparison: { gain: 1, gained: 2 },
    },
  )
})

t.test('an unrepaired response that emend delivers is a failure', async (t) => {
  const model = await startModel(t, [{ text: 'right', headers: { 'x-emend-outcome': 'failed' } }])
  const run = await createTestSuite(t, { target: buildEndpoint(model) }, buildCases(1)).run()
  t.match(run, { passed: 0, errors: 0, failures: [{ status: 'failed', reason: /could not repair/ }] })
  t.equal(run.results[0].valid, false)
})

t.test('a command gets its input on stdin, and EMEND_CHAIN', { skip: process.platform === 'win32' }, async (t) => {
  const input = '"; touch made; $(touch made) `touch made` é'
  const suite = createTestSuite(t, { target: { command: 'cat; echo $EMEND_CHAIN' } }, [{ input, expected: 'x' }])
  const [{ answer, chain }] = (await suite.run()).results
  t.equal(answer, `${input}\n${chain}`)
  t.notOk(existsSync(join(suite.directory, 'made')))
})

t.test('a command reads a conversation as a request, and prints its calls', async (t) => {
  const target = buildNodeCommand(`const { tools } = JSON.parse(fs.readFileSync(0))
    console.log(JSON.stringify([{ name: tools[0].function.name, arguments: { city: 'Bergen' } }]))`)
  const cases = [{ ...WEATHER_REQUEST, expected: [{ name: 'forecast', arguments: { city: 'Bergen' } }] }]
  t.match(await createTestSuite(t, { target }, cases).run(), {
    passed: 1,
    valid: { count: 1 },
    calls: null,
    cost_usd: null,
  })
})

t.test("a command's label shows none of its variables", async (t) => {
  const getLabel = async (command) => (await createTestSuite(t, { target: { command } }, buildCases(1)).run()).label
  t.equal(await getLabel('AUTH="Bearer sk-0123456789" echo right'), 'a command')
  t.equal(await getLabel('echo sk-0123456789'), 'the command echo')
})

t.test('a command that fails is an error, regardless of its output', async (t) => {
  const failures = [
    [
      buildNodeCommand("console.log('right'); console.error('no index'); process.exit(3)"),
      /exited with code 3: no index/,
    ],
    [buildNodeCommand("console.log('bad key'); process.exit(1)"), /exited with code 1: bad key/],
    [{ command: ['./absent'] }, /could not start/],
  ]
  for (const [target, reason] of failures)
    t.match((await createTestSuite(t, { target }, buildCases(1)).run()).failures, [{ status: 'error', reason }])
})

t.test('timeout_ms kills a command and its child processes', async (t) => {
  let isClosed = false
  const { server, origin } = await startHttpServer(t, () => {})
  server.on('connection', (socket) => socket.on('close', () => (isClosed = true)))
  const command = `"${process.execPath}" -e "http.get('${origin}')" & wait`
  const { failures } = await createTestSuite(t, { target: { command, timeout_ms: 4000 } }, buildCases(1)).run()
  t.match(failures, [{ status: 'error', reason: /exceeded timeout_ms \(4000\)/ }])
  t.ok(await waitUntil(() => isClosed))
})

t.test("a suite's request fields keep their 64-bit integers", async (t) => {
  const model = await startModel(t, ['right'])
  const target = `target: { url: "${model.url}", model: small, request: { tenant: 9007199254740995 } }`
  const files = { 'suite.yaml': `${target}\nrequest: { seed: 9007199254740993 }\ncases: cases.jsonl` }
  await createTestSuite(t, {}, buildCases(1), files).run()
  t.match(model.requests[0].raw, /"seed":9007199254740993,.*"tenant":9007199254740995,/)
})
