import fc from 'fast-check'
import t from 'tap'
import { iterateMessagesCalls } from '../../../src/adapters/protocols/recent-calls.js'
import { NO_CONSTRAINTS } from '../../../src/core/contract/contract.js'
import { findRepeatedCall } from '../../../src/core/contract/repeated-calls.js'
import { findStall } from '../../../src/core/contract/stalls.js'
import { RawJson } from '../../../src/core/json/raw.js'
import { iterateItemsInReverse } from '../../../src/core/json/reverse-items.js'
import { API_MODES, buildTool, buildUserRequest, callGateway } from '../../support/client.js'
import { readMetric, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const primary = await startModel(t)
const gateway = await startRoute(t, { primary })

const TEXT = { type: 'string' }
const properties = {
  command: TEXT,
  workdir: TEXT,
  steps: { type: 'array', items: { type: 'object', properties: { dryRun: { type: 'boolean' } } } },
  env: { type: 'object', properties: { home: TEXT }, additionalProperties: TEXT },
}
const REQUEST = { ...buildUserRequest('Build it.'), tools: [buildTool('bash', { type: 'object', properties })] }
const buildCall = (args) => ({ calls: [{ name: 'bash', args }] })
const getArguments = ({ calls }) => calls.map(({ text }) => JSON.parse(text))
const getWarnings = ({ report, headers }) => `${report?.warnings ?? headers['x-emend-warnings'] ?? ''}`

/** Each turn is a list of parallel `[command, output]` pairs. */
function buildHistoryRequest(api, turns) {
  const history = turns.flatMap((turn) => {
    const calls = turn.map(([command]) => ({ name: 'bash', arguments: `{ "workdir": ".", "command": "${command}" }` }))
    if (api === 'responses')
      return [
        ...calls.map((call, index) => ({ type: 'function_call', call_id: `id${index}`, ...call })),
        ...turn.map(([, output], index) => ({ type: 'function_call_output', call_id: `id${index}`, output })),
      ]
    const toolCalls = calls.map((call, index) => ({ id: `id${index}`, type: 'function', function: call }))
    const results = turn.map(([, content], index) => ({ role: 'tool', tool_call_id: `id${index}`, content }))
    return [{ role: 'assistant', tool_calls: toolCalls }, ...results]
  })
  return { ...REQUEST, messages: [...REQUEST.messages, ...history] }
}

for (const mode of API_MODES) {
  const runScript = (script, request = REQUEST) => {
    primary.setScript(script)
    return callGateway(gateway, request, mode)
  }

  t.test(`${mode.name}: a stall ends as the announcement and the call, or as the original`, async (t) => {
    const text = 'Let me run the build:'
    const resolved = await runScript([text, { text: 'Sorry.', ...buildCall({ command: 'make' }) }])
    t.strictSame([resolved.outcome, resolved.text, getArguments(resolved)], ['reasked', text, [{ command: 'make' }]])
    const kept = await runScript([text, 'No call is needed.'])
    t.strictSame([kept.outcome, kept.text, kept.calls, getWarnings(kept)], ['passed', text, [], 'missing_call'])
  })

  t.test(`${mode.name}: a loop is re-asked once`, async (t) => {
    const repeatedCall = buildCall({ command: 'a', workdir: '.' })
    const buildTurn = (commands) => [...commands].map((command) => [command, `failed: ${command}`])
    for (const [turns, requestCount] of [
      [Array(3).fill(buildTurn('a')), 2],
      [Array(3).fill(buildTurn('abcde')), 2],
      [Array(3).fill(buildTurn('abcdef')), 1],
      [Array(2).fill(buildTurn('a')), 1],
      [['1%', '2%', '3%'].map((output) => [['a', output]]), 1],
    ]) {
      const result = await runScript([repeatedCall], buildHistoryRequest(mode.api, turns))
      t.strictSame(
        [primary.requests.length, getWarnings(result)],
        [requestCount, requestCount === 2 ? 'repeated_call' : ''],
      )
    }
    const request = buildHistoryRequest(mode.api, Array(3).fill(buildTurn('a')))
    t.strictSame(getArguments(await runScript([repeatedCall, buildCall({ command: 'b' })], request)), [
      { command: 'b' },
    ])
  })

  t.test(`${mode.name}: similar keys are renamed or re-asked`, async (t) => {
    const fixed = await runScript([buildCall({ work_dir: 'a', steps: [{ dry_run: true }], env: { HOME: 'b' } })])
    t.equal(fixed.outcome, 'fixed')
    t.strictSame(getArguments(fixed), [{ workdir: 'a', steps: [{ dryRun: true }], env: { HOME: 'b' } }])
    for (const args of [{ work_dir: 'a', workDir: 'b' }, { work_dir: 1 }]) {
      const kept = await runScript([buildCall(args), 'I keep the call.'])
      t.strictSame([getArguments(kept), getWarnings(kept)], [[args], 'similar_key'])
    }
  })

  t.test(`${mode.name}: markup for another parameter in a value is re-asked`, async (t) => {
    const corrected = { command: 'make', workdir: 'cli' }
    for (const command of [
      'make</parameter>\n<parameter name="workdir">cli',
      'make</command><workdir>cli</workdir>',
      'make</arg_value><arg_key>workdir</arg_key><arg_value>cli',
    ])
      t.strictSame(getArguments(await runScript([buildCall({ command }), buildCall(corrected)])), [corrected])
    await runScript([buildCall({ command: 'echo <command>a</command><workdir>b</workdir>' })])
    t.equal(primary.requests.length, 1)
  })

  if (mode.stream)
    t.test(`${mode.name}: repetition is cancelled once, and only in buffered output`, async (t) => {
      const command = 'echo and '.repeat(2000)
      const markup = `<tool_call>{"name": "bash", "arguments": {"command": "${command}"}}</tool_call>`
      for (const turn of [buildCall({ command }), { text: markup }]) {
        const result = await runScript([{ ...turn, deltaLength: 500 }])
        t.strictSame([getArguments(result), primary.requests.length], [[{ command }], 2])
        t.equal(result.report.violations[0].kind, 'runaway_repetition')
      }
      t.equal((await runScript([{ text: command, deltaLength: 500 }])).text, command)
      t.equal(primary.requests.length, 1)
    })
}

t.test('each kind is counted, and can be disabled', async (t) => {
  const kinds = ['missing_call', 'repeated_call', 'similar_key', 'leaked_markup']
  for (const kind of kinds) t.ok((await readMetric(gateway, 'emend_violations_total', { kind })) > 0, kind)
  const uncheckedGateway = await startRoute(t, { primary }, { soft_checks: { disable: kinds } })
  for (const turn of ['Let me run the build:', buildCall({ command: 'a<parameter=workdir>b', work_dir: 'c' })]) {
    primary.setScript([turn])
    t.strictSame([(await callGateway(uncheckedGateway, REQUEST)).outcome, primary.requests.length], ['passed', 1])
  }
})

t.test('questions, plans and final answers are not stalls', async (t) => {
  for (const text of ['Shall I run it?', "1. I'll read the file.\n2. I'll fix it.", 'Done. Let me know if it fails.'])
    t.equal(findStall({ text, calls: [], finish: 'stop' }), undefined, text)
  t.equal(findStall({ text: 'Right.', calls: [], finish: 'stop', reportsCalls: true })?.kind, 'missing_call')
})

t.test('on Messages, reminders and system messages do not end a loop', async (t) => {
  const findLoop = (text) => {
    const messages = [1, 2, 3].flatMap((id) => [
      { role: 'assistant', content: [{ type: 'tool_use', id, name: 'bash', input: { command: 'a' } }] },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: id, content: `failed\n<system-reminder>${id}</system-reminder>` },
          { type: 'text', text },
        ],
      },
      { role: 'system', content: 'Be brief.' },
    ])
    const constraints = { ...NO_CONSTRAINTS, iterateRecentCalls: () => iterateMessagesCalls(RawJson.of(messages)) }
    return findRepeatedCall([{ kind: 'function', id: '', name: 'bash', arguments: '{"command": "a"}' }], constraints)
  }
  t.equal(findLoop('<system-reminder>Update the list.</system-reminder>')?.kind, 'repeated_call')
  t.equal(findLoop('Try again.'), undefined)
})

t.test('reading an array in reverse yields the items of JSON.parse', async (t) => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],é') })
  const items = fc.array(fc.dictionary(text, fc.oneof(text, fc.jsonValue())))
  const property = fc.property(items, (values) => {
    const array = RawJson.fromText(JSON.stringify(values, null, 1))
    const reversed = [...iterateItemsInReverse(array)].map(({ value }) => value)
    return JSON.stringify(reversed.reverse()) === JSON.stringify(array.value)
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }))
})
