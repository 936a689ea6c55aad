// Requests that emend rewrites for a provider: escalations, re-asks and addresses.
import t from 'tap'
import { PROFILES } from '../../src/adapters/upstream/profiles.js'
import { createUpstreamConfig } from '../../src/adapters/upstream/upstream-config.js'
import {
  API_MODES,
  buildSchemaRequest,
  callGateway,
  INVALID_CALL,
  OPENAI_MODES,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { chatFormat } from '../support/wire-formats.js'
import { buildErrorTurn, buildStreamTurn, createEscalator, FORECAST_CHOICE, startWithProfile } from './support.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const escalate = createEscalator(primary, secondary)
const REQUIRED_CALL = { ...WEATHER_REQUEST, tool_choice: 'required' }
const VALID_SEATS = '{"seats": 2}'
const SEATS_SCHEMA = JSON.stringify(SEATS_REQUEST.response_format.json_schema.schema)
const getLastText = ({ messages, input }) => (messages ?? input).at(-1).content

const getEscalatedBody = async (t, profile, model, fields, options?) =>
  (await escalate(t, { profile, model, request: { ...REQUIRED_CALL, ...fields }, turns: [VALID_CALL], ...options }))
    .body

t.test('OpenAI: a request with tools gets a reasoning effort that the model accepts', async (t) => {
  for (const [model, requested, expected] of [
    ['gpt-5.6', undefined, 'none'],
    ['gpt-5.6-sol', 'high', 'none'],
    ['gpt-6-sol', 'high', 'none'],
    ['gpt-5.2', 'high', 'high'],
    ['gpt-6-astra', 'high', 'high'],
    ['gpt-6-astra', 'none', 'low'],
    ['gpt-6-astra', undefined, undefined],
  ]) {
    const body = await getEscalatedBody(t, 'openai', model, { reasoning_effort: requested, temperature: 0.5 })
    t.same(
      [body.reasoning_effort ?? body.reasoning?.effort, body.temperature],
      [expected, undefined],
      `${model} with ${requested}`,
    )
  }
  const request = { ...SEATS_REQUEST, reasoning_effort: 'high' }
  const withoutTools = await escalate(t, { profile: 'openai', model: 'gpt-6-sol', request, turns: [VALID_SEATS] })
  t.equal(withoutTools.body.reasoning_effort, 'high')
  const mode = { api: 'responses' }
  const body = await getEscalatedBody(t, 'openai', 'gpt-6-sol', { reasoning: { effort: 'high' } }, { mode })
  t.same([body.reasoning, body.reasoning_effort], [{ effort: 'high' }, undefined])
})

t.test('OpenAI: only Astra with Chat tools needs the Responses API', async (t) => {
  const profile = PROFILES.openai
  const traits = { api: 'chat', model: 'gpt-6-astra', hasTools: true, effort: '', isThinkingDisabled: false } as const
  const overrides = [{}, { api: 'responses' }, { hasTools: false }, { model: 'gpt-6-sol' }] as const
  t.same(
    overrides.map((override) => profile.needsResponsesApi({ ...traits, ...override })),
    [true, false, false, false],
  )
})

t.test('Anthropic: sampling fields and a forced tool go only to models that accept them', async (t) => {
  const sampling = { temperature: 0.5, top_p: 0.9, top_k: 4 }
  for (const [model, acceptsSampling, acceptsForcedTool] of [
    ['claude-3-7-sonnet-20250219', true, true],
    ['claude-opus-4-20250514', true, true],
    ['claude-opus-4-6', true, true],
    ['claude-opus-4-7', false, true],
    ['claude-opus-5-20260724', false, true],
    ['claude-haiku-5-5', false, true],
    ['claude-sonnet-5-5', false, false],
    ['claude-fable-5-1', false, false],
  ] as any[]) {
    const body = await getEscalatedBody(t, 'anthropic', model, { ...sampling, tool_choice: FORECAST_CHOICE })
    const sentFields = Object.keys(sampling).filter((name) => name in body)
    t.same(sentFields, acceptsSampling ? Object.keys(sampling) : [], model)
    t.same(body.tool_choice, acceptsForcedTool ? FORECAST_CHOICE : 'auto', model)
  }
})

for (const [profile, model] of [
  ['anthropic', 'claude-opus-5-5'],
  ['deepseek', 'deepseek-v4-pro'],
])
  t.test(`${profile}: a tool_choice sent as auto is stated in the prompt and enforced locally`, async (t) => {
    for (const [tool_choice, instruction] of [
      ['required', 'You must call a tool.'],
      [FORECAST_CHOICE, 'You must call "forecast".'],
    ]) {
      const request = { ...WEATHER_REQUEST, tool_choice }
      const target = { feedback: false, constrain: true }
      const { response, body } = await escalate(t, { profile, model, request, target, turns: ['Sunny.', VALID_CALL] })
      t.match(response, { outcome: 'escalated', calls: [{ name: 'forecast' }] })
      t.same(
        secondary.requests.map((item) => item.body.tool_choice),
        ['auto', 'auto'],
      )
      t.match(getLastText(body), instruction)
    }
  })

t.test('DeepSeek: a forced tool stays when thinking is disabled', async (t) => {
  const body = await getEscalatedBody(t, 'deepseek', 'deepseek-v4-pro', { thinking: { type: 'disabled' } })
  t.equal(body.tool_choice, 'required')
})

for (const mode of API_MODES)
  t.test(`DeepSeek: a schema becomes json_object and occurs once in the prompt: ${mode.name}`, async (t) => {
    for (const feedback of [true, false]) {
      const options = {
        profile: 'deepseek',
        model: 'deepseek-v4-pro',
        request: SEATS_REQUEST,
        mode,
        target: { feedback },
      }
      const { response, body } = await escalate(t, { ...options, turns: ['{"seats": 10}', VALID_SEATS] })
      t.match(response, { outcome: 'escalated', text: VALID_SEATS })
      // Messages has no json_object.
      t.same(
        body.response_format ?? (body.text ?? body.output_config).format,
        mode.api === 'messages' ? undefined : { type: 'json_object' },
      )
      t.equal(getLastText(body).split(SEATS_SCHEMA).length, 2)
    }
  })

t.test('DeepSeek: json_object is not sent for an array, and replaces the schema of a constrained repair', async (t) => {
  const request = buildSchemaRequest({ type: 'array' })
  const { body } = await escalate(t, { profile: 'deepseek', model: 'deepseek-v4-pro', request, turns: ['[]'] })
  t.equal(body.response_format, undefined)

  const route = { ladder: [{ constrain: true }], schema: SEATS_REQUEST.response_format.json_schema.schema }
  primary.setScript(['No.', VALID_SEATS])
  await callGateway(await startWithProfile(t, primary, 'deepseek', route), { messages: SEATS_REQUEST.messages })
  t.same(primary.requests[1].body.response_format, { type: 'json_object' })
})

const getReasoningContents = ({ messages }) =>
  messages.filter(({ role }) => role === 'assistant').map((message) => message.reasoning_content)

t.test('DeepSeek: every assistant turn has reasoning_content', async (t) => {
  const messages = [{}, { reasoning_content: null }, { reasoning_content: 'Earlier.' }]
    .flatMap((fields) => [...WEATHER_REQUEST.messages, { role: 'assistant', content: 'Where?', ...fields }])
    .concat(WEATHER_REQUEST.messages)
  t.same(getReasoningContents(await getEscalatedBody(t, 'deepseek', 'deepseek-v4-pro', { messages })), [
    ' ',
    ' ',
    'Earlier.',
    ' ',
  ])

  primary.setScript([{ text: 'Sunny.', reasoning: 'No tool needed.' }, VALID_CALL])
  await callGateway(await startWithProfile(t, primary, 'deepseek'), REQUIRED_CALL)
  t.same(getReasoningContents(primary.requests[1].body), ['No tool needed.'])

  primary.setScript(['Sunny.', '{"reason": "It is.", "score": 9}'])
  await callGateway(
    await startWithProfile(t, primary, 'deepseek', { confidence: { methods: ['same_context'] } }),
    WEATHER_REQUEST,
  )
  t.same(getReasoningContents(primary.requests[1].body), [' '], "in a judge's request")
})

t.test('Groq: unsupported fields and message names are removed', async (t) => {
  const unsupported = { logprobs: true, top_logprobs: 2, logit_bias: { 1: 1 }, n: 1 }
  const messages = [{ ...WEATHER_REQUEST.messages[0], name: 'ada' }]
  const body = await getEscalatedBody(t, 'groq', 'llama', { ...unsupported, messages, seed: 7 })
  t.same(
    Object.keys(unsupported).filter((name) => name in body),
    [],
  )
  t.strictSame([body.messages[0], body.seed], [WEATHER_REQUEST.messages[0], 7])
})

t.test('Ollama: a re-ask replays `reasoning`', async (t) => {
  const gateway = await startWithProfile(t, primary, 'ollama', { ladder: [{ feedback: true }] })
  for (const stream of [false, true])
    for (const turn of [INVALID_CALL, { text: 'Sunny.' }]) {
      const turns = [{ ...turn, reasoning: 'Hmm.' }]
      const wire = stream
        ? [...chatFormat.generateFrames(turns, 1, {}, 2)].join('')
        : JSON.stringify(chatFormat.buildBody(turns, 1, {}))
      const body = wire.replaceAll('reasoning_content', 'reasoning')
      primary.setScript([stream ? buildStreamTurn(body) : { body }, VALID_CALL])
      await callGateway(gateway, REQUIRED_CALL, { stream })
      const { reasoning, reasoning_content } = primary.requests[1].body.messages[1]
      t.strictSame([reasoning, reasoning_content], ['Hmm.', undefined])
    }
})

t.test('a host name selects its profile', async (t) => {
  for (const [host, expected] of Object.entries({
    'eu.api.openai.com': 'openai',
    'us.api.openai.com': 'openai',
    'gpu.westeurope.cloudapp.azure.com': 'generic',
    'team.openai.azure.com': 'azure',
    'team.openai.azure.us': 'azure',
    'team.cognitiveservices.azure.com': 'azure',
    'team.services.ai.azure.com': 'azure',
  }))
    t.equal(createUpstreamConfig('any', { url: `https://${host}/v1`, timeout_ms: 1 }).profileName, expected, host)
})

t.test("Azure: Foundry's base path is kept", async (t) => {
  for (const path of ['/models', '/models/chat/completions']) {
    const url = `${primary.origin}${path}?api-version=2024-05-01-preview`
    const gateway = await startRoute(t, { foundry: { url, settings: { profile: 'azure', api_key: 'foundry-key' } } })
    primary.setScript([VALID_CALL])
    await callGateway(gateway, WEATHER_REQUEST)
    t.equal(primary.requests[0].url, '/models/chat/completions?api-version=2024-05-01-preview')
    t.match(primary.requests[0], { headers: { 'api-key': 'foundry-key' }, body: { model: 'small' } })
  }
})

/** Both builds enforce a format. The new one rejects it beside callable tools and enforces a named choice. */
const createLlamaScript = (build) => (body, index) => {
  if (build === 'new' && body.response_format && body.tools && body.tool_choice !== 'none')
    return buildErrorTurn(400, { code: 400, message: 'response_format cannot be combined with tools' })
  if (body.response_format) return '[{"name": "forecast", "arguments": {"city": "Bergen"}}]'
  if (build === 'new' && typeof body.tool_choice === 'object') return index ? VALID_CALL : INVALID_CALL
  return 'Sunny.'
}

for (const build of ['old', 'new'])
  t.test(`llama.cpp, ${build} build: the repair of a required call keeps its constraint`, async (t) => {
    const gateway = await startWithProfile(t, primary, 'llamacpp', { ladder: [{ constrain: true }] })
    for (const mode of OPENAI_MODES)
      for (const tool_choice of ['required', FORECAST_CHOICE]) {
        primary.setScript(createLlamaScript(build))
        const response = await callGateway(gateway, { ...WEATHER_REQUEST, tool_choice }, mode)
        t.match(response, { outcome: 'reasked', calls: [{ name: 'forecast' }], report: { attempts: 2 } })
        t.match(primary.requests[1].body, { tool_choice: 'none', response_format: { type: 'json_schema' } })
      }
  })

t.test("llama.cpp: on escalation the client's format moves to the prompt if tools can be called", async (t) => {
  const options = { profile: 'llamacpp', model: 'large', target: { feedback: false }, turns: [VALID_SEATS] }
  const { response, body } = await escalate(t, { ...options, request: { ...SEATS_REQUEST, ...WEATHER_REQUEST } })
  t.same([response.outcome, body.response_format, body.tools], ['escalated', undefined, WEATHER_REQUEST.tools])
  t.match(getLastText(body), SEATS_SCHEMA)
  const withoutCalls = await escalate(t, {
    ...options,
    request: { ...SEATS_REQUEST, ...WEATHER_REQUEST, tool_choice: 'none' },
  })
  t.same(withoutCalls.body.response_format, SEATS_REQUEST.response_format)
})
