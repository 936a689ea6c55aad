import t from 'tap'
import { auditMemory, auditMetrics } from '../bench/soak/audit.mjs'
import { checkResponse } from '../bench/soak/checker.mjs'
import { createScenario } from '../bench/soak/scenarios.mjs'
import { runSoak } from '../bench/soak/soak.mjs'
import { buildFrames, TURN_BUILDERS } from '../bench/soak/turns.mjs'
import { REQUIRES_REDIS } from './support/redis.js'

t.test('a short soak run reports no failure', REQUIRES_REDIS, async (t) => {
  const run = await runSoak({ requests: 4000, seconds: 200 } as any)
  t.same(run.examples, [])
  const outcomes = ['cancelled', 'error', 'escalated', 'failed', 'fixed', 'passed', 'reasked', 'unchecked']
  t.same(Object.keys(run.outcomes).sort(), outcomes)
  t.ok(run.readMetric('emend_store_errors_total'), 'the Redis outage caused store errors')
  t.same(run.reloads, { ok: 6, error: 2 })
})

/** The first valid scenario with `properties`, in its state after one upstream call. */
function findScenario(properties) {
  for (let requestIndex = 0; ; requestIndex++) {
    const scenario = createScenario(1, requestIndex)
    if (Object.entries({ behavior: 'valid', ...properties }).every(([key, value]) => scenario[key] === value))
      return { ...scenario, calls: { small: 1, large: 0 } }
  }
}

const findFailure = (scenario, body, overrides?) =>
  checkResponse(scenario, { status: 200, headers: {}, body, ...overrides }).failure

for (const api of ['chat', 'responses'])
  t.test(`the checker detects each kind of incorrect response: ${api}`, async (t) => {
    const scenario = findScenario({ api, route: 'checked', outputType: 'call', isStream: true })
    const buildStream = (bookingOverrides?) =>
      buildFrames(
        scenario,
        TURN_BUILDERS.valid({ ...scenario, booking: { ...scenario.booking, ...bookingOverrides } }),
        16,
      )
    const validStream = buildStream().join('')
    t.equal(findFailure(scenario, validStream), undefined)
    t.equal(findFailure(scenario, buildStream({ seats: 10 }).join('')), 'invalid')
    t.equal(findFailure(scenario, buildStream({ seats: 7 }).join('')), 'invalid', "violates the route's check")
    t.equal(findFailure(scenario, buildStream({ note: '' }).join('')), 'altered')
    t.equal(findFailure(scenario, validStream.replaceAll(scenario.marker, 'marker-999999-')), 'leaked')
    t.equal(findFailure(scenario, buildStream().slice(0, -2).join('')), 'ended with no error')
    t.equal(findFailure(scenario, validStream + validStream), 'unparsable')
    t.equal(findFailure(scenario, '', { isTimedOut: true }), 'timeout')
    t.equal(findFailure(scenario, validStream, { headers: { 'x-emend-attempts': '2' } }), 'wrong attempt count')
    t.equal(findFailure(scenario, '{"error": {"code": "internal_error"}}', { status: 500 }), 'internal error')
    t.equal(findFailure(scenario, '{"error": {"code": "repair_failed"}}', { status: 400 }), 'wrong outcome')

    const textScenario = findScenario({ api, outputType: 'text', isStream: true })
    t.equal(
      findFailure(
        textScenario,
        buildFrames(textScenario, { ...TURN_BUILDERS.truncated(textScenario), isInterrupted: false }, 16).join(''),
      ),
      'truncation hidden',
    )
  })

t.test('the audit detects a metric mismatch and a slow memory leak', async (t) => {
  const counts = { sentCount: 0, outcomes: {}, earlyCancelCount: 0, loggedCount: 0, reloads: { ok: 0, error: 0 } }
  const auditCounts = (readMetric) =>
    auditMetrics(readMetric, { ...counts, upstream: { calls: 0, resets: 0, open: 0 } })
  t.same(
    auditCounts(() => 0),
    [],
  )
  t.same(
    auditCounts((name) => Number(name === 'emend_buffered_bytes')),
    ['emend_buffered_bytes is 1, expected 0'],
  )
  t.match(
    auditCounts((_name, label) => Number(label === 'outcome="fixed"')),
    ['fixed is 1, expected 0'],
  )

  const buildLeakSamples = (bytesPerRequest) =>
    Array.from({ length: 40 }, (_, index) => ({
      liveBytes: index * 25_000 * bytesPerRequest,
      rssBytes: 0,
      openFileCount: 0,
    }))
  t.same(auditMemory(buildLeakSamples(0)), [])
  t.match(auditMemory(buildLeakSamples(10)), [/^liveBytes grew/], '10 bytes per request over 1,000,000 requests')
})
