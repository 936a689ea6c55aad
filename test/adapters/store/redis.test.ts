// Behaviour specific to Redis: replication and failure handling.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { waitUntil } from '../../support/gateway.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'
import { buildEntry, connectReplica, createMarkerUpdate, getEntryIds, getMarkers } from './stores.js'

const hasMarker = async ({ learningRecords }, name, marker) =>
  getMarkers(await learningRecords.getRecord(name)).includes(marker)
const isSettledImmediately = (promise) => Promise.race([promise.then(() => true), new Promise<any>(setImmediate)])

async function startReplicaPair(t, limits?) {
  const redis = await startRedis(t)
  return [redis, await connectReplica(t, redis, limits), await connectReplica(t, redis, limits)]
}

/** Waits until a write by `first` is readable by `second`. */
const waitUntilReplicated = (first, second) =>
  waitUntil(async () => {
    const name = `again:${Date.now()}`
    first.learningRecords.updateRecord(name, createMarkerUpdate('x'))
    await sleep(20)
    return hasMarker(second, name, 'x')
  }, 'replication')

await t.test('concurrent updates of one record from two replicas are all applied', REQUIRES_REDIS, async (t) => {
  const [, ...replicas] = await startReplicaPair(t)
  const markers = Array.from({ length: 60 }, (_, index) => `${index}`)
  for (const marker of markers) {
    replicas[Number(marker) % 2].learningRecords.updateRecord('n', createMarkerUpdate(marker))
    if (Number(marker) % 7 === 0) await sleep(3)
  }
  for (const { learningRecords } of replicas) {
    await waitUntil(async () => getMarkers(await learningRecords.getRecord('n')).length >= markers.length)
    t.same(getMarkers(await learningRecords.getRecord('n')).sort(), markers.toSorted())
  }
})

await t.test(
  'replicas share the request log and rate limits, and close() flushes pending writes',
  REQUIRES_REDIS,
  async (t) => {
    const [redis, first, second] = await startReplicaPair(t)
    const target = { id: 'r', maxPerMinute: 3 }
    for (const { rateLimiter } of [first, second]) rateLimiter.setTargets([target])
    await redis.runCommand('HSET', 'emend:v1:calls:r', Math.floor(Date.now() / 1000) - 70, 100)
    first.rateLimiter.recordCall(target)
    second.rateLimiter.recordCall(target)
    await waitUntil(
      async () =>
        (await redis.runCommand('HVALS', 'emend:v1:calls:r')).reduce((sum, count) => sum + Number(count), 0) === 2,
    )
    // This read completes after the pending count sync, because they share a connection.
    for (const { learningRecords } of [first, second]) await learningRecords.listRecords('')
    t.same(
      [first.rateLimiter.hasCapacity(target), second.rateLimiter.hasCapacity(target)],
      [true, true],
      'calls older than 60 seconds are not counted',
    )

    first.rateLimiter.recordCall(target)
    first.requestLog.appendEntry(buildEntry('a'))
    first.learningRecords.updateRecord('n', createMarkerUpdate('x'))
    await first.close()
    await waitUntil(() => !second.rateLimiter.hasCapacity(target), 'the call count to be shared')
    t.same(getEntryIds(await second.requestLog.listEntries()), ['a'])
    await waitUntil(() => hasMarker(second, 'n', 'x'))
    const keys = await redis.runCommand('KEYS', '*')
    t.equal(keys.length, 5)
    for (const key of keys)
      t.ok(key.startsWith('emend:v1:') && (await redis.runCommand('PTTL', key)) > 0, `${key} expires`)
  },
)

await t.test(
  'a replica is notified of a rate-limited call without polling, also after a Redis restart',
  REQUIRES_REDIS,
  async (t) => {
    // Polling is disabled, so only a published message can notify the other replica.
    const [redis, first, second] = await startReplicaPair(t)
    const restore = t.capture(globalThis, 'setInterval', () => ({ unref() {} })).restore
    const targets = ['before', 'after'].map((id) => ({ id, maxPerMinute: 1 }))
    for (const { rateLimiter } of [first, second]) rateLimiter.setTargets(targets)
    restore()
    for (const target of targets) {
      await waitUntil(async () => (await redis.runCommand('PUBSUB', 'NUMSUB', 'emend:v1:calls'))[1] === 2)
      await waitUntilReplicated(first, second)
      t.ok(second.rateLimiter.hasCapacity(target))
      first.rateLimiter.recordCall(target)
      await waitUntil(() => !second.rateLimiter.hasCapacity(target), 'the call notification')
      await redis.stop()
      await redis.start()
    }
  },
)

await t.test('a suspended Redis delays one read, and is used again after it resumes', REQUIRES_REDIS, async (t) => {
  const [redis, first, second] = await startReplicaPair(t)
  first.learningRecords.updateRecord('n', createMarkerUpdate('x'))
  await waitUntil(() => hasMarker(second, 'n', 'x'))
  redis.suspend()
  t.ok(await hasMarker(second, 'n', 'x'), 'the cached record is returned')
  t.match(second.errors.at(-1), /no response within/)
  t.ok(await isSettledImmediately(second.learningRecords.getRecord('n')), 'later reads do not wait')
  second.learningRecords.updateRecord('m', createMarkerUpdate('y'))
  t.ok(await hasMarker(second, 'm', 'y'), 'updates still apply locally')
  redis.resume()
  await waitUntil(() => hasMarker(first, 'm', 'y'))
  await waitUntilReplicated(first, second)
})

await t.test('no writes are queued while Redis is down, and replicas reconnect', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  const first = await connectReplica(t, redis)
  await redis.stop()
  const second = await connectReplica(t, redis)
  t.ok(await isSettledImmediately(second.learningRecords.getRecord('n')))
  await t.rejects(second.requestLog.listEntries(), /Redis cannot be used: connect ECONNREFUSED/)
  const target = { id: 'r', maxPerMinute: 1 }
  second.rateLimiter.setTargets([target])
  second.rateLimiter.recordCall(target)
  second.requestLog.appendEntry(buildEntry('lost'))
  await sleep(30)
  t.notOk(second.rateLimiter.hasCapacity(target), 'each replica still enforces the limit locally')

  await redis.start()
  await waitUntilReplicated(first, second)
  t.same(getEntryIds(await waitUntil(() => second.requestLog.listEntries().catch(() => {}))), [])
})

await t.test('at maxmemory, writes fail and reads succeed', REQUIRES_REDIS, async (t) => {
  const [redis, first, second] = await startReplicaPair(t)
  first.learningRecords.updateRecord('n', createMarkerUpdate('x'))
  await waitUntil(async () => (await first.learningRecords.listRecords('')).size)
  await redis.runCommand('CONFIG', 'SET', 'maxmemory', 1)
  first.learningRecords.updateRecord('n', createMarkerUpdate('y'))
  first.requestLog.appendEntry(buildEntry('a'))
  await waitUntil(() => first.errors.filter((error) => error.includes('OOM')).length === 2)
  await waitUntil(() => hasMarker(second, 'n', 'x'))
  t.same(getMarkers(await first.learningRecords.getRecord('n')), ['x', 'y'])
  await redis.runCommand('CONFIG', 'SET', 'maxmemory', 0)
  first.learningRecords.updateRecord('n', createMarkerUpdate('z'))
  await waitUntil(() => hasMarker(second, 'n', 'z'))
  t.same(getMarkers(await second.learningRecords.getRecord('n')), ['x', 'y', 'z'])
})

await t.test('data written by another program reads as empty', REQUIRES_REDIS, async (t) => {
  const [redis, first, second] = await startReplicaPair(t)
  const values = ['{', '{"lessons":7}', Buffer.from([255, 254]), 'x'.repeat(100_000)]
  for (const [index, value] of values.entries()) {
    await redis.runCommand('SET', `emend:v1:notebook:${index}`, value)
    t.same(getMarkers(await first.learningRecords.getRecord(`${index}`)), [])
    first.learningRecords.updateRecord(`${index}`, createMarkerUpdate('x'))
    await waitUntil(() => hasMarker(second, `${index}`, 'x'), 'the value to be overwritten')
  }

  await redis.runCommand('LPUSH', 'emend:v1:notebook:list', 'theirs')
  t.same(getMarkers(await first.learningRecords.getRecord('list')), [])
  await waitUntil(() => first.errors.some((error) => error.includes('WRONGTYPE')))

  await redis.runCommand('XADD', 'emend:v1:journal', '*', 'some', 'thing')
  t.same(getEntryIds(await first.requestLog.listEntries()), [])
  first.requestLog.appendEntry(buildEntry('a'))
  await waitUntil(async () => getEntryIds(await second.requestLog.listEntries()).includes('a'))
  t.equal(await redis.runCommand('XLEN', 'emend:v1:journal'), 1)
})
