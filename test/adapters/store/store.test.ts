// The contract of `Store`, tested against each implementation.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { waitUntil } from '../../support/gateway.js'
import { buildEntry, createMarkerUpdate, getEntryIds, getMarkers, STORES } from './stores.js'

/** Resolves when the last entry is readable. */
async function appendEntries(requestLog, ...entries) {
  for (const entry of entries) requestLog.appendEntry(entry)
  await waitUntil(
    async () => getEntryIds(await requestLog.listEntries()).includes(entries.at(-1).id),
    'the entry to be readable',
  )
}

for (const { name, options, openStore } of STORES)
  await t.test(name, options, async (t) => {
    await t.test('the request log is read from a cursor, and by id', async (t) => {
      const { requestLog } = await openStore(t)
      const start = await requestLog.listEntries()
      t.same(start.entries, [])
      const bytes = Buffer.from([0, 255, 128, 10])
      await appendEntries(requestLog, buildEntry('a', 'Blåbær'), buildEntry('b', bytes))
      const page = await requestLog.listEntries(start.cursor)
      t.strictSame(page.entries, [
        { id: 'a', summary: 'summary of a' },
        { id: 'b', summary: 'summary of b' },
      ])
      t.same(await requestLog.listEntries(page.cursor), { entries: [], cursor: page.cursor })
      await appendEntries(requestLog, buildEntry('c'))
      t.same(getEntryIds(await requestLog.listEntries(page.cursor)), ['c'])
      t.same(getEntryIds(await requestLog.listEntries('no cursor')), ['a', 'b', 'c'])
      t.equal(String(await requestLog.getDetail('a')), 'Blåbær')
      t.same(await requestLog.getDetail('b'), bytes)
      t.equal(await requestLog.getDetail('z'), undefined)
    })

    await t.test('the request log is bounded in entries and bytes', async (t) => {
      const { requestLog } = await openStore(t, { maxLogEntries: 3, maxLogBytes: 1000 })
      await appendEntries(requestLog, buildEntry('a'), buildEntry('b'))
      await appendEntries(requestLog, buildEntry('c'), buildEntry('d'))
      t.same(getEntryIds(await requestLog.listEntries()), ['b', 'c', 'd'])
      t.equal(await requestLog.getDetail('a'), undefined)
      await appendEntries(requestLog, buildEntry('e', 'ø'.repeat(480)))
      t.same(getEntryIds(await requestLog.listEntries()), ['d', 'e'], 'bytes count, not characters')
      t.equal(await requestLog.getDetail('c'), undefined)
      await appendEntries(requestLog, buildEntry('huge', 'x'.repeat(1001)), buildEntry('f', ''))
      t.same(getEntryIds(await requestLog.listEntries()), ['e', 'f'], 'an entry above maxLogBytes evicts nothing')
      await appendEntries(requestLog, ...Array.from({ length: 500 }, (_, index) => buildEntry(`${index}`)))
      t.same(getEntryIds(await requestLog.listEntries()), ['497', '498', '499'])
    })

    await t.test('entries and learning records expire', async (t) => {
      const { requestLog, learningRecords } = await openStore(t, { logTtlMs: 2000 })
      learningRecords.updateRecord('short', createMarkerUpdate('x', 2000))
      learningRecords.updateRecord('long', createMarkerUpdate('y'))
      await appendEntries(requestLog, buildEntry('a'))
      await sleep(2050)
      t.same([getEntryIds(await requestLog.listEntries()), await requestLog.getDetail('a')], [[], undefined])
      t.same(getMarkers(await learningRecords.getRecord('short')), [])
      t.same([...(await learningRecords.listRecords('')).keys()], ['long'])
    })

    await t.test('learning records are updated in order, listed by prefix and removed', async (t) => {
      const { learningRecords } = await openStore(t)
      learningRecords.updateRecord('ann:1', createMarkerUpdate('x'))
      learningRecords.updateRecord('ann:1', createMarkerUpdate('y'))
      learningRecords.updateRecord('bob:1', createMarkerUpdate('z'))
      t.same(getMarkers(await learningRecords.getRecord('ann:1')), ['x', 'y'], 'updates are visible immediately')
      t.same(getMarkers(await learningRecords.getRecord('ann:2')), [])
      await waitUntil(async () => (await learningRecords.listRecords('')).size === 2)
      const records = await learningRecords.listRecords('ann:')
      t.same([[...records.keys()], getMarkers(records.get('ann:1'))], [['ann:1'], ['x', 'y']])
      learningRecords.updateRecord('ann:1', (record) => ({ ...record, expiresAt: 0 }))
      await waitUntil(async () => (await learningRecords.listRecords('')).size === 1)
      t.same(getMarkers(await learningRecords.getRecord('ann:1')), [])
    })

    await t.test('the oldest learning records are evicted above maxLearningRecords', async (t) => {
      const { learningRecords } = await openStore(t, { maxLearningRecords: 3 })
      for (let index = 0; index < 50; index++)
        learningRecords.updateRecord(`${index}`, createMarkerUpdate('x', 60_000 + 1000 * index))
      await waitUntil(async () => (await learningRecords.listRecords('')).has('49'))
      t.same([...(await learningRecords.listRecords('')).keys()].sort(), ['47', '48', '49'])
      t.same(getMarkers(await learningRecords.getRecord('0')), [])
    })

    await t.test('a rate limit is enforced per target and survives a reload', async (t) => {
      const { rateLimiter } = await openStore(t)
      const [limited, other, unlimited] = [{ id: 'a', maxPerMinute: 2 }, { id: 'b', maxPerMinute: 1 }, { id: 'c' }]
      rateLimiter.setTargets([limited, other, unlimited])
      rateLimiter.recordCall(limited)
      await sleep(30)
      t.ok(rateLimiter.hasCapacity(limited), 'a call counts once')
      rateLimiter.recordCall(limited)
      rateLimiter.recordCall(unlimited)
      rateLimiter.setTargets([limited, other, unlimited])
      t.same([limited, other, unlimited].map(rateLimiter.hasCapacity, rateLimiter), [false, true, true])
      t.notOk(rateLimiter.hasCapacity({ id: 'd', maxPerMinute: 0 }))
      const later = Date.now() + 61_000
      t.capture(Date, 'now', () => later)
      t.ok(rateLimiter.hasCapacity(limited), 'a minute later')
    })
  })
