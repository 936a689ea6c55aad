// The contract of `ItemStore`, tested against each implementation.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { ENTRY_OVERHEAD_BYTES } from '../../../src/adapters/store/store.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'
import { connectReplica, STORES } from './stores.js'

const ENTRY_BYTES = ENTRY_OVERHEAD_BYTES + 1
const buildEntry = (key, parentKey?) => ({ key, parentKey, value: Buffer.from(key) })
const readChains = async (itemStore, ...keys) => (await itemStore.getChains(keys)).map((values) => values?.join(''))

for (const { name, options, openStore } of STORES)
  await t.test(name, options, async (t) => {
    await t.test('a chain is read whole or not at all', async (t) => {
      const { itemStore } = await openStore(t)
      await itemStore.saveEntries([buildEntry('a'), buildEntry('b', 'a'), buildEntry('c', 'b'), buildEntry('d', 'a')])
      await itemStore.saveEntries([{ key: 'a', value: Buffer.from('changed') }])
      t.strictSame(await readChains(itemStore, 'c', 'z', 'd'), ['abc', undefined, 'ad'])
      await itemStore.deleteEntries(['b', 'z'])
      t.strictSame(await readChains(itemStore, 'c', 'b', 'd'), [undefined, undefined, 'ad'])
    })

    await t.test('the least recently used entries are evicted above maxItemBytes', async (t) => {
      const { itemStore } = await openStore(t, { maxItemBytes: 3 * ENTRY_BYTES })
      for (const entry of [buildEntry('a'), buildEntry('b'), buildEntry('c', 'a')]) await itemStore.saveEntries([entry])
      await itemStore.getChains(['c'])
      await itemStore.saveEntries([buildEntry('d')])
      t.strictSame(await readChains(itemStore, 'b', 'c', 'd'), [undefined, 'ac', 'd'])
    })

    await t.test('a read is bounded by maxHistoryBytes, also for a cycle', async (t) => {
      const { itemStore } = await openStore(t, { maxHistoryBytes: 2 * ENTRY_BYTES })
      await itemStore.saveEntries([buildEntry('a'), buildEntry('b', 'a'), buildEntry('c', 'b'), buildEntry('d', 'd')])
      for (const [key, expected] of [['b', 'ab'], ['c'], ['d']])
        t.strictSame(await readChains(itemStore, key), [expected])
    })

    await t.test('an entry expires after itemTtlMs', async (t) => {
      const { itemStore } = await openStore(t, { itemTtlMs: 20 })
      await itemStore.saveEntries([buildEntry('a')])
      await sleep(60)
      t.strictSame(await readChains(itemStore, 'a'), [undefined])
    })
  })

await t.test('Redis: a long chain is one call, and every key expires', REQUIRES_REDIS, async (t) => {
  const redis = await startRedis(t)
  const [writer, reader] = [await connectReplica(t, redis), await connectReplica(t, redis)]
  await writer.itemStore.saveEntries(
    Array.from({ length: 500 }, (_, index) => buildEntry(`${index}`, index ? `${index - 1}` : undefined)),
  )
  await redis.runCommand('CONFIG', 'RESETSTAT')
  t.equal((await reader.itemStore.getChains(['499']))[0].length, 500)
  t.match(await redis.runCommand('INFO', 'commandstats'), /cmdstat_eval:calls=1,/)
  t.match(await redis.runCommand('INFO', 'keyspace'), /keys=502,expires=502/)
})
