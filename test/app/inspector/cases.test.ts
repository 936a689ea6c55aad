import { join } from 'node:path'
import t from 'tap'
import {
  API_MODES,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { createTempDirectory, spawnEmend, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { fetchInspectorApi, getRequestId, sendGet } from './support.js'

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { capture: true })
const fetchCaseLine = async (id) => (await sendGet(gateway, `/inspect/api/cases?q=${id}`)).raw
const fetchCase = async (id) => JSON.parse(await fetchCaseLine(id))
const sendRequest = async (path, body) =>
  (await postJson(`${gateway.url}/v1/${path}`, body)).headers.get('x-emend-request-id')

await t.test('a case reproduces the request and expects the final response', async (t) => {
  const forcedRequest = { ...WEATHER_REQUEST, tool_choice: { type: 'function', function: { name: 'forecast' } } }
  const longRequest = buildUserRequest(`${'Long question. '.repeat(20_000)}Ünd the end?`)
  for (const mode of API_MODES)
    for (const [request, response, expected] of [
      [forcedRequest, VALID_CALL, [{ name: 'forecast', arguments: { city: 'Bergen' } }]],
      [SEATS_REQUEST, '```json\n{"seats": "3"}\n```', { seats: 3 }],
      [longRequest, '42', '42'],
    ]) {
      model.setScript([response])
      const id = getRequestId(await callGateway(gateway, { ...(request as any), temperature: 0.5 }, mode))
      t.strictSame(await fetchCase(id), {
        id,
        model: 'small',
        ...(request as any),
        // A Messages request has a token limit, and its format has no name.
        ...(mode.api === 'messages' &&
          request === SEATS_REQUEST && {
            response_format: {
              type: 'json_schema',
              json_schema: { ...SEATS_REQUEST.response_format.json_schema, name: 'reply' },
            },
          }),
        request: { temperature: 0.5, ...(mode.api === 'messages' && { max_tokens: 1024 }) },
        expected,
      })
    }
})

await t.test('a case is one line and preserves large integers', async (t) => {
  model.setScript(['{\n"id": 12345678901234567891}'])
  const format = '{"type": "json_schema", "name": "a",\n"schema": {"maximum": 98765432109876543219}}'
  const line = await fetchCaseLine(await sendRequest('responses', `{"input": "Hi", "text": {"format": ${format}}}`))
  t.match(line, /^.*98765432109876543219.*12345678901234567891.*\n$/)
})

await t.test('a Responses conversation becomes chat messages', async (t) => {
  model.setScript(['Sunny.'])
  const image_url = 'data:image/png;base64,AAAA'
  const ids = ['a', 'b']
  const input = [
    {
      role: 'user',
      content: [
        { type: 'input_text', text: 'Here?' },
        { type: 'input_image', image_url },
      ],
    },
    { type: 'reasoning', summary: [] },
    ...ids.map((call_id) => ({ type: 'function_call', call_id, name: 'forecast', arguments: '{}' })),
    ...ids.map((call_id) => ({ type: 'function_call_output', call_id, output: 'sun' })),
  ]
  const buildToolCall = (id) => ({ id, type: 'function', function: { name: 'forecast', arguments: '{}' } })
  t.strictSame((await fetchCase(await sendRequest('responses', { instructions: 'Be brief.', input }))).messages, [
    { role: 'system', content: 'Be brief.' },
    {
      role: 'user',
      content: [
        { type: 'text', text: 'Here?' },
        { type: 'image_url', image_url: { url: image_url } },
      ],
    },
    { role: 'assistant', content: null, tool_calls: ids.map(buildToolCall) },
    ...ids.map((tool_call_id) => ({ role: 'tool', tool_call_id, content: 'sun' })),
  ])
})

await t.test('150,000 consecutive tool calls become one message', async (t) => {
  model.setScript(['Yes.'])
  const input = Array(150_000).fill({ type: 'function_call' })
  const { messages } = await fetchCase(await sendRequest('responses', { input }))
  t.same([messages.length, messages[0].tool_calls.length], [1, input.length])
})

await t.test('a request that cannot be replayed yields no case, and reports the reason', async (t) => {
  model.setScript(['Yes.'])
  for (const [path, body, expectedReason] of [
    ['responses', { input: 'And then?', previous_response_id: 'resp_1' }, /stored at the provider/],
    ['responses', { input: 'News?', tools: [{ type: 'web_search' }] }, /"web_search" has no equivalent/],
    ['chat/completions', buildUserRequest('x'.repeat(4 * 2 ** 20)), /over 4 MiB/],
  ]) {
    const id = await sendRequest(path, body)
    t.equal(await fetchCaseLine(id), '')
    t.match(await fetchInspectorApi(gateway, `requests/${id}`), {
      whyNoCase: expectedReason,
      attempts: [{ choices: [{ written: { text: 'Yes.' } }] }],
    })
  }
})

await t.test('`emend eval` runs the downloaded cases unchanged', async (t) => {
  const capturingGateway = await startRoute(t, { model }, { capture: true })
  model.setScript(({ model, tools, response_format, text, output_config }) => {
    if (model === 'empty') return ' '
    if (model === 'invalid') return INVALID_CALL
    return tools ? VALID_CALL : (response_format ?? text ?? output_config) ? "{'seats': 3}" : 'Hello.'
  })
  for (const mode of API_MODES)
    for (const request of [WEATHER_REQUEST, SEATS_REQUEST, buildUserRequest('Hi')])
      await callGateway(capturingGateway, request, mode)
  await callGateway(capturingGateway, { ...WEATHER_REQUEST, model: 'invalid' })
  await callGateway(capturingGateway, { ...buildUserRequest('Hi'), model: 'empty' })
  const cases = (await sendGet(capturingGateway, '/inspect/api/cases')).raw
  t.match(cases, /"expected":\[\{"name":"TODO"/)
  const suite = {
    name: 'captured',
    target: { url: `${capturingGateway.url}/v1`, model: 'small' },
    cases: './cases.jsonl',
    scorer: 'auto',
  }
  const cwd = createTempDirectory(t, { 'cases.jsonl': cases, 'suite.yaml': suite })
  const { stdout, stderr } = await spawnEmend(t, ['eval', join(cwd, 'suite.yaml'), '--json'], { cwd }).exited
  t.match(JSON.parse(stdout), { cases: API_MODES.length * 3 + 1, passed: API_MODES.length * 3 }, stderr)
})
