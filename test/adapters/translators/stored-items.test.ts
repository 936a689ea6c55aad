import { createOpenAI } from '@ai-sdk/openai'
import { generateText, stepCountIs, streamText, tool } from 'ai'
import OpenAI from 'openai'
import t from 'tap'
import { z } from 'zod'
import { INVALID_CALL, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'

const tools = [{ type: 'function', ...WEATHER_REQUEST.tools[0].function }]
const UNKNOWN_ID = `resp_emend${'0'.repeat(32)}`
const startChatModel = async (t) => Object.assign(await startModel(t), { settings: { api: 'chat' } })
const getContents = ({ requests }) => requests.at(-1).body.messages.map(({ content }) => content)
const getClient = ({ url }, apiKey = 'key-a') => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 }).responses

/** A stream is left at its terminal event, so that the next request does not wait for the connection to end. */
async function createResponse(client, request, stream = false): Promise<any> {
  const result = await client.create({ model: 'small', ...request, stream })
  if (!stream) return result
  for await (const { type, response } of result) if (type === 'response.completed') return response
}

for (const usesRedis of [false, true])
  await t.test(usesRedis ? 'Redis, two replicas' : 'memory', usesRedis ? REQUIRES_REDIS : {}, async (t) => {
    const model = await startChatModel(t)
    const settings = usesRedis ? { redis: (await startRedis(t)).url } : {}
    const gateway = await startRoute(t, { model }, { learn: false }, settings)
    const replica = usesRedis ? await startRoute(t, { model }, { learn: false }, settings) : gateway
    for (const {
      gateway: { store },
    } of [gateway, replica])
      await store.waitUntilReady()
    const [writer, reader] = [getClient(gateway), getClient(replica)]

    for (const stream of [false, true]) {
      await t.test(`an unchecked chain, stream: ${stream}`, async (t) => {
        model.setScript(['One.', 'Two.', 'Three.'])
        const longInput = 'é'.repeat(9000)
        const first = await createResponse(writer, { input: longInput, instructions: 'Be brief.' }, stream)
        const second = await createResponse(reader, { input: 'B', previous_response_id: first.id }, stream)
        await createResponse(writer, { input: 'C', previous_response_id: second.id }, stream)
        t.strictSame(getContents(model), [longInput, 'One.', 'B', 'Two.', 'C'])
      })

      await t.test(`the delivered response is stored, stream: ${stream}`, async (t) => {
        const fixedCall = { calls: [{ name: 'forecast', args: "{'city': 'Bergen'}" }] }
        model.setScript([{ text: 'Looking.', ...INVALID_CALL }, fixedCall, 'Rain.'])
        const first = await createResponse(writer, { input: 'Weather?', tools }, stream)
        t.strictSame((await reader.retrieve(first.id)).output, first.output)
        const input = [{ type: 'function_call_output', call_id: first.output.at(-1).call_id, output: 'Wet' }]
        await createResponse(reader, { input, tools, previous_response_id: first.id }, stream)
        const { raw, body } = model.requests.at(-1)
        t.strictSame(JSON.parse(body.messages[1].tool_calls[0].function.arguments), { city: 'Bergen' })
        t.notMatch(raw, 'horoscope')
      })

      await t.test(`the AI SDK's item references, stream: ${stream}`, async (t) => {
        model.setScript([
          { text: 'Looking.', reasoning: 'Hm.', ...VALID_CALL },
          { text: 'Again.', ...VALID_CALL },
          'Rain.',
        ])
        const bodies = []
        const fetchAndRecord = (url, init) => bodies.push(init.body) && fetch(url, init)
        const request = {
          model: createOpenAI({ baseURL: `${gateway.url}/v1`, apiKey: 'key-a', fetch: fetchAndRecord })('small'),
          prompt: 'Weather?',
          tools: { forecast: tool({ inputSchema: z.object({ city: z.string() }), execute: () => 'Wet' }) },
          stopWhen: stepCountIs(5),
        }
        t.equal(await (stream ? streamText(request) : await generateText(request)).text, 'Rain.')
        t.match(bodies.at(-1), 'item_reference')
        t.strictSame(getContents(model), ['Weather?', 'Looking.', 'Wet', 'Again.', 'Wet'])
      })
    }

    await t.test('an id of another key, or one that is unknown, unstored or deleted, is an error', async (t) => {
      model.setScript(['One.'])
      const [stored, deleted] = [
        await createResponse(writer, { input: 'A' }),
        await createResponse(writer, { input: 'A' }),
      ]
      const unstored = await createResponse(writer, { input: 'A', store: false })
      await reader.delete(deleted.id)
      model.setScript(['Two.'])
      const unknown = { id: UNKNOWN_ID, output: [{ id: UNKNOWN_ID.replace('resp', 'msg') }] }
      for (const [client, { id, output }] of [
        [getClient(replica, 'key-b'), stored],
        [reader, unknown],
        [reader, unstored],
        [reader, deleted],
      ]) {
        await t.rejects(createResponse(client, { input: 'B', previous_response_id: id }), {
          status: 400,
          param: 'previous_response_id',
          code: 'previous_response_not_found',
        })
        await t.rejects(createResponse(client, { input: [{ id: output[0].id }] }), {
          status: 404,
          code: 'not_found',
          param: 'input',
        })
        await t.rejects(client.retrieve(id), { status: 404, code: 'not_found' })
        await t.rejects(client.delete(id), { status: 404, code: 'not_found' })
      }
      t.equal(model.requests.length, 0)
      t.equal((await reader.retrieve(stored.id)).output_text, 'One.')
    })
  })

for (const stream of [false, true])
  await t.test(`a conversation crosses translated and native upstreams, stream: ${stream}`, async (t) => {
    const [chat, native] = [await startChatModel(t), await startModel(t, [{ ...VALID_CALL, isStored: true }])]
    const ladder = [
      { upstream: 'chat', reasks: 0 },
      { upstream: 'native', model: 'large' },
    ]
    const client = getClient(await startRoute(t, { chat, native }, { ladder, learn: false }))
    let previous: any
    for (const turn of [INVALID_CALL, { ...VALID_CALL, reasoning: 'Hm.' }, INVALID_CALL, 'Rain.']) {
      chat.setScript([turn])
      const input = previous
        ? [{ type: 'function_call_output', call_id: previous.output.at(-1).call_id, output: 'Wet' }]
        : 'Weather?'
      previous = await createResponse(client, { input, tools, previous_response_id: previous?.id }, stream)
    }
    t.strictSame(getContents(chat).filter(Boolean), ['Weather?', 'Wet', 'Wet', 'Wet'])
    t.equal(native.requests.length, 2)
    t.match(native.requests[1].raw, /Weather\?.*Wet.*Wet/s)
    t.notMatch(native.requests[1].raw, /_emend|previous_response_id|"reasoning"/)
  })

await t.test("a native upstream's ids are forwarded, and nothing is stored", REQUIRES_REDIS, async (t) => {
  const [model, redis] = [await startModel(t, ['One.']), await startRedis(t)]
  const client = getClient(await startRoute(t, { model }, {}, { redis: redis.url }))
  const request = { previous_response_id: 'resp_1', input: [{ type: 'item_reference', id: 'msg_1' }] }
  await createResponse(client, request)
  await client.retrieve('resp_1')
  t.hasStrict(model.requests, [{ body: request }, { url: '/v1/responses/resp_1' }])
  t.strictSame(await redis.runCommand('KEYS', 'emend:v1:stored*'), [])
})

await t.test('storage is linear in the turns; without Redis only a stored id fails', REQUIRES_REDIS, async (t) => {
  const [model, redis] = [await startChatModel(t), await startRedis(t)]
  model.setScript(['Yes.'])
  const gateway = await startRoute(t, { model }, {}, { redis: redis.url })
  await gateway.gateway.store.waitUntilReady()
  const client = getClient(gateway)
  const input = []
  let previous: any
  for (let turnIndex = 0; turnIndex < 20; turnIndex++) {
    input.push({ role: 'user', content: `${turnIndex}`.padEnd(10_000, 'x') })
    await createResponse(client, { input })
    previous = await createResponse(client, { input: input.slice(-1), previous_response_id: previous?.id })
  }
  t.ok(Number(await redis.runCommand('HGET', 'emend:v1:stored-sizes', 'total')) < 3 * 20 * 10_000)
  await redis.stop()
  t.equal((await createResponse(client, { input: 'A' })).output_text, 'Yes.')
  await t.rejects(createResponse(client, { input: 'B', previous_response_id: previous.id }), {
    status: 503,
    code: 'store_unavailable',
  })
})

await t.test('references cannot expand a request beyond max_body_bytes', async (t) => {
  const model = await startChatModel(t)
  model.setScript(['x'.repeat(2000)])
  const client = getClient(await startRoute(t, { model }, {}, { server: { max_body_bytes: 10_000 } }))
  const { output } = await createResponse(client, { input: 'A' })
  await t.rejects(createResponse(client, { input: Array(10).fill({ type: 'item_reference', id: output[0].id }) }), {
    status: 413,
    code: 'request_too_large',
  })
})

await t.test("a response of llama.cpp's own endpoint, which stores nothing, can be continued", async (t) => {
  for (const stream of [false, true]) {
    const model = await startModel(t, [{ text: 'One.', headers: { server: 'llama.cpp' } }])
    const client = getClient(await startRoute(t, { model }))
    const { id } = await createResponse(client, { input: 'A' }, stream)
    await createResponse(client, { input: 'B', previous_response_id: id }, stream)
    t.match(model.requests.at(-1).raw, /"A".*"One\.".*"B"/s)
    t.notMatch(model.requests.at(-1).raw, /_emend|previous_response_id/)
  }
})

await t.test('the end of a response waits until Redis has it, or until the timeout', REQUIRES_REDIS, async (t) => {
  const [model, redis] = [await startChatModel(t), await startRedis(t)]
  model.setScript(['One.'])
  const gateway = await startRoute(t, { model }, { learn: false }, { redis: redis.url })
  await gateway.gateway.store.waitUntilReady()
  const client = getClient(gateway)
  for (const [request, stream] of [
    [{}, false],
    [{}, true],
    [{ tools }, true],
  ] as const) {
    await redis.runCommand('CLIENT', 'PAUSE', 300, 'WRITE')
    const { id } = await createResponse(client, { input: 'A', ...request }, stream)
    t.equal((await redis.runCommand('KEYS', `emend:v1:stored:*:turn:${id}`)).length, 1)
  }
  redis.suspend()
  t.equal((await createResponse(client, { input: 'A' })).output_text, 'One.')
})

await t.test('an escalated turn can be continued on an upstream with `tools: prompt`', async (t) => {
  const prompted = Object.assign(await startModel(t), { settings: { tools: 'prompt' } })
  prompted.setScript(['<tool_call>{"name": "horoscope", "arguments": {}}</tool_call>', 'Rain.'])
  const ladder = [{ upstream: 'prompted', reasks: 0 }, { upstream: 'native' }]
  const client = getClient(await startRoute(t, { prompted, native: await startModel(t, [VALID_CALL]) }, { ladder }))
  const { id, output } = await createResponse(client, { input: 'Weather?', tools })
  const input = [{ type: 'function_call_output', call_id: output[0].call_id, output: 'Wet' }]
  t.equal((await createResponse(client, { input, tools, previous_response_id: id })).output_text, 'Rain.')
  t.match(getContents(prompted).slice(1), ['Weather?', /Bergen/, /Wet/])
})
