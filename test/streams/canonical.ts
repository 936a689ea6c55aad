// Assertions that define a canonical stream: the combined requirements of all client libraries.
import assert from 'node:assert/strict'
import { callGateway } from '../support/client.js'

function assertCanonicalChat(events, raw) {
  const chunks = events.filter(({ error }) => !error)
  const hasFailed = chunks.length < events.length
  assert.equal(raw.endsWith('data: [DONE]\n\n'), !hasFailed, 'only a complete stream ends with [DONE]')
  const choices = new Map()
  for (const { id, object, created, choices: chunkChoices } of chunks) {
    assert.deepEqual([id, object, created], [chunks[0].id || 'an id', 'chat.completion.chunk', chunks[0].created])
    for (const { index, delta, finish_reason } of chunkChoices) {
      assert.equal(delta.role, choices.has(index) ? undefined : 'assistant', 'the role comes first, and once')
      const choice = choices.get(index) ?? { calls: 0 }
      assert.ok(!choice.finish, 'nothing follows a finish reason')
      for (const call of delta.tool_calls ?? []) {
        assert.equal(call.index, choice.calls++, 'call indexes are contiguous')
        assert.ok(call.id && call[call.type].name, 'a call has an id, a type and a name')
      }
      choices.set(index, { ...choice, finish: finish_reason })
    }
  }
  for (const { calls, finish } of choices.values()) {
    assert.equal(Boolean(finish), !hasFailed, 'only a complete stream has finish reasons')
    if (calls && finish !== 'content_filter' && finish !== 'length') assert.equal(finish, 'tool_calls')
  }
}

const getItemText = ({ content, arguments: text, input }) =>
  text ?? input ?? (content ?? []).map((part) => part.text ?? part.refusal).join('')

function assertCanonicalResponses(events) {
  assert.equal(events[0].type, 'response.created')
  const items = []
  for (const [index, { type, sequence_number, response, output_index, item, item_id, delta }] of events.entries()) {
    assert.equal(sequence_number, index)
    if (response) assert.equal(response.id, events[0].response.id)
    if (type === 'response.output_item.added') {
      assert.equal(output_index, items.length, 'output indexes are contiguous')
      assert.ok(item.id && !items.some(({ id }) => id === item.id), 'each item has a unique id')
      items.push({ id: item.id, text: '' })
    } else if (item || item_id) {
      const trackedItem = items[output_index]
      assert.deepEqual(
        [trackedItem?.id, trackedItem?.done],
        [item?.id ?? item_id, undefined],
        `${type} refers to an open item`,
      )
      if (/(output_text|refusal|call_arguments|call_input)\.delta$/.test(type)) trackedItem.text += delta
      if (item && /^(message|function_call|custom_tool_call)$/.test(item.type))
        assert.equal(trackedItem.text, getItemText(item), 'the concatenated deltas equal the item')
      trackedItem.done = item
    }
  }
  const { type, response } = events.at(-1)
  if (type === 'response.failed')
    return assert.ok(events.at(-2).error.message, 'an error event precedes response.failed')
  assert.equal(type, `response.${response.status}`)
  const summarizeItem = (item) => [item.id, item.type, item.name, getItemText(item)]
  assert.deepEqual(
    response.output.map(summarizeItem),
    items.map(({ done }) => summarizeItem(done)),
  )
}

const BLOCK_TYPES = {
  text_delta: 'text',
  citations_delta: 'text',
  thinking_delta: 'thinking',
  signature_delta: 'thinking',
  input_json_delta: 'tool_use',
}

function assertCanonicalMessages(allEvents, raw) {
  const names = [...raw.matchAll(/^event: (.*)$/gm)].map(([, name]) => name)
  assert.deepEqual(
    names,
    allEvents.map(({ type }) => type),
    'each event name equals its type',
  )
  const events = allEvents.filter(({ type }) => type !== 'ping')
  if (events.at(-1).type === 'error') return
  assert.match(
    events.map(({ type }) => type).join(' '),
    /^message_start( content_block_start( content_block_delta)* content_block_stop)* message_delta message_stop$/,
  )
  const blockTypes = []
  for (const { index, content_block, delta } of events.slice(1, -2)) {
    if (content_block) blockTypes.push(content_block.type)
    assert.equal(index, blockTypes.length - 1, 'block indexes are contiguous')
    if (delta) assert.equal(BLOCK_TYPES[delta.type], blockTypes[index], 'a delta has the type of its block')
  }
}

/** `callGateway` with `stream: true`. Throws unless the stream is canonical. */
export async function sendStreamRequest(gateway, request, api = 'chat') {
  const response = await callGateway(gateway, request, { api, stream: true })
  if (response.events && api === 'chat') assertCanonicalChat(response.events, response.raw)
  else if (response.events && api === 'messages') assertCanonicalMessages(response.events, response.raw)
  else if (response.events) assertCanonicalResponses(response.events)
  return response
}

export const formatCalls = ({ calls }: any) => calls.map(({ name, text }) => `${name} ${text}`)

/** The text that the client received, even if the stream failed later. */
export const getStreamedText = ({ events }: any) =>
  events
    .map(({ type, delta, choices }) => (type === 'response.output_text.delta' ? delta : choices?.[0]?.delta.content))
    .join('')
