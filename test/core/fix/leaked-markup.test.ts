import t from 'tap'
import { hasLeakedMarkup } from '../../../src/core/fix/text/leaked-markup.js'
import { ToolCallFilter } from '../../../src/core/fix/tool-call-filter.js'
import { splitIntoChunks, toolLookup } from './samples.js'

const UNKNOWN_FORMATS = [
  '<|fn|>ping<|arg|>host<|value|>a<|/fn|>',
  '<use_tool tool="ping" host="a"/>',
  '<call name="ping"><param name="host">a</param></call>',
  'tool: ping\nargs:\n  host: a',
  '@ping host=a',
  '(ping :host "a")',
  '/ping --host a',
  '[[TOOL ping]]\nhost = "a"\n[[END]]',
  '{"action": "ping", "action_input": {"host": "a"}}',
  '{"input": {"host": "a"}, "recipient": "ping"}',
  '⟦ping | host → a⟧',
  '**Tool:** ping\n**host**: a',
  '```yaml\ncall: ping\nwith:\n  host: a\n```',
  'TOOL_CALL ping {"host": "a"}',
  '</parameter>\n</function>',
  'assistantcommentary to=functions.ping json{"host": "a"}',
  '<tool_call>\nname: ping\narguments:\n  host: a\n</tool_call>',
  '[TOOL_CALLS]ping host=a',
  '<|fn|>ping<|/fn|>',
  '@@call ping\n@host a\n@@end',
  '<call tool="ping"><why>I need to see that it is up.</why><host>a</host></call>',
  `{"input": {"host": "${'a very long name. '.repeat(40)}"}, "recipient": "ping"}`,
  '```tool_code\nprint(default_api.ping(host="a"))\n```',
]

t.test('unknown formats are detected, alone and after prose', async (t) => {
  for (const markup of UNKNOWN_FORMATS)
    for (const prose of ['', 'Let me check the host.\n\n', "That did not run, so I'll ping it.\n"])
      t.ok(hasLeakedMarkup(prose + markup, toolLookup), prose + markup)
})

t.test('prose, code, examples and reasoning are not detected', async (t) => {
  for (const text of [
    'The ping tool takes one parameter, host: a name or an address.',
    'Use `ping(host="a")` for that.',
    'Gemma writes call:ping{host:a} where other models write JSON.',
    'The file has this layout:\n\n```yaml\nping:\n  host: a\n```',
    'For example:\n@ping host=a',
    'From a script you could call:\nping(host="a")\nNothing was sent.',
    'The log has {"name": "ping", "arguments": {"host": "a"}} on its last line.',
    '> @ping host=a',
    '| Tool | Parameter |\n|---|---|\n| ping | host |',
    'Tools:\n- ping(host: string)',
    'Done. ping found no route (host: a)',
    '<think>@ping host=a</think>It is up.',
    '@ping colour=red',
    '@mapping host=a',
    'A call ends with `</tool_call>`',
  ])
    t.notOk(hasLeakedMarkup(text, toolLookup), text)
})

t.test('markup is detected on the line of a sentence', async (t) => {
  t.ok(hasLeakedMarkup('Let me check the host. <ping host="a"/>', toolLookup))
})

function filterText(text: string, chunkSize: number): string {
  const filter = new ToolCallFilter(toolLookup)
  return splitIntoChunks(text, [chunkSize])
    .map((chunk) => filter.push(chunk))
    .join('')
}

t.test('a stream buffers unknown markup that names a tool, and forwards other markup', async (t) => {
  for (const chunkSize of [1, 7, 1000]) {
    for (const markup of [
      '<|tool_call:begin|>0<|tool_call:name|>ping<|tool_call:args|>{"host": "a"}',
      '<tool_use>{"name": "ping", "arguments": {"host": "a"}}</tool_use>',
      '<tool_call>\nname: ping\nhost: a',
      '[[TOOL ping]]\nhost = "a"',
      '{"action": "ping", "action_input": {"host": "a"}}',
    ])
      t.equal(filterText(`Let me check.\n${markup}`, chunkSize), 'Let me check.\n', markup)
    for (const text of ['<b>ping</b> is up.', 'See\n[ping](a.md).', `<|START_RESPONSE|>${'It is up. '.repeat(30)}`])
      t.equal(filterText(text, chunkSize), text)
  }
})
