// Flow control of streams: immediate forwarding, buffering, keep-alives and backpressure.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import OpenAI from 'openai'
import t from 'tap'
import { INVALID_CALL, SEATS_REQUEST, VALID_CALL, WEATHER_REQUEST } from '../support/client.js'
import { startRoute, waitUntil } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { formatSse } from '../support/wire-formats.js'
import { sendStreamRequest } from './canonical.js'
import {
  APIS,
  accelerateIntervals,
  buildChunk,
  buildEvent,
  buildEventTurn,
  openStream,
  startManualUpstream,
  WIRES,
} from './upstream.js'

/** Collects the response body incrementally. */
function collectBody(response) {
  const received: any = { text: '' }
  received.ended = (async () => {
    for await (const chunk of (await response).body.pipeThrough(new TextDecoderStream())) received.text += chunk
  })()
  received.waitForMatch = (pattern) => waitUntil(() => pattern.test(received.text), String(pattern))
  return received
}

function parseWithSdk(raw, api) {
  const client = new OpenAI({ apiKey: 'unused', fetch: async () => new Response(raw) })
  return api === 'chat'
    ? client.chat.completions.stream({ model: 'any', messages: [] }).finalChatCompletion()
    : client.responses.stream({ model: 'any', input: [] }).finalResponse()
}

const manualUpstream = await startManualUpstream(t)
const gateway = await startRoute(t, { manualUpstream }, { on_failure: 'error' })

for (const api of APIS) {
  const buildFrames = (turn, size = 100) => [...WIRES[api].generateFrames([turn], 1, { model: 'small' }, size)]
  /** Splits the frames after the first one that contains `text`. */
  const splitFrames = (turn, text, size?) => {
    const allFrames = buildFrames(turn, size)
    const end = allFrames.findIndex((frame) => frame.includes(text)) + 1
    return [allFrames.slice(0, end).join(''), allFrames.slice(end).join('')]
  }

  await t.test(`${api}: text is forwarded while markup and calls are buffered`, async (t) => {
    const text = 'Let me look.<tool_call>{"name":"forecast","arguments":{"city":"Bergen"}}</tool_call>'
    for (const turn of [{ text }, { text: 'Let me look.', ...VALID_CALL }]) {
      const [start, rest] = splitFrames(turn, 'Bergen')
      const received = collectBody(openStream(gateway, api))
      const upstream = await manualUpstream.waitForRequest()
      upstream.write(start)
      await received.waitForMatch(/Let me look\./)
      t.notMatch(received.text, /Bergen|<tool/)
      upstream.end(rest)
      await received.ended
      t.match(received.text, /Bergen/)
      t.notMatch(received.text, /<tool/)
    }
  })

  await t.test(`${api}: a token that closely follows another does not wait for a third`, async (t) => {
    const allFrames = buildFrames({ text: 'Rain today' }, 5)
    const second = allFrames.findIndex((frame) => frame.includes('today'))
    const received = collectBody(openStream(gateway, api))
    const upstream = await manualUpstream.waitForRequest()
    for (const frame of allFrames.slice(0, second + 1)) upstream.write(frame)
    await received.waitForMatch(/today/)
    t.notMatch(received.text, /keep-alive|today.*response\.in_progress/s)
    upstream.end(allFrames.slice(second + 1).join(''))
    await received.ended
  })

  await t.test(`${api}: keep-alives before any output`, async (t) => {
    accelerateIntervals(t)
    for (const [turn, ending] of [
      [VALID_CALL, /"outcome":"reasked"/],
      [INVALID_CALL, /"error":\{.*"repair_failed"/],
    ]) {
      const received = collectBody(openStream(gateway, api))
      let upstream = await manualUpstream.waitForRequest()
      await received.waitForMatch(/(: keep-alive\n\n){2}/)
      t.match(received.text, /^(: keep-alive\n\n)+$/, 'are comments')
      for (const next of turn === VALID_CALL ? [INVALID_CALL] : [INVALID_CALL, INVALID_CALL]) {
        upstream.end(buildFrames(next).join(''))
        upstream = await manualUpstream.waitForRequest()
      }
      upstream.end(buildFrames(turn).join(''))
      await received.ended
      t.match(received.text, ending, 'and the outcome is reported in the stream')
    }
  })

  await t.test(`${api}: keep-alives in the middle of text`, async (t) => {
    accelerateIntervals(t)
    const [start, rest] = splitFrames({ reasoning: 'Hm.', text: 'Rain today.', ...VALID_CALL }, 'Rain', 5)
    const received = collectBody(openStream(gateway, api))
    const upstream = await manualUpstream.waitForRequest()
    upstream.write(start)
    await received.waitForMatch(api === 'chat' ? /Rain.*: keep-alive/s : /Rain.*event: response\.in_progress/s)
    upstream.end(rest)
    await received.ended
    const final = await parseWithSdk(received.text, api)
    t.equal(
      (final as any).output_text ?? (final as any).choices[0].message.content,
      'Rain today.',
      'are accepted by the SDK',
    )
  })

  await t.test(`${api}: a slow client applies backpressure to the upstream`, async (t) => {
    const chunk = 'word '.repeat(10_000)
    const allFrames = buildFrames({ text: chunk }, chunk.length)
    const delta = allFrames.findIndex((frame) => frame.includes(chunk))
    const response = openStream(gateway, api)
    const upstream = await manualUpstream.waitForRequest()
    upstream.write(allFrames.slice(0, delta).join(''))
    const writeDelta = () => upstream.write(allFrames[delta])
    const waitForDrain = () => Promise.race([once(upstream, 'drain'), sleep(200)])
    let chunkCount = 1
    while (chunkCount < 1000 && (writeDelta() || (await waitForDrain()))) chunkCount++
    t.ok(chunkCount < 1000, `the upstream was stopped after ${chunkCount} chunks`)
    upstream.end(allFrames.at(-1) + (api === 'chat' ? formatSse('[DONE]') : ''))
    const raw = await (await response).text()
    t.equal(raw.match(/"(delta|content)":"word /g).length, chunkCount, 'and every chunk arrives once the client reads')
  })

  await t.test(`${api}: a client disconnect cancels the upstream call`, async (t) => {
    const abortController = new AbortController()
    const response = openStream(gateway, api, { signal: abortController.signal })
    const upstream = await manualUpstream.waitForRequest()
    upstream.write(splitFrames({ text: 'Rain today.' }, 'Rain')[0])
    await response
    abortController.abort()
    await once(upstream, 'close')
    t.notOk(upstream.writableFinished)
  })
}

await t.test('all retained stream data counts toward max_reply_bytes', async (t) => {
  const model = await startModel(t)
  const small = await startRoute(t, { model }, {}, { server: { max_reply_bytes: 20_000 } })
  // Repeated text would be cancelled as a loop before it reached the limit.
  const long = Array.from({ length: 6500 }, (_, index) => index).join(' ')
  const buildEvents = (buildItem) => Array.from({ length: 400 }, (_, index) => buildItem(index))
  const filler = 'x'.repeat(100)
  const chunkCount = { deltaLength: 500 }
  const cases = [
    ...APIS.flatMap((api) => [
      [api, 'content', { text: `{"seats":"${long}"}`, ...chunkCount }],
      [api, 'arguments', { calls: [{ name: 'forecast', args: { city: long } }], ...chunkCount }],
      [api, 'a refusal', { refusal: long, ...chunkCount }],
      [api, 'an event without end', { ...buildEventTurn(), body: `data: ${long}` }],
    ]),
    [
      'chat',
      'a name',
      buildEventTurn(
        ...buildEvents((index) => buildChunk({ tool_calls: [{ index: 0, function: { name: filler + index } }] })),
      ),
    ],
    ['chat', 'empty calls', buildEventTurn(...buildEvents((index) => buildChunk({ tool_calls: [{ index }] })))],
    [
      'chat',
      'log probabilities',
      buildEventTurn(...buildEvents(() => buildChunk({ content: 'x' }, { logprobs: { content: [filler] } }))),
    ],
    [
      'responses',
      'log probabilities',
      buildEventTurn(
        ...buildEvents(() => buildEvent('output_text.delta', { item_id: 'msg_1', delta: 'x', logprobs: [filler] })),
      ),
    ],
    [
      'responses',
      'waiting events',
      buildEventTurn(...buildEvents(() => buildEvent('novelty', { delta: 'x', filler }))),
    ],
  ]
  for (const [api, name, turn] of cases as any[]) {
    model.setScript([turn])
    const { error } = await sendStreamRequest(small, { ...SEATS_REQUEST, ...WEATHER_REQUEST }, api)
    t.same([error?.code, model.requests.length], ['reply_too_large', 1], `${api}: ${name}`)
  }
  model.setScript([{ text: 'x'.repeat(2000), deltaLength: 1 }])
  t.equal(
    (await sendStreamRequest(small, WEATHER_REQUEST)).text.length,
    2000,
    'the JSON around plain text deltas does not',
  )
})
