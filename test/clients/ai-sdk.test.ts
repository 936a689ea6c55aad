import { createOpenAI } from '@ai-sdk/openai'
import { generateText, Output, stepCountIs, streamText, tool } from 'ai'
import t from 'tap'
import { z } from 'zod'
import { QUESTION, startClientSuite } from './suite.js'

const suite = await startClientSuite(t)
const inputSchema = z.object({ city: z.string() })

async function generateResult({ baseURL, api, stream }, options) {
  const request = { model: createOpenAI({ baseURL, apiKey: 'unused' })[api]('small'), prompt: QUESTION, ...options }
  if (!stream) return generateText(request)
  // The SDK logs a stream's errors unless it is given `onError`, and reports them as parts.
  const result = streamText({ ...request, onError() {} })
  for await (const { type, error } of result.fullStream as any)
    if (type === 'error') throw new Error((error as any).message ?? (error as any).error.message)
  return result
}

await suite.testToolCalls('calls', async (mode) => {
  const result = await generateResult(mode, { tools: { forecast: tool({ inputSchema }) } })
  const calls = (await result.toolCalls).map(({ toolName, input }) => ({ name: toolName, args: input }))
  return { text: await result.text, calls }
})

await suite.testObjects('objects', async (mode) => {
  const output = Output.object({ schema: z.object({ seats: z.number().int().max(9) }) })
  return (await generateResult(mode, { output })).output
})

await suite.testAgentLoop('a tool loop', async (mode) => {
  const cities = []
  const forecast = tool({ inputSchema, execute: ({ city }) => cities.push(city) && `Rain in ${city}` })
  const providerOptions = { openai: { store: false } }
  const result = await generateResult(mode, { tools: { forecast }, stopWhen: stepCountIs(9), providerOptions })
  return { cities, answer: await result.text }
})
