// Builders for upstream stream events.
import { once } from 'node:events'
import { postJson } from '../support/client.js'
import { startHttpServer } from '../support/mock-model.js'
import { chatFormat, formatSse, responsesFormat } from '../support/wire-formats.js'

export const WIRES = { chat: chatFormat, responses: responsesFormat }
export const APIS = Object.keys(WIRES)
export const EVENT_STREAM = { 'content-type': 'text/event-stream' }

/** A turn that sends `events` verbatim. */
export const buildEventTurn = (...events) => ({ body: formatSse(...events), headers: EVENT_STREAM })

export const buildChunk = (delta, extraFields?, topLevelFields?) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion.chunk',
  created: 1,
  model: 'small',
  choices: [{ index: 0, delta, finish_reason: null, ...extraFields }],
  ...topLevelFields,
})

export const buildEvent = (name, fields) => ({ type: `response.${name}`, ...fields })

export const buildMessage = (id, text?, extraFields?) => ({
  type: 'message',
  id,
  role: 'assistant',
  status: 'completed',
  content: [{ type: 'output_text', text, annotations: [] }],
  ...extraFields,
})

/** An upstream that the test controls directly. `waitForRequest()` resolves to the next ServerResponse. */
export async function startManualUpstream(t) {
  const { server, origin } = await startHttpServer(t, (request) => request.resume())
  const waitForRequest = async () => (await once(server, 'request'))[1].writeHead(200, EVENT_STREAM)
  return { url: `${origin}/v1`, waitForRequest }
}

/** Starts a streamed request that offers `forecast`, and resolves when the response headers arrive. */
export function openStream({ url }, api, init?) {
  const forecast = { name: 'forecast', parameters: { type: 'object' } }
  const fields =
    api === 'chat'
      ? { messages: [], tools: [{ type: 'function', function: forecast }] }
      : { input: [], tools: [{ type: 'function', ...forecast }] }
  return postJson(
    `${url}/v1/${api === 'chat' ? 'chat/completions' : api}`,
    { model: 'small', stream: true, ...fields },
    init,
  )
}

/** Divides every `setInterval` delay by 250 until the test ends. */
export function accelerateIntervals(t) {
  const { setInterval } = globalThis
  globalThis.setInterval = ((callback, delayMs) => setInterval(callback, delayMs / 250)) as any
  t.teardown(() => Object.assign(globalThis, { setInterval }))
}

/** A turn as llama.cpp streams it on Responses: no sequence numbers, indexes or ids for calls, and items closed last. */
export function buildLlamaCppTurn({ reasoning, text, calls = [] }: any) {
  const output = []
  const events = [buildEvent('created', { response: { id: 'resp_1', object: 'response', status: 'in_progress' } })]
  const addItem = (item, emptyFields, ...extraFields) => {
    output.push(item)
    events.push(
      buildEvent('output_item.added', { item: { ...item, ...emptyFields, status: 'in_progress' } }),
      ...extraFields,
    )
  }
  if (reasoning) {
    const item = { type: 'reasoning', id: 'rs_1', summary: [], content: [{ type: 'reasoning_text', text: reasoning }] }
    addItem(item, { content: [] }, buildEvent('reasoning_text.delta', { item_id: 'rs_1', delta: reasoning }))
  }
  if (text) {
    const part = buildEvent('content_part.added', { item_id: 'msg_1', part: { type: 'output_text', text: '' } })
    addItem(
      buildMessage('msg_1', text),
      { content: [] },
      part,
      buildEvent('output_text.delta', { item_id: 'msg_1', delta: text }),
    )
  }
  for (const [index, { name, args }] of calls.entries()) {
    const item = {
      type: 'function_call',
      status: 'completed',
      call_id: `fc_${index}`,
      name,
      arguments: JSON.stringify(args),
    }
    addItem(
      item,
      { arguments: '' },
      buildEvent('function_call_arguments.delta', { item_id: item.call_id, delta: item.arguments }),
    )
  }
  const usage = { input_tokens: 30, output_tokens: 10, total_tokens: 40, input_tokens_details: { cached_tokens: 0 } }
  const response = {
    id: 'resp_1',
    object: 'response',
    created_at: 1,
    status: 'completed',
    model: 'small',
    output,
    usage,
  }
  return buildEventTurn(
    ...events,
    ...output.map((item) => buildEvent('output_item.done', { item })),
    buildEvent('completed', { response }),
  )
}
