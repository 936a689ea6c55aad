import t from 'tap'
import { buildUserRequest, callGateway, OPENAI_MODES } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const GRAMMAR = { syntax: 'lark', definition: 'start: "BEGIN\\n" line+ "END"\nline: "+" /[^\\n]*/ "\\n"' }
const TOOL_BY_API = {
  chat: { type: 'custom', custom: { name: 'patch', format: { type: 'grammar', grammar: GRAMMAR } } },
  responses: { type: 'custom', name: 'patch', format: { type: 'grammar', ...GRAMMAR } },
}
const VALID_INPUT = 'BEGIN\n+a "b"\nEND'
const buildCall = (input: string) => ({ calls: [{ name: 'patch', args: { input } }] })
const getInput = ({ body, calls }) => body.output?.at(-1).input ?? calls[0].text

const model = await startModel(t)

// These upstreams receive the custom tool as a function with one parameter.
for (const [api, upstreamApi] of [
  ['responses', 'chat'],
  ['responses', 'messages'],
  ['chat', 'messages'],
]) {
  const upstreams = { local: { url: model.url, settings: { api: upstreamApi } } }
  const gateway = await startRoute(t, upstreams)
  const strictGateway = await startRoute(t, upstreams, { on_failure: 'error' })
  const request = { ...buildUserRequest('Edit it.'), tools: [TOOL_BY_API[api]] }

  // The SDK's Chat stream helper cannot assemble a custom call.
  for (const mode of OPENAI_MODES.filter((other) => other.api === api && !(api === 'chat' && other.stream)))
    await t.test(`${mode.name}, to ${upstreamApi}: the input is validated against its grammar`, async (t) => {
      const invalidInput = 'BEGIN\na\nEND'
      model.setScript([buildCall(invalidInput), buildCall(VALID_INPUT)])
      const repaired = await callGateway(gateway, request, mode)
      t.strictSame([repaired.outcome, getInput(repaired)], ['reasked', VALID_INPUT])

      model.setScript([buildCall(invalidInput)])
      const delivered = await callGateway(gateway, request, mode)
      t.strictSame([delivered.outcome, getInput(delivered)], ['failed', invalidInput])
      t.ok(model.requests.length > 1)
      for (const { raw } of model.requests.slice(1)) t.match(raw, 'line 2, column 1', 'each re-ask has the feedback')

      t.equal((await callGateway(strictGateway, request, mode)).error.code, 'repair_failed')
    })
}
