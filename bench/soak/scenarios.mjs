// Derives each request, the upstream's behavior and the expected outcome from a seed and a request index.

/** Every request and response contains its scenario's marker, which exposes a leak between requests. */
export const MARKER_PATTERN = /marker-\d+-/g
export const COMMANDS = ['book', 'hold']
/** By route: seat counts that satisfy every schema but fail one of the route's checks. */
export const REJECTED_SEATS = { checked: [7, 8], judged: [8, 9] }

const API_KEY_COUNT = 50
const REQUESTS_PER_SCHEMA_VARIANT = 500
const LONG_HISTORY = 'The ferry left on time. '.repeat(4000)

/** mulberry32 */
function createRandom(seed, requestIndex) {
  let state = Math.imul(seed, 0x9e3779b1) ^ Math.imul(requestIndex, 0x85ebca6b)
  return () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
}

const expandWeights = (weights) => Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name))

const ROUTES = expandWeights({ plain: 35, translated: 15, commands: 20, learning: 18, checked: 10, judged: 2 })
const OUTPUT_TYPES = {
  plain: expandWeights({ call: 5, json: 3, text: 1, unconstrained: 1 }),
  translated: expandWeights({ call: 5, json: 3, text: 1 }),
  commands: ['command'],
  learning: ['call', 'json'],
  checked: ['call', 'json'],
  judged: ['call', 'json'],
}

/** `turns` are the small model's, and the last repeats. The large model's output is valid unless `large` is set. */
const BEHAVIORS = {
  valid: { weight: 590, turns: ['valid'], outcome: 'passed' },
  fixable: { weight: 200, turns: ['fixable'], outcome: 'fixed' },
  reasked: { weight: 80, turns: ['invalid', 'valid'], outcome: 'reasked' },
  escalated: { weight: 30, turns: ['invalid'], outcome: 'escalated' },
  unrepairable: { weight: 20, turns: ['invalid'], large: 'invalid', outcome: 'failed' },
  truncated: { weight: 15, turns: ['truncated', 'valid'], outcome: 'reasked' },
  disconnected: { weight: 10, turns: ['disconnected'], outcome: 'error' },
  reset: { weight: 10, turns: ['reset'], outcome: 'error' },
  throttled: { weight: 12, turns: ['429'], outcome: 'error' },
  unavailable: { weight: 5, turns: ['500'], outcome: 'error' },
  stalled: { weight: 2, turns: ['stall'], outcome: 'error' },
  resetInRepair: { weight: 6, turns: ['invalid', 'reset'], outcome: 'escalated' },
  cancelled: { weight: 8, turns: ['cancelEarly'], outcome: 'cancelled' },
  cancelledInRepair: { weight: 4, turns: ['invalid', 'cancelEarly'], outcome: 'cancelled' },
  cancelledAtEnd: { weight: 8, turns: ['cancelAfterResponse'], outcome: 'cancelled' },
}
const BEHAVIOR_NAMES = expandWeights(
  Object.fromEntries(Object.entries(BEHAVIORS).map(([name, { weight }]) => [name, weight])),
)
/** Text has no schema to violate. */
const TEXT_BEHAVIOR_NAMES = BEHAVIOR_NAMES.filter((name) =>
  BEHAVIORS[name].turns.every((turn) => !/fixable|invalid/.test(turn)),
)

/** Each variant adds its own required property, which exposes validation against another request's schema. */
export const buildSchema = (schemaVariant) => ({
  type: 'object',
  properties: {
    marker: { type: 'string', pattern: '^marker-' },
    seats: { type: 'integer', minimum: 1, maximum: 9 },
    note: { type: 'string' },
    [schemaVariant]: { type: 'boolean' },
  },
  required: ['marker', 'seats', 'note', schemaVariant],
  additionalProperties: false,
})

/** Some schemas occur once. Others occur often enough to be compiled, and then never again. */
function selectSchemaVariant(requestIndex, randomValue, route) {
  // The higher rate fills the learning cache in the first quarter of the run.
  const uniqueRate = route === 'learning' ? 0.35 : 0.02
  if (randomValue < uniqueRate) return `once_${requestIndex}`
  return randomValue < uniqueRate + 0.18 ? `variant_${Math.floor(requestIndex / REQUESTS_PER_SCHEMA_VARIANT)}` : 'paid'
}

function getExpectedOutcome(behavior, outputType) {
  const { outcome } = BEHAVIORS[behavior]
  if (outputType === 'unconstrained' && outcome === 'passed') return 'unchecked'
  if (outputType === 'text' && behavior === 'truncated') return 'error'
  // The `commands` route has a failover target.
  return outputType === 'command' && outcome === 'error' ? 'escalated' : outcome
}

export function createScenario(seed, requestIndex) {
  const random = createRandom(seed, requestIndex)
  const pickRandom = (list) => list[Math.floor(random() * list.length)]
  const route = pickRandom(ROUTES)
  const outputType = pickRandom(OUTPUT_TYPES[route])
  const isText = outputType === 'text' || outputType === 'unconstrained'
  const isStream = random() < 0.5
  const sampledBehavior = pickRandom(isText ? TEXT_BEHAVIOR_NAMES : BEHAVIOR_NAMES)
  const behavior =
    sampledBehavior === 'truncated' && (outputType === 'unconstrained' || (isText && !isStream))
      ? 'disconnected'
      : sampledBehavior
  const marker = `marker-${requestIndex}-`
  const schemaVariant = outputType === 'command' ? 'paid' : selectSchemaVariant(requestIndex, random(), route)
  const booking = { marker, seats: pickRandom([1, 2, 3, 4, 5, 6]), note: 'Hà Nội 🚢 "deck"\n', [schemaVariant]: true }
  return {
    requestIndex,
    marker,
    random,
    pickRandom,
    route,
    outputType,
    behavior,
    isStream,
    schemaVariant,
    booking,
    api: pickRandom(['chat', 'responses']),
    key: `sk-soak-${Math.floor(random() * API_KEY_COUNT)}`,
    history: random() < 0.005 ? LONG_HISTORY : 'You book ferries.',
    expectedText: isText ? `The crossing for ${marker} takes two hours — bon voyage 🚢.` : undefined,
    preamble: outputType === 'call' && random() < 0.3 ? `Booking ${marker} now.` : undefined,
    turns: { small: BEHAVIORS[behavior].turns, large: [BEHAVIORS[behavior].large ?? 'valid'] },
    outcome: getExpectedOutcome(behavior, outputType),
    calls: { small: 0, large: 0 },
  }
}

export function buildRequest({ api, outputType, marker, schemaVariant, history, isStream, route, key }) {
  const isChat = api === 'chat'
  const conversation = [
    { role: 'system', content: history },
    { role: 'user', content: `Book ${marker}.` },
  ]
  const body = { model: 'small', stream: isStream, [isChat ? 'messages' : 'input']: conversation }
  if (outputType === 'call' || outputType === 'text') {
    const tool = { name: 'book_ferry', parameters: buildSchema(schemaVariant) }
    body.tools = [{ type: 'function', ...(isChat ? { function: tool } : tool) }]
  } else if (outputType === 'json') {
    const format = { name: 'booking', schema: buildSchema(schemaVariant) }
    if (isChat) body.response_format = { type: 'json_schema', json_schema: format }
    else body.text = { format: { type: 'json_schema', ...format } }
  }
  return {
    method: 'POST',
    path: `/routes/${route}/v1/${isChat ? 'chat/completions' : 'responses'}`,
    headers: { 'content-type': 'application/json', authorization: `Bearer ${key}` },
    body: JSON.stringify(body),
  }
}
