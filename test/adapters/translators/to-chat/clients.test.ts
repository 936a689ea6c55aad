import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { Agent, tool as createAgentTool, OpenAIProvider, Runner, setTracingDisabled } from '@openai/agents'
import { stepCountIs, streamText, tool } from 'ai'
import OpenAI from 'openai'
import t from 'tap'
import { z } from 'zod'
import { formatSse } from '../../../support/wire-formats.js'
import { CITY_SCHEMA, startChatOnlyRoute } from './support.js'

setTracingDisabled(true)
const { model, url } = await startChatOnlyRoute(t, [])
const baseURL = `${url}/v1`
const anthropic = new Anthropic({ baseURL: url, apiKey: 'unused', maxRetries: 0 })
const openai = new OpenAI({ baseURL, apiKey: 'unused', maxRetries: 0 })

const QUESTION = { role: 'user', content: 'Weather?' }
const MESSAGES_REQUEST = {
  model: 'small',
  max_tokens: 99,
  messages: [QUESTION],
  tools: [{ name: 'forecast', input_schema: CITY_SCHEMA }],
}
const RESPONSES_REQUEST = {
  model: 'small',
  input: [QUESTION],
  tools: [{ type: 'function', name: 'forecast', parameters: CITY_SCHEMA }],
}
const USAGE = { prompt_tokens: 30, completion_tokens: 10, prompt_tokens_details: { cached_tokens: 20 } }

const buildCall = (city, fields = {}) => ({ name: 'forecast', args: { city }, ...fields })
const getSentMessages = () => model.requests.at(-1).body.messages

const createMessage = (body, stream): Promise<any> =>
  stream ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body)
const createResponse = (body, stream): Promise<any> =>
  stream ? openai.responses.stream(body).finalResponse() : openai.responses.create(body)

function buildStreamTurn(deltas, finish_reason = 'tool_calls') {
  const buildChunk = (fields) => ({ id: 'c', object: 'chat.completion.chunk', model: 'small', ...fields })
  const chunks = [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason }].map((choice) =>
    buildChunk({ choices: [{ index: 0, ...choice }] }),
  )
  const body = formatSse(...chunks, buildChunk({ choices: [], usage: USAGE }), '[DONE]')
  return { headers: { 'content-type': 'text/event-stream' }, body }
}

const buildCallDelta = (index, text, id?) => ({
  tool_calls: [{ index, id, function: { name: id && 'forecast', arguments: text } }],
})

for (const stream of [false, true]) {
  const mode = stream ? 'streamed' : 'whole'

  t.test(`Messages, ${mode}: omitted thinking and a thought signature return on the next turn`, async (t) => {
    const extra = { extra_content: { google: { thought_signature: 'c2ln' } } }
    const turn = {
      reasoning: 'Two cities.',
      text: '\n\n',
      calls: [buildCall('Oslo', { id: 'call_0', extra }), buildCall('Bergen')],
    }
    model.setScript([turn])
    const request = { ...MESSAGES_REQUEST, thinking: { type: 'adaptive', display: 'omitted' } }
    const first = await createMessage(request, stream)
    const calls = first.content.filter(({ type }) => type !== 'thinking')
    t.strictSame([first.stop_reason, first.content[0].thinking], ['tool_use', ''])
    t.strictSame(
      calls.map(({ input }) => input),
      [{ city: 'Oslo' }, { city: 'Bergen' }],
    )

    const results = calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: 'Rain' }))
    const messages = [QUESTION, { role: 'assistant', content: first.content }, { role: 'user', content: results }]
    const second = await createMessage({ ...request, messages }, stream)
    t.match(getSentMessages()[1], { reasoning_content: 'Two cities.', tool_calls: [{ id: 'call_0', ...extra }, {}] })
    t.not(second.id, first.id)
    t.not(second.content.find(({ type }) => type === 'tool_use').id, 'call_0', 'an id of the history is replaced')
  })

  t.test(`Messages, ${mode}: invalid arguments reach the repair loop`, async (t) => {
    model.setScript([{ calls: [{ name: 'clock', args: '' }] }])
    const tools = [{ name: 'clock', input_schema: { type: 'object' } }]
    t.strictSame((await createMessage({ ...MESSAGES_REQUEST, tools }, stream)).content[0].input, {})
    model.setScript([{ calls: [{ name: 'forecast', args: "{city: 'Oslo',}" }] }])
    t.match((await createMessage(MESSAGES_REQUEST, stream)).content, [{ input: { city: 'Oslo' } }])
    model.setScript([{ calls: [{ name: 'forecast', args: '{"city": "Os' }] }, { calls: [buildCall('Oslo')] }])
    t.match((await createMessage(MESSAGES_REQUEST, stream)).content, [{ input: { city: 'Oslo' } }])
    t.equal(model.requests.length, 2)
  })

  t.test(`Responses, ${mode}: a searched custom tool in a namespace is called and replayed`, async (t) => {
    const input = 'a "b"\\\n'
    const tools = [{ type: 'tool_search', execution: 'client', parameters: { type: 'object' } }]
    model.setScript([
      { calls: [{ name: 'tool_search', args: { query: 'edit' } }] },
      { calls: [{ name: 'files__patch', args: { input, path: 'lost.txt' } }] },
      { calls: [{ name: 'files__patch', args: { input } }] },
      'Done.',
    ])
    const history: any[] = [QUESTION]
    const requestItem = async () => {
      const { output } = await createResponse({ model: 'small', store: false, tools, input: history }, stream)
      history.push(...output)
      return output[0]
    }
    const search = await requestItem()
    t.match(search, { type: 'tool_search_call', execution: 'client', arguments: { query: 'edit' } })
    const patch = {
      type: 'custom',
      name: 'patch',
      defer_loading: true,
      format: { type: 'grammar', syntax: 'regex', definition: '(.|\\n)+' },
    }
    const namespace = { type: 'namespace', name: 'files', description: '', tools: [patch] }
    history.push({ type: 'tool_search_output', call_id: search.call_id, execution: 'client', tools: [namespace] })
    const call = await requestItem()
    t.has(call, { type: 'custom_tool_call', namespace: 'files', name: 'patch', input })
    t.equal(model.requests.length, 3, 'a second argument is re-asked, not dropped')
    t.match(model.requests[1].body.tools[1].function.description, 'regex grammar:\n(.|\\n)+')
    history.push({ type: 'custom_tool_call_output', call_id: call.call_id, output: 'Patched.' })
    await requestItem()
    t.strictSame(getSentMessages()[3].tool_calls[0].function, {
      name: 'files__patch',
      arguments: JSON.stringify({ input }),
    })
  })

  t.test(`Responses, ${mode}: a malformed tool search is re-asked, not forbidden`, async (t) => {
    const tools = [{ type: 'tool_search', execution: 'client', parameters: { type: 'object' } }]
    model.setScript(['{query: "edit"}', '{"query":"edit"}'].map((args) => ({ calls: [{ name: 'tool_search', args }] })))
    const { output } = await createResponse({ model: 'small', store: false, tools, input: [QUESTION] }, stream)
    t.match(output, [{ type: 'tool_search_call', arguments: { query: 'edit' } }])
    t.match(getSentMessages().at(-1).content, 'with one strict JSON object as its arguments')
  })

  t.test(`${mode}: a token limit and a refusal keep their meaning`, async (t) => {
    model.setScript([{ text: 'It will', finish: 'length' }])
    t.equal((await createMessage(MESSAGES_REQUEST, stream)).stop_reason, 'max_tokens')
    t.equal((await createResponse(RESPONSES_REQUEST, stream)).incomplete_details.reason, 'max_output_tokens')
    model.setScript([{ refusal: 'I cannot.' }])
    t.match(await createMessage(MESSAGES_REQUEST, stream), { stop_reason: 'refusal', content: [{ text: 'I cannot.' }] })
    t.match(await createResponse(RESPONSES_REQUEST, stream), {
      status: 'completed',
      output: [{ content: [{ refusal: 'I cannot.' }] }],
    })
  })
}

t.test('interleaved calls directly after reasoning stay separate, and usage has cached tokens', async (t) => {
  model.setScript([
    buildStreamTurn([
      { reasoning: 'Both.', ...buildCallDelta(0, '{"city":', 'a') },
      buildCallDelta(1, '{"city":', 'b'),
      buildCallDelta(0, '"Oslo"}'),
      buildCallDelta(1, '"Bergen"}'),
    ]),
  ])
  const message = await createMessage(MESSAGES_REQUEST, true)
  t.match(message.content, [
    { thinking: 'Both.' },
    { id: 'a', input: { city: 'Oslo' } },
    { id: 'b', input: { city: 'Bergen' } },
  ])
  t.has(message.usage, { input_tokens: 10, cache_read_input_tokens: 20, output_tokens: 10 })
  const response = await createResponse(RESPONSES_REQUEST, true)
  t.match(response.output, [
    { content: [{ text: 'Both.' }] },
    { arguments: '{"city":"Oslo"}' },
    { arguments: '{"city":"Bergen"}' },
  ])
  t.has(response.usage, { input_tokens: 30, input_tokens_details: { cached_tokens: 20 }, total_tokens: 40 })
})

t.test('streamed reasoning_details return to the upstream as one signed entry', async (t) => {
  const buildDetail = (fields) => ({ type: 'reasoning.text', index: 0, format: 'anthropic-claude-v1', ...fields })
  const deltas = ['Ra', 'in.'].map((text) => ({ reasoning: text, reasoning_details: [buildDetail({ text })] }))
  const signature = { reasoning_details: [buildDetail({ signature: 'c2ln' })] }
  model.setScript([buildStreamTurn([...deltas, signature, { content: 'Rain.' }], 'stop')])
  const { output } = await createResponse(RESPONSES_REQUEST, true)
  await createResponse({ ...RESPONSES_REQUEST, input: [QUESTION, ...output, QUESTION] }, true)
  t.strictSame(getSentMessages()[1].reasoning_details, [buildDetail({ text: 'Rain.', signature: 'c2ln' })])
})

t.test('a stored response is re-asked after its text began', async (t) => {
  model.setScript([
    { text: 'Let me look.', calls: [{ name: 'horoscope', args: {} }], deltaDelayMs: 1 },
    { calls: [buildCall('Oslo')] },
  ])
  const response = await createResponse({ ...RESPONSES_REQUEST, store: true }, true)
  t.match(response, { store: true, output: [{ content: [{ text: 'Let me look.' }] }, { name: 'forecast' }] })
})

t.test('without a finish reason, unclosed arguments are not completed', async (t) => {
  model.setScript([buildStreamTurn([buildCallDelta(0, '{"city":"Oslo"', 'a')], null), { calls: [buildCall('Bergen')] }])
  t.match((await createResponse(RESPONSES_REQUEST, true)).output, [{ arguments: '{"city":"Bergen"}' }])
})

t.test('an interrupted stream and an in-band error stay errors', async (t) => {
  const errorTurn = {
    headers: { 'content-type': 'text/event-stream' },
    body: formatSse({ choices: [{ delta: { content: 'It' } }] }, { error: { message: 'Out of memory' } }),
  }
  for (const [turn, expected] of [
    [{ text: 'It will', isInterrupted: true }, /before the response was complete/],
    [errorTurn, /Out of memory/],
  ] as any) {
    model.setScript([turn])
    await t.rejects(createMessage(MESSAGES_REQUEST, true), expected)
    await t.rejects(createResponse(RESPONSES_REQUEST, true), expected)
  }
})

t.test('the AI SDK and the Agents SDK finish a tool loop', async (t) => {
  const script = [{ reasoning: 'Look it up.', calls: [buildCall('Oslo')] }, 'Rain.']
  const schema = z.object({ city: z.string() })
  const execute = async ({ city }: any) => `Rain in ${city}`
  model.setScript(script)
  const result = streamText({
    model: createOpenAI({ baseURL, apiKey: 'unused' }).responses('small'),
    prompt: 'Weather?',
    tools: { forecast: tool({ inputSchema: schema, execute }) },
    stopWhen: stepCountIs(2),
  })
  t.equal(await result.text, 'Rain.')
  t.match(getSentMessages().at(-1), { role: 'tool', content: 'Rain in Oslo' })

  model.setScript(script)
  const tools = [createAgentTool({ name: 'forecast', description: 'Weather.', parameters: schema, execute })]
  const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey: 'unused' }), tracingDisabled: true })
  t.equal((await runner.run(new Agent({ name: 'forecaster', model: 'small', tools }), 'Weather?')).finalOutput, 'Rain.')
  t.match(getSentMessages().at(-1), { role: 'tool', content: 'Rain in Oslo' })
})

t.test('arguments that arrive as an object are delivered in the form of each API', async (t) => {
  model.setScript([buildStreamTurn([buildCallDelta(0, { city: 'Oslo' }, 'a')])])
  t.strictSame((await createMessage(MESSAGES_REQUEST, true)).content[0].input, { city: 'Oslo' })
  t.equal((await createResponse(RESPONSES_REQUEST, true)).output[0].arguments, '{"city":"Oslo"}')
})

t.test('buffered input of a custom tool counts toward max_reply_bytes before the stream ends', async (t) => {
  const turn = { calls: [{ name: 'patch', args: { input: 'x'.repeat(200_000) } }], deltaLength: 1000, deltaDelayMs: 2 }
  const limited = await startChatOnlyRoute(t, [turn], { server: { max_reply_bytes: 10_000 } })
  const client = new OpenAI({ baseURL: `${limited.url}/v1`, apiKey: 'unused', maxRetries: 0 })
  const stream = client.responses.stream({ model: 'small', input: 'Edit.', tools: [{ type: 'custom', name: 'patch' }] })
  await t.rejects(stream.finalResponse(), /max_reply_bytes/)
  t.notMatch(limited.model.requests[0].rawResponse, '[DONE]')
})
