import { ChatOpenAI } from '@langchain/openai'
import t from 'tap'
import { z } from 'zod'
import { QUESTION, startClientSuite } from './suite.js'

// These environment variables can enable tracing.
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name]

const suite = await startClientSuite(t)
const createModel = ({ baseURL, api }) =>
  new ChatOpenAI({ model: 'small', apiKey: 'unused', useResponsesApi: api === 'responses', configuration: { baseURL } })

async function invokeRunnable(runnable, { stream }, merge) {
  if (!stream) return runnable.invoke(QUESTION)
  let merged
  for await (const chunk of await runnable.stream(QUESTION)) merged = merged ? merge(merged, chunk) : chunk
  return merged
}

await suite.testToolCalls('calls', async (mode) => {
  const bound = createModel(mode).bindTools([{ name: 'forecast', schema: z.object({ city: z.string() }) }])
  const { text, tool_calls } = await invokeRunnable(bound, mode, (merged, chunk) => merged.concat(chunk))
  return { text, calls: tool_calls.map(({ name, args }) => ({ name, args })) }
})

await suite.testObjects('objects', (mode) => {
  const structured = createModel(mode).withStructuredOutput(z.object({ seats: z.number().int().max(9) }))
  return invokeRunnable(structured, mode, (_earlier, latest) => latest)
})
