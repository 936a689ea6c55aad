// Faults that other translators have had. Each test names the report.
import t from 'tap'
import { createTranslator } from '../../../src/adapters/translators/create-translator.js'
import { RawJson } from '../../../src/core/json/raw.js'
import { CITY_SCHEMA } from './to-chat/support.js'

const QUESTION = { role: 'user', content: 'Weather in Oslo and Bergen?' }
const CITIES = ['Oslo', 'Bergen']
const REQUESTS = {
  messages: { max_tokens: 100, messages: [QUESTION], tools: [{ name: 'forecast', input_schema: CITY_SCHEMA }] },
  responses: { input: [QUESTION], tools: [{ type: 'function', name: 'forecast', parameters: CITY_SCHEMA }] },
}
const IMAGE_URL = 'data:image/png;base64,AAAA'
const IMAGE_BLOCK = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }
const CALL_ITEMS = CITIES.map((city) => ({
  type: 'function_call',
  call_id: city,
  name: 'forecast',
  arguments: JSON.stringify({ city }),
}))
const buildOutputItem = (call_id, output: unknown = 'Rain.') => ({ type: 'function_call_output', call_id, output })

function translateRequest(clientApi, upstreamApi, fields = {}) {
  const translator = createTranslator(clientApi, upstreamApi)
  const body: any = translator.translateRequest(RawJson.of({ model: 'm', ...REQUESTS[clientApi], ...fields })).value
  return { translator, body }
}

/** The client's events for a Chat stream with reasoning, text and two calls, each complete in its first chunk. */
function translateStream(clientApi) {
  const { translator } = translateRequest(clientApi, 'chat', { stream: true })
  const calls = CALL_ITEMS.map(({ call_id, name, arguments: text }, index) => ({
    tool_calls: [{ index, id: call_id, type: 'function', function: { name, arguments: text } }],
  }))
  const deltas = [{ role: 'assistant', reasoning_content: 'Two.' }, { role: 'assistant', content: 'Wait.' }, ...calls]
  const usage = { prompt_tokens: 30, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 20 } }
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: 'tool_calls' }] },
    { choices: [], usage },
  ]
  return [...chunks.map((chunk) => JSON.stringify(chunk)), '[DONE]']
    .flatMap((data) => translator.translateEvent({ data }))
    .map(({ data }) => JSON.parse(data))
}

const EXPECTED_DELTAS = ['Two.', 'Wait.', ...CALL_ITEMS.map((call) => call.arguments)]

t.test('the chunk that opens a block keeps its text or arguments (BerriAI/litellm#30014)', async (t) => {
  t.same(
    translateStream('messages').flatMap(({ delta }) => delta?.thinking ?? delta?.text ?? delta?.partial_json ?? []),
    EXPECTED_DELTAS,
  )
  t.same(
    translateStream('responses').flatMap(({ delta }) => delta ?? []),
    EXPECTED_DELTAS,
  )
})

t.test(
  'there is one message_start, and each delta has an open block of its type (BerriAI/litellm#32357)',
  async (t) => {
    const buildBlockEvents = (index, ...types) => [...types, 'content_block_stop'].map((type) => [index, type])
    t.same(
      translateStream('messages').map(({ type, index, content_block, delta }) => [
        index,
        content_block?.type ?? delta?.type ?? type,
      ]),
      [
        [undefined, 'message_start'],
        ...buildBlockEvents(0, 'thinking', 'thinking_delta', 'signature_delta'),
        ...buildBlockEvents(1, 'text', 'text_delta'),
        ...buildBlockEvents(2, 'tool_use', 'input_json_delta'),
        ...buildBlockEvents(3, 'tool_use', 'input_json_delta'),
        [undefined, 'message_delta'],
        [undefined, 'message_stop'],
      ],
    )
  },
)

t.test('usage reports cached tokens (ollama/ollama#17130)', async (t) => {
  t.match(translateStream('messages').at(-2).usage, { input_tokens: 10, cache_read_input_tokens: 20 })
  const { usage } = translateStream('responses').at(-1).response
  t.match(usage, { input_tokens: 30, input_tokens_details: { cached_tokens: 20 } })
})

t.test('parallel calls share one turn, and so do their results (maximhq/bifrost#1164)', async (t) => {
  const input = [QUESTION, ...CALL_ITEMS, ...CITIES.map((city) => buildOutputItem(city))]
  const { messages } = translateRequest('responses', 'messages', { input }).body
  t.same(
    messages.slice(1).map(({ role, content }) => [role, content.map(({ id, tool_use_id }) => id ?? tool_use_id)]),
    [
      ['assistant', CITIES],
      ['user', CITIES],
    ],
  )
})

t.test('an image in a result stays an image through both translations (musistudio/llms)', async (t) => {
  const input = [QUESTION, CALL_ITEMS[0], buildOutputItem('Oslo', [{ type: 'input_image', image_url: IMAGE_URL }])]
  t.same(translateRequest('responses', 'messages', { input }).body.messages.at(-1).content.at(-1), IMAGE_BLOCK)
  const messages = [
    QUESTION,
    { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'forecast', input: {} }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: [IMAGE_BLOCK] }] },
  ]
  const { content } = translateRequest('messages', 'responses', { messages }).body.input.at(-1)
  t.match(content.at(-1), { type: 'input_image', image_url: IMAGE_URL })
})

t.test('replayed thinking keeps its blocks and their order (maximhq/bifrost#6342)', async (t) => {
  const content = [
    { type: 'thinking', thinking: 'First.', signature: 'b25l' },
    { type: 'redacted_thinking', data: 'dHdv' },
    { type: 'thinking', thinking: '', signature: 'dGhyZWU=' },
    { type: 'tool_use', id: 'a', name: 'forecast', input: { city: 'Oslo' } },
  ]
  const { translator } = translateRequest('responses', 'messages')
  const { output }: any = translator.translateResponse(RawJson.of({ content, stop_reason: 'tool_use' })).value
  const input = [QUESTION, ...output, buildOutputItem('a')]
  t.same(translateRequest('responses', 'messages', { input }).body.messages[1].content, content)
})

t.test('tool_choice is carried, and never names an omitted tool (maximhq/bifrost#3596)', async (t) => {
  const tools = [...REQUESTS.messages.tools, { type: 'web_search_20250305', name: 'web_search' }]
  const translateChoice = (tool_choice) => translateRequest('messages', 'chat', { tools, tool_choice }).body.tool_choice
  t.same([{ type: 'any' }, { type: 'none' }, { type: 'tool', name: 'forecast' }].map(translateChoice), [
    'required',
    'none',
    { type: 'function', function: { name: 'forecast' } },
  ])
  t.throws(() => translateChoice({ type: 'tool', name: 'web_search' }), /`tool_choice`/)
})

t.test('a reasoning item without content is accepted (llama.cpp server-chat.cpp)', async (t) => {
  for (const fields of [{}, { summary: [] }, { summary: [], content: null, encrypted_content: null }]) {
    const input = [QUESTION, { type: 'reasoning', ...fields }, CALL_ITEMS[0], buildOutputItem('Oslo')]
    t.same(
      translateRequest('responses', 'chat', { input }).body.messages.map(({ role }) => role),
      ['user', 'assistant', 'tool'],
    )
  }
})
