// Stream termination on both APIs: errors, early cancellation, `stream: live`, and mismatched response types.
import t from 'tap'
import {
  buildTool,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { startRoute, waitUntil } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { formatSse } from '../support/wire-formats.js'
import { formatCalls, getStreamedText, sendStreamRequest } from './canonical.js'
import { APIS, buildEvent, EVENT_STREAM, startManualUpstream, WIRES } from './upstream.js'

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { on_failure: 'error' })
const live = await startRoute(t, { model }, { stream: 'live' })
const commands = { allow: ['narrate', 'King Duncan'], name_at: '/command' }
const commandGateway = await startRoute(t, { model }, { commands })
const BERGEN = 'forecast {"city":"Bergen"}'

for (const api of APIS) {
  const buildFrames = (turn) => [...WIRES[api].generateFrames([turn], 1, { model: 'small' }, 5)].join('')
  const buildInterruptedTurn = (turn, ending) => ({
    body: buildFrames({ ...turn, isInterrupted: true }) + formatSse(ending),
    headers: EVENT_STREAM,
  })
  const runScript = (turns, request: any = WEATHER_REQUEST, targetGateway = gateway) => {
    model.setScript(turns)
    return sendStreamRequest(targetGateway, request, api)
  }

  await t.test(`${api}: an upstream's errors under status 200`, async (t) => {
    const error = { message: 'Provider is busy', code: 429 }
    const endings = [{ error }, api === 'chat' ? { object: 'error', ...error } : { type: 'error', ...error }]
    if (api === 'responses') endings.push(buildEvent('failed', { response: { status: 'failed', error } }))
    for (const ending of endings) {
      const early = await runScript([buildInterruptedTurn(VALID_CALL, ending)])
      t.same([early.status, early.error.message], [429, error.message], 'before any output: an HTTP error')
      const late = await runScript([buildInterruptedTurn({ text: 'Let me look.', ...VALID_CALL }, ending)])
      t.same(
        [getStreamedText(late), late.error.message, model.requests.length],
        ['Let me look.', error.message, 1],
        'after text: an event',
      )
      t.notMatch(late.raw, /Bergen/, 'the buffered call is not sent')
    }
    for (const headers of [{}, EVENT_STREAM])
      t.match(
        await runScript([{ body: JSON.stringify({ error }), headers }]),
        { status: 429, error },
        'as a non-streamed body',
      )
    t.match(await runScript([buildInterruptedTurn({}, '<html>')]), {
      status: 502,
      error: { code: 'upstream_invalid_reply' },
    })
  })

  await t.test(`${api}: an error that only the stream's framing marks`, async (t) => {
    const error = { message: 'The context is full.', code: 400 }
    const framings = [
      `error: ${JSON.stringify(error)}`,
      `event: error\ndata: ${JSON.stringify(error)}`,
      `event: error\ndata: ${error.message}`,
    ]
    for (const framing of framings)
      for (const text of ['', 'It will']) {
        const body = `${buildFrames({ text, isInterrupted: true })}${framing}\n\n${formatSse('[DONE]')}`
        const response = await runScript([{ body, headers: EVENT_STREAM }])
        t.same([response.error?.message, model.requests.length], [error.message, 1], framing)
      }
  })

  await t.test(`${api}: an error in a stream gets its equivalent HTTP status`, async (t) => {
    for (const [status, error] of [
      [400, { type: 'invalid_request_error', code: 'context_length_exceeded' }],
      [400, { code: 'context_length_exceeded' }],
      [429, { code: 'rate_limit_exceeded' }],
      [429, { type: 'invalid_request_error', code: 'insufficient_quota' }],
      [503, { code: '503' }],
      [502, { code: 'server_error' }],
    ] as any[]) {
      const ending = { error: { ...error, message: 'No.' } }
      t.has(await runScript([buildInterruptedTurn({}, ending)]), { status, error }, error.code)
      if (api === 'chat') continue
      const late = await runScript([buildInterruptedTurn({ text: 'It will' }, ending)])
      t.equal(late.events.at(-1).response.error.code, error.code, 'and `response.failed` keeps its code')
    }
  })

  await t.test(
    `${api}: a stream is delivered after its terminal event although its connection stays open`,
    async (t) => {
      const manualUpstream = await startManualUpstream(t)
      const pendingRequest = sendStreamRequest(await startRoute(t, { manualUpstream }), WEATHER_REQUEST, api)
      const upstream = await manualUpstream.waitForRequest()
      upstream.write(buildFrames(VALID_CALL))
      await waitUntil(() => upstream.destroyed, 'the connection to be dropped')
      t.same(formatCalls(await pendingRequest), [BERGEN])
    },
  )

  await t.test(`${api}: a stream that is labelled as JSON`, async (t) => {
    const response = await runScript([{ body: buildFrames(VALID_CALL) }])
    t.same([response.status, response.outcome], [200, 'passed'])
  })

  await t.test(`${api}: a call that a content filter stops`, async (t) => {
    const nonStreamed = await runScript([
      { calls: [{ name: 'Forecast', args: { city: 'Bergen' } }], finish: 'content_filter' },
    ])
    t.equal(nonStreamed.finish, api === 'chat' ? 'content_filter' : 'incomplete', 'does not hide the filter')
    const request = { ...buildUserRequest('Tidy up.'), tools: [buildTool('delete', { type: 'object' })] }
    const response = await runScript([{ calls: [{ name: 'delete', args: '' }], finish: 'content_filter' }], request)
    t.equal(response.error?.violations[0].kind, 'cut_short', 'is not given empty arguments')
  })

  await t.test(`${api}: a generation that the provider could not parse is re-asked`, async (t) => {
    const error = { message: "error parsing tool call: raw='{city', err=invalid character" }
    const response = await runScript([
      buildInterruptedTurn({ reasoning: 'Hm.', text: 'Let me look.' }, { error }),
      { reasoning: 'Oh.', text: 'Again.', ...VALID_CALL },
    ])
    t.same([response.outcome, response.text, formatCalls(response)], ['reasked', 'Let me look.', [BERGEN]])
  })

  await t.test(`${api}: a streamed response to a non-streamed request, and the reverse`, async (t) => {
    const turn = { reasoning: 'Hm.', text: 'Let me look.', calls: [{ name: 'Forecast', args: { city: 'Bergen' } }] }
    const streamed = await runScript([{ body: JSON.stringify(WIRES[api].buildBody([turn], 1, { model: 'small' })) }])
    model.setScript([{ body: buildFrames(turn), headers: EVENT_STREAM }])
    const nonStreamed = await callGateway(gateway, WEATHER_REQUEST, { api })
    for (const [response, type] of [
      [streamed, 'text/event-stream'],
      [nonStreamed, 'application/json'],
    ] as any[]) {
      t.same(
        [response.headers['content-type'], response.outcome, response.text, formatCalls(response)],
        [type, 'fixed', 'Let me look.', [BERGEN]],
      )
      t.match(response.raw, 'Hm.')
    }
  })

  await t.test(`${api}: an attempt with a fatal violation is cancelled`, async (t) => {
    const cases = {
      'an unknown tool': [INVALID_CALL, VALID_CALL, WEATHER_REQUEST, {}],
      'whitespace in arguments': [
        { calls: [{ name: 'forecast', args: `{"city":${' '.repeat(2100)}` }] },
        VALID_CALL,
        WEATHER_REQUEST,
        {},
      ],
      'whitespace in content': [{ text: `{"seats":${'\n'.repeat(2100)}` }, { text: '{"seats":9}' }, SEATS_REQUEST, {}],
      'an unknown command': [
        { text: '{"command":"dance","steps":' },
        { text: '{"command":"narrate"}' },
        buildUserRequest('Go.'),
        { commands },
      ],
    }
    for (const [name, [invalidTurn, validTurn, request, route]] of Object.entries(cases)) {
      const manualUpstream = await startManualUpstream(t)
      const pendingRequest = sendStreamRequest(await startRoute(t, { manualUpstream }, route), request, api)
      const first = await manualUpstream.waitForRequest()
      first.write(buildFrames({ ...invalidTurn, isInterrupted: true }))
      ;(await manualUpstream.waitForRequest()).end(buildFrames(validTurn))
      const { outcome, report } = await pendingRequest
      await waitUntil(() => first.destroyed, 'the first attempt to be dropped')
      t.same([outcome, report.usage.estimated], ['reasked', true], name)
    }
  })

  await t.test(`${api}: a fixable attempt is not cancelled`, async (t) => {
    const spaces = ' '.repeat(2100)
    const cases = {
      'a tool in another case': [
        { calls: [{ name: 'functions.Forecast', args: { city: 'Bergen' } }] },
        WEATHER_REQUEST,
        gateway,
      ],
      'whitespace in a string': [
        { calls: [{ name: 'forecast', args: `{"city":"${spaces}",}` }] },
        WEATHER_REQUEST,
        gateway,
      ],
      'whitespace after the value': [`\`\`\`json\n{"seats":9}${spaces}\`\`\``, SEATS_REQUEST, gateway],
      'a command in another style': ['{"command":"king_duncan"}', buildUserRequest('Go.'), commandGateway],
      'a command in the reasoning': [
        '<think>{"command":"dance"}</think>{"command":"narrate"}',
        buildUserRequest('Go.'),
        commandGateway,
      ],
    }
    for (const [name, [turn, request, targetGateway]] of Object.entries(cases) as any[])
      t.same([(await runScript([turn], request, targetGateway)).outcome, model.requests.length], ['fixed', 1], name)
  })

  await t.test(`${api}: stream: live`, async (t) => {
    t.match(await runScript(['{"seats":9}'], SEATS_REQUEST, live), { outcome: 'passed', text: '{"seats":9}' })
    for (const text of ['{"seats":12}', '{"seats":"9"}']) {
      const response = await runScript([text, '{"seats":9}'], SEATS_REQUEST, live)
      t.same(
        [getStreamedText(response), response.error.code, model.requests.length],
        [text, 'repair_failed', 1],
        'sent content cannot be fixed',
      )
    }
    t.equal(
      (await runScript([INVALID_CALL, VALID_CALL], { ...SEATS_REQUEST, ...WEATHER_REQUEST }, live)).outcome,
      'reasked',
      'calls are still buffered',
    )
  })
}
