// Shared scenarios for every client library: model responses, and the results that the client must return.

import { accelerateIntervals, buildLlamaCppTurn } from '../streams/upstream.js'
import { INVALID_CALL, OPENAI_MODES, VALID_CALL } from '../support/client.js'
import { readMetric, startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'

export const QUESTION = 'Weather in Bergen?'
const FORECAST = [{ name: 'forecast', args: { city: 'Bergen' } }]
const FIXABLE_CALL = { calls: [{ name: 'Forecast', args: "{'city': 'Bergen',}" }] }
const TEXT_CALL = '<tool_call>{"name": "forecast", "arguments": {"city": "Bergen"}}</tool_call>'
const addPreamble = (turn) => ({ reasoning: 'They want a forecast.', text: 'Let me look.', ...turn })

/** Maps a scenario name to the model's turns and the expected text. */
const CALL_SCENARIOS = {
  'a valid call': [[addPreamble(VALID_CALL)], 'Let me look.'],
  'a fixed call': [[FIXABLE_CALL], ''],
  'a call written as text': [[`Let me look.${TEXT_CALL}`], 'Let me look.'],
  'a re-asked call': [[INVALID_CALL, VALID_CALL], ''],
  'a call re-asked after text': [[addPreamble(INVALID_CALL), addPreamble(VALID_CALL)], 'Let me look.'],
}
/** Exceeds the keep-alive delay under `accelerateIntervals`. */
const DELAY_MS = 50
const SLOW_CALL = [
  { ...addPreamble(INVALID_CALL), delayMs: DELAY_MS },
  { ...VALID_CALL, delayMs: DELAY_MS },
]
const OBJECT_SCENARIOS = {
  'a valid object': ['{"seats": 9}'],
  'a fixed object': ['Here:\n```json\n{"seats": "9"}\n```'],
  'a re-asked object': ['{"seats": 12}', '{"seats": 9}'],
}

export async function startClientSuite(t, modes = OPENAI_MODES) {
  const model = await startModel(t)
  const gateway = await startRoute(t, { model }, { ladder: [{ reasks: 1 }], on_failure: 'error' })
  const baseURL = `${gateway.url}/v1`

  async function assertFailsWithoutRetry(t, name, turn, sendRequest, cause) {
    model.setScript([turn])
    const initialCount = await readMetric(gateway, 'emend_requests_total')
    await t.rejects(sendRequest(), cause, `${name} is raised`)
    const requests = (await readMetric(gateway, 'emend_requests_total')) - initialCount
    t.same({ requests, attempts: model.requests.length }, { requests: 1, attempts: 2 }, 'and not retried')
  }

  /** A keep-alive commits the HTTP status, so a failure must be reported as an event. */
  const testWithKeepAlives = (t, sendRequest, check) =>
    t.test('with keep-alives', async (t) => {
      accelerateIntervals(t)
      await check(t)
      await assertFailsWithoutRetry(t, 'a failure', { ...INVALID_CALL, delayMs: DELAY_MS }, sendRequest, /horoscope/)
    })

  async function testEachMode(client, check) {
    for (const mode of modes) await t.test(`${client}: ${mode.name}`, (t) => check(t, { ...mode, baseURL }))
  }

  return {
    baseURL,
    /** `sendRequest` offers the tool `forecast(city)`, and resolves to { text, calls: [{ name, args }] }. */
    testToolCalls: (client, sendRequest) =>
      testEachMode(client, async (t, mode) => {
        for (const [name, [turns, text]] of Object.entries(CALL_SCENARIOS)) {
          model.setScript(turns)
          t.strictSame(
            [await sendRequest(mode), model.requests.length],
            [{ text, calls: FORECAST }, turns.length],
            name,
          )
        }
        await assertFailsWithoutRetry(t, 'a failure', INVALID_CALL, () => sendRequest(mode), /horoscope/)
        await assertFailsWithoutRetry(
          t,
          'a failure after text',
          addPreamble(INVALID_CALL),
          () => sendRequest(mode),
          /horoscope/,
        )
        if (!mode.stream) return
        const expected = { text: 'Let me look.', calls: FORECAST }
        if (mode.api === 'responses') {
          model.setScript([buildLlamaCppTurn(addPreamble(VALID_CALL))])
          t.strictSame(await sendRequest(mode), expected, 'a llama.cpp stream')
        }
        await testWithKeepAlives(
          t,
          () => sendRequest(mode),
          async (t) => {
            model.setScript(SLOW_CALL)
            t.strictSame(await sendRequest(mode), expected, 'a re-asked call')
          },
        )
      }),
    /** `sendRequest` requests { seats } with a maximum of 9, and resolves to the parsed object. */
    testObjects: (client, sendRequest) =>
      testEachMode(client, async (t, mode) => {
        for (const [name, turns] of Object.entries(OBJECT_SCENARIOS)) {
          model.setScript(turns)
          t.strictSame([await sendRequest(mode), model.requests.length], [{ seats: 9 }, turns.length], name)
        }
        await assertFailsWithoutRetry(
          t,
          'a failure',
          '{"seats": 12}',
          () => sendRequest(mode),
          /No response met its contract/,
        )
      }),
    /** `runAgent` has the tool `forecast(city)`. It resolves to { cities, answer }; `cities` lists the tool inputs. */
    testAgentLoop: (client, runAgent) =>
      testEachMode(client, async (t, mode) => {
        const buildForecastTurn = (city) => ({ calls: [{ name: 'forecast', args: { city } }] })
        model.setScript([
          buildForecastTurn('Oslo'),
          FIXABLE_CALL,
          addPreamble(INVALID_CALL),
          buildForecastTurn('Bodø'),
          TEXT_CALL,
          'Rain everywhere.',
        ])
        const expected = { cities: ['Oslo', 'Bergen', 'Bodø', 'Bergen'], answer: 'Rain everywhere.' }
        t.strictSame(await runAgent(mode), expected, 'valid, fixed, re-asked and extracted calls each run once')
        t.equal(model.requests.length, 6)
        const { raw } = model.requests.at(-1)
        t.equal(raw.match(/Rain in /g).length, 4, 'the history contains every result')
        t.notMatch(raw, /horoscope|<tool_call>/, 'and no failed turn')
        await assertFailsWithoutRetry(t, 'a failure', INVALID_CALL, () => runAgent(mode), /horoscope/)
        await assertFailsWithoutRetry(
          t,
          'a failure after text',
          addPreamble(INVALID_CALL),
          () => runAgent(mode),
          /horoscope/,
        )
        if (!mode.stream) return
        const oneCall = { cities: ['Bergen'], answer: 'Rain everywhere.' }
        if (mode.api === 'responses') {
          model.setScript(
            [addPreamble(VALID_CALL), { reasoning: 'Done.', text: oneCall.answer }].map(buildLlamaCppTurn),
          )
          t.strictSame(await runAgent(mode), oneCall, 'a llama.cpp stream')
        }
        await testWithKeepAlives(
          t,
          () => runAgent(mode),
          async (t) => {
            model.setScript([...SLOW_CALL, oneCall.answer])
            t.strictSame(await runAgent(mode), oneCall, 'a re-asked call')
          },
        )
      }),
  }
}
