import fc from 'fast-check'
import t from 'tap'
import { CITY_SCHEMA, translateRequest } from './support.js'

const IMAGE_BLOCK = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }
const IMAGE_PART = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }
const QUESTION = { role: 'user', content: 'Weather?' }
const FORECAST = { name: 'forecast', input_schema: CITY_SCHEMA }
const FORECAST_FUNCTION = { type: 'function', name: 'forecast', parameters: CITY_SCHEMA }

const buildToolUse = (id, name = 'forecast') => ({ type: 'tool_use', id, name, input: {} })
const buildResult = (tool_use_id, content) => ({ type: 'tool_result', tool_use_id, content })
const buildCall = (call_id) => ({ type: 'function_call', call_id, name: 'forecast', arguments: '{}' })
const buildOutput = (call_id, output) => ({ type: 'function_call_output', call_id, output })
const buildChatCall = (id) => ({ id, type: 'function', function: { name: 'forecast', arguments: '{}' } })
const listToolNames = ({ tools }) => tools.map((tool) => tool.function.name)

t.test('Messages: a late system message keeps its position, and an image follows all results', async (t) => {
  const { chat, warnings } = translateRequest('messages', {
    system: ['x-anthropic-billing-header: cch=1f;', 'Be brief.', 'Be kind.'].map((text) => ({ type: 'text', text })),
    messages: [
      QUESTION,
      { role: 'system', content: 'On linux.' },
      {
        role: 'assistant',
        content: [{ type: 'thinking', thinking: 'Two.', signature: 'x' }, buildToolUse('a'), buildToolUse('b')],
      },
      { role: 'user', content: [buildResult('a', [IMAGE_BLOCK]), { ...buildResult('b', 'No city'), is_error: true }] },
    ],
  })
  t.strictSame(chat.messages, [
    { role: 'system', content: 'Be brief.\n\nBe kind.' },
    { role: 'user', content: 'Weather?\n\n<system>\nOn linux.\n</system>' },
    { role: 'assistant', content: null, reasoning_content: 'Two.', tool_calls: ['a', 'b'].map(buildChatCall) },
    { role: 'tool', tool_call_id: 'a', content: '(The attachment is in the next user message.)' },
    { role: 'tool', tool_call_id: 'b', content: 'Error: the tool call failed.\n\nNo city' },
    { role: 'user', content: [{ type: 'text', text: 'Attachment from tool call a (forecast):' }, IMAGE_PART] },
  ])
  t.strictSame(warnings, [])
})

t.test('Messages: settings and documents are carried', async (t) => {
  const text = { type: 'document', title: 'Log', source: { type: 'text', data: 'Rain.' } }
  const pdf = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'BBBB' } }
  const { messages, ...settings } = translateRequest('messages', {
    max_tokens: 9,
    stream: true,
    stop_sequences: ['END'],
    output_config: { effort: 'max', format: { type: 'json_schema', schema: CITY_SCHEMA } },
    messages: [
      { role: 'user', content: [text] },
      { role: 'assistant', content: 'Ok.' },
      { role: 'user', content: [pdf] },
    ],
  }).chat
  t.strictSame(settings, {
    max_tokens: 9,
    stream: true,
    stream_options: { include_usage: true },
    stop: ['END'],
    reasoning_effort: 'high',
    response_format: { type: 'json_schema', json_schema: { name: 'reply', schema: CITY_SCHEMA } },
  })
  t.equal(messages[0].content, '<document>\n\ntitle: Log\n\nRain.\n\n</document>')
  t.equal(messages[2].content[1].file.file_data, 'data:application/pdf;base64,BBBB')
})

t.test('Messages: big numbers and escapes keep their source text', async (t) => {
  const { text } = translateRequest(
    'messages',
    `{"tools":[{"name":"f","input_schema":{"maximum":18446744073709551615}}],"messages":[{"role":"user","content":"\\u00e9"},
    {"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"n":9007199254740993}}]}]}`,
  )
  for (const expected of ['18446744073709551615', '9007199254740993', '\\u00e9']) t.ok(text.includes(expected))
})

t.test('Messages: deferred tools are offered in the order of their references', async (t) => {
  const tools = [...['a', 'b', 'c'].map((name) => ({ name, defer_loading: true })), FORECAST]
  const references = ['c', 'a'].map((tool_name) => ({ type: 'tool_reference', tool_name }))
  const messages = [
    QUESTION,
    { role: 'assistant', content: [buildToolUse('x')] },
    { role: 'user', content: [buildResult('x', references)] },
  ]
  const getNames = (body) => listToolNames(translateRequest('messages', { tools, messages, ...body }).chat)
  t.strictSame(getNames({}), ['forecast', 'c', 'a'])
  const removal = { role: 'system', content: [{ type: 'tool_removal', tool: { type: 'tool_reference', name: 'c' } }] }
  t.strictSame(getNames({ messages: [...messages, removal] }), ['forecast', 'a'])
  const hostedSearch = { type: 'tool_search_tool_regex_20251119', name: 'search' }
  t.strictSame(getNames({ tools: [...tools, hostedSearch] }), ['a', 'b', 'c', 'forecast'])
})

t.test('Responses: adjacent items form one assistant message, and results precede a developer message', async (t) => {
  const { chat, warnings } = translateRequest('responses', {
    instructions: 'Be brief.',
    input: [
      { role: 'developer', content: 'Be kind.' },
      QUESTION,
      { type: 'reasoning', summary: [], encrypted_content: 'gAAAA' },
      { type: 'reasoning', summary: [{ type: 'summary_text', text: 'Two.' }] },
      buildCall('a'),
      { role: 'assistant', content: [{ type: 'output_text', text: 'Checking.' }] },
      { ...buildCall('b'), arguments: '' },
      buildOutput('a', 'Rain'),
      { role: 'developer', content: 'Approved.' },
      buildOutput('b', 'Sun'),
    ],
  })
  t.strictSame(chat.messages, [
    { role: 'system', content: 'Be brief.\n\nBe kind.' },
    QUESTION,
    { role: 'assistant', content: 'Checking.', reasoning_content: 'Two.', tool_calls: ['a', 'b'].map(buildChatCall) },
    { role: 'tool', tool_call_id: 'a', content: 'Rain' },
    { role: 'tool', tool_call_id: 'b', content: 'Sun' },
    { role: 'user', content: '<system>\nApproved.\n</system>' },
  ])
  t.match(warnings, [/encrypted reasoning/])
})

t.test('Responses: long and colliding names become unique Chat names', async (t) => {
  const buildNamespace = (name) => ({ type: 'namespace', name, tools: [FORECAST_FUNCTION] })
  const namespaces = ['a', `1${'n'.repeat(70)}`, `2${'n'.repeat(70)}`, 'b.c', 'functions'].map(buildNamespace)
  const tools = [{ type: 'function', name: 'a__forecast' }, ...namespaces]
  const names = listToolNames(translateRequest('responses', { input: 'Weather?', tools }).chat)
  t.equal(new Set(names).size, 6)
  t.strictSame([names[0], names[5]], ['a__forecast', 'forecast'])
  for (const name of names) t.match(name, /^[\w-]{1,64}$/)
})

t.test('an optional hosted tool is omitted with a warning, also from allowed_tools', async (t) => {
  const tools = [FORECAST_FUNCTION, { type: 'function', name: 'other' }, { type: 'web_search' }]
  const tool_choice = { type: 'allowed_tools', mode: 'auto', tools: [tools[0], tools[2]] }
  const { chat, warnings } = translateRequest('responses', { input: 'Weather?', tools, tool_choice, new_field: 1 })
  t.strictSame([listToolNames(chat), chat.tool_choice], [['forecast'], 'auto'])
  t.match(warnings, [/new_field/, /web_search/])
})

t.test('what cannot be carried is a 400 that names the field', async (t) => {
  const search = { type: 'web_search_20250305', name: 'web_search' }
  const wrapBlock = (block) => [{ role: 'user', content: [block] }]
  const cases: any[] = [
    ['messages', { tools: [search] }, 'tools'],
    ['messages', { tools: [FORECAST, search], tool_choice: { type: 'tool', name: 'web_search' } }, 'tool_choice'],
    ['messages', { tools: [FORECAST, { type: 'bash_20250124', name: 'bash' }] }, 'tools.1.type'],
    ['messages', { mcp_servers: [{ name: 'a' }] }, 'mcp_servers'],
    [
      'messages',
      { messages: wrapBlock({ type: 'image', source: { type: 'file' } }) },
      'messages.0.content.0.source.type',
    ],
    ['messages', { messages: wrapBlock({ type: 'text', text: 1 }) }, 'messages.0.content.0.text'],
    ['messages', { messages: wrapBlock(buildResult('a', '')) }, 'messages.0.content.0.tool_use_id'],
    ['messages', { messages: [null] }, 'messages.0.role'],
    [
      'responses',
      { tools: [FORECAST_FUNCTION, { type: 'web_search' }], tool_choice: { type: 'web_search' } },
      'tool_choice',
    ],
    ['responses', { background: true }, 'background'],
    ['responses', { previous_response_id: 'resp_1' }, 'previous_response_id'],
    ['responses', { input: [{ type: 'compaction_trigger' }] }, 'input[0].type'],
    ['responses', { input: [{ id: 'msg_1' }] }, 'input[0].type'],
    ['responses', { input: wrapBlock({ type: 'input_file', file_id: 'f' }) }, 'input[0].content[0].file_id'],
    ['responses', { input: wrapBlock({ type: 'encrypted_content' }) }, 'input[0].content[0].type'],
  ]
  for (const [api, fields, param] of cases) {
    const body = { [api === 'messages' ? 'messages' : 'input']: [QUESTION], ...fields }
    t.throws(() => translateRequest(api, body), { status: 400, options: { details: { param } } } as any, param)
  }
})

const turnArbitrary = fc.record({
  text: fc.string({ unit: 'grapheme' }),
  reasoning: fc.string(),
  callCount: fc.nat(3),
  hasImage: fc.boolean(),
  hasSystem: fc.boolean(),
  loadedTool: fc.constantFrom('a', 'b', 'c'),
})

const DEFERRED_NAMES = ['a', 'b', 'c']
const listCallIds = (callCount) => Array.from({ length: callCount }, (_, index) => `call_${index}`)

const CONVERSATION_BUILDERS = {
  messages: (turns) => ({
    system: `x-anthropic-billing-header: cch=${turns.length};\nBe brief.`,
    tools: [...DEFERRED_NAMES.map((name) => ({ name, defer_loading: true })), FORECAST],
    messages: [
      QUESTION,
      ...turns.flatMap(({ text, reasoning, callCount, hasImage, hasSystem, loadedTool }) => {
        const ids = listCallIds(callCount)
        const result = [{ type: 'tool_reference', tool_name: loadedTool }, ...(hasImage ? [IMAGE_BLOCK] : [])]
        const thinking = { type: 'thinking', thinking: reasoning, signature: '' }
        return [
          { role: 'assistant', content: [thinking, { type: 'text', text }, ...ids.map((id) => buildToolUse(id))] },
          { role: 'user', content: [...ids.map((id) => buildResult(id, result)), { type: 'text', text }] },
          ...(hasSystem ? [{ role: 'system', content: text }] : []),
        ]
      }),
    ],
  }),
  responses: (turns) => ({
    tools: [FORECAST_FUNCTION],
    input: [
      { role: 'developer', content: 'Be brief.' },
      QUESTION,
      ...turns.flatMap(({ text, reasoning, callCount, hasImage, hasSystem, loadedTool }) => {
        const ids = listCallIds(callCount)
        const output = hasImage ? [{ type: 'input_image', image_url: IMAGE_PART.image_url.url }] : text
        return [
          { type: 'reasoning', content: [{ type: 'reasoning_text', text: reasoning }] },
          { role: 'assistant', content: text },
          ...ids.map(buildCall),
          { role: hasSystem ? 'developer' : 'user', content: `${text}.` },
          ...ids.map((id) => buildOutput(id, output)),
          { type: 'additional_tools', tools: [{ type: 'custom', name: loadedTool }] },
        ]
      }),
    ],
  }),
}

/** One system message, then each assistant message with its results and at most one user message. */
const STRICT_ROLE_ORDER = /^su(a(t+u?|u))*$/

for (const [api, buildConversation] of Object.entries(CONVERSATION_BUILDERS))
  t.test(`${api}: each turn's prompt is a prefix of the next, in strict role order`, async (t) => {
    const property = fc.property(fc.array(turnArbitrary, { minLength: 1, maxLength: 6 }), (turns) => {
      const [previous, next] = [turns.slice(0, -1), turns].map(
        (list) => translateRequest(api, buildConversation(list)).chat,
      )
      const isPrefix = (field) => JSON.stringify(next[field]).startsWith(JSON.stringify(previous[field]).slice(0, -1))
      const roles = next.messages.map(({ role }) => role[0]).join('')
      return isPrefix('messages') && isPrefix('tools') && STRICT_ROLE_ORDER.test(roles)
    })
    t.doesNotThrow(() => fc.assert(property, { seed: 15, numRuns: 200 }))
  })
