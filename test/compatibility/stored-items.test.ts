import OpenAI from 'openai'
import t from 'tap'
import { startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../support/redis.js'
import { readFixture } from './fixtures.js'

await t.test('stored items of version 1 open', REQUIRES_REDIS, async (t) => {
  const { responseId, itemId, commands } = readFixture('stored-items-v1.json')
  const redis = await startRedis(t)
  for (const command of commands) await redis.runCommand(...command)
  const model = Object.assign(await startModel(t, ['Three.']), { settings: { api: 'chat' } })
  const { url, gateway } = await startRoute(t, { model }, {}, { redis: redis.url })
  await gateway.store.waitUntilReady()
  const { responses } = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'key-a' })

  t.equal((await responses.retrieve(responseId)).output_text, 'Two.')
  await responses.create({
    model: 'small',
    previous_response_id: responseId,
    input: [
      { role: 'user', content: 'C' },
      { type: 'item_reference', id: itemId },
      { role: 'user', content: 'D' },
    ],
  })
  t.strictSame(
    model.requests[0].body.messages.map(({ content }) => content),
    ['A'.repeat(8192), 'One.', 'B', 'Two.', 'C', 'One.', 'D'],
  )
})
