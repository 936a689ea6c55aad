// Parts of the Responses API that Codex uses.
import { once } from 'node:events'
import { get } from 'node:http'
import t from 'tap'
import {
  buildObjectSchema,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { buildErrorTurn, createEscalator, startWithProfile } from './support.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const gateway = await startRoute(t, { primary })
const NON_STREAMED = { api: 'responses' }
const RESPONSES_MODES = [NON_STREAMED, { ...NON_STREAMED, stream: true }]

t.test('a WebSocket upgrade gets 426, with or without a configured key', async (t) => {
  primary.setScript(['Unused.'])
  for (const settings of [{}, { api_key: 'upstream-key' }]) {
    const { url } = await startRoute(t, { primary: { url: primary.url, settings } })
    for (const base of ['/v1', '/routes/default/v1']) {
      const request = get(`${url}${base}/responses`, { headers: { connection: 'Upgrade', upgrade: 'websocket' } })
      const [response] = await once(request, 'response')
      t.equal(response.resume().statusCode, 426)
    }
  }
  t.equal(primary.requests.length, 0)
})

const FORECAST = { type: 'function', ...WEATHER_REQUEST.tools[0].function }
const buildNamespace = (name, ...tools) => ({ type: 'namespace', name, tools })
const buildCallTurn = (namespace, args) => ({ calls: [{ name: 'forecast', args, extra: { namespace } }] })

for (const mode of RESPONSES_MODES)
  t.test(
    `an absent, an empty and the "functions" namespace are equal: stream ${(mode as any).stream ?? false}`,
    async (t) => {
      const sameNameTool = buildNamespace('markets', {
        ...FORECAST,
        parameters: buildObjectSchema({ ticker: { type: 'string' } }),
      })
      for (const declared of [FORECAST, buildNamespace('functions', FORECAST)])
        for (const namespace of [undefined, '', 'functions'])
          for (const sibling of [sameNameTool, { type: 'tool_search' }]) {
            const request = { ...WEATHER_REQUEST, tools: [sibling, declared] }
            for (const [turns, expected] of [
              [[buildCallTurn(namespace, { city: 'Bergen' })], 'passed'],
              [[buildCallTurn(namespace, '{"city": "Bergen",}')], 'fixed'],
              [[buildCallTurn(namespace, {}), buildCallTurn(namespace, { city: 'Bergen' })], 'reasked'],
            ]) {
              primary.setScript(turns)
              const { outcome, body } = await callGateway(gateway, request, mode)
              t.strictSame([outcome, body.output[0].namespace], [expected, namespace])
            }
          }
    },
  )

t.test('a constrained repair keeps the tools of the default namespace', async (t) => {
  const tools = [buildNamespace('functions', FORECAST), { ...FORECAST, name: 'almanac' }]
  primary.setScript([INVALID_CALL, VALID_CALL])
  await callGateway(
    await startRoute(t, { primary }, { ladder: [{ constrain: true }] }),
    { ...WEATHER_REQUEST, tools },
    NON_STREAMED,
  )
  t.same(primary.requests[1].body.tools, tools)
})

t.test('a compaction is relayed unchecked, and stays with its provider', async (t) => {
  const request = { ...SEATS_REQUEST, messages: [...SEATS_REQUEST.messages, { type: 'compaction_trigger' }] }
  for (const mode of RESPONSES_MODES) {
    primary.setScript([{ items: [{ type: 'compaction', id: 'cmp_1', encrypted_content: 'opaque' }] }])
    const { outcome, raw } = await callGateway(gateway, request, mode)
    t.same([outcome, raw, primary.requests.length], ['unchecked', primary.requests[0].rawResponse, 1])
  }

  primary.setScript(['No.', '{"seats": 2}'])
  const quoting = { ...SEATS_REQUEST, messages: [{ role: 'user', content: 'compaction_trigger' }] }
  t.equal(
    (await callGateway(gateway, quoting, NON_STREAMED)).outcome,
    'reasked',
    'a message with that text is no trigger',
  )

  primary.setScript([buildErrorTurn(503, { message: 'Busy.' })])
  const ladder = [{ upstream: 'primary' }, { upstream: 'secondary', failover: true }]
  t.equal(
    (await callGateway(await startRoute(t, { primary, secondary }, { ladder }), request, NON_STREAMED)).status,
    503,
  )
})

t.test("a compaction trigger does not bypass a route's rules", async (t) => {
  const restricted = await startRoute(t, { primary }, { schema: { type: 'array' } })
  const request = { messages: [...SEATS_REQUEST.messages, { type: 'compaction_trigger' }] }
  for (const mode of RESPONSES_MODES) {
    primary.setScript([{ items: [{ type: 'compaction', id: 'cmp_1', encrypted_content: 'opaque' }] }])
    t.equal((await callGateway(restricted, request, mode)).body.output[0].encrypted_content, 'opaque')
    primary.setScript(['An answer instead.'])
    t.same([(await callGateway(restricted, request, mode)).error?.code, primary.requests.length], ['repair_failed', 1])
  }
})

t.test('the last configuration_update sets the effort, and only its own provider gets the items', async (t) => {
  const updates = ['low', 'high'].map((effort) => ({ type: 'configuration_update', reasoning: { effort } }))
  const request = {
    ...WEATHER_REQUEST,
    messages: updates.flatMap((update) => [update, ...WEATHER_REQUEST.messages]),
    tool_choice: 'required',
    reasoning: { effort: 'none', summary: 'auto' },
    temperature: 0.5,
  }
  const getUpdates = ({ input }) => input.filter(({ type }) => type === 'configuration_update')
  const options = { profile: 'openai', model: 'gpt-6-sol', request, turns: [VALID_CALL], mode: NON_STREAMED }
  const { body } = await createEscalator(primary, secondary)(t, options)
  t.same([getUpdates(body), body.reasoning, body.temperature], [[], { effort: 'high', summary: 'auto' }, undefined])

  primary.setScript(['No.', VALID_CALL])
  await callGateway(
    await startWithProfile(t, primary, 'openai', { ladder: [{ reasks: 0 }, { model: 'gpt-6-sol' }] }),
    request,
    NON_STREAMED,
  )
  const sameProvider = primary.requests[1].body
  t.same(
    [getUpdates(sameProvider), sameProvider.reasoning, sameProvider.temperature],
    [updates, request.reasoning, undefined],
  )
})

t.test('a name qualified with the default namespace is fixed, even if another namespace has that name', async (t) => {
  const tools = [buildNamespace('markets', FORECAST), buildNamespace('functions', FORECAST)]
  const call = { name: 'functions.forecast', args: { city: 'Bergen' } }
  const markup = `<tool_call>${JSON.stringify({ name: call.name, arguments: call.args })}</tool_call>`
  for (const turn of [{ calls: [call] }, markup]) {
    primary.setScript([turn])
    const { outcome, body } = await callGateway(gateway, { ...WEATHER_REQUEST, tools }, NON_STREAMED)
    t.strictSame([outcome, body.output[0].name, body.output[0].namespace], ['fixed', 'forecast', undefined])
  }
})
