// The route, request and model responses that exercise each feature.
import { buildJsonResponse, renderResponse } from './mock-model.mjs'
import {
  buildArray,
  buildObjectSchema,
  buildRequest,
  buildText,
  buildTicketTools,
  getApiPath,
  invalidateTicket,
  TICKET,
  TICKET_SCHEMA,
} from './samples.mjs'

export const SIZES = {
  small: { title: '2 KiB request', steps: 0, ticket: TICKET },
  'large-request': { title: '1 MiB request', steps: 520, ticket: TICKET },
  'large-response': { title: '32 KiB response', steps: 0, ticket: { ...TICKET, body: buildText(2 ** 15) } },
}

const TOOLS = buildTicketTools(3)
const TOOL_NAMES = TOOLS.map(({ name }) => name)
const DELTA_LENGTH = 16
/** Replaced with a unique number in each request. */
const COUNTER_PLACEHOLDER = '0'.repeat(12)

const buildCallTurn = (args) => ({ calls: [{ name: 'ticket_0', args }] })
const buildJsonTurn = (value) => ({ text: JSON.stringify(value) })
const buildInvalidCallTurn = (ticket) => buildCallTurn(invalidateTicket(ticket))
const buildCheckFeature = (title, check) => ({ title, route: { checks: [{ name: 'rule', ...check }] } })
const buildConfidenceFeature = (title, method) => ({
  title,
  route: { confidence: { methods: [method], min: 7, below: 'error' } },
})
const buildChangingTools = (count) =>
  buildTicketTools(
    count,
    buildObjectSchema({ ...TICKET_SCHEMA.properties, title: { type: 'string', description: COUNTER_PLACEHOLDER } }),
  )

export const CHECK_MODULE = 'export default ({ tool_calls }) => ({ pass: tool_calls[0].arguments.hours < 40 })'

/** Defaults: three tools are offered, and the first response is one valid call. A re-ask returns a valid call. */
export const FEATURES = {
  pass: { title: 'A valid call' },
  unchecked: {
    title: 'No tools or schema',
    request: { tools: undefined },
    buildFirstTurn: buildJsonTurn,
    outcome: 'unchecked',
  },
  text: { title: 'Text, with tools offered', buildFirstTurn: ({ body }) => ({ text: body }) },
  content: {
    title: 'Valid JSON content',
    request: { tools: undefined, schema: TICKET_SCHEMA },
    buildFirstTurn: buildJsonTurn,
  },
  fix: {
    title: 'Fix of syntax and a type',
    buildFirstTurn: (ticket) => buildCallTurn(`${JSON.stringify({ ...ticket, hours: '3' }).slice(0, -1)},}`),
    outcome: 'fixed',
  },
  'text-call': {
    title: 'Extraction of a call written as text',
    buildFirstTurn: (ticket) => ({
      text: `<tool_call>${JSON.stringify({ name: 'ticket_0', arguments: ticket })}</tool_call>`,
    }),
    outcome: 'fixed',
  },
  reask: { title: 'Re-ask (2 calls)', buildFirstTurn: buildInvalidCallTurn, outcome: 'reasked' },
  constrained: {
    title: 'Re-ask with every tool in a schema (2 calls)',
    route: { ladder: [{ upstream: 'ollama', constrain: true }] },
    request: { tool_choice: 'required' },
    buildFirstTurn: buildInvalidCallTurn,
    outcome: 'reasked',
  },
  escalation: {
    title: 'Escalation to another provider (2 calls)',
    route: {
      ladder: [
        { upstream: 'local', reasks: 0 },
        { upstream: 'cloud', model: 'large' },
      ],
    },
    buildFirstTurn: buildInvalidCallTurn,
    outcome: 'escalated',
  },
  commands: {
    title: 'Commands in JSON content',
    route: {
      commands: { allow: TOOL_NAMES, name_at: '/name', input_at: '/input', inputs: { ticket_0: TICKET_SCHEMA } },
    },
    request: { tools: undefined },
    buildFirstTurn: (input) => buildJsonTurn({ name: 'ticket_0', input }),
  },
  expression: buildCheckFeature('Expression on the response', {
    expr: 'tool_calls.all(call, call.arguments.hours < 40)',
  }),
  history: buildCheckFeature('Expression on the history', { expr: 'messages.exists(message, message.role == "user")' }),
  module: buildCheckFeature('Module check', { module: './check.mjs' }),
  webhook: {
    title: 'Webhook check (2 calls)',
    route: (origin) => ({ checks: [{ name: 'rule', webhook: `${origin}/check` }] }),
  },
  judge: buildCheckFeature('Judge check (2 calls)', { judge: 'The ticket is polite.' }),
  learning: {
    title: 'Learning, with a prompt hint',
    route: { learn: true },
    buildFirstTurn: buildInvalidCallTurn,
    requiresHint: true,
  },
  'same-context': buildConfidenceFeature('Confidence in the same context (2 calls)', 'same_context'),
  'new-context': buildConfidenceFeature('Confidence in a new context (2 calls)', 'new_context'),
  consistency: buildConfidenceFeature('Confidence by consistency (3 calls)', 'consistency'),
  capture: { title: 'Capture for the inspector', route: { capture: true } },
  'changing-tools': { title: 'Tools that change on every request', request: { tools: buildChangingTools(3) } },
  'many-tools': { title: '300 tools (190 KiB)', request: { tools: buildTicketTools(300) } },
  'many-changing': { title: '300 tools that change on every request', request: { tools: buildChangingTools(300) } },
  'many-calls': {
    title: '20 more calls in the response',
    buildFirstTurn: (ticket) => ({
      calls: [ticket, ...buildArray(20, () => TICKET)].flatMap((args) => buildCallTurn(args).calls),
    }),
  },
}

export const buildSettings = (origin) => ({
  upstreams: {
    local: { url: `${origin}/v1` },
    cloud: { url: `${origin}/cloud/v1`, profile: 'openai' },
    ollama: { url: `${origin}/v1`, profile: 'ollama' },
  },
  routes: Object.entries(FEATURES).map(([name, { route }]) => ({
    name,
    ...(typeof route === 'function' ? route(origin) : route),
  })),
})

let requestCount = 0

/** One feature at one size, on one API, streaming or not. */
export function createScenario(name, { steps, ticket }, { api, stream }) {
  const { request, buildFirstTurn = buildCallTurn, outcome = 'passed', requiresHint } = FEATURES[name]
  const bytes = Buffer.from(JSON.stringify(buildRequest(api, { steps, tools: TOOLS, stream, ...request })))
  const placeholderOffsets = [...bytes.toString('latin1').matchAll(COUNTER_PLACEHOLDER)].map(({ index }) => index)
  const buildNextRequest = () => {
    const body = placeholderOffsets.length ? Buffer.from(bytes) : bytes
    const counter = String(++requestCount).padStart(COUNTER_PLACEHOLDER.length, '0')
    for (const offset of placeholderOffsets) body.write(counter, offset)
    return { path: `/routes/${name}${getApiPath(api)}`, body }
  }

  const renderOptions = { stream, deltaLength: DELTA_LENGTH }
  const [firstResponse, repairedResponse] = [buildFirstTurn, buildCallTurn].map((buildTurn) =>
    renderResponse(api, buildTurn(ticket), renderOptions),
  )
  const sampleResponse = renderResponse(api, buildCallTurn(ticket), {})
  const judgeResponse = renderResponse(api, buildJsonTurn({ reason: 'It is clear.', pass: true, score: 9 }), {})
  const webhookResponse = buildJsonResponse({ pass: true })
  const respond = (body, path) => {
    if (path === '/check') return webhookResponse
    if (body.length === bytes.length) return firstResponse
    if (body.includes('Reply with only this JSON object')) return judgeResponse
    return body.includes('"stream":true') ? repairedResponse : sampleResponse
  }
  return { name: `${name} on ${api}`, respond, buildNextRequest, outcome, requiresHint }
}
