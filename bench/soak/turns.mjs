// Model output for a scenario: valid, fixable locally, invalid or truncated.

import { WIRE_FORMATS } from '../support/mock-model.mjs'
import { REJECTED_SEATS } from './scenarios.mjs'

const identity = (text) => text

function buildTurn(
  { outputType, expectedText, preamble, booking },
  { input = booking, name, transform = identity } = {},
) {
  if (expectedText) return { text: transform(expectedText) }
  if (outputType === 'call')
    return { text: preamble, calls: [{ name: name ?? 'book_ferry', args: transform(JSON.stringify(input)) }] }
  return {
    text: transform(JSON.stringify(outputType === 'command' ? { command: { name: name ?? 'book', input } } : input)),
  }
}

function buildTextCallTurn({ booking }) {
  return { text: `<tool_call>\n${JSON.stringify({ name: 'book_ferry', arguments: booking })}\n</tool_call>` }
}

const FIXABLE_BUILDERS = [
  (scenario) => buildTurn(scenario, { transform: (json) => `\`\`\`json\n${json}\n\`\`\`` }),
  (scenario) => buildTurn(scenario, { transform: (json) => `${json.slice(0, -1)},}` }),
  (scenario) => buildTurn(scenario, { transform: (json) => json.replace(':true', ':True') }),
  (scenario) => buildTurn(scenario, { input: { ...scenario.booking, seats: String(scenario.booking.seats) } }),
]
const FIXABLE_BUILDERS_BY_TYPE = {
  json: FIXABLE_BUILDERS,
  call: [...FIXABLE_BUILDERS, buildTextCallTurn, (scenario) => buildTurn(scenario, { name: 'Book_Ferry' })],
  command: [...FIXABLE_BUILDERS, (scenario) => buildTurn(scenario, { name: 'Book' })],
}

const INVALID_BUILDERS = [
  (scenario) => buildTurn(scenario, { input: { ...scenario.booking, seats: scenario.pickRandom([0, 10, 400]) } }),
  (scenario) => buildTurn(scenario, { input: { ...scenario.booking, [scenario.schemaVariant]: undefined } }),
  (scenario) =>
    buildTurn(scenario, {
      input: { ...scenario.booking, seats: scenario.pickRandom(REJECTED_SEATS[scenario.route] ?? ['many']) },
    }),
  (scenario) =>
    buildTurn(
      scenario,
      scenario.outputType === 'json' ? { input: { ...scenario.booking, pets: 2 } } : { name: 'sink_ship' },
    ),
  (scenario) => ({
    ...buildTurn(scenario, { transform: (json) => json.slice(0, json.indexOf('deck')) }),
    finish: 'length',
  }),
]

export const TURN_BUILDERS = {
  valid: (scenario) => buildTurn(scenario),
  fixable: (scenario) => scenario.pickRandom(FIXABLE_BUILDERS_BY_TYPE[scenario.outputType])(scenario),
  invalid: (scenario) => scenario.pickRandom(INVALID_BUILDERS)(scenario),
  /** Ends inside a string. When streamed, it has no finish reason. */
  truncated: (scenario) => ({
    ...buildTurn(scenario, { transform: (text) => text.slice(0, text.search(/deck|hours/)) }),
    isInterrupted: true,
  }),
}

export const buildFrames = ({ api, upstreamApi = api, marker }, turn, deltaLength) => [
  ...WIRE_FORMATS[upstreamApi].generateFrames([turn], marker, { model: 'scripted' }, deltaLength),
]

export const serializeBody = ({ api, upstreamApi = api, marker }, turn) =>
  JSON.stringify(WIRE_FORMATS[upstreamApi].buildBody([turn], marker, { model: 'scripted' }))
