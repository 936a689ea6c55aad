// Streamed and non-streamed results are equal, for any event and byte boundaries.
import { deepStrictEqual } from 'node:assert'
import { json } from 'node:stream/consumers'
import fc from 'fast-check'
import t from 'tap'
import { encodeJson } from '../../src/core/json/raw.js'
import { callGateway, SEATS_REQUEST, WEATHER_REQUEST } from '../support/client.js'
import { startRoute } from '../support/gateway.js'
import { startHttpServer } from '../support/mock-model.js'
import { WIRE_FORMATS } from '../support/wire-formats.js'
import { formatCalls, sendStreamRequest } from './canonical.js'
import { EVENT_STREAM } from './upstream.js'

const RUN_COUNT = Number(process.env.EMEND_TEST_RUNS ?? 100)
const ARGUMENTS = '{"city":"Tromsø ☔🌧"}'
const CALL = `{"name":"forecast","arguments":${ARGUMENTS}}`
const TEXT = [
  'Blåbær 🌧.',
  ' ',
  '\n',
  '\n\n',
  'a < b',
  '<',
  '<tool',
  '[',
  '[1]',
  '{',
  '`',
  '```\n',
  '> ',
  '"',
  '<think>',
  '</think>',
  'for example ',
]
const MARKUP = [
  `<tool_call>${CALL}</tool_call>`,
  `<tool_call>${CALL.slice(0, -9)}`,
  '<tool_call>{"name":"horoscope","arguments":{}}</tool_call>',
  `[TOOL_CALLS]forecast[ARGS]${ARGUMENTS}`,
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>forecast<｜tool▁sep｜>${ARGUMENTS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<|channel|>commentary to=functions.forecast <|constrain|>json<|message|>${ARGUMENTS}<|call|>`,
  '<function=forecast><parameter=city>\nBodø\n</parameter></function>',
  '[forecast(city="Bodø")]',
  CALL,
]
const CONTENT = [
  '{"seats":9}',
  '{"seats": "9",}',
  '{"seats":12}',
  '{"seats":',
  '```json\n',
  '\n```',
  'Værsågod: ',
  '<think>{}</think>',
  ' ',
]

const concatenateFragments = (...lists) =>
  fc
    .array(fc.oneof(...lists.map((list) => fc.constantFrom(...list))), { maxLength: 4 })
    .map((fragments) => fragments.join(''))
const call = fc.record({
  name: fc.constantFrom('forecast', 'forecast', 'forecast', 'Forecast', 'horoscope'),
  args: fc.constantFrom(ARGUMENTS, ARGUMENTS, "{'city': 'Å',}", '{"city":7}', '{"city":"Trom', ''),
})
const buildTurn = (text, calls) =>
  fc.record({
    text,
    calls,
    reasoning: fc.constantFrom(undefined, 'Hm… 🤔'),
    finish: fc.constantFrom(...Array(5), 'length'),
  })
const turns = fc.oneof(
  fc.tuple(fc.constant(WEATHER_REQUEST), buildTurn(concatenateFragments(TEXT, MARKUP), fc.constant([]))),
  fc.tuple(
    fc.constant(WEATHER_REQUEST),
    buildTurn(concatenateFragments(TEXT, TEXT, MARKUP), fc.array(call, { minLength: 1, maxLength: 2 })),
  ),
  fc.tuple(fc.constant(SEATS_REQUEST), buildTurn(concatenateFragments(CONTENT), fc.constant([]))),
)
const chunkings = fc.record({
  characters: fc.constantFrom(1, 2, 3, 7, 20, 1000),
  bytes: fc.array(fc.oneof(fc.integer({ min: 20, max: 99 }), fc.constant(100_000)), { minLength: 1, maxLength: 3 }),
  newline: fc.constantFrom('\n', '\r\n'),
})

/** Splits `bytes` by cycling through `lengths`, and also inside every multi-byte character. */
function* splitBytes(bytes, lengths) {
  for (let start = 0, index = 1, count = 0; index <= bytes.length; index++) {
    const length = lengths[count % lengths.length]
    const isInsideCharacter = length < 100 && bytes[index] >> 6 === 2
    if (index - start < length && index < bytes.length && !isInsideCharacter) continue
    yield bytes.subarray(start, index)
    start = index
    count++
  }
}

let script
const { origin } = await startHttpServer(t, async (request, response) => {
  const body = await json(request)
  const { turn, api, characters, bytes, newline } = script
  if (!(body as any).stream)
    return response
      .setHeader('content-type', 'application/json')
      .end(encodeJson(WIRE_FORMATS[api].buildBody([turn], 1, body)))
  const frames = [...WIRE_FORMATS[api].generateFrames([turn], 1, body, characters)].join('').replaceAll('\n', newline)
  response.writeHead(200, EVENT_STREAM)
  // Each write is one HTTP chunk, which the gateway reads separately regardless of TCP segmentation.
  for (const fragment of splitBytes(Buffer.from(frames), bytes)) response.write(fragment)
  response.end()
})
const gateway = await startRoute(t, { model: { url: `${origin}/v1` } }, { ladder: [{ reasks: 0 }] })

const summarizeResponse = (result) =>
  result.error
    ? { outcome: result.error.code }
    : { outcome: result.outcome, text: result.text, calls: formatCalls(result) }

for (const api of Object.keys(WIRE_FORMATS))
  await t.test(api, async (t) => {
    const outcomes = new Set()
    const property = fc.asyncProperty(turns, chunkings, async ([request, turn], chunking) => {
      script = { turn, api, ...chunking }
      const nonStreamed = summarizeResponse(await callGateway(gateway, request, { api }))
      deepStrictEqual(summarizeResponse(await sendStreamRequest(gateway, request, api)), nonStreamed)
      outcomes.add(nonStreamed.outcome)
    })
    await fc.assert(property, { seed: 4, numRuns: RUN_COUNT, includeErrorInReport: true })
    t.same(
      [...outcomes].sort(),
      ['failed', 'fixed', 'passed', 'repair_failed'],
      'the generated responses cover every outcome',
    )
  })
