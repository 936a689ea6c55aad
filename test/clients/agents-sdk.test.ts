import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents'
import t from 'tap'
import { z } from 'zod'
import { QUESTION, startClientSuite } from './suite.js'

setTracingDisabled(true)
const suite = await startClientSuite(t)

async function runAgent({ baseURL, api, stream }, settings) {
  const modelProvider = new OpenAIProvider({ baseURL, apiKey: 'unused', useResponses: api === 'responses' })
  const agent = new Agent({ name: 'forecaster', model: 'small', ...settings })
  const result = await new Runner({ modelProvider, tracingDisabled: true }).run(agent, QUESTION, { stream })
  if (stream) {
    for await (const _event of result as any);
    await (result as any).completed
  }
  return result.finalOutput
}

await suite.testAgentLoop('a tool loop', async (mode) => {
  const cities = []
  const forecast = tool({
    name: 'forecast',
    description: 'The weather in a city.',
    parameters: z.object({ city: z.string() }),
    execute: ({ city }) => cities.push(city) && `Rain in ${city}`,
  })
  return { cities, answer: await runAgent(mode, { tools: [forecast] }) }
})

await suite.testObjects('objects', (mode) =>
  runAgent(mode, { outputType: z.object({ seats: z.number().int().max(9) }) }),
)
