import OpenAI from 'openai'
import { zodFunction, zodResponseFormat, zodResponsesFunction, zodTextFormat } from 'openai/helpers/zod'
import t from 'tap'
import { z } from 'zod'
import { QUESTION, startClientSuite } from './suite.js'

const suite = await startClientSuite(t)
const forecast = { name: 'forecast', parameters: z.object({ city: z.string() }) }
const Seats = z.object({ seats: z.number().int().max(9) })
const CHAT = { model: 'small', messages: [{ role: 'user', content: QUESTION }] }
const RESPONSE = { model: 'small', input: QUESTION }
const createClient = ({ baseURL }) => new OpenAI({ baseURL, apiKey: 'unused' })

async function requestChatMessage(mode, fields) {
  const { completions } = createClient(mode).chat
  const body = { ...CHAT, ...fields }
  return (await (mode.stream ? completions.stream(body).finalChatCompletion() : completions.parse(body))).choices[0]
    .message
}

function requestResponse(mode, fields) {
  const { responses } = createClient(mode)
  const body = { ...RESPONSE, ...fields }
  return mode.stream ? responses.stream(body).finalResponse() : responses.parse(body)
}

await suite.testToolCalls('.parse() and .stream()', async (mode) => {
  if (mode.api === 'chat') {
    const { content, tool_calls } = await requestChatMessage(mode, { tools: [zodFunction(forecast)] })
    const calls = tool_calls.map(({ function: { name, parsed_arguments } }) => ({ name, args: parsed_arguments }))
    return { text: content ?? '', calls }
  }
  const { output, output_text } = await requestResponse(mode, { tools: [zodResponsesFunction(forecast)] })
  const calls = output.filter(({ type }) => type === 'function_call')
  return {
    text: output_text,
    calls: calls.map(({ name, parsed_arguments }: any) => ({ name, args: parsed_arguments })),
  }
})

await suite.testObjects('.parse() and .stream()', async (mode) =>
  mode.api === 'chat'
    ? (await requestChatMessage(mode, { response_format: zodResponseFormat(Seats, 'booking') })).parsed
    : (await requestResponse(mode, { text: { format: zodTextFormat(Seats, 'booking') } })).output_parsed,
)

await suite.testToolCalls('.create()', async (mode) => {
  const { stream } = mode
  const client = createClient(mode)
  const result = { text: '', calls: [] }
  const addCall = ({ name, arguments: text }) => result.calls.push({ name, args: JSON.parse(text) })
  if (mode.api === 'chat') {
    const response = await client.chat.completions.create({ ...CHAT, tools: [zodFunction(forecast)], stream } as any)
    for await (const { choices } of (stream ? response : [response]) as any) {
      const { content, tool_calls = [] } = (choices[0] as any).delta ?? (choices[0] as any).message
      result.text += content ?? ''
      for (const call of tool_calls) addCall(call.function)
    }
    return result
  }
  const response = await client.responses.create({ ...RESPONSE, tools: [zodResponsesFunction(forecast)], stream })
  if (!stream) result.text = response.output_text
  for await (const { type, delta, item } of (stream ? response : response.output.map((item) => ({ item }))) as any) {
    if (type === 'response.output_text.delta') result.text += delta
    if (item?.type === 'function_call' && type !== 'response.output_item.added') addCall(item)
  }
  return result
})
