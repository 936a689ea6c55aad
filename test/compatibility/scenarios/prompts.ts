// Triggers each kind of violation and each auxiliary request, and collects the text that the model receives.
import {
  buildObjectSchema,
  buildSchemaRequest,
  buildUserRequest,
  callGateway,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startGateway } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const QUESTION = buildUserRequest('When do we sail?')
const createCallTurn = (args) => ({ calls: [{ name: 'forecast', args }] })
const createSchemaCase = (schema, value) => ({
  request: buildSchemaRequest(buildObjectSchema({ value: schema })),
  turn: JSON.stringify({ value }),
})
const createConfidenceCase = (confidence) => ({ route: { confidence }, turn: 'At noon.' })
const COMMANDS = {
  allow: ['sail'],
  name_at: '/name',
  input_at: '/input',
  inputs: { sail: buildObjectSchema({ port: { type: 'string' } }) },
}

/** The model answers each case's first request with `turn`. */
const CASES = {
  wrong_type: createSchemaCase({ type: 'integer' }, 'many'),
  out_of_range: createSchemaCase({ type: 'integer', minimum: 1, maximum: 9 }, 12),
  multiple_of: createSchemaCase({ type: 'integer', multipleOf: 5 }, 12),
  wrong_length: createSchemaCase({ type: 'string', maxLength: 2 }, 'Bergen'),
  too_few_items: createSchemaCase({ type: 'array', minItems: 2 }, [1]),
  duplicate_item: createSchemaCase({ type: 'array', uniqueItems: true }, [1, 1]),
  invalid_enum: createSchemaCase({ enum: ['north', 'south'] }, 'upward'),
  invalid_format: createSchemaCase({ type: 'string', format: 'date' }, 'tomorrow'),
  pattern_mismatch: createSchemaCase({ type: 'string', pattern: '^[A-Z]{3}$' }, 'Bergen'),
  schema_mismatch: createSchemaCase({ not: { type: 'string' } }, 'Bergen'),
  union_mismatch: createSchemaCase({ anyOf: [{ type: 'integer' }, { type: 'boolean' }] }, 'Bergen'),
  missing_property: { request: SEATS_REQUEST, turn: '{}' },
  unknown_property: { request: SEATS_REQUEST, turn: '{"seats":4,"deck":2}' },
  invalid_json: { request: SEATS_REQUEST, turn: 'I do not know.' },
  empty_reply: { request: SEATS_REQUEST, turn: '' },
  cut_short: { request: SEATS_REQUEST, turn: { text: '{"seats":', finish: 'length' } },
  runaway_whitespace: {
    request: { ...SEATS_REQUEST, stream: true },
    turn: { text: `{${' '.repeat(20_000)}`, deltaLength: 1000 },
  },
  unknown_tool: { request: WEATHER_REQUEST, turn: { calls: [{ name: 'horoscope', args: {} }] } },
  invalid_arguments: { request: WEATHER_REQUEST, turn: createCallTurn('the city') },
  argument_schema: { request: WEATHER_REQUEST, turn: createCallTurn({}) },
  second_call: { request: WEATHER_REQUEST, turn: { calls: [...VALID_CALL.calls, ...createCallTurn({}).calls] } },
  missing_call: { request: { ...WEATHER_REQUEST, tool_choice: 'required' }, turn: 'It rains.' },
  tool_choice: { request: { ...WEATHER_REQUEST, tool_choice: 'none' }, turn: VALID_CALL },
  too_many_calls: {
    request: { ...WEATHER_REQUEST, parallel_tool_calls: false },
    turn: { calls: [...VALID_CALL.calls, ...createCallTurn({ city: 'Oslo' }).calls] },
  },
  garbled_reply: {
    request: WEATHER_REQUEST,
    turn: '<tool_call>{"name": "forecast", "arguments": {"city": }</tool_call>',
  },
  unknown_command: { route: { commands: COMMANDS }, turn: '{"name":"fly","input":{}}' },
  missing_command: { route: { commands: COMMANDS }, turn: '{"input":{}}' },
  command_input: { route: { commands: COMMANDS }, turn: '{"name":"sail","input":{}}' },
  expression_check: { route: { checks: [{ name: 'short', expr: 'size(text) < 3' }] }, turn: 'At noon.' },
  judge_check: { route: { checks: [{ name: 'polite', judge: 'It is polite.' }] }, turn: 'At noon.' },
  new_context: createConfidenceCase({ methods: ['new_context'], min: 7 }),
  criteria: createConfidenceCase({ methods: ['new_context'], criteria: true }),
  same_context: createConfidenceCase({ methods: ['same_context'] }),
  consistency: createConfidenceCase({ methods: ['consistency'], samples: 2 }),
}

/** For each case, the distinct messages that emend added to the requests after the first, as "role: content". */
export async function collectPrompts(t) {
  const model = await startModel(t)
  const ladder = [
    { reasks: 1, feedback: true, constrain: false },
    { model: 'large', reasks: 0, feedback: true, constrain: false },
  ]
  const routes = Object.entries(CASES).map(([name, { route }]: any) => ({
    name,
    ladder,
    judge: { model: 'critic' },
    on_failure: 'error',
    ...route,
  }))
  const gateway = await startGateway(t, { upstreams: { main: { url: model.url } }, routes })
  const prompts = {}
  for (const [name, { request = QUESTION, turn }] of Object.entries(CASES) as any) {
    const judgeOutput = '{"reason":"It omits the tide.","score":3,"pass":false}'
    model.setScript(({ messages }, index) => {
      if (messages.at(-1).content.includes('Reply with only this JSON object')) return judgeOutput
      return index && name === 'consistency' ? 'At dawn.' : turn
    })
    await callGateway(gateway, request, { base: `/routes/${name}/v1` })
    const added = model.requests
      .flatMap(({ body }) => body.messages)
      .filter(({ role, content }) => role !== 'assistant' && content !== request.messages[0].content)
    prompts[name] = [...new Set(added.map(({ role, content }) => `${role}: ${content}`))]
  }
  return prompts
}

const CONVERSATION = [
  { role: 'system', content: 'Be brief.' },
  { role: 'user', content: 'Weather in Oslo?' },
  {
    role: 'assistant',
    content: null,
    tool_calls: [{ id: 'call_0', type: 'function', function: { name: 'forecast', arguments: '{"city":"Oslo"}' } }],
  },
  { role: 'tool', tool_call_id: 'call_0', content: 'Rain.' },
  { role: 'user', content: 'And in Bergen?' },
]
const EXPRESSION = `text == '{"seats":4}' && json.seats == 4 && tool_calls[0].name == 'forecast' &&
  tool_calls[0].arguments.city == 'Bergen' && messages[3].role == 'tool' && messages[3].content == 'Rain.' &&
  messages[2].tool_calls[0].arguments.city == 'Oslo'`

/** What a module, a webhook and a judge receive for one response, and the results of those checks and an expression. */
export async function collectCheckInputs(t) {
  const model = await startModel(t, ({ model }) =>
    model === 'critic' ? '{"reason":"Yes.","pass":true}' : { text: '{"seats":4}', ...VALID_CALL },
  )
  const webhook = await startModel(t, [{ body: '{"pass":true}' }])
  const checks = [
    { name: 'expression', expr: EXPRESSION },
    { name: 'module', module: './check.mjs' },
    { name: 'webhook', webhook: `${webhook.origin}/webhook` },
    { name: 'judge', judge: 'It is polite.' },
  ]
  const source = `export default async (input) => {
    await fetch('${webhook.origin}/module', { method: 'POST', body: JSON.stringify({ ...input }) })
    return { pass: true }
  }`
  const routes = [{ name: 'default', checks, judge: { model: 'critic' } }]
  const gateway = await startGateway(t, { upstreams: { main: { url: model.url } }, routes }, { 'check.mjs': source })
  const { outcome } = await callGateway(gateway, { ...WEATHER_REQUEST, messages: CONVERSATION })
  const inputs = Object.fromEntries(webhook.requests.map(({ url, body }) => [url.slice(1), body]))
  return { outcome, ...inputs, judge: model.requests.at(-1).body.messages }
}
