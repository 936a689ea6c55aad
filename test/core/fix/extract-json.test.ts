import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { extractJsonValue, parseLiteral } from '../../../src/core/fix/extract-json.js'
import { serializeLosslessJson } from '../../../src/core/json/lossless.js'
import type { Flattened } from '../../support/types.js'
import { arbitraryFragmentText, objects, PYTHON_STYLE, SEEDED_RUN, serializeWithStyle, values } from './samples.js'

const extractValue = (text, isComplete = true): Flattened<ReturnType<typeof extractJsonValue>> =>
  extractJsonValue(text, { isComplete })
const summarizeResult = (result) =>
  result.ok ? [serializeLosslessJson(result.value), ...result.fixes.toSorted()] : result.violationKind
const wrapInFence = (text, language = 'json') => `\`\`\`${language}\n${text}\n\`\`\``
const raw = String.raw

const FIXABLE = [
  [
    '{"id": 7340918265501827463, "x": 1.10, "__proto__": 1e400}',
    '{"id":7340918265501827463,"x":1.10,"__proto__":1e400}',
  ],
  [wrapInFence('{"a": "```"}'), '{"a":"```"}', 'code_fence'],
  [wrapInFence('42'), '42', 'code_fence'],
  [wrapInFence('[1]'), '[1]', 'code_fence'],
  [wrapInFence("{'a': 1}", 'python'), '{"a":1}', 'code_fence', 'quotes'],
  ['```json{"a": 1}```', '{"a":1}', 'code_fence'],
  [
    `${wrapInFence('find . -exec rm {} \\; | jq \'{"b": .c}\'', 'bash')}\n${wrapInFence('{"a": 1}')}`,
    '{"a":1}',
    'code_fence',
    'surrounding_prose',
  ],
  [`${wrapInFence('[ -f x ] && echo "{"', 'bash')}\n{"a": 1}`, '{"a":1}', 'code_fence', 'surrounding_prose'],
  [
    'Here is what [1] and [2, 3] say of {city} (see [the map](x)): {"a": 1}\nSources: [1]',
    '{"a":1}',
    'surrounding_prose',
  ],
  ['{"a": 1}\n\n[1] Smith, 2020', '{"a":1}', 'surrounding_prose'],
  ['{"a": 1}\nAdd a } or a { to line 3.\nOr "{" and `[`.', '{"a":1}', 'surrounding_prose'],
  ['I read row["a"] and rows[0]:\n{"a": 1}', '{"a":1}', 'surrounding_prose'],
  ['[Answer]\n{"a": 1}', '{"a":1}', 'surrounding_prose'],
  ['["oak" "ash"]', '["oak","ash"]', 'missing_comma'],
  ['[ ]', '[]'],
  ['”use ```0```”', '"use ```0```"', 'quotes'],
  ['(1, {"a": 1})', '[1,{"a":1}]', 'python_literals'],
  ['Here:\n[4]', '[4]', 'surrounding_prose'],
  ['<think>{"a": 2} or {"a"</think>\n{"a": 1}', '{"a":1}', 'reasoning_tags'],
  ['Maybe {"a": 2}, or {"a": "x\n</think>\n{"a": 1}', '{"a":1}', 'reasoning_tags'],
  ['<think>hm</think> "yes"', '"yes"', 'reasoning_tags'],
  [
    '<|channel|>analysis<|message|>{"a": 2}<|end|><|channel|>final<|message|>{"a": 1}',
    '{"a":1}',
    'reasoning_tags',
    'surrounding_prose',
  ],
  ['{"a": "</think> {}",}', '{"a":"</think> {}"}', 'trailing_comma'],
  ['{"a": 1, "b": 2}\n{"b": 2, "a": 1}', '{"a":1,"b":2}', 'repeated_value'],
  ['{"a": [1], "a": [1]}', '{"a":[1]}', 'repeated_key'],
  ['{"a": "x" "b": [1\n2] c: [{}{}]}', '{"a":"x","b":[1,2],"c":[{},{}]}', 'bare_keys', 'missing_comma'],
  ['{"a": 1, // the a field\n "b": "//" /* required */, "c": 3 # value of c\n}', '{"a":1,"b":"//","c":3}', 'comments'],
  ['{“a”: “say “hi” now”}', '{"a":"say “hi” now"}', 'inner_quotes', 'quotes'],
  ["{'a': 'the baker's shop'}", `{"a":"the baker's shop"}`, 'inner_quotes', 'quotes'],
  ['{"a": "a 12" pizza", "b": "he said "hi""}', raw`{"a":"a 12\" pizza","b":"he said \"hi\""}`, 'inner_quotes'],
  ['{"a": "<a href="#top">print("x")</a>"}', raw`{"a":"<a href=\"#top\">print(\"x\")</a>"}`, 'inner_quotes'],
  [
    '{"a": (1, None), "b": (), "c": .5, "d": """x\n"y" z"""}',
    raw`{"a":[1,null],"b":[],"c":0.5,"d":"x\n\"y\" z"}`,
    'python_literals',
  ],
  [raw`['\xa0\n']`, '["\u00a0\\n"]', 'quotes'],
  ['\ufeff{"a": 1}', '{"a":1}', 'surrounding_prose'],
  ['{"a":\u00a0"x\ty"}', raw`{"a":"x\ty"}`, 'control_characters'],
  [raw`{"a\_b": "\d\_ C:\users"}`, raw`{"a_b":"\\d\\_ C:\\users"}`, 'invalid_escapes'],
  ['{"a": [{"b": true', '{"a":[{"b":true}]}', 'missing_closers'],
  ['{"a": [1, 2}', '{"a":[1,2]}', 'missing_closers'],
  [wrapInFence('{"a": 12'), '{"a":12}', 'code_fence', 'missing_closers'],
  ['{"a": 1}}]\n', '{"a":1}', 'surplus_closers'],
]

const UNFIXABLE = {
  no_json: [
    '',
    ' \n',
    'It is 42.',
    'The answer is "yes".',
    'According to [1], no.',
    'Use {name} or {} here.',
    'Try {"a": 1}\n</think>',
  ],
  cut_short: [
    '{',
    '{"a"',
    '{"a":',
    '{"a": 12',
    '{"a": tru',
    '{"a": 1,',
    '{"a": [',
    '{"a": "x',
    '{"a": {"b": 1}, "c": "',
    '{"a": 1}\n{"a": ',
    '{"a": 1} or {',
    '<think>{"a": 1}',
    raw`{"a": "C:\"}`,
  ],
  invalid_json: [
    '{"a": NaN}',
    '{"a": 7 // 2}',
    '{"a": "x" or "y"}',
    '{"a": "set " b: "c"}',
    '{"a": """, "b": """}',
    '["split on " " here"]',
    '["a "b" c"\n"d"]',
    'So {"a": oops}\n<think>\n</think>\n{"a": 1}',
    `So ['\n</think>\n[[1 x]] '`,
    '{"a": 007}',
    '{"a": 1 + 2}',
    '{"a": (1)}',
    '{"a": yes}',
    '{"a": 2031-05-09}',
    '[1, , 2]',
    '[12 500]',
    '[1,000]',
    '[1, 2, ..., 6]',
    '[1, 2, // ... and so on\n]',
    '[#fff,\n#000\n]',
    '["a""b"]',
    "['a' 'b']",
    '{"a": "x" + "y"}',
    '{1, 2}',
    '{"a": oops, "b": {"c": 1}}',
    '[oops, {"c": 1}]',
    '{"a": 1}, "b": 2}',
    '{"a": 1}}, "b": 2',
    '{"a": 1}\n"b": 2',
    '["a", 2], 3]',
    '1, {"a": 1}]',
    '"a": 1, "b": {"c": 2}}',
    '{"a": "use "}" to close"}',
    '{"a": [1}, "b": 2}',
    '{"a": "x"\nHope this helps!',
    '{\n"a": "5" # of nails",\n"b": 1}',
    '{"a": {"b": 1}} c: 2}',
  ],
  ambiguous: [
    '{"a": 1}{"a": 2}',
    '{"a": 1, "a": 2}',
    '{"a": 1, "a": 1.0}',
    `${wrapInFence('{"a": 1}')}\nor\n${wrapInFence('[1]')}`,
    'It is [1] or it is [2].',
    'For 2020, {"a": 1} is right.',
    'The primes are [2, 3, 5].',
    '{"a": "he said "hi", "b": "x"}',
    '{"a": "x, "b": "y"}',
    '["he said "halt", "wait" and left"]',
    '{"a": "The sign said "',
    raw`{"a": "C:\new\dir"}`,
    raw`{'a': 'C:\apps'}`,
    '{"a": 1} no\n</think>\n{"a": 2}',
    '{"a": 1} or else: {}',
  ],
  too_deep: ['['.repeat(257) + ']'.repeat(257), '['.repeat(200_000), '{"a":'.repeat(200_000)],
}

t.test('unambiguous text is fixed, and the fixes are reported', async (t) => {
  for (const [text, ...expected] of FIXABLE) t.strictSame(summarizeResult(extractValue(text)), expected, text)
})

t.test('unfixable text returns its violation kind', async (t) => {
  for (const [violationKind, texts] of Object.entries(UNFIXABLE)) {
    for (const text of texts) t.strictSame(summarizeResult(extractValue(text)), violationKind, text.slice(0, 60))
  }
})

t.test('after a token limit, missing closers and trailing text return cut_short', async (t) => {
  for (const text of ['{"a": "x"', '{"a": [1]', '{"a": 1}\nOr, better'])
    t.equal(summarizeResult(extractValue(text, false)), 'cut_short', text)
})

t.test('the reason has an excerpt of the error and an instruction', async (t) => {
  const { reason } = extractValue(`{"pad": "${'x'.repeat(500)}", "mean": NaN, "more": "${'y'.repeat(500)}"}`)
  t.match(reason, /"mean": NaN.*write a plain value/)
  t.ok(reason.length < 200)
})

t.test('parseLiteral accepts only one complete literal', async (t) => {
  t.equal(serializeLosslessJson(parseLiteral(" ['fog', (1, True)] ")), '["fog",[1,true]]')
  t.equal(parseLiteral('None'), null)
  for (const text of ['', '[1, 2', '[1]]', '[1] or so', wrapInFence('[1]'), '{note: 1}', '5 # five', 'fog'])
    t.equal(parseLiteral(text), undefined, text)
})

const toPlainValue = (result) => JSON.parse(serializeLosslessJson(result.value))
const testProperty = (name, ...property) =>
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(...(property as [any, any])), SEEDED_RUN)))

testProperty(
  'valid JSON is never changed',
  fc.oneof(values, fc.jsonValue()),
  fc.constantFrom(0, 2, '\t'),
  fc.boolean(),
  (value, indent, isComplete) => {
    assert.deepEqual(summarizeResult(extractValue(JSON.stringify(value, null, indent), isComplete)), [
      JSON.stringify(value),
    ])
  },
)

const STYLES = [PYTHON_STYLE, { last: ',' }, { comma: '\n' }, { key: String }, { key: (key) => `“${key}”` }]
const WRAPPERS = [
  (text) => text,
  wrapInFence,
  (text) => `Here it is [1]:\n${text}\nAnything else?`,
  (text) => `<think>Perhaps {"a": [.</think>\n${wrapInFence(text)}`,
  (text) => `${text}\nOnce more:\n${text}`,
  (text) => `${text}}`,
]
const malformedInputs = fc.tuple(objects, fc.constantFrom(...STYLES), fc.constantFrom(...WRAPPERS))

testProperty('a value round-trips through each non-JSON style and wrapper', malformedInputs, ([value, style, wrap]) => {
  assert.deepEqual(toPlainValue(extractValue(wrap(serializeWithStyle(value, style)))), value)
})

testProperty('raw line breaks round-trip, or are ambiguous if another escape occurs', objects, (value) => {
  const text = JSON.stringify(value).replace(/\\./g, (escapeSequence) =>
    escapeSequence === '\\n' ? '\n' : escapeSequence,
  )
  const result = extractValue(text)
  if (text.includes('\n') && /\\[^"]/.test(text)) assert.equal(result.violationKind, 'ambiguous')
  else assert.deepEqual(toPlainValue(result), value)
})

testProperty('no proper prefix becomes a different value', malformedInputs, ([value, style, wrap]) => {
  const text = wrap(serializeWithStyle({ ...value, end: 1 }, style))
  for (let length = 0; length < text.length; length++) {
    const result = extractValue(text.slice(0, length), false)
    if (result.ok) assert.deepEqual(toPlainValue(result), { ...value, end: 1 })
  }
})

testProperty('with isComplete, only closing brackets are appended to a prefix', objects, (value) => {
  const text = JSON.stringify(value)
  for (let length = 0; length < text.length; length++) {
    const result = extractValue(text.slice(0, length))
    if (!result.ok) continue
    assert.match(serializeLosslessJson(result.value).slice(length), /^[\]}]+$/)
    assert.ok(serializeLosslessJson(result.value).startsWith(text.slice(0, length)))
    assert.match(text[length], /[,\]}]/)
  }
})

const FRAGMENTS = [
  '{',
  '}',
  '[',
  ']',
  '{"a":',
  '"b"',
  '"',
  "'",
  ',',
  ':',
  '1',
  'True',
  ' ',
  '\n',
  '\\',
  '//',
  'x',
  '```',
  '<think>',
  '</think>',
  '{"a": 1}',
]
testProperty(
  'extraction never throws and is idempotent',
  fc.array(arbitraryFragmentText(FRAGMENTS, 8), { minLength: 30 }),
  (texts) => {
    for (const text of texts) {
      const result = extractValue(text)
      if (result.ok)
        assert.deepEqual(summarizeResult(extractValue(serializeLosslessJson(result.value))), [
          serializeLosslessJson(result.value),
        ])
      else assert.match(result.reason, /^[A-Z].*\.$/)
    }
  },
)
