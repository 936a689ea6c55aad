// Renders a turn, { text, reasoning, refusal, calls: [{ name, args, id }], finish }, for any API.
import { isJsonObject, parseJson } from '../../src/core/json/plain.js'
import { RawJson } from '../../src/core/json/raw.js'

const serializeArguments = ({ args }) => (typeof args === 'string' ? args : JSON.stringify(args))
const getCallId = (call, index, responseId) => call.id ?? `call_${responseId}_${index}`
const getFinishReason = ({ finish, calls }) => finish ?? (calls?.length ? 'tool_calls' : 'stop')
const splitText = (text, deltaLength) => text?.match(new RegExp(`.{1,${deltaLength}}`, 'gsu')) ?? []

export const formatSse = (...events) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('')

const CHAT_USAGE = { prompt_tokens: 30, completion_tokens: 10, total_tokens: 40 }

const buildChatToolCall = (call, index, responseId) => ({
  id: getCallId(call, index, responseId),
  type: 'function',
  function: { name: call.name, arguments: serializeArguments(call) },
  ...call.extra,
})

const buildLogprobs = (turn, isRequested) =>
  isRequested && turn.logprobs ? { content: turn.logprobs.map((logprob) => ({ token: 'x', logprob })) } : undefined

export const chatFormat = {
  buildBody(turns, responseId, { model, logprobs }: any) {
    const choices = turns.map((turn, index) => {
      const { text = null, reasoning, refusal, calls } = turn
      const tool_calls = calls?.map((call, callIndex) => buildChatToolCall(call, callIndex, responseId))
      const message = { role: 'assistant', content: text, reasoning_content: reasoning, refusal, tool_calls }
      return { index, message, logprobs: buildLogprobs(turn, logprobs), finish_reason: getFinishReason(turn) }
    })
    return { id: `chatcmpl-${responseId}`, object: 'chat.completion', created: 1, model, choices, usage: CHAT_USAGE }
  },

  *generateFrames(turns, responseId, { model, stream_options, logprobs }: any, deltaLength) {
    const chunkFields = { id: `chatcmpl-${responseId}`, object: 'chat.completion.chunk', created: 1, model }
    for (const [index, turn] of turns.entries()) {
      const formatChunk = (delta, finish_reason = null) =>
        formatSse({
          ...chunkFields,
          choices: [{ index, delta, logprobs: buildLogprobs(turn, logprobs && finish_reason), finish_reason }],
        })
      yield formatChunk({ role: 'assistant', content: '' })
      for (const fragment of splitText(turn.reasoning, deltaLength)) yield formatChunk({ reasoning_content: fragment })
      for (const fragment of splitText(turn.text, deltaLength)) yield formatChunk({ content: fragment })
      for (const fragment of splitText(turn.refusal, deltaLength)) yield formatChunk({ refusal: fragment })
      for (const [callIndex, call] of (turn.calls ?? []).entries()) {
        const firstDelta = {
          ...buildChatToolCall(call, callIndex, responseId),
          index: callIndex,
          function: { name: call.name, arguments: '' },
        }
        yield formatChunk({ tool_calls: [firstDelta] })
        for (const fragment of splitText(serializeArguments(call), deltaLength))
          yield formatChunk({ tool_calls: [{ index: callIndex, function: { arguments: fragment } }] })
      }
      if (turn.isInterrupted) return
      yield formatChunk({}, getFinishReason(turn))
    }
    if (stream_options?.include_usage) yield formatSse({ ...chunkFields, choices: [], usage: CHAT_USAGE })
    yield formatSse('[DONE]')
  },
}

function buildOutputItems({ items = [], reasoning, text, refusal, calls = [] }, responseId) {
  const part = refusal ? { type: 'refusal', refusal } : text && { type: 'output_text', text, annotations: [] }
  const buildCallItem = (call, callIndex) => ({
    type: 'function_call',
    id: `fc_${responseId}_${callIndex}`,
    call_id: getCallId(call, callIndex, responseId),
    name: call.name,
    arguments: serializeArguments(call),
    status: 'completed',
    ...call.extra,
  })
  return [
    reasoning && { type: 'reasoning', id: `rs_${responseId}`, summary: [{ type: 'summary_text', text: reasoning }] },
    ...items,
    part && { type: 'message', id: `msg_${responseId}`, role: 'assistant', status: 'completed', content: [part] },
    ...calls.map(buildCallItem),
  ].filter(Boolean)
}

function* generateItemEvents(item, deltaLength) {
  if (item.type === 'function_call') {
    yield ['output_item.added', { item: { ...item, arguments: '', status: 'in_progress' } }]
    for (const delta of splitText(item.arguments, deltaLength)) yield ['function_call_arguments.delta', { delta }]
    yield ['function_call_arguments.done', { name: item.name, arguments: item.arguments }]
  } else if (item.type === 'message') {
    yield ['output_item.added', { item: { ...item, content: [], status: 'in_progress' } }]
    for (const [content_index, part] of item.content.entries()) {
      const field = part.type === 'refusal' ? 'refusal' : 'text'
      yield ['content_part.added', { content_index, part: { ...part, [field]: '' } }]
      for (const delta of splitText(part[field], deltaLength))
        yield [`${part.type}.delta`, { content_index, delta, logprobs: [] }]
      yield [`${part.type}.done`, { content_index, [field]: part[field] }]
      yield ['content_part.done', { content_index, part }]
    }
  } else yield ['output_item.added', { item }]
  yield ['output_item.done', { item }]
}

export const responsesFormat = {
  buildBody([turn]: any, responseId, { model, text }) {
    const reason = { length: 'max_output_tokens', content_filter: 'content_filter' }[turn.finish]
    const usage = {
      input_tokens: 30,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: 10,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: 40,
    }
    return {
      id: `resp_${responseId}`,
      object: 'response',
      created_at: 1,
      model,
      status: reason ? 'incomplete' : 'completed',
      incomplete_details: reason ? { reason } : null,
      error: null,
      store: turn.isStored ?? false,
      text,
      output: buildOutputItems(turn, responseId),
      usage,
    }
  },

  *generateFrames(turns, responseId, request, deltaLength) {
    const response = this.buildBody(turns, responseId, request)
    let sequenceNumber = 0
    const formatFrame = (name, fields) =>
      `event: response.${name}\n${formatSse({ type: `response.${name}`, sequence_number: sequenceNumber++, ...fields })}`
    for (const name of ['created', 'in_progress'])
      yield formatFrame(name, { response: { ...response, status: 'in_progress', output: [], usage: null } })
    for (const [output_index, item] of response.output.entries())
      for (const [name, fields] of generateItemEvents(item, deltaLength))
        yield formatFrame(name, {
          output_index,
          ...(!(fields as any).item && { item_id: item.id }),
          ...(fields as any),
        })
    if (!turns[0].isInterrupted) yield formatFrame(response.status, { response })
  },
}

export const formatNamedEvents = (...events) =>
  events.map((event) => `event: ${event.type}\n${formatSse(event)}`).join('')

const STOP_REASONS = { stop: 'end_turn', tool_calls: 'tool_use', length: 'max_tokens', content_filter: 'refusal' }

/** Like a translator, a whole response carries arguments that are not a JSON object as a string. */
const parseInput = (text) => (isJsonObject(parseJson(text)) ? RawJson.fromText(text) : text)

function* generateDeltas(block, inputText, deltaLength) {
  for (const text of splitText(block.text, deltaLength)) yield { type: 'text_delta', text }
  for (const thinking of splitText(block.thinking, deltaLength)) yield { type: 'thinking_delta', thinking }
  if (block.signature) yield { type: 'signature_delta', signature: block.signature }
  for (const partial_json of splitText(inputText, deltaLength)) yield { type: 'input_json_delta', partial_json }
}

/** A turn may also have `blocks`, which precede its text, and a `signature`. Serialize a body with `encodeJson`. */
export const messagesFormat = {
  buildBody([turn]: any, responseId, { model }: any) {
    const { blocks = [], reasoning, signature = `signature-${responseId}`, text, refusal, calls = [] } = turn
    const content = [
      reasoning && { type: 'thinking', thinking: reasoning, signature },
      ...blocks,
      text && { type: 'text', text },
      ...calls.map((call, index) => ({
        type: 'tool_use',
        id: getCallId(call, index, responseId),
        name: call.name,
        input: parseInput(serializeArguments(call)),
        ...call.extra,
      })),
    ].filter(Boolean)
    const stop_reason = refusal ? 'refusal' : (STOP_REASONS[getFinishReason(turn)] ?? turn.finish)
    const usage = turn.usage ?? { input_tokens: 30, output_tokens: 10 }
    const fields = { id: `msg_${responseId}`, type: 'message', role: 'assistant', model }
    return { ...fields, content, stop_reason, stop_sequence: null, usage }
  },

  *generateFrames(turns, responseId, request, deltaLength) {
    const { content, stop_reason, usage, ...fields } = this.buildBody(turns, responseId, request)
    const message = { ...fields, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } }
    const inputTexts = (turns[0].calls ?? []).map(serializeArguments)
    const emptyFields = { text: { text: '' }, thinking: { thinking: '', signature: '' }, tool_use: { input: {} } }
    yield formatNamedEvents({ type: 'message_start', message })
    for (const [index, block] of content.entries()) {
      yield formatNamedEvents({
        type: 'content_block_start',
        index,
        content_block: { ...block, ...emptyFields[block.type] },
      })
      for (const delta of generateDeltas(block, block.type === 'tool_use' ? inputTexts.shift() : '', deltaLength))
        yield formatNamedEvents({ type: 'content_block_delta', index, delta })
      yield formatNamedEvents({ type: 'content_block_stop', index })
    }
    if (turns[0].isInterrupted) return
    const delta = { stop_reason, stop_sequence: null }
    yield formatNamedEvents({ type: 'message_delta', delta, usage: { output_tokens: usage.output_tokens } })
    yield formatNamedEvents({ type: 'message_stop' })
  },
}

export const WIRE_FORMATS = { chat: chatFormat, responses: responsesFormat, messages: messagesFormat }
