import v8 from 'node:v8'
import vm from 'node:vm'
import fc from 'fast-check'
import t from 'tap'
import { ChatStreamReader } from '../../../src/adapters/protocols/chat/stream-reader.js'
import type { StreamPart } from '../../../src/core/model/protocol.js'

const formatChoice = (delta, extraFields = '') => `"choices":[{"index":0,"delta":{${delta}}${extraFields}}]`
const formatCall = (fields) => formatChoice(`"tool_calls":[{${fields}}]`)
const TEMPLATES = [
  (text) => formatChoice(`"content":${text}`),
  (text) => formatChoice(`"content": ${text}`, ',"finish_reason":null'),
  (text) => `"decoy":{"content":${text}},${formatChoice('"content":"a"')}`,
  (text) => `"decoy":{"content":${text}},${formatChoice('"\\u0063ontent":"a"')}`,
  (text) => `${formatChoice('"content" :"a"')},"decoy":{"content":${text}}`,
  (text) => formatChoice(`"content":${text},"content":"a"`),
  (text) => formatChoice(`"content":${text},"tool_calls":[{"index":0,"function":{"name":"f","arguments":"1"}}]`),
  (text) => formatChoice(`"content":null,"reasoning_content":${text}`),
  (text) => formatChoice(`"reasoning":${text},"reasoning_content":"a"`),
  (text) => formatChoice(`"reasoning":${text},"content":"a"`),
  (text) => formatChoice(`"signature":${text}`),
  (text) => formatCall(`"index":0,"function":{"arguments":${text}}`),
  (text) => formatCall(`"id":"c","function":{"name":null,"arguments": ${text}}`),
  (text) => formatCall(`"index":0,"function":{"name":"f","arguments":${text}}`),
  (text) => formatCall(`"index":0,"function":{"arguments":${text}}},{"index":1,"function":{}`),
  (text) => formatCall(`"index":0,"custom":{"input":"a"},"function":{"arguments":${text}}`),
  (text) => formatCall(`"index":0,"function":{"arguments":"a"},"decoy":{"arguments":${text}}`),
  (text) => formatChoice(`"function_call":{"arguments":${text}}`),
]
const texts = fc.oneof(
  fc.constantFrom('"a"', '"{}"', '{}', '""', 'null', '"\\u00e9\\n"', '"a","refusal":"No."', '"a\\"', '"\t"'),
  fc.string({ unit: 'binary', maxLength: 4 }).map((text) => JSON.stringify(text)),
)

function parseStream(events) {
  const parts = []
  const recordPart = ({ kind, text, itemIndex, call, event }: StreamPart) =>
    parts.push([kind, text, itemIndex, call?.name, kind === 'reasoning' && event.choices[0].delta.reasoning_content])
  const reader = new ChatStreamReader(recordPart, 1)
  try {
    for (const data of [...events, '[DONE]']) reader.readEvent(data)
    return JSON.stringify([parts, (reader.getResponse().body.value as any).choices])
  } catch (error) {
    return JSON.stringify([parts, error.name])
  }
}

t.test('parsing with an event template equals full parsing', async (t) => {
  const eventSequence = fc
    .tuple(fc.constantFrom(...TEMPLATES), fc.array(texts))
    .map(([formatEvent, literals]) => literals.map(formatEvent))
  const property = fc.property(fc.array(eventSequence, { maxLength: 3 }), (sequences) => {
    const buildEvents = (getTimestamp) =>
      sequences
        .flat()
        .map((fields, index) => `{"object":"chat.completion.chunk","created":${getTimestamp(index)},${fields}}`)
    return parseStream(buildEvents(() => 1)) === parseStream(buildEvents((index) => index + 1))
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 5, numRuns: 6000 }))
})

t.test('retained text does not retain its source chunks', async (t) => {
  v8.setFlagsFromString('--expose-gc')
  const collectGarbage = vm.runInNewContext('gc')
  const measureHeapBytes = () => collectGarbage() ?? process.memoryUsage().heapUsed
  const reader = new ChatStreamReader(() => {}, 1)
  const initialHeapBytes = measureHeapBytes()
  for (let count = 0; count < 2000; count++) {
    const delta = formatCall(`"index":0,"function":{"arguments":"implementation ${count}"}`)
    reader.readEvent(`{"object":"chat.completion.chunk","model":"${'m'.repeat(10_000)}",${delta}}`)
  }
  t.ok(measureHeapBytes() - initialHeapBytes < 5e6, 'the events total 20 MB')
  t.match(reader.getResponse().choices[0].calls[0].arguments, /1998implementation 1999$/)
})
