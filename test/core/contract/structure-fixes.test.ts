import t from 'tap'
import { Contract } from '../../../src/core/contract/contract.js'
import { compileSchema } from '../../../src/core/schema/schema.js'
import {
  API_MODES,
  buildObjectSchema,
  buildUserRequest,
  callGateway,
  postJson,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { APPLY_PATCH_GRAMMAR, buildPatch } from '../input-grammar/apply-patch.js'

const STRING = { type: 'string' }
const buildArraySchema = (items) => ({ type: 'array', items })
const PARAMETERS = {
  type: 'object',
  properties: {
    path: STRING,
    labels: buildArraySchema(STRING),
    rows: buildArraySchema({ type: 'object' }),
    tasks: buildArraySchema(buildObjectSchema({ title: STRING })),
    settings: { type: 'object' },
  },
}
const TOOLS = [
  { kind: 'function', name: 'edit', parameters: { ...PARAMETERS, additionalProperties: false } },
  { kind: 'function', name: 'open', parameters: PARAMETERS },
  { kind: 'custom', name: 'shell' },
  { kind: 'custom', name: 'apply_patch', grammar: APPLY_PATCH_GRAMMAR },
  { kind: 'custom', name: 'exec', grammar: { syntax: 'lark', definition: 'start: /[\\s\\S]+/' } },
  { kind: 'custom', name: 'store', grammar: { syntax: 'regex', definition: '\\{.*\\}' } },
  { kind: 'custom', name: 'broken', grammar: { syntax: 'lark', definition: 'start: missing' } },
]
const PATCH = buildPatch('*** Add File: a\n+b\n')
const buildCall = (name, text, fields = {}) => ({ kind: 'function', id: 'a', name, arguments: text, ...fields })

function validateChoice(choice, constraints = {}, disabledFixes = []) {
  const contract = new Contract({ tools: TOOLS, toolChoice: 'auto', allowsParallel: true, ...constraints } as any, {
    disabledFixes: new Set(disabledFixes),
  })
  return contract.validateChoice({ text: '', calls: [], finish: 'stop', ...choice })
}

t.test('arguments with one reading are fixed, unless the fix is disabled', async (t) => {
  for (const [fix, name, text, expected] of [
    ['cumulative_deltas', 'edit', '{"pa{"path":"{a{"path":"{a}"}', '{"path":"{a}"}'],
    ['doubled_braces', 'edit', '{{"path":"a"}}', '{"path":"a"}'],
    [
      'flattened_keys',
      'edit',
      '{"tasks[0].title":"a","tasks[1].title":"b"}',
      '{"tasks":[{"title":"a"},{"title":"b"}]}',
    ],
    ['item_wrapper', 'edit', '{"labels":{"item":["a","b"]}}', '{"labels":["a","b"]}'],
    ['item_wrapper', 'edit', '{"tasks":{"item":{"title":"a"}}}', '{"tasks":[{"title":"a"}]}'],
    ['call_envelope', 'edit', '{"name":"edit","parameters":{"settings":{"a":1.10}}}', '{"settings":{"a":1.10}}'],
    ['call_envelope', 'open', '{"name":"open","arguments":"{\\"path\\":\\"a\\"}"}', '{"path":"a"}'],
    ['wrapper_key', 'open', '{"arguments":{"path":"a"}}', '{"path":"a"}'],
    ['tool_name', 'edit<arg_key>path</arg_key><arg_value>a</arg_value>', '{}', '{"path":"a"}'],
    ['custom_call', 'shell', '{"input":"ls"}', 'ls'],
    ['custom_call', 'shell', 'ls -l', 'ls -l'],
    ['custom_call', 'apply_patch', JSON.stringify({ patch: PATCH }), PATCH],
    ['custom_call', 'apply_patch', PATCH, PATCH],
    ['custom_call', 'exec', 'text(1)', 'text(1)'],
    ['custom_call', 'store', '{"a":1}', '{"a":1}'],
  ]) {
    const calls = [buildCall(name, text)]
    const { violations, fixes, choice } = validateChoice({ calls })
    t.same([violations, fixes, choice.calls[0].arguments], [[], [fix], expected], text)
    t.same(validateChoice({ calls }, {}, [fix]).choice.calls, calls, `${fix} disabled`)
  }
})

t.test("a custom tool's `input` wrapper gets the syntax fixes of any arguments", async (t) => {
  for (const [fix, name, text, expected] of [
    ['trailing_comma', 'exec', '{"input":"text(1)",}', 'text(1)'],
    ['missing_closers', 'shell', '{"input":"ls"', 'ls'],
    ['control_characters', 'apply_patch', `{"input":"${PATCH}"}`, PATCH],
  ]) {
    const calls = [buildCall(name, text)]
    const { violations, fixes, choice } = validateChoice({ calls })
    t.same([violations, fixes], [[], [fix, 'custom_call']], text)
    t.same([choice.calls[0].kind, choice.calls[0].arguments], ['custom', expected])
    for (const disabledFix of fixes) t.same(validateChoice({ calls }, {}, [disabledFix]).choice.calls, calls)
  }
})

t.test('the feedback for a custom tool names `input`, which is all that a Chat model can write', async (t) => {
  const { violations } = validateChoice({ calls: [buildCall('exec', '{}')] })
  t.match(JSON.stringify(violations), String.raw`with the arguments {\"input\": \"TEXT\"}`)
})

t.test('the feedback for truncated arguments quotes their end', async (t) => {
  const { violations } = validateChoice({ calls: [buildCall('open', '{"path":"a')] })
  t.match(violations[0].message, 'The reply breaks off after `{"path":"a`')
})

t.test('arguments with another reading are re-asked', async (t) => {
  for (const [name, text, finish = 'stop'] of [
    ['edit', '{"path":"b{"path":"a"}'],
    ['edit', '{"path":"a{"path":"ab"}', 'length'],
    ['edit', '{{"path":"{{a}}"}}'],
    ['edit', '{"tasks[1].title":"a"}'],
    ['edit', '{"tasks":[],"tasks[0].title":"a"}'],
    ['edit', '{"tasks[0].title":"a","tasks":[]}'],
    ['edit', '{"settings.editor.fontSize":1}'],
    ['edit', '{"labels":{"item":null}}'],
    ['edit', '{"labels":{"item":["a"],"not":["b"]}}'],
    ['edit', '{"rows":{"item":{"a":1}}}'],
    ['edit', '{"name":"open","arguments":{"path":"a"}}'],
    ['edit', '{"name":"edit","arguments":{"path":"a"},"labels":[]}'],
    ['edit<arg_key>path</arg_key><arg_value>a', '{}'],
    ['edit<arg_key>path</arg_key><arg_value>a</arg_value>', '{"path":"b"}'],
    ['shell', '{"input":"ls","directory":"a"}'],
    ['shell', '{"input":"ls","input":"pwd"}'],
    ['shell', '{"avoid":"ls"}'],
    ['shell', '{"input":"ls'],
    ['shell', '{input:"ls",directory:"a"}'],
    ['shell', '{input:"ls",}', 'length'],
    ['shell', '{input:5}'],
    ['exec', '{}'],
    ['exec', '{"cmd":"ls","workdir":"a"}'],
    ['exec', '{"code":"text(1)"'],
    ['shell', ''],
    ['shell', 'rm -r /tmp', 'length'],
  ]) {
    const { violations, choice } = validateChoice({ calls: [buildCall(name, text)], finish })
    t.same([violations.length > 0, choice.calls[0].arguments, choice.calls[0].kind], [true, text, 'function'], text)
  }
  const nested = validateChoice({ calls: [buildCall('open', '{"settings":{"settings":{}}')] })
  t.notOk(nested.fixes.includes('cumulative_deltas'))
})

t.test('duplicate calls', async (t) => {
  const [first, other] = [buildCall('edit', '{"path":"a"}'), buildCall('edit', '{"path":"b"}')]
  const second = buildCall('edit', '{"path": "a"}', { id: 'b' })
  const countCalls = (calls, allowsParallel) => validateChoice({ calls }, { allowsParallel }).choice.calls.length
  t.equal(countCalls([first, { ...first }], true), 1)
  t.equal(countCalls([first, second], false), 1)
  t.equal(countCalls([first, second], true), 2, 'distinct ids')
  t.equal(countCalls([first, { ...first }, other], true), 3, 'one id for all calls')
  t.equal(countCalls([first, second, other], false), 3)
})

t.test('an answer in the reasoning field', async (t) => {
  const call = '<tool_call>{"name":"edit","arguments":{"path":"a"}}</tool_call>'
  t.match(validateChoice({ reasoning: `\n${call}\n` }), { choice: { calls: [{ name: 'edit' }] }, violations: [] })
  for (const choice of [
    { reasoning: `Let me check the file.\n${call}` },
    { reasoning: `${call}\nNo.` },
    { reasoning: `<think>${call}</think>` },
    { reasoning: `${call}\n<tool_response>a</tool_response> No.` },
    { reasoning: call, text: 'Done.' },
    { reasoning: call, finish: 'length' },
    { reasoning: 'The answer is 4.' },
  ])
    t.equal(validateChoice(choice).fixes.length + validateChoice(choice).choice.calls.length, 0, choice.reasoning)
  const constraints = { tools: [], format: compileSchema(buildObjectSchema({ a: STRING })) }
  t.equal(validateChoice({ reasoning: '{"a":"b"}' }, constraints).choice.text, '{"a":"b"}')
  for (const reasoning of ['Here is a draft:\n{"a":"b"}', '{"a":"b"', '{"b":"a"}'])
    t.match(validateChoice({ reasoning }, constraints), { violations: [{ kind: /empty/ }] }, reasoning)
})

t.test('custom tool input', async (t) => {
  const validateInput = (name, text) => validateChoice({ calls: [buildCall(name, text, { kind: 'custom' })] })
  t.equal(validateInput('apply_patch', JSON.stringify({ input: PATCH })).choice.calls[0].arguments, PATCH)
  t.same(validateInput('shell', '{"input":"ls"}').fixes, [])
  const { violations, warnings } = validateInput('broken', 'a')
  t.same([violations, warnings], [[], ['The grammar of "broken" was not checked: missing is not defined']])
  const text = '<tool_call>{"name":"shell","arguments":{"input":"ls"}}</tool_call>'
  t.match(validateChoice({ text }).choice.calls, [{ kind: 'custom', arguments: 'ls' }])
})

const model = await startModel(t)
const gateway = await startRoute(t, { model }, { ladder: [{ reasks: 1 }] })

/** The OpenAI SDK cannot assemble a Chat stream that has a custom call. */
async function sendCustomToolRequest(request, mode) {
  if (mode.api !== 'chat' || !mode.stream) return (await callGateway(gateway, request, mode)).body
  const response = await postJson(`${gateway.url}/v1/chat/completions`, { model: 'small', stream: true, ...request })
  const events = [...(await response.text()).matchAll(/^data: (\{.*)$/gm)].map(([, data]) => JSON.parse(data))
  const message = events.map(({ choices }) => choices[0].delta).find((delta) => delta.tool_calls)
  return { ...events.at(-1), choices: [{ message }] }
}

for (const mode of API_MODES.filter(({ api }) => api === 'chat' || api === 'responses'))
  t.test(mode.name, async (t) => {
    const tool =
      mode.api === 'chat'
        ? { custom: { name: 'apply_patch', format: { type: 'grammar', grammar: APPLY_PATCH_GRAMMAR } } }
        : { name: 'apply_patch', format: { type: 'grammar', ...APPLY_PATCH_GRAMMAR } }
    const sendPatches = async (...patches) => {
      model.setScript(patches.map((input) => ({ calls: [{ name: 'apply_patch', args: { input } }] })))
      const request = { ...buildUserRequest('Add a.'), tools: [{ type: 'custom', ...tool }] }
      const body = await sendCustomToolRequest(request, mode)
      const [call] = body.output ?? body.choices[0].message.tool_calls
      return [body.emend.outcome, (call.custom ?? call).input, call.function ?? call.arguments]
    }
    t.same(await sendPatches(PATCH), ['fixed', PATCH, undefined])
    // Codex's own parser accepts an empty line as context, though its grammar does not.
    const lenientPatch = buildPatch('*** Update File: a\n@@\n-a\n\n+b\n')
    t.same(await sendPatches(lenientPatch, PATCH), ['reasked', PATCH, undefined])
    t.match(model.requests[1].raw, 'line 5, column 1')
    t.same(await sendPatches(lenientPatch), ['failed', lenientPatch, undefined])

    const call = { name: 'forecast', args: { city: 'Bergen' } }
    model.setScript([{ calls: [call, call] }])
    const response = await callGateway(gateway, { ...WEATHER_REQUEST, parallel_tool_calls: false }, mode)
    t.same([response.report.fixes, response.calls.length], [['duplicate_call'], 1])

    model.setScript([{ reasoning: '<tool_call>{"name":"forecast","arguments":{"city":"Bergen"}}</tool_call>' }])
    const { report, calls } = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same([report.fixes, calls[0].text], [['text_call', 'reasoning_field'], '{"city":"Bergen"}'])
  })
