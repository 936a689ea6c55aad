import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { callGateway, SEATS_REQUEST, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { createTempDirectory, readMetric, spawnEmend, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'
import { buildKeyOptions, LEARNING_ROUTE, respondByHint, SCENE_REQUEST } from './fixtures.js'

const weak = await startModel(t)
const strong = await startModel(t, [VALID_CALL])
const CLIENT_OPTIONS = buildKeyOptions('sk-of-the-caller')

async function startReplica(t, redis, route) {
  const started = await startRoute(t, { weak, strong }, route, { redis: redis.url })
  await waitUntil(() => started.gateway.store.learningRecords.listRecords('').catch(() => {}), 'a connection')
  return started
}

/** Caches every record, so that a read timeout on a slow machine cannot affect the next request. */
async function warmCache({ gateway: { store } }, isExpected: any = () => true) {
  const records = await waitUntil(async () => {
    const stored = await store.learningRecords.listRecords('')
    return stored.size && [...stored.values()].every(isExpected) && stored
  })
  for (const name of records.keys())
    await waitUntil(async () => (await store.learningRecords.getRecord(name)).expiresAt)
}

await t.test('replicas share hints, and respond while Redis is unavailable', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  const [first, second] = [await startReplica(t, redis, LEARNING_ROUTE), await startReplica(t, redis, LEARNING_ROUTE)]
  weak.setScript(respondByHint)
  t.equal((await callGateway(first, SCENE_REQUEST, CLIENT_OPTIONS)).outcome, 'reasked')
  await warmCache(second)
  t.equal((await callGateway(second, SCENE_REQUEST, CLIENT_OPTIONS)).outcome, 'passed')
  const [key, ...others] = await redis.runCommand('KEYS', 'emend:v1:notebook:*')
  t.match([key, others.length], [/^emend:v1:notebook:[\da-f]{32}:[\da-f]{32}$/, 0])
  t.notMatch(await redis.runCommand('GET', key), /sk-of/)

  for (const interruptRedis of [redis.suspend, redis.stop]) {
    await interruptRedis()
    const before = await readMetric(second, 'emend_store_errors_total')
    t.equal((await callGateway(second, SCENE_REQUEST, CLIENT_OPTIONS)).outcome, 'passed')
    t.equal((await callGateway(second, SCENE_REQUEST, buildKeyOptions(interruptRedis.name))).outcome, 'reasked')
    t.ok((await readMetric(second, 'emend_store_errors_total')) > before)
  }
  t.equal(second.logs.filter(({ msg }) => msg.startsWith('Redis cannot be used')).length, 1, 'the error is logged once')
})

await t.test('replicas share statistics and max_per_minute', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  const route = { learn: true, ladder: [{ reasks: 0 }, { upstream: 'strong', max_per_minute: 21 }] }
  const [first, second] = [await startReplica(t, redis, route), await startReplica(t, redis, route)]
  weak.setScript([{ calls: [{ name: 'forecast', args: {} }] }])
  for (let count = 0; count < 20; count++) await callGateway(first, WEATHER_REQUEST)
  await warmCache(second, ({ tallies }) => tallies[0].turns.length === 20)
  t.same([(await callGateway(second, WEATHER_REQUEST)).outcome, weak.requests.length], ['escalated', 20])
  await waitUntil(() => !first.gateway.store.rateLimiter.hasCapacity(first.gateway.config.defaultRoute.modelTargets[1]))
  t.equal((await callGateway(first, WEATHER_REQUEST)).outcome, 'failed')
})

await t.test('a route that does not learn reads no learning record', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  weak.setScript(['{"seats": 12}', '{"seats": 3}'])
  t.equal((await callGateway(await startReplica(t, redis, {}), SEATS_REQUEST)).outcome, 'reasked')
  t.notMatch(await redis.runCommand('INFO', 'commandstats'), /getrange/)
})

await t.test('a reload changes Redis, and no password is logged', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t, { password: 'right/secret' })
  const file = join(createTempDirectory(t, {}), 'emend.yaml')
  const settings = { upstreams: { weak: { url: weak.url } }, routes: [{ name: 'default', ...LEARNING_ROUTE }] }
  const writeConfig = (url) => writeFileSync(file, JSON.stringify({ ...settings, redis: url }))
  writeConfig(redis.url.replace('right', 'wrong'))
  const emend = spawnEmend(t, ['serve', '--config', file, '--port', '0'])
  const gateway = { url: await emend.waitUntilListening() }
  const reloadConfig = (url, expectedLog) => {
    writeConfig(url)
    emend.child.kill('SIGHUP')
    return waitUntil(() => emend.stdout.includes(expectedLog), expectedLog)
  }
  weak.setScript(respondByHint)
  t.equal((await callGateway(gateway, SCENE_REQUEST)).outcome, 'reasked')
  await waitUntil(() => emend.stdout.includes('WRONGPASS'))

  await reloadConfig(decodeURIComponent(redis.url), 'is not a valid URL')
  await reloadConfig(redis.url, 'connected to Redis')
  await waitUntil(async () => {
    await callGateway(gateway, SCENE_REQUEST, buildKeyOptions(Date.now()))
    return redis.runCommand('EXISTS', 'emend:v1:notebooks')
  })
  writeConfig('')
  emend.child.kill('SIGHUP')
  await waitUntil(
    async () => !(await redis.runCommand('CLIENT', 'LIST')).includes('name=emend'),
    'the connections to close',
  )
  emend.child.kill('SIGTERM')
  const { code, stdout, stderr } = await emend.exited
  t.same([code, stderr], [0, ''])
  t.notMatch(stdout, /secret/)
})
