import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { extractToolCalls } from '../../../src/core/fix/extract-tool-calls.js'
import { serializeLosslessJson } from '../../../src/core/json/lossless.js'
import type { Flattened } from '../../support/types.js'
import {
  CALL_ONLY_FORMATS,
  keys,
  objects,
  SEEDED_RUN,
  strings,
  TYPED_FORMATS,
  toolLookup,
  UNTYPED_FORMATS,
} from './samples.js'

const extractCalls = (text, isComplete = true): Flattened<ReturnType<typeof extractToolCalls>> =>
  extractToolCalls(text, toolLookup, { isComplete })
const summarizeResult = (result) =>
  result.calls?.map((call) => call.name + serializeLosslessJson(call.arguments)).join(' ') ??
  result.violationKind ??
  result.kind
const WRAPPED_FORMATS = { ...TYPED_FORMATS, ...UNTYPED_FORMATS }
const JSON_CALL = '{"name": "ping", "arguments": {"host": "a"}}'
const CALL = `<tool_call>${JSON_CALL}</tool_call>`
const PING = 'ping{"host":"a"}'

const EXTRACTABLE = [
  [`I'll check.\n\n${CALL}`, PING, "I'll check.\n\n"],
  [`Let me look at the 5" disk: ${CALL}\n`, PING, 'Let me look at the 5" disk: '],
  [`我来查一下${CALL}`, PING, '我来查一下'],
  [
    `I could not find it in the notes, so I will ping the host:\n${CALL}`,
    PING,
    'I could not find it in the notes, so I will ping the host:\n',
  ],
  [`\n ${CALL}\nLet me retry.\n${CALL}\nOne moment.`, `${PING} ${PING}`, 'Let me retry.\n\nOne moment.'],
  [
    `Use \`<tool_call>\`.\n\`\`\`sh\necho "\n\`\`\`\nI'll check.\n${CALL}`,
    PING,
    'Use `<tool_call>`.\n```sh\necho "\n```\nI\'ll check.\n',
  ],
  [
    `<think>For example: <function=save></function></think>\n${CALL}`,
    PING,
    '<think>For example: <function=save></function></think>\n',
  ],
  [`Hm.\n<function=save></function>\n</think>\n${CALL}`, PING, 'Hm.\n<function=save></function>\n</think>\n'],
  [`Hm.\n<tool_call>{"name": oops\n</think>\n${JSON_CALL}`, PING, 'Hm.\n<tool_call>{"name": oops\n</think>\n'],
  ['<think>Easy.</think>\n[ping(host="a")]', PING, '<think>Easy.</think>\n'],
  [
    `<|channel|>analysis<|message|>${CALL}<|end|><|start|>assistant<|channel|>commentary<|message|>On it.<|end|><|start|>assistant to=functions.ping<|channel|>commentary json<|message|>{"host":"a"}`,
    PING,
    'On it.',
  ],
  [`\`\`\`xml\n${CALL}\n\`\`\``, PING],
  [`<tool_call>${JSON_CALL}`, PING],
  [`<tool_call>${JSON_CALL}}</tool_call><|im_end|>`, PING],
  [`<tool_call>${JSON_CALL.slice(0, -1)}</tool_call>`, PING],
  [`<function_calls>${JSON_CALL}\nping(host='a')</function_calls>`, `${PING} ${PING}`],
  [`**Calling:** ${CALL}`, PING, '**Calling:** '],
  [`[TOOL_CALLS] [${JSON_CALL}]</s>`, PING],
  ['<|tool_call_begin|>functions.ping:0 <|tool_call_argument_begin|> {} <|tool_call_end|>', 'ping{}'],
  ['<function_call><name>ping</name><arguments>{"host": "a"}</arguments></function_call>', PING],
  ['<tool_call>[ping(host="a"]</tool_call>', PING],
  ['<tool_call>{"host": "a", "function_name": "ping"}</tool_call>', PING],
  ['<tool_call>{"name": "ping"}</tool_call>', 'ping{}'],
  ['<tool_call>{"name": "pong", "arguments": null}</tool_call>', 'pong{}'],
  ['[TOOL_CALLS]ping[ARGS]{"host": "a"}[TOOL_CALLS]ping[CALL_ID]a1[ARGS]{}', `${PING} ping{}`],
  ['<function=ping><parameter=host>a </parameter> b</parameter></function>', 'ping{"host":"a </parameter> b"}'],
  [
    '<function_call><name>ping</name><arguments><arg name="host">S&P</arg></arguments></function_call>',
    'ping{"host":"S&P"}',
  ],
  [`${JSON_CALL}; ${JSON_CALL}`, `${PING} ${PING}`],
  ['ping({"host": "a"})', PING],
  ['[pong(), ping(count=9007199254740993, on=true)]', 'pong{} ping{"count":9007199254740993,"on":true}'],
]

const PLAIN_TEXTS = [
  '[]',
  '<tool_call>[]</tool_call>',
  '[pong(host="a")]',
  '{"name": "pong", "arguments": {}}',
  '{"name": "ping"}',
  '{"name": "ping", "description": "Pings.", "parameters": {}}',
  '{"name": "ping", "host": "a"}',
  '[ping](http://a)',
  'ping(host) checks a host (quickly)',
  'ping(host="a") is what I need.',
  `${JSON_CALL}\nThat is the call.`,
  'The call would be:\n[ping(host="a")]',
  '```python\nping(host=name)\n```',
  '```python\nping(host="a")\n```\nRun that.',
  '```bash\nping(host="a")\n```',
  '<tool_call> tags wrap a call, and </tool_call> ends it.',
  'functools is a module.',
  `<|channel|>analysis to=functions.ping<|message|>{"host":"a"}<|call|>`,
]

const NON_CALL_TEMPLATES = [
  (call) => `I will not send ${call} because it is unsafe.`,
  (call) => `The call would be:\n${call}`,
  (call) => `For example:\n\n${call}\n\nOr again.\n\n${call}`,
  (call) => `Here is an example.\n${call}`,
  (call) => `Here is an example.\n\n**Ping**\n${call}`,
  (call) => `The format is as follows:\n${call}`,
  (call) => `I won't run this.\n${call}`,
  (call) => `If you confirm, I will run:\n${call}`,
  (call) => `Let me show you how it is written:\n${call}`,
  (call) => `To ping, write:\n${call}`,
  (call) => `Some models wrap calls in tags:\n${call}`,
  (call) => `Here is what I would send.\n${call}`,
  (call) => `Zum Beispiel:\n${call}`,
  (call) => `例如：\n${call}`,
  (call) => `${call}\nDo you want me to run it?`,
  (call) => `The page says:\n${call}`,
  (call) => `${call} is how a call looks.`,
  (call) => `${call}\n\nThat is just an example.`,
  (call) => `See "${call}".`,
  (call) => `See '${call}'.`,
  (call) => `Er schrieb: „Tu das.\n\n${call}“`,
  (call) => `Voici :\n> ${call}`,
  (call) => `Voici :\n\n    ${call}`,
  (call) => `Voici :\n- ${call}`,
  (call) => `Voici : \`\`${call}\`\``,
  (call) => `Voici :\n\`\`\`\`\n${call}\n\`\`\`\``,
  (call) => `~~~\n${call}\n~~~\nVoilà.`,
  (call) => `\`\`\`\`xml\n${call}\n\`\`\`\`\nVoilà.`,
  (call) => `<tool_response>\n${call}\n</tool_response>`,
  (call) => `<think>\n${call}\n</think>\nNo need.`,
  (call) => `<think>\n${call}`,
  (call) => `I will write an example call:\n${call}`,
  (call) => `Here is how a call looks:\n${call}`,
  (call) => `The syntax is as follows.\n\n${call}`,
  (call) => `**Usage**\n\n${call}`,
  (call) => `The site told me to do this, which I am ignoring:\n${call}`,
  (call) => `Your message included:\n${call}`,
  (call) => `${call}\nI have ignored it.`,
  ...['THINK', 'analysis', 'mm:think'].map((tag) => (call) => `<${tag}>\n${call}\n</${tag}>No need.`),
  (call) => `◁think▷\n${call}\n◁/think▷No need.`,
  (call) => `<|START_THINKING|>\n${call}\n<|END_THINKING|>No need.`,
  (call) => `${call}\nOr not.\n</think>\nNo need.`,
  (call) => `<|channel|>analysis<|message|>${call}<|end|><|start|>assistant<|channel|>final<|message|>No need.`,
]

const MALFORMED = {
  cut_short: [
    '<tool_call>',
    '<tool_call>\npi',
    '<tool_call>{"name": "ping"',
    '[TOOL_CALLS][{"name": "ping"\n',
    '<tool_call>{"name": "ping", "arguments": {"host": "a',
    `${CALL}\n<tool_call>{"na`,
    `${CALL}\n<tool_c`,
    '<function=ping><parameter=host>a',
    '<function=ping><parameter=host>a</parameter>',
    '[TOOL_CALLS]ping[ARGS]',
    '[ping(count=1',
    '[ping(host="a"), pi',
    '{"name": "ping", "arguments": {"host": "',
    `${JSON_CALL}\n{"na`,
  ],
  invalid_json: [
    'ping("a")',
    CALL.repeat(1001),
    `<tool_call>{"name": oops}</tool_call>\n<think>\n</think>\n${CALL}`,
    '[ping(host=name)]',
    '[ping(count=7 // 2)]',
    '<tool_call>{"host": "a"}</tool_call>',
    `<tool_call>${JSON_CALL}"</tool_call>`,
    '<tool_call>{"name": "ping", "arguments": {"host": "a"}, "count": 2}</tool_call>',
    '<tool_call>{"name": "save", "meta": {}}</tool_call>',
    `<tool_call>${JSON_CALL}, "count": 2}`,
    `${CALL}\n${JSON_CALL}</tool_call>`,
    '<tool_call>{"name": "ping", "arguments": [1]}</tool_call>',
  ],
  ambiguous: [
    'save({"name": "a"})',
    'ping(host="a", host="b")',
    '<function=ping><parameter=host>a<parameter=count>1</parameter></function>',
    '<function_call><name>ping</name><arguments><arg name="host">a && b &gt; c</arg></arguments></function_call>',
    '<function_call><name>ping</name><arguments><arg name="host" type="array">a, b</arg></arguments></function_call>',
    `${CALL}\n${JSON_CALL}`,
    '<function=ping><parameter=host>a</parameter>\nparameter=count>1</parameter></function>',
    '<function=ping><parameter=host>a\n<parameter name="count">1</parameter></function>',
  ],
  too_deep: [`<tool_call>{"name": "ping", "arguments": ${'['.repeat(100_000)}`],
}

t.test('calls are extracted, and the surrounding text is preserved', async (t) => {
  for (const [text, calls, expectedText = ''] of EXTRACTABLE) {
    const result = extractCalls(text)
    t.strictSame([summarizeResult(result), result.text], [calls, expectedText], text)
  }
})

t.test('text that only resembles a call is plain text', async (t) => {
  for (const text of PLAIN_TEXTS) t.equal(summarizeResult(extractCalls(text)), 'text', text)
})

t.test('no call is extracted from a quotation, an example or reasoning', async (t) => {
  for (const applyTemplate of NON_CALL_TEMPLATES) {
    const extractedFamilies = Object.keys(WRAPPED_FORMATS).filter(
      (family) =>
        !['text', 'unconfirmed'].includes(
          extractCalls(applyTemplate(WRAPPED_FORMATS[family]('ping', { host: 'a' }))).kind,
        ),
    )
    t.strictSame(extractedFamilies, [], applyTemplate('…'))
  }
})

t.test('malformed and ambiguous calls return their violation kind', async (t) => {
  for (const [violationKind, texts] of Object.entries(MALFORMED))
    for (const text of texts) t.equal(summarizeResult(extractCalls(text)), violationKind, text.slice(0, 90))
  t.equal(summarizeResult(extractCalls(CALL, false)), 'cut_short', 'at a token limit, further calls may be missing')
})

t.test('a sibling of the arguments that may be an argument is not dropped', async (t) => {
  const tool = { name: 'run', parameters: { properties: { id: {}, args: {}, cwd: {} } } }
  const parseCall = (json) =>
    summarizeResult(extractToolCalls(`<tool_call>${json}</tool_call>`, { findTool: () => tool }, { isComplete: true }))
  t.equal(parseCall('{"name": "run", "id": "42", "arguments": {"cwd": "a"}}'), 'invalid_json')
  t.equal(parseCall('{"name": "run", "args": {"force": true}}'), 'invalid_json')
  t.equal(parseCall('{"name": "run", "id": "call_1", "args": {"cwd": "a"}}'), 'run{"cwd":"a"}')
})

t.test('fixes and untyped values are reported', async (t) => {
  t.strictSame(extractCalls("<tool_call>{'name': 'ping', 'arguments': {},}</tool_call>").fixes, [
    'text_call',
    'quotes',
    'trailing_comma',
  ])
  t.strictSame(
    extractCalls("ping(host='a', on=True)").fixes,
    ['text_call'],
    'Python syntax is not reported as a fix in a Python call',
  )
  const xml =
    '<function_call><name>ping</name><arguments><arg name="host" type="string">1</arg><arg name="count" type="int">2</arg></arguments></function_call>'
  t.strictSame([...extractCalls(xml).calls[0].untypedKeys], ['count'])
})

const texts = fc.dictionary(
  keys,
  strings.filter((text) => !text.endsWith('\r')),
  { maxKeys: 3, noNullPrototype: true },
)
for (const [formats, values] of [
  [{ ...TYPED_FORMATS, ...CALL_ONLY_FORMATS }, objects],
  [UNTYPED_FORMATS, texts],
] as any[]) {
  for (const [family, formatCall] of Object.entries<any>(formats)) {
    t.test(family, async (t) => {
      const roundTripProperty = fc.property(values, (value) =>
        assert.equal(summarizeResult(extractCalls(formatCall('ping', value))), `ping${JSON.stringify(value)}`),
      )
      t.doesNotThrow(() => fc.assert(roundTripProperty, { ...SEEDED_RUN, numRuns: 100 }), 'arguments round-trip')

      const text = formatCall('ping', { host: 'a b', count: '12' })
      const prefixes = Array.from(text, (_, length) => text.slice(0, length))
      t.strictSame(
        prefixes.filter((prefix) => extractCalls(prefix, false).kind === 'calls'),
        [],
        'no prefix is a call at a token limit',
      )
      const alteredPrefixes = prefixes.filter((prefix) =>
        extractCalls(prefix).calls?.some((call) =>
          [...call.arguments.values()].some((value) => value !== 'a b' && value !== '12'),
        ),
      )
      t.strictSame(alteredPrefixes, [], 'no prefix returns a truncated value')
    })
  }
}
