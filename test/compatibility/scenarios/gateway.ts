// A gateway whose routes write every kind of Redis key, and most metrics and log fields.
import { callGateway, INVALID_CALL, SEATS_REQUEST, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startGateway, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

export const HEADERS = { authorization: 'Bearer sk-compatibility', 'x-emend-chain': 'trip' }
const PRICE = { input: 1, output: 4 }

function selectTurn({ model, tools, messages, input }) {
  const conversation = JSON.stringify(messages ?? input)
  if (model === 'critic') return '{"reason":"Plausible.","score":8,"pass":true}'
  if (model === 'missing') return { status: 404, body: '{"error":{"message":"no such model"}}' }
  if (tools) return model === 'large' ? VALID_CALL : INVALID_CALL
  if (model === 'invalid' || !conversation.includes('rejected')) return { reasoning: 'Counting.', text: '{"seats":12}' }
  return '```json\n{"seats":4}\n```'
}

export async function startScenario(t, settings: any = {}) {
  const model = await startModel(t, selectTurn)
  const ladder = [{ reasks: 1, feedback: true, constrain: false, price: PRICE }]
  const routes = [
    { name: 'default', ladder },
    {
      name: 'captured',
      ladder,
      capture: true,
      checks: [
        { name: 'even', expr: 'json.seats % 2 == 0' },
        { name: 'polite', judge: 'It is polite.', level: 'suggest' },
      ],
      judge: { model: 'critic', price: PRICE },
      confidence: { methods: ['new_context'], min: 5 },
    },
    { name: 'learning', learn: true, capture: true, on_failure: 'error', ladder: [{ reasks: 0 }, { model: 'large' }] },
    { name: 'limited', ladder: [{ reasks: 0 }, { model: 'large', max_per_minute: 2 }], on_failure: 'error' },
  ]
  const gateway = await startGateway(t, { upstreams: { main: { url: model.url } }, routes, ...settings })
  const sendRequest = (route, request, mode: any = {}) =>
    callGateway(gateway, request, { base: `/routes/${route}/v1`, headers: HEADERS, ...mode })
  return { ...gateway, model, sendRequest }
}

/** Returns the number of requests sent. */
export async function sendTraffic({ sendRequest }) {
  const requests = [
    ['default', SEATS_REQUEST],
    ['default', SEATS_REQUEST, { api: 'responses', stream: true }],
    ['default', { ...SEATS_REQUEST, model: 'invalid' }],
    ['default', { ...SEATS_REQUEST, model: 'missing' }],
    ['captured', SEATS_REQUEST, { stream: true }],
    ['captured', SEATS_REQUEST, { api: 'responses' }],
    ['captured', { ...SEATS_REQUEST, model: 'invalid' }],
    ['limited', WEATHER_REQUEST],
    ['limited', WEATHER_REQUEST],
    ['limited', WEATHER_REQUEST],
    ['learning', WEATHER_REQUEST],
    ['learning', WEATHER_REQUEST, { api: 'responses' }],
    ['learning', WEATHER_REQUEST],
  ]
  for (const [route, request, mode] of requests) await sendRequest(route, request, mode)
  return requests.length
}

/** The body of every inspector endpoint, once `requestCount` records and a lesson are listed. */
export async function readInspector({ url }, requestCount) {
  const fetchText = async (path) => (await fetch(`${url}/inspect/api/${path}`)).text()
  const fetchJson = async (path) => JSON.parse(await fetchText(path))
  await waitUntil(
    async () => (await fetchJson('requests')).requests?.length === requestCount,
    `${requestCount} records`,
  )
  await waitUntil(async () => (await fetchJson('lessons')).lessons?.length, 'a lesson')
  const [feed, faults, chains, lessons] = await Promise.all(['requests', 'faults', 'chains', 'lessons'].map(fetchJson))
  const details = await Promise.all(feed.requests.map(({ id }) => fetchJson(`requests/${id}`)))
  const cases = (await fetchText('cases'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  return { feed, faults, chains, lessons, details, cases }
}
