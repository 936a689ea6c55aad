// CPU time of the local fixes: `node bench/fix.mjs [FILTER]`. Requires a build.
// Prints nanoseconds per character at each size, which is constant if time is linear, then the time of typical inputs.
import { extractJsonValue } from '../dist/core/fix/extract-json.js'
import { extractToolCalls } from '../dist/core/fix/extract-tool-calls.js'
import { JsonStreamMonitor } from '../dist/core/fix/json-stream-monitor.js'
import { ToolCallFilter } from '../dist/core/fix/tool-call-filter.js'

/** All are below MAX_FIXABLE_LENGTH, above which a text is rejected without parsing. */
const SIZES = { '1 KiB': 2 ** 10, '32 KiB': 2 ** 15, '512 KiB': 2 ** 19 }
const toolLookup = {
  findTool: (name) => (name === 'ping' ? { name, parameters: {} } : undefined),
  listToolNames: () => ['ping'],
}
const COMPLETE_TEXT = { isComplete: true }

function measureCpuNanoseconds(task, minDurationMs = 60) {
  const start = process.cpuUsage()
  for (let runCount = 0, batchSize = 1; ; batchSize *= 2) {
    for (let i = 0; i < batchSize; i++) task()
    runCount += batchSize
    const { user, system } = process.cpuUsage(start)
    if (user + system >= minDurationMs * 1000) return ((user + system) * 1000) / runCount
  }
}

/** The round trip through a Buffer gives a flat string, as from a socket. `repeat` returns a rope. */
const buildInput = ([head, unit, tail], size) =>
  Buffer.from(head + unit.repeat(Math.ceil(size / unit.length)) + tail).toString()

function pushDeltas(parser, text) {
  for (let index = 0; index < text.length; index += 4) parser.push(text.slice(index, index + 4))
}
const PARSERS = {
  value: (text) => extractJsonValue(text, COMPLETE_TEXT),
  calls: (text) => extractToolCalls(text, toolLookup, COMPLETE_TEXT),
  filter: (text) => pushDeltas(new ToolCallFilter(toolLookup), text),
  scanner: (text) => pushDeltas(new JsonStreamMonitor(['*', 'note'], () => {}), text),
}

const VALID = ['[', '{"id": 40172, "note": "Two crates of pears, one bruised", "paid": true},\n', '{}]']
const MALFORMED = [
  'Here you are:\n```json\n[',
  "{id: 40172, 'note': 'Two crates of pears, one bruised', 'paid': True,},\n",
  ']\n```',
]
const TEXT = ['', 'The tide turns at noon, so "slack water" comes a little after it (see [1]).\n', '']
const CALL = '<tool_call>{"name": "ping", "arguments": {"host": "a"}}</tool_call>\n'
const WORKLOADS = [
  ['value', 'valid', VALID],
  ['value', 'malformed', MALFORMED],
  ['value', 'inner quotes', ['{"a": "', 'a "b" c \\d ', '"}']],
  ['value', 'copies', ['', '{"a": 1}\n', '']],
  ['value', 'unfixable: open strings', ['', '{ "', '']],
  ['value', 'unfixable: fences', ['', '```\n"', '']],
  ['value', 'unfixable: placeholders', ['', '{a} [b] ', '']],
  ['value', 'unfixable: open brackets', ['', 'a { to b\n', '']],
  ['value', 'unfixable: reasoning', ['', '</think>"', '']],
  ['value', 'unfixable: white space', ['[[[["a"', ' ', 'x']],
  ['calls', 'text', TEXT],
  ['calls', 'unfixable: endless calls', ['', `Next.\n${CALL}`, '']],
  ['calls', 'Python', ['[ping(hosts=[', "{'host': 'a', 'up': True}, ", '])]']],
  ['calls', 'one long value', ['<function=ping><parameter=host>', 'a </parameter> b', '</parameter></function>']],
  ['calls', 'unfixable: openers', ['', '<tool_call>', '']],
  ['calls', 'unfixable: mentions', ['', 'a <tool_call>{', '']],
  ['calls', 'unfixable: fences', ['', '```\n<tool_call>', '']],
  ['calls', 'unfixable: reasoning', ['', `${CALL}</think>`, '']],
  ['calls', 'unfixable: white space', ['<tool_call>a', ' ', 'x']],
  ['filter', 'text', TEXT],
  ['filter', 'unfixable: near misses', ['', `<tool_cal <tool_call>${' '.repeat(400)}.`, '']],
  ['scanner', 'valid', VALID],
]

const rows = {}
for (const [parser, name, template] of WORKLOADS) {
  const label = `${parser}, ${name}`
  if (!label.includes(process.argv[2] ?? '')) continue
  rows[label] = {}
  for (const [column, size] of Object.entries(SIZES)) {
    const text = buildInput(template, size)
    if (size === SIZES['1 KiB']) measureCpuNanoseconds(() => PARSERS[parser](text))
    rows[label][column] = Number((measureCpuNanoseconds(() => PARSERS[parser](text)) / text.length).toPrecision(2))
  }
}
console.table(rows)

const body = 'The boiler on the second floor needs a service before the winter. '.repeat(13)
const note = `{"title": "Boiler", "body": "${body}", "tags": ["home", "urgent"], "due": "2027-03-01", "cost": 120.5,}`
const callFilter = new ToolCallFilter(toolLookup)
callFilter.push('Well,')
const TYPICAL_INPUTS = {
  '1 KiB note in a fence, with a trailing comma': ['value', buildInput([`\`\`\`json\n${note}\n\`\`\``, ' ', ''], 0)],
  '1 KiB of malformed records': ['value', buildInput(MALFORMED, 1024)],
  '1 KiB call in tags': [
    'calls',
    buildInput([`<tool_call>{"name": "ping", "arguments": ${note}}</tool_call>`, ' ', ''], 0),
  ],
  '1 KiB of text with tools offered': ['calls', buildInput(TEXT, 1024)],
}
for (const [name, [parser, text]] of Object.entries(TYPICAL_INPUTS)) {
  console.log(`${name}: ${(measureCpuNanoseconds(() => PARSERS[parser](text), 500) / 1000).toFixed(1)} µs`)
}
console.log(
  `one word of text through the tool call filter: ${measureCpuNanoseconds(() => callFilter.push(' water'), 500).toFixed(0)} ns`,
)
