import t from 'tap'
import {
  buildObjectSchema,
  callGateway,
  INVALID_CALL,
  postJson,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../support/client.js'
import { startRoute } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'
import { formatCalls, getStreamedText, sendStreamRequest } from './canonical.js'
import { buildEvent, buildEventTurn, buildLlamaCppTurn, buildMessage } from './upstream.js'

const model = await startModel(t)
const secondary = await startModel(t)
const gateway = await startRoute(t, { model }, { on_failure: 'error' })
const BERGEN = 'forecast {"city":"Bergen"}'
const getItemTypes = ({ body }: any) => body.output.map(({ type }) => type)
const findEvents = ({ events }: any, name) => events.filter(({ type }) => type === `response.${name}`)
const withTools = (...tools) => ({ ...WEATHER_REQUEST, tools: [...WEATHER_REQUEST.tools, ...tools] })

for (const stream of [false, true]) {
  const runScript = (turns, request: any = WEATHER_REQUEST, targetGateway = gateway) => {
    model.setScript(turns)
    return stream
      ? sendStreamRequest(targetGateway, request, 'responses')
      : callGateway(targetGateway, request, { api: 'responses' })
  }
  const testInMode = (name, check) => t.test(`${name}, ${stream ? 'streamed' : 'non-streamed'}`, check)

  await testInMode('custom tools', async (t) => {
    const input = `*** Begin Patch\n{${' '.repeat(3000)}`
    const buildPatchTurn = (name) => ({
      items: [{ type: 'custom_tool_call', id: 'ctc_1', call_id: 'c1', name, input }],
    })
    const request = withTools({ type: 'custom', name: 'apply_patch' })
    const scripts = {
      passed: [buildPatchTurn('apply_patch')],
      fixed: [buildPatchTurn('applyPatch')],
      reasked: [buildPatchTurn('edit'), buildPatchTurn('apply_patch')],
    }
    for (const [outcome, turns] of Object.entries(scripts)) {
      const result = await runScript(turns, request)
      t.has([result.outcome, result.body.output], [outcome, [{ name: 'apply_patch', input }]])
    }
    t.match(model.requests[1].body.input.slice(1), [{ type: 'custom_tool_call' }, { type: 'custom_tool_call_output' }])
  })

  await testInMode('namespaces', async (t) => {
    const tools = [{ type: 'function', name: 'find', parameters: buildObjectSchema({ id: { type: 'integer' } }) }]
    const request = withTools({ type: 'namespace', name: 'crm', tools })
    const buildFindTurn = (name, namespace, id) => ({ calls: [{ name, args: { id }, extra: { namespace } }] })
    const scripts = [
      ['passed', buildFindTurn('find', 'crm', 7)],
      ['fixed', buildFindTurn('crm.find', undefined, '7')],
      ['reasked', buildFindTurn('find', 'crm', 'x'), buildFindTurn('find', 'crm', 7)],
      ['reasked', buildFindTurn('find', 'billing', 7), buildFindTurn('find', 'crm', 7)],
    ]
    for (const [outcome, ...turns] of scripts) {
      const result = await runScript(turns, request)
      t.same(
        [result.outcome, result.body.output[0].namespace, formatCalls(result)],
        [outcome, 'crm', ['find {"id":7}']],
      )
    }
  })

  await testInMode('hosted tools are not run twice', async (t) => {
    const items = [{ type: 'web_search_call', id: 'ws_1', status: 'completed', action: { query: 'Bergen' } }]
    const request = withTools({ type: 'web_search' })
    const fixed = await runScript([{ items, calls: [{ name: 'Forecast', args: { city: 'Bergen' } }] }], request)
    t.same([fixed.body.output[0], formatCalls(fixed)], [items[0], [BERGEN]])
    const failed = await runScript([{ items, ...INVALID_CALL }, VALID_CALL], request)
    t.match([failed.error.message, model.requests.length], [/Hosted tools have run/, 1])
  })

  await testInMode('a hosted tool is neither a function nor a substitute for one', async (t) => {
    const items = [{ type: 'web_search_call', id: 'ws_1', status: 'completed' }]
    const request = withTools({ type: 'web_search' })
    const runWithToolChoice = (tool_choice) => runScript([{ items, text: 'Rain.' }], { ...request, tool_choice })
    t.equal((await runWithToolChoice({ type: 'function', name: 'forecast' })).error?.violations[0].kind, 'missing_call')
    for (const choice of ['required', { type: 'web_search' }])
      t.equal((await runWithToolChoice(choice)).outcome, 'passed')

    const asFunction = { calls: [{ name: 'web_search', args: { query: 7 } }] }
    for (const turn of [asFunction, '<tool_call>{"name":"web_search","arguments":{}}</tool_call>'])
      t.same(
        formatCalls(await runScript([turn, VALID_CALL], request)),
        [BERGEN],
        'a function call that names it is asked again',
      )
    const sameNameTool = {
      type: 'function',
      name: 'web_search',
      parameters: buildObjectSchema({ query: { type: 'string' } }),
    }
    const result = await runScript([asFunction], withTools({ type: 'web_search' }, sameNameTool))
    t.same(formatCalls(result), ['web_search {"query":"7"}'], 'and a function of the same name keeps its schema')
  })

  await testInMode('tool_choice covers the calls that a chosen tool makes', async (t) => {
    const crm = { type: 'namespace', name: 'crm', tools: [{ type: 'function', name: 'find' }] }
    const mcp = { type: 'mcp', server_label: 'wiki' }
    const cases = [
      [{ type: 'computer_use_preview' }, { type: 'computer_use_preview' }, { type: 'computer_call', call_id: 'c1' }],
      [mcp, { ...mcp, name: 'look_up' }, { type: 'mcp_approval_request', name: 'look_up' }],
      [
        crm,
        { type: 'allowed_tools', mode: 'required', tools: [{ type: 'namespace', name: 'crm' }] },
        { type: 'function_call', call_id: 'c1', namespace: 'crm', name: 'find', arguments: '{}' },
      ],
    ]
    for (const [offered, tool_choice, item] of cases) {
      const request = { ...withTools(offered), tool_choice }
      t.equal((await runScript([{ items: [{ ...item, id: 'item_1' }] }], request)).outcome, 'passed', offered.type)
      t.equal((await runScript([VALID_CALL], request)).error?.violations[0].kind, 'tool_choice', 'and no others')
    }
  })

  await testInMode('commentary, or an item of an unknown kind, is not an empty response', async (t) => {
    const compaction = { type: 'compaction', id: 'cmp_1', encrypted_content: 'sealed' }
    for (const item of [compaction, buildMessage('msg_c', 'Looking.', { phase: 'commentary' })])
      t.same([(await runScript([{ items: [item] }])).outcome, model.requests.length], ['passed', 1], item.type)
    t.equal((await runScript([{ reasoning: 'Hm.' }, 'Rain.'])).outcome, 'reasked', 'reasoning alone is')
  })

  await testInMode('a call that is marked incomplete is not closed by a fix', async (t) => {
    const truncated = { calls: [{ name: 'forecast', args: '{"city":"Oslo"', extra: { status: 'incomplete' } }] }
    t.same(formatCalls(await runScript([truncated, VALID_CALL])), [BERGEN])
  })

  await testInMode('of several messages, the last keeps the JSON', async (t) => {
    const items = [buildMessage('msg_a', 'Let me count.\n'), { type: 'reasoning', id: 'rs_a', summary: [] }]
    const result = await runScript([{ items, text: '{"seats":9}' }], SEATS_REQUEST)
    t.same([result.text, getItemTypes(result)], ['{"seats":9}', ['reasoning', 'message']])
  })

  await testInMode('provider-specific input pins the upstream', async (t) => {
    const targetGateway = await startRoute(
      t,
      { model, secondary },
      { ladder: [{ reasks: 0 }, { upstream: 'secondary' }], on_failure: 'error' },
    )
    const result = { type: 'function_call_output', call_id: 'c1', output: [{ type: 'input_file', file_id: 'file_1' }] }
    for (const request of [
      { ...WEATHER_REQUEST, messages: [{ type: 'compaction', encrypted_content: 'sealed' }] },
      { ...WEATHER_REQUEST, messages: [result] },
      withTools({ type: 'code_interpreter', container: 'cntr_1' }),
      withTools({ type: 'code_interpreter', container: { type: 'auto', file_ids: ['file_1'] } }),
    ]) {
      secondary.setScript([VALID_CALL])
      t.same(
        [(await runScript([INVALID_CALL], request, targetGateway)).error?.code, secondary.requests.length],
        ['repair_failed', 0],
      )
    }
  })

  await testInMode("the valid attempt's ids and reasoning are delivered", async (t) => {
    const buildReasoningItems = (id) => [{ type: 'reasoning', id, summary: [], encrypted_content: `sealed ${id}` }]
    const result = await runScript([
      { items: buildReasoningItems('rs_a'), ...INVALID_CALL, isStored: true },
      { items: buildReasoningItems('rs_b'), ...VALID_CALL, isStored: true },
    ])
    t.same(
      [result.body.output[0], getItemTypes(result)],
      [buildReasoningItems('rs_b')[0], ['reasoning', 'function_call']],
    )
    t.equal(result.body.id, /resp_\d+/.exec(model.requests[1].rawResponse)[0])
    t.notMatch(model.requests[1].raw, /rs_a|fc_\d/, 'the re-ask replays neither reasoning nor item ids')
  })

  await testInMode('commentary is not validated against the schema', async (t) => {
    const items = [buildMessage('msg_c', 'Counting seats.', { phase: 'commentary' })]
    const result = await runScript([{ items, text: '{"seats":"9"}' }], SEATS_REQUEST)
    t.same(
      result.body.output.map(({ phase, content }) => [phase, content[0].text]),
      [
        ['commentary', 'Counting seats.'],
        [undefined, '{"seats":9}'],
      ],
    )
  })

  await testInMode('previous_response_id is reused, and pins the upstream', async (t) => {
    const ladder = [{ upstream: 'model', reasks: 1 }, { upstream: 'secondary' }]
    secondary.setScript([VALID_CALL])
    const result = await runScript(
      [INVALID_CALL],
      { ...WEATHER_REQUEST, previous_response_id: 'resp_0' },
      await startRoute(t, { model, secondary }, { ladder, on_failure: 'error' }),
    )
    t.same(
      [result.error.code, secondary.requests, model.requests.map(({ body }) => body.previous_response_id)],
      ['repair_failed', [], ['resp_0', 'resp_0']],
    )
  })

  await testInMode('a conversation is fixed, and never asked again', async (t) => {
    const request = { ...SEATS_REQUEST, conversation: 'conv_1' }
    t.equal((await runScript(['{"seats":"9"}'], request)).text, '{"seats":9}')
    const { error } = await runScript(['{"seats":12}', '{"seats":9}'], request)
    t.match([error.message, model.requests.length], [/within a conversation/, 1])
  })

  await testInMode('a background response is relayed, or rejected by a route with rules', async (t) => {
    const request = { ...WEATHER_REQUEST, background: true }
    const result = await runScript([INVALID_CALL], request)
    t.same([result.outcome, result.raw], ['unchecked', model.requests[0].rawResponse])
    const rejected = await runScript(
      [INVALID_CALL],
      request,
      await startRoute(t, { model }, { commands: { allow: ['forecast'] } }),
    )
    t.same([rejected.error.code, model.requests], ['cannot_check', []])
  })

  await testInMode('a failed message is replayed with its type, which llama.cpp needs', async (t) => {
    await runScript(['{"seats":12}', '{"seats":9}'], SEATS_REQUEST)
    t.same(model.requests[1].body.input[1], { type: 'message', role: 'assistant', content: '{"seats":12}' })
  })

  await testInMode('unknown items survive a fix', async (t) => {
    const items = [{ type: 'novelty', id: 'nv_1', size: 'BIG' }]
    const result = await runScript([{ items, text: '{"seats":"9"}' }], SEATS_REQUEST)
    t.same([result.outcome, result.body.output[0]], ['fixed', items[0]])
  })

  await testInMode('refusals and cut prose pass', async (t) => {
    const rejected = await runScript([{ refusal: 'I cannot book that.' }], SEATS_REQUEST)
    t.same([rejected.outcome, rejected.body.output[0].content[0].refusal], ['passed', 'I cannot book that.'])
    t.match(await runScript([{ text: 'It will', finish: 'length' }]), {
      outcome: 'passed',
      text: 'It will',
      finish: 'incomplete',
    })
  })
}

function runScript(turns, request = WEATHER_REQUEST, targetGateway = gateway) {
  model.setScript(turns)
  return sendStreamRequest(targetGateway, request, 'responses')
}
const CREATED = buildEvent('created', { response: { id: 'resp_1', object: 'response', status: 'in_progress' } })
const buildCompleted = (...output) =>
  buildEvent('completed', { response: { id: 'resp_1', status: 'completed', output } })
const buildItemAdded = (item, output_index?) => buildEvent('output_item.added', { item, output_index })
const buildItemDone = (item, output_index?) => buildEvent('output_item.done', { item, output_index })
const buildTextDelta = (item_id, delta, extraFields?) =>
  buildEvent('output_text.delta', { item_id, delta, ...extraFields })
const buildMessageAdded = (id, index?) => buildItemAdded({ ...buildMessage(id), content: [] }, index)
const buildForecastItem = (call_id, city, extraFields) => ({
  type: 'function_call',
  call_id,
  name: 'forecast',
  arguments: JSON.stringify({ city }),
  ...extraFields,
})

await t.test('after text has been sent', async (t) => {
  const result = await runScript([
    { text: 'Let me look.', ...INVALID_CALL },
    { reasoning: 'Oh.', text: 'Again.', ...VALID_CALL },
  ])
  t.same(
    [result.text, getItemTypes(result)],
    ['Let me look.', ['message', 'reasoning', 'function_call']],
    'a retry continues the stream',
  )
  const stored = await runScript([{ text: 'Let me look.', ...INVALID_CALL, isStored: true }, VALID_CALL])
  t.same(
    [stored.error.code, stored.events.at(-1).response.error.code, model.requests.length],
    ['repair_failed', 'invalid_prompt', 1],
    'unless the response is stored',
  )

  const buildCommentary = (text) => [buildMessage('msg_c', text, { phase: 'commentary' })]
  t.equal(
    (
      await runScript([
        { items: buildCommentary('Let me look.'), ...INVALID_CALL },
        { items: buildCommentary('Again.'), ...VALID_CALL },
      ])
    ).text,
    'Let me look.',
  )

  const lenient = await startRoute(t, { model }, { on_failure: 'return_last', ladder: [{ reasks: 1 }] })
  const last = await runScript(
    [
      { text: 'Let me look.', ...INVALID_CALL },
      { ...VALID_CALL, isInterrupted: true },
    ],
    WEATHER_REQUEST,
    lenient,
  )
  t.same(
    [last.outcome, getStreamedText(last), last.calls[0].name],
    ['failed', 'Let me look.', 'horoscope'],
    'a return to its attempt does not repeat it',
  )
})

await t.test("llama.cpp's streams", async (t) => {
  const calls = ['Bergen', 'Oslo'].map((city) => ({ name: 'forecast', args: { city } }))
  for (const turn of [{}, { reasoning: 'Two cities.' }, { reasoning: 'Two cities.', text: 'Let me look.' }]) {
    const result = await runScript([buildLlamaCppTurn({ ...turn, calls })])
    t.same(
      [result.outcome, result.text, formatCalls(result)],
      ['passed', turn.text ?? '', [BERGEN, 'forecast {"city":"Oslo"}']],
    )
    t.equal(
      findEvents(result, 'reasoning_text.delta')
        .map(({ delta }) => delta)
        .join(''),
      turn.reasoning ?? '',
    )
    t.match(result.events[0].response, { id: 'resp_1', model: String, created_at: Number, output: [] })
    t.match(result.body.output.at(-1).id, /^fc_/)
  }
})

await t.test('missing, reused and changed ids and indexes', async (t) => {
  const text = buildMessage('msg_1', 'Let me look.')
  const call = buildForecastItem('c1', 'Bergen', { id: 'fc_1' })
  const reasoningItem = { type: 'reasoning', id: 'rs_1', summary: [] }
  const both = [
    buildMessageAdded('msg_1', 0),
    buildTextDelta('msg_1', 'Let me look.', { output_index: 0 }),
    buildItemDone(text, 0),
    buildItemAdded(call, 1),
    buildItemDone(call, 1),
  ]
  const renamed = [
    { ...text, id: 'msg_2' },
    { ...call, id: 'fc_2' },
  ]
  const withSameId = (entry) => JSON.parse(JSON.stringify(entry).replace(/"(msg|fc)_1"/g, '"same"'))
  const cases = {
    'no output at the end': [...both, buildCompleted()],
    'new ids at the end': [...both, buildCompleted(...renamed)],
    'new ids and a new item at the end': [...both, buildCompleted(reasoningItem, ...renamed)],
    'one id for every item': [...both, buildCompleted(text, call)].map(withSameId),
    'one index for every item': [
      ...both.slice(0, 2),
      buildItemAdded(call, 0),
      buildItemDone(call, 0),
      buildItemDone(text, 0),
      buildCompleted(text, call),
    ],
    'no output_item.added': [
      buildEvent('content_part.added', { item_id: 'msg_1', part: { type: 'output_text', text: '' } }),
      buildTextDelta('msg_1', 'Let me look.'),
      buildEvent('function_call_arguments.delta', { item_id: 'fc_1', output_index: 1, delta: call.arguments }),
      buildCompleted(text, call),
    ],
    'text without output_item.added after reasoning': [
      buildItemAdded(reasoningItem),
      buildTextDelta('msg_1', 'Let me look.'),
      buildCompleted(reasoningItem, text, call),
    ],
    'a part index that does not start at 0': [
      buildMessageAdded('msg_1', 0),
      buildTextDelta('msg_1', 'Let me look.', { content_index: 3 }),
      buildCompleted(text, call),
    ],
    'arguments in their done event only': [
      ...both.slice(0, 3),
      buildItemAdded({ ...call, arguments: '' }, 1),
      buildEvent('function_call_arguments.done', { item_id: 'fc_1', output_index: 1, arguments: call.arguments }),
      buildCompleted(),
    ],
    'no deltas': [buildCompleted(text, call)],
    'the end of the text in no delta': [
      buildMessageAdded('msg_1'),
      buildTextDelta('msg_1', 'Let me '),
      buildEvent('output_text.done', { item_id: 'msg_1', text: 'Let me look.' }),
      buildCompleted(text, call),
    ],
    'pings and [DONE]': ['ping', ...both, buildCompleted(text, call), '[DONE]'],
  }
  for (const [name, events] of Object.entries(cases)) {
    const result = await runScript([buildEventTurn(CREATED, ...events)]).catch((error) => ({
      outcome: error.message,
      calls: [],
    }))
    t.same([result.outcome, result.text, formatCalls(result)], ['passed', 'Let me look.', [BERGEN]], name)
  }
})

await t.test('annotations, log probabilities and summaries reach the client once', async (t) => {
  const annotation = { type: 'url_citation', url: 'https://example.com/', title: 'Seats', start_index: 0, end_index: 1 }
  const reasoningItem = { type: 'reasoning', id: 'rs_1', summary: [{ type: 'summary_text', text: 'Hm.' }] }
  const tokens = ['{"seats"', ':9}']
  const logprobs = tokens.map((token) => ({ token, logprob: -1 }))
  const answer = {
    ...buildMessage('msg_1'),
    content: [{ type: 'output_text', text: tokens.join(''), annotations: [annotation], logprobs }],
  }
  const streamed = buildEventTurn(
    CREATED,
    buildItemAdded({ ...reasoningItem, summary: [] }),
    buildEvent('reasoning_summary_text.delta', { item_id: 'rs_1', summary_index: 0, delta: 'Hm.' }),
    buildItemDone(reasoningItem),
    buildMessageAdded('msg_1'),
    ...logprobs.map((entry) => buildTextDelta('msg_1', entry.token, { logprobs: [entry] })),
    buildEvent('output_text.annotation.added', { item_id: 'msg_1', annotation_index: 0, annotation }),
    buildItemDone(answer),
    buildCompleted(reasoningItem, answer),
  )
  const nonStreamed = { body: JSON.stringify(buildCompleted(reasoningItem, answer).response) }
  for (const [name, turn, request] of [
    ['flowing', streamed, WEATHER_REQUEST],
    ['held', streamed, SEATS_REQUEST],
    ['from a non-streamed response', nonStreamed, SEATS_REQUEST],
  ] as any[]) {
    const result = await runScript([turn], request)
    const collectField = (name, field) => findEvents(result, name).flatMap((entry) => entry[field])
    t.same(
      [
        collectField('output_text.annotation.added', 'annotation'),
        collectField('output_text.delta', 'logprobs'),
        collectField('reasoning_summary_text.delta', 'delta'),
      ],
      [[annotation], logprobs, ['Hm.']],
      name,
    )
  }
})

await t.test("hosted tools' events and unknown events are relayed", async (t) => {
  const search = { type: 'web_search_call', id: 'ws_1', status: 'completed' }
  const text = buildMessage('msg_1', '{"seats":9}')
  const searchEvents = [
    buildItemAdded({ ...search, status: 'in_progress' }, 0),
    buildEvent('web_search_call.searching', { item_id: 'ws_1', output_index: 0 }),
    buildItemDone(search, 0),
  ]
  const turn = buildEventTurn(
    CREATED,
    ...searchEvents,
    buildEvent('novelty', { size: 'BIG' }),
    buildMessageAdded('msg_1', 1),
    buildTextDelta('msg_1', '{"seats":9}'),
    buildCompleted(search, text),
  )
  turn.body = turn.body.replace('"BIG"', '12345678901234567890')
  for (const tools of ['[{"type":"web_search"}]', '[],"text":{"format":{"type":"json_object"}}']) {
    model.setScript([turn])
    const raw = await (
      await postJson(`${gateway.url}/v1/responses`, `{"model":"small","stream":true,"input":"Seats?","tools":${tools}}`)
    ).text()
    t.match(raw, /"response.web_search_call.searching","item_id":"ws_1","output_index":0/)
    t.match(raw, /event: response.novelty\ndata: .*"size":12345678901234567890/)
  }
  const malformed = { type: 'error', code: 'tool_use_failed', message: 'Failed to call a function.' }
  const result = await runScript(
    [buildEventTurn(CREATED, ...searchEvents, malformed), VALID_CALL],
    withTools({ type: 'web_search' }),
  )
  t.match(
    [result.error?.message, model.requests.length],
    [/Hosted tools have run/, 1],
    'an unparseable response does not run them again',
  )
})

await t.test('item fields missing from the final response are preserved', async (t) => {
  const reasoningItem = { type: 'reasoning', id: 'rs_1', summary: [] }
  const call = buildForecastItem('c1', 'Bergen', { id: 'fc_1' })
  for (const final of [reasoningItem, { ...reasoningItem, encrypted_content: null }]) {
    const encryptedReasoning = buildItemDone({ ...reasoningItem, encrypted_content: 'sealed' }, 0)
    const result = await runScript([
      buildEventTurn(
        CREATED,
        buildItemAdded(reasoningItem, 0),
        encryptedReasoning,
        buildItemDone(call, 1),
        buildCompleted(final, call),
      ),
    ])
    t.equal(findEvents(result, 'output_item.done')[0].item.encrypted_content, 'sealed')
  }
})

await t.test('markup that occurs only in a done event is buffered', async (t) => {
  const text = 'Let me look.<tool_call>{"name":"forecast","arguments":{"city":"Bergen"}}</tool_call>'
  const item = buildMessage('msg_1', text)
  const location = { item_id: 'msg_1', output_index: 0, content_index: 0 }
  const doneEvents = [
    buildEvent('output_text.done', { ...location, text }),
    buildEvent('content_part.done', { ...location, part: item.content[0] }),
    buildItemDone(item, 0),
  ]
  for (const firstIndex of doneEvents.keys()) {
    const start = [CREATED, buildMessageAdded('msg_1', 0), buildTextDelta('msg_1', 'Let me look.', location)]
    const result = await runScript([buildEventTurn(...start, ...doneEvents.slice(firstIndex), buildCompleted(item))])
    t.same([result.text, formatCalls(result), result.raw.includes('<tool_call>')], ['Let me look.', [BERGEN], false])
  }
})
