import Anthropic from '@anthropic-ai/sdk'
import t from 'tap'
import { MESSAGES_MODES, SEATS_REQUEST, WEATHER_REQUEST } from '../support/client.js'
import { QUESTION, startClientSuite } from './suite.js'

const suite = await startClientSuite(t, MESSAGES_MODES)
const tools = [{ name: 'forecast', input_schema: WEATHER_REQUEST.tools[0].function.parameters }]
const question = { role: 'user', content: QUESTION }

function requestMessage({ baseURL, stream }, fields) {
  const { messages } = new Anthropic({ baseURL: new URL(baseURL).origin, apiKey: 'unused' })
  const body = { model: 'small', max_tokens: 1024, messages: [question], ...fields }
  return stream ? messages.stream(body).finalMessage() : messages.create(body)
}

const getText = ({ content }) => content.map((block) => block.text ?? '').join('')
const getCalls = ({ content }) => content.filter(({ type }) => type === 'tool_use')

await suite.testToolCalls('.create() and .stream()', async (mode) => {
  const message = await requestMessage(mode, { tools })
  return { text: getText(message), calls: getCalls(message).map(({ name, input }) => ({ name, args: input })) }
})

await suite.testObjects('.create() and .stream()', async (mode) => {
  const format = { type: 'json_schema', schema: SEATS_REQUEST.response_format.json_schema.schema }
  return JSON.parse(getText(await requestMessage(mode, { output_config: { format } })))
})

await suite.testAgentLoop('a tool loop', async (mode) => {
  const messages: any[] = [question]
  const cities = []
  for (;;) {
    const message = await requestMessage(mode, { tools, messages })
    if (message.stop_reason !== 'tool_use') return { cities, answer: getText(message) }
    const calls = getCalls(message)
    cities.push(...calls.map(({ input }) => input.city))
    const results = calls.map(({ id, input }) => ({
      type: 'tool_result',
      tool_use_id: id,
      content: `Rain in ${input.city}`,
    }))
    messages.push({ role: 'assistant', content: message.content }, { role: 'user', content: results })
  }
})
