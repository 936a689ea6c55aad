// Parses a response as a client would, with no code from src/. Throws if the response is inconsistent.
import assert from 'node:assert/strict'

/** Drops an incomplete final event, as the SSE specification requires. */
const parseEventData = (body) =>
  body
    .split('\n\n')
    .slice(0, -1)
    .flatMap((event) => /^data: (.*)$/m.exec(event)?.[1] ?? [])

function parseChatBody({ choices: [{ message, finish_reason }], emend }) {
  const calls = (message.tool_calls ?? []).map((call) => call.function)
  return { text: message.content ?? '', calls, isComplete: Boolean(finish_reason), report: emend }
}

function parseResponsesBody({ output, status, emend }) {
  const parts = output.flatMap((item) => (item.type === 'message' ? item.content : []))
  const calls = output.filter(({ type }) => type === 'function_call')
  return { text: parts.map(({ text }) => text).join(''), calls, isComplete: status !== 'failed', report: emend }
}

function parseChatStream(events) {
  const output = { text: '', calls: [], isComplete: false }
  for (const data of events) {
    if (data === '[DONE]') continue
    const { error, choices: [choice] = [], emend } = JSON.parse(data)
    output.error ??= error
    output.report ??= emend
    if (!choice) continue
    assert(!output.isComplete, 'a chunk follows finish_reason')
    output.text += choice.delta.content ?? ''
    for (const { index, function: fragment } of choice.delta.tool_calls ?? []) {
      output.calls[index] ??= { name: '', arguments: '' }
      output.calls[index].name += fragment.name ?? ''
      output.calls[index].arguments += fragment.arguments ?? ''
    }
    output.isComplete = Boolean(choice.finish_reason)
  }
  if (output.isComplete) assert.equal(events.at(-1), '[DONE]')
  else if (!output.error) output.isComplete = events.at(-1) === '[DONE]'
  return output
}

function parseResponsesStream(events) {
  const output = { text: '', calls: [], isComplete: false }
  const callsByOutputIndex = new Map()
  for (const [eventIndex, data] of events.entries()) {
    const { type, sequence_number, output_index, item, delta, error, response } = JSON.parse(data)
    assert.equal(sequence_number, eventIndex)
    if (type === 'error') output.error = error
    else if (type === 'response.output_text.delta') output.text += delta
    else if (type === 'response.function_call_arguments.delta') callsByOutputIndex.get(output_index).arguments += delta
    else if (type === 'response.output_item.added' && item.type === 'function_call') {
      callsByOutputIndex.set(output_index, item)
      output.calls.push(item)
    } else if (type === 'response.completed' || type === 'response.incomplete') {
      const finalOutput = parseResponsesBody(response)
      assert.equal(serializeOutput(finalOutput), serializeOutput(output), 'the last event differs from the deltas')
      assert.equal(eventIndex, events.length - 1, 'an event follows the final event')
      return { ...finalOutput, error: output.error }
    }
  }
  return output
}

const serializeOutput = ({ text, calls }) => [text, ...calls.flatMap((call) => [call.name, call.arguments])].join('\n')

/** Returns `{ text, calls, isComplete, error, report }`. */
export function parseResponse({ api, isStream }, { status, body, isConnectionBroken }) {
  const emptyOutput = { text: '', calls: [], isComplete: false }
  if (status === 200 && isStream) return (api === 'chat' ? parseChatStream : parseResponsesStream)(parseEventData(body))
  if (isConnectionBroken) return emptyOutput
  const value = JSON.parse(body)
  if (status !== 200) return { ...emptyOutput, error: value.error }
  return (api === 'chat' ? parseChatBody : parseResponsesBody)(value)
}
