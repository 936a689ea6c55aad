import t from 'tap'
import { callGateway, VALID_CALL, WEATHER_REQUEST } from '../support/client.js'
import { startRoute, waitUntil } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../support/redis.js'
import { readFixture } from './fixtures.js'
import { readInspector, startScenario } from './scenarios/gateway.js'

/** Loads a dump, and sets the clock back to `writtenAt` so that nothing in it has expired. */
async function restoreDump(t, { writtenAt, commands }) {
  const { now } = Date
  const offsetMs = now() - writtenAt
  t.capture(Date, 'now', () => now() - offsetMs)
  const redis = await startRedis(t)
  const [second] = await redis.runCommand('TIME')
  // The fields of a rate count are seconds on Redis's own clock.
  for (const [name, key, ...values] of commands)
    await (name === 'HINCRBY' ? redis.runCommand(name, key, second, values[1]) : redis.runCommand(name, key, ...values))
  return redis
}

/** Repeats a request until it includes a hint prompt, which a read timeout or a holdout omits. */
const sendUntilHinted = (model, sendRequest) =>
  waitUntil(async () => {
    model.setScript(model.script)
    const { outcome } = await sendRequest()
    const { body } = model.requests[0]
    return JSON.stringify(body.messages).includes('horoscope') && { outcome, body }
  }, 'a hint prompt')

await t.test('a released dump with every kind of key', REQUIRES_REDIS, async (t) => {
  const dump = readFixture('redis-dump.json')
  const expected = readFixture('expected/redis.json')
  const redis = await restoreDump(t, dump)
  const gateway = await startScenario(t, { redis: redis.url })
  t.hasStrict(await readInspector(gateway, expected.inspector.details.length), expected.inspector, 'inspector records')

  const { outcome, body } = await sendUntilHinted(gateway.model, () => gateway.sendRequest('learning', WEATHER_REQUEST))
  t.strictSame(
    [outcome, body.model, body.messages],
    ['escalated', 'large', expected.remindedMessages],
    'hints and model statistics',
  )

  // Counts are read in the background. The second read starts after the first has been applied.
  await redis.runCommand('CONFIG', 'RESETSTAT')
  await waitUntil(
    async () => /cmdstat_hgetall:calls=([2-9]|\d\d)/.test(await redis.runCommand('INFO', 'commandstats')),
    'two reads',
  )
  gateway.model.setScript(gateway.model.script)
  await gateway.sendRequest('limited', WEATHER_REQUEST)
  t.same(
    gateway.model.requests.map(({ body }) => body.model),
    ['small'],
    'the stored count has reached max_per_minute',
  )
})

await t.test('released learning data for a route with a schema, commands and checks', REQUIRES_REDIS, async (t) => {
  const dump = readFixture('redis-v1.json')
  const redis = await restoreDump(t, dump)
  const model = await startModel(t, [VALID_CALL])
  const gateway = await startRoute(t, { weak: model, strong: model }, dump.route, { redis: redis.url })
  const readLessons = async () => (await (await fetch(`${gateway.url}/inspect/api/lessons`)).json()).lessons
  t.match(await waitUntil(readLessons, 'a connection'), [
    { route: 'default', model: 'small', count: 20, text: /no tool named "horoscope"/ },
  ])

  const headers = { authorization: 'Bearer sk-of-the-caller' }
  const { outcome, body } = await sendUntilHinted(model, () => callGateway(gateway, dump.request, { headers }))
  t.same([outcome, body.model], ['escalated', 'large'])
})
