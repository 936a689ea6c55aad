// A caching proxy between each arm and the models. Responses are cached on disk, so that arms with the same request get
// the same response and an interrupted run resumes. Cache hits count as model calls.
import { hash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { request } from 'undici'
import { MODELS, serveModel } from './processes.mjs'

/** Default `max_tokens`. Without one, a small model may generate until its context is full. */
const MAX_TOKENS = 300

/** Keeps only the fields that affect generation. Call ids are random, and the chat template omits them. */
function normalizeRequest({
  model,
  messages,
  tools,
  tool_choice,
  response_format,
  temperature,
  max_tokens = MAX_TOKENS,
}) {
  const turns = messages.map(({ role, content, tool_calls }) => ({
    role,
    content: content ?? '',
    tool_calls: tool_calls?.map(({ function: { name, arguments: text } }) => ({
      type: 'function',
      function: { name, arguments: JSON.stringify(JSON.parse(text)) },
    })),
  }))
  const prompt = { model, messages: turns, tools, temperature, max_tokens }
  if (MODELS[model].hasGrammar) return { ...prompt, tool_choice, response_format }
  // Emulates Ollama, which enforces `response_format` but not tool calls. One llama-server enforces both or neither.
  return response_format ? { ...prompt, model: `${model}-grammar`, response_format } : prompt
}

function parseCallMarkup(content) {
  try {
    const calls = [...content.matchAll(/<tool_call>(.*?)(?:<\/tool_call>|$)/gs)].flatMap(([, text]) => JSON.parse(text))
    return calls.every((call) => typeof call.name === 'string' && call.arguments !== undefined) ? calls : []
  } catch {
    return []
  }
}

/** Emulates a server without a grammar: well-formed markup becomes tool calls, and other output stays text. */
function extractToolCalls(response) {
  const [choice] = response.choices
  const [leadingText] = choice.message.content.split('<tool_call>')
  const tool_calls = parseCallMarkup(choice.message.content).map(({ name, arguments: values }, index) => ({
    id: `call0000${index}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(values) },
  }))
  if (!tool_calls.length) return response
  const message = { role: 'assistant', content: leadingText || null, tool_calls }
  const finish_reason = choice.finish_reason === 'stop' ? 'tool_calls' : choice.finish_reason
  return { ...response, choices: [{ ...choice, message, finish_reason }] }
}

async function callModel(body, { pauseWhile }) {
  while (pauseWhile && existsSync(pauseWhile)) await sleep(1000)
  const url = await serveModel(body.model)
  const noTimeouts = { headersTimeout: 0, bodyTimeout: 0 }
  const response = await request(`${url}/chat/completions`, {
    method: 'POST',
    body: JSON.stringify(body),
    ...noTimeouts,
  })
  const text = await response.body.text()
  if (response.statusCode !== 200) throw new Error(`${body.model} returned status ${response.statusCode}: ${text}`)
  return text
}

/** One recorder serves one arm. `rewrite` may change a request before it reaches the model. */
export async function startRecorder(options, rewrite = (body) => body) {
  const directory = join(options.directory, 'replies')
  mkdirSync(directory, { recursive: true })
  const requestCounts = new Map()
  const calls = []

  async function handleRequest(requestBody) {
    const prompt = normalizeRequest(rewrite(requestBody))
    const key = hash('sha256', JSON.stringify(prompt)).slice(0, 24)
    // A repeated request gets the next sample. Every arm gets the samples in the same order.
    const sampleIndex = requestCounts.get(key) ?? 0
    requestCounts.set(key, sampleIndex + 1)
    const cachePath = join(directory, `${key}-${sampleIndex}.json`)
    if (!existsSync(cachePath)) {
      const seed = Number.parseInt(key.slice(0, 7), 16) + sampleIndex
      writeFileSync(`${cachePath}.part`, await callModel({ ...prompt, seed }, options))
      renameSync(`${cachePath}.part`, cachePath)
    }
    const response = JSON.parse(readFileSync(cachePath, 'utf8'))
    calls.push({ ...prompt, choice: response.choices[0], usage: response.usage })
    const isParsed = prompt.tools && requestBody.tool_choice !== 'none' && !MODELS[prompt.model].hasGrammar
    return isParsed ? extractToolCalls(response) : response
  }

  const errors = []
  const server = createServer({ requestTimeout: 0 }, async (incoming, outgoing) => {
    const sendJson = (status, body) =>
      outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    if (incoming.method !== 'POST') return sendJson(404, { error: { message: 'Only chat completions are served.' } })
    try {
      sendJson(200, await handleRequest(await json(incoming)))
    } catch (error) {
      errors.push(error.message)
      sendJson(500, { error: { message: error.message } })
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => server.close().closeAllConnections()
  return { url: `http://127.0.0.1:${server.address().port}/v1`, calls, errors, close }
}
