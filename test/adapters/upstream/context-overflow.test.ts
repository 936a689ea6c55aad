import t from 'tap'
import { markContextOverflow } from '../../../src/adapters/upstream/context-overflow.js'
import { GatewayError } from '../../../src/core/errors.js'
import { callGateway, INVALID_CALL, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const CONTEXT = "This model's maximum context length is 8192 tokens."
const LIMITED_REQUEST = { ...WEATHER_REQUEST, max_tokens: 8000 }
const buildErrorTurn = (message, status = 400) => ({ status, body: JSON.stringify({ error: { message } }) })
const OUTPUT_OVERFLOW = buildErrorTurn(
  `${CONTEXT} However, you requested 9000 tokens (1000 in the messages, 8000 in the completion).`,
)
const PROMPT_OVERFLOW = buildErrorTurn(`${CONTEXT} However, your request has 9000 input tokens.`)

await t.test("each server's message is recognised, with its token counts", async (t) => {
  const parseOverflow = (message, status = 400) =>
    markContextOverflow(new GatewayError('upstream_error', message, { status })).options.contextOverflow
  for (const [message, promptTokens, maxTokens] of [
    ['prompt is too long: 9000 tokens > 8192 maximum', 9000, 8192],
    ['input length and `max_tokens` exceed context limit: 1000 + 8000 > 8192, decrease input length', 1000, 8192],
    [`${CONTEXT} However, your messages resulted in 9000 tokens.`, 9000, 8192],
    [
      `${CONTEXT} However, you requested 9100 tokens (1000 in the messages, 100 in the functions, and 8000 in the completion).`,
      1100,
      8192,
    ],
    [
      `'max_tokens' is too large: 8000. ${CONTEXT} Your request has 1000 input tokens (8000 > 8192 - 1000).`,
      1000,
      8192,
    ],
    ['request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it', 9000, 8192],
    ["The input (9000 tokens) is longer than the model's context length (8192 tokens).", 9000, 8192],
    ['The input token count (9000) exceeds the maximum number of tokens allowed (8192).', 9000, 8192],
    ['Context size has been exceeded.'],
    ['the prompt is longer than the context length'],
    ['Please reduce the length of the messages or completion.'],
  ])
    t.same(parseOverflow(message), { promptTokens, maxTokens }, String(message))
  t.equal(parseOverflow('temperature must be at most 2'), undefined)
  t.equal(parseOverflow('Rate limit reached. Please reduce the length of the messages.', 429), undefined)
})

for (const stream of [false, true]) {
  await t.test(`an output limit that overflows is lowered once: stream ${stream}`, async (t) => {
    const model = await startModel(t)
    const target = await startRoute(t, { model })
    const getLimits = () => model.requests.map(({ body }) => body.max_tokens)
    const uncounted = `${CONTEXT} However, you requested 8000 output tokens and your prompt contains at least 193 input tokens.`
    for (const [turn, expectedLimit] of [
      [OUTPUT_OVERFLOW, 7192],
      [{ ...OUTPUT_OVERFLOW, status: 200 }, 7192],
      [buildErrorTurn(uncounted), undefined],
    ]) {
      model.setScript([turn, VALID_CALL])
      t.equal((await callGateway(target, LIMITED_REQUEST, { stream })).outcome, 'passed')
      t.same(getLimits(), [8000, expectedLimit])
    }
    for (const [turn, expectedLimits] of [
      [OUTPUT_OVERFLOW, [8000, 7192]],
      [PROMPT_OVERFLOW, [8000]],
      [buildErrorTurn('Context size has been exceeded.', 500), [8000]],
    ]) {
      model.setScript([turn])
      t.match(await callGateway(target, LIMITED_REQUEST, { stream }), {
        status: 400,
        error: { code: 'context_length_exceeded' },
      })
      t.same(getLimits(), expectedLimits)
    }
  })

  await t.test(`an overflow caused by feedback delivers the original response: stream ${stream}`, async (t) => {
    const model = await startModel(t, (body) =>
      JSON.stringify(body.messages).includes('horoscope') ? PROMPT_OVERFLOW : INVALID_CALL,
    )
    t.match(await callGateway(await startRoute(t, { model }), WEATHER_REQUEST, { stream }), {
      status: 200,
      outcome: 'failed',
      calls: [{ name: 'horoscope' }],
    })
  })
}

await t.test("a limit above the model's maximum is lowered only if the client named another model", async (t) => {
  const refusal = buildErrorTurn('max_tokens is too large: 8000. This model supports at most 4096 completion tokens.')
  const model = await startModel(t, (body) => (body.max_tokens > 4096 ? refusal : VALID_CALL))
  t.equal((await callGateway(await startRoute(t, { model }), LIMITED_REQUEST)).status, 400)
  t.equal(
    (await callGateway(await startRoute(t, { model }, { ladder: [{ model: 'local' }] }), LIMITED_REQUEST)).status,
    200,
  )
})
