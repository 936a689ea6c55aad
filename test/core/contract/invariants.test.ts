// For any model output, a delivered response is valid, and a valid response is unchanged. ajv is the test oracle.
import { Ajv } from 'ajv'
import fc from 'fast-check'
import t from 'tap'
import {
  API_MODES,
  buildObjectSchema,
  buildSchemaRequest,
  buildTool,
  buildUserRequest,
  callGateway,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const schema = buildObjectSchema({
  name: { type: 'string' },
  count: { type: 'integer', maximum: 50 },
  tags: { type: 'array', items: { enum: ['a', 'b'] } },
})
const validate = new Ajv().compile(schema)
const isValid = (text) => {
  try {
    return validate(JSON.parse(text))
  } catch {
    return false
  }
}

const value = fc.record({
  name: fc.string({ unit: fc.constantFrom(...'ab "\\\né{}😀') }),
  count: fc.integer({ min: 0, max: 60 }),
  tags: fc.array(fc.constantFrom('a', 'b', 'a', 'z'), { maxLength: 2 }),
})
const MUTATIONS = [
  (text) => text,
  (text) => `Here it is:\n\`\`\`json\n${text}\n\`\`\``,
  (text) => `${text.slice(0, -1)},}`,
  (text) => text.replace(/"count":(\d+)/, '"Count":"$1"'),
  (text, index) => text.slice(0, index % text.length).toWellFormed(),
]
const generatedResponse = fc
  .tuple(value, fc.constantFrom(...MUTATIONS), fc.nat())
  .map(([expected, mutate, index]) => ({ expected, text: mutate(JSON.stringify(expected), index) }))

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { on_failure: 'error' })
const callRequest = { ...buildUserRequest('Go'), tools: [buildTool('save', schema)], tool_choice: 'required' }

const property = fc.asyncProperty(
  fc.array(generatedResponse, { minLength: 3, maxLength: 3 }),
  fc.constantFrom(...API_MODES),
  fc.boolean(),
  async (responses, mode, isCall) => {
    model.setScript(responses.map(({ text }) => (isCall ? { calls: [{ name: 'save', args: text }] } : { text })))
    const response = await callGateway(gateway, isCall ? callRequest : buildSchemaRequest(schema), mode)
    const lastResponse = responses[model.requests.length - 1]
    if (response.error)
      return (
        response.error.code === 'repair_failed' &&
        !responses.slice(0, model.requests.length).some(({ text }) => isValid(text))
      )
    const delivered = isCall ? response.calls[0].text : response.text
    if (isValid(lastResponse.text))
      return delivered === lastResponse.text && (response.outcome === 'passed') === (lastResponse === responses[0])
    return isValid(delivered) && delivered === JSON.stringify(lastResponse.expected)
  },
)

await t.resolves(fc.assert(property, { seed: 11, numRuns: 400 }))
