// Inputs on which a fix would change the meaning, and must not be applied. All cases are model-labelled.
import fc from 'fast-check'
import t from 'tap'
import { Contract } from '../../../src/core/contract/contract.js'
import { MAX_FIXABLE_LENGTH } from '../../../src/core/fix/syntax/cursor.js'
import type { RequestConstraints } from '../../../src/core/model/choice.js'
import { compileSchema } from '../../../src/core/schema/schema.js'
import {
  boolean,
  buildArraySchema,
  buildClosedSchema,
  buildOpenSchema,
  integer,
  number,
  string,
} from '../schema/builders.js'

const raw = String.raw
const ANY_OBJECT = { type: 'object' }
const wrapInFence = (text) => `\`\`\`json\n${text}\n\`\`\``

function validateContent(schema, text, { finish = 'stop', disabledFixes = [] }: any = {}) {
  const format = compileSchema(schema)
  const request: RequestConstraints = {
    tools: [],
    toolChoice: 'auto',
    allowsParallel: true,
    format,
    getFormatName: () => 'ticket_list',
  }
  return new Contract(request, { disabledFixes: new Set(disabledFixes) }).validateChoice({ text, calls: [], finish })
}

function validateChoice(parameters, choice, disabledFixes: any = []) {
  const request: RequestConstraints = {
    tools: [{ kind: 'function', name: 'run_job', parameters }],
    toolChoice: 'auto',
    allowsParallel: true,
  }
  const contract = new Contract(request, { disabledFixes: new Set(disabledFixes) })
  return contract.validateChoice({ text: '', calls: [], finish: 'stop', ...choice })
}

const buildCalls = (...texts) =>
  texts.map((text, index) => ({ kind: 'function', id: `call_${index}`, name: 'run_job', arguments: text }))
const validateCalls = (parameters, ...texts) => validateChoice(parameters, { calls: buildCalls(...texts) })
const buildMarkup = (text) => `<tool_call>{"name": "run_job", "arguments": ${text}}</tool_call>`
const getKinds = ({ violations }) => violations.map(({ kind }) => kind)

function assertRejected(t, schema, texts) {
  for (const text of texts) t.not(validateContent(schema, text).violations.length, 0, text)
}

function assertFixed(t, schema, texts, expected) {
  for (const text of texts) {
    const { violations, json } = validateContent(schema, text)
    t.strictSame([violations, json], [[], expected], text)
  }
}

/** The same JSON object as content, as a native call and as a call written as text. */
function assertRejectedEverywhere(t, schema, texts) {
  assertRejected(t, schema, texts)
  for (const text of texts) {
    t.not(validateCalls(schema, text).violations.length, 0, `call: ${text}`)
    t.not(validateChoice(schema, { text: buildMarkup(text) }).violations.length, 0, `markup: ${text}`)
  }
}

t.test('wrapper_key removes only a neutral key, or the name of the schema or tool', async (t) => {
  const schema = { ...buildClosedSchema({ status: string }), title: 'Filter' }
  const wrapInKey = (key) => JSON.stringify({ [key]: { status: 'open' } })
  const keys = ['not', '$not', 'except', 'exclude', 'before', 'old', 'example', 'error', 'nicht', '除外', 'undo']
  assertRejectedEverywhere(t, schema, keys.map(wrapInKey))
  assertRejected(t, schema, [wrapInKey('input'), wrapInKey('run_job')])
  assertRejected(t, buildArraySchema(string), ['{"errors": ["a"]}', '{"skipped": ["a"]}'])
  assertFixed(t, schema, ['answer', 'Result', 'TicketList', 'filter'].map(wrapInKey), { status: 'open' })
  for (const key of ['run_job', 'arguments'])
    t.equal(validateCalls(schema, wrapInKey(key)).choice.calls[0].arguments, '{"status":"open"}')
  t.not(validateCalls(schema, wrapInKey('result')).violations.length, 0)
})

t.test('surrounding_prose extracts no value from a sentence', async (t) => {
  const json = '{"ok": true}'
  assertRejected(t, ANY_OBJECT, [
    `With receipts I would answer ${json}, but there are none.`,
    `I cannot say ${json}`,
    `The user sent this:\n${json}`,
    `Here is the input:\n${json}`,
    `The input was the following:\n${json}`,
    `The schema requires this JSON:\n${json}`,
    `Here is a placeholder response:\n${json}`,
    `${json}\nNo, it is false.`,
    `${json}\n\nSorry, I meant false.`,
    `${json}\nThat is a mistake.`,
    `${json}\nDas ist falsch.`,
    `${json}\n这是错误的。`,
    `${json} would be wrong.`,
    `${json}, if there were receipts.`,
    `The wrong answer: ${json}`,
    `With receipts: ${json}`,
    `Do not send \`${json}\`.`,
    `I was going to write\n${json}\nand changed my mind.`,
    `I was going to write\n${wrapInFence(json)}`,
    `Here is an example:\n${wrapInFence(json)}`,
    `${wrapInFence(json)}\nHowever, that is wrong.`,
    `${json}\nThat would be my answer with receipts.`,
    `${json} This is only an example.`,
    `Mit Belegen stünde da:\n${json}\nEs gibt aber keine.`,
    `我不会回答${json}，因为没有收据。`,
    `${json}ではありません。`,
    `मैं ${json} नहीं कहूँगा।`,
    `<example>${json}</example>`,
    `${json}, ${json}`,
    `Z paragonami byłoby:\n${json}`,
    `Ini hanya contoh.\n${json}`,
    `## Contoh\n${json}`,
  ])
  const introduced = [
    `Here is the JSON: ${json}`,
    `**Answer:** \`${json}\``,
    `I checked the receipts.\n\n${json}\n\nAnything else?`,
    `Sure, here it is:\n${wrapInFence(json)}\nLet me know if that helps.`,
    `${json} Hope this helps!`,
    `## Result\n${json}`,
    `<answer>${json}</answer>`,
    `以下是结果：\n${wrapInFence(json)}\n希望有帮助。`,
    `Das Ergebnis:\n${json}`,
    `<think>I would not</think>Result: ${json}`,
  ]
  assertFixed(t, ANY_OBJECT, introduced, { ok: true })
})

t.test('missing_closers needs exactly one valid position', async (t) => {
  const schema = buildClosedSchema({ where: ANY_OBJECT, dry_run: boolean }, ['where'])
  assertRejectedEverywhere(t, schema, [
    '{"where": {"id": 1, "dry_run": true}',
    '{"where": {"id": 1, "dry_run": "true"}',
    '{"where": {"id": 1, "dry_run": true',
    '{"where": {"age": {"min": 1, "max": 2}}',
    '{"where": {"dry_run": true, "dry_run": true}',
  ])
  assertRejected(t, { type: 'array' }, ['[[1, 2, 3]', '[{"a": {"b": 1, "c": 2}]'])
  const python = 'run_job(where={"age": {"min": 1, "max": 2})'
  t.strictSame(getKinds(validateChoice(schema, { text: python })), ['ambiguous'])
  assertFixed(t, schema, ['{"where": {"id": 1, "age": 2}'], { where: { id: 1, age: 2 } })
  assertFixed(t, buildArraySchema(buildArraySchema(integer)), ['[[1], [2, 3]'], [[1], [2, 3]])
  const markup = '<tool_call>{"name": "run_job", "arguments": {"a": 1, "b": 2}</tool_call>'
  t.equal(validateChoice(ANY_OBJECT, { text: markup }).choice.calls[0].arguments, '{"a":1,"b":2}')
})

t.test('a value that lacks one closing bracket is restored or rejected', async (t) => {
  let keyCount = 0
  const buildObject = (values) => Object.fromEntries(values.map((value) => [`k${keyCount++}`, value]))
  const { container } = fc.letrec((tie) => ({
    children: fc.array(fc.oneof({ maxDepth: 3 }, fc.constant('x'), tie('container')), { minLength: 1, maxLength: 3 }),
    container: fc.oneof(tie('children'), tie('children').map(buildObject)),
  }))
  const isRestoredOrRejected = (value) => {
    const text = JSON.stringify(value)
    return [...text.matchAll(/[\]}]/g)].every(({ index }) => {
      const { violations, choice } = validateContent({}, text.slice(0, index) + text.slice(index + 1))
      return violations.length > 0 || choice.text === text
    })
  }
  t.doesNotThrow(() => fc.assert(fc.property(container, isRestoredOrRejected), { seed: 13, numRuns: 300 }))
})

t.test('no closing bracket is added after the token limit', async (t) => {
  for (const text of ['{"a": "x"', '{"a": ["x"]', '']) {
    const { choice, fixes, violations } = validateChoice(ANY_OBJECT, { calls: buildCalls(text), finish: 'length' })
    t.strictSame([choice.calls[0].arguments, fixes, getKinds({ violations })], [text, [], ['cut_short']])
  }
})

t.test('letter case is folded in words, never in symbols', async (t) => {
  for (const pair of [
    ...['1M|1m', 'MW|mW', '-R|-r', 'M|m', 'Mb|MB', 'MHz|mHz', 'MWh|mWh', 'MBps|Mbps', 'Cal|cal', 'Mg|mg', '100M|100m'],
    ...['10 MW|10 mW', 'YYYY-MM|yyyy-mm', '%M|%m', 'chmod -R|chmod -r', 'МВт|мВт', 'm.s|ms', 'git -all|git all'],
  ]) {
    const [actual, enumValue] = pair.split('|')
    assertRejected(t, { enum: [enumValue] }, [JSON.stringify(actual)])
  }
  for (const pair of [
    'Low|low',
    'usd|USD',
    'In Progress|in_progress',
    'inStock|IN_STOCK',
    'en_US|en-US',
    'ÉTAT|état',
  ]) {
    const [actual, enumValue] = pair.split('|')
    assertFixed(t, { enum: [enumValue] }, [JSON.stringify(actual)], enumValue)
  }
  for (const symbol of ['Mbar', 'Mohm', 'Mmol/L', 'MPA', 'MWH', '-AN', '-All'])
    assertRejected(t, { enum: [symbol.toLowerCase()] }, [JSON.stringify(symbol)])
  assertRejected(t, buildClosedSchema({ t: number }), ['{"T": 1}'])
  assertRejected(t, buildClosedSchema({ power_mW: number }), ['{"power_MW": 1}'])
  assertFixed(t, buildClosedSchema({ user_id: number }), ['{"user_ID": 1}', '{"userId": 1}'], { user_id: 1 })
  const [call] = buildCalls('{}')
  t.strictSame(getKinds(validateChoice(ANY_OBJECT, { calls: [{ ...call, name: 'run_job:80' }] })), ['unknown_tool'])
})

t.test('escapes are interpreted consistently across the response', async (t) => {
  assertRejectedEverywhere(t, ANY_OBJECT, [
    raw`{"a": "C:\new", "b": "C:\dir"}`,
    raw`{"a": "C:\dir", "b": ["C:\temp"]}`,
    raw`{"a": "\\host", "b": "\d"}`,
    raw`{"a": "\frac", "b": "\sigma"}`,
    raw`{'a': 'C:\new', 'b': 'C:\dir'}`,
    raw`{"a": "print('it\'s')"}`,
    raw`{"a": "echo 'it'\''s'"}`,
    raw`{"a": "echo it\'s"}`,
    raw`{"a": "caf\xe9"}`,
    `{"a": "x = 1\nprint('\\n')"}`,
    `{"a": "x\ny", "b": "split('\\t')"}`,
    `{"a": "\tprintf('\\n')"}`,
    `{"a": """x = 1\nprint('\\n')"""}`,
    raw`{"a": "print("a\nb")"}`,
    raw`{"a": "x = "say \"stop\" twice" if y else z"}`,
    raw`{'a': 'print("say \"stop\" twice")'}`,
  ])
  for (const texts of [
    [raw`{"a": "D:\temp"}`, raw`{"a": "D:\logs"}`],
    [raw`{"a": "D:\logs"}`, raw`{"a": "D:\temp"}`],
    ['{"a": "x\ny"}', raw`{"a": "join('\n')"}`],
  ]) {
    t.strictSame(getKinds(validateCalls(ANY_OBJECT, ...texts)), ['ambiguous'])
    t.strictSame(getKinds(validateChoice(ANY_OBJECT, { text: texts.map(buildMarkup).join('\n') })), ['ambiguous'])
  }
  for (const text of [raw`run_job(a="print('it\'s')")`, raw`run_job(a="C:\new", b="C:\dir")`])
    t.strictSame(getKinds(validateChoice(ANY_OBJECT, { text })), ['ambiguous'], text)
  assertRejected(t, buildArraySchema(string), [JSON.stringify(raw`["C:\dir"]`)])
  assertFixed(t, ANY_OBJECT, [raw`{"a": "\d+", "b": "C:\dir"}`], { a: raw`\d+`, b: raw`C:\dir` })
  assertFixed(t, ANY_OBJECT, ['{"a": "say(\\"x\\")\nend"}'], { a: 'say("x")\nend' })
  assertFixed(t, ANY_OBJECT, [raw`{'a': 'it\'s\n'}`], { a: "it's\n" })
})

t.test('inner_quotes never joins two strings', async (t) => {
  const separators = ['、', '，', '；', '،', '和', 'or', '/', '|', '&', '-', '→', ' и ']
  const buildLists = (separator) => [`["北京"${separator}"上海"]`, `["a."${separator}"b"]`, `["a"${separator}"b"]`]
  assertRejected(t, buildArraySchema(string), separators.flatMap(buildLists))
})

t.test('a comment is dropped only when it annotates a scalar member', async (t) => {
  assertRejectedEverywhere(t, ANY_OBJECT, [
    '{"a": [1, 2\n// 48 more items\n]}',
    '{"a": [1, /* und so weiter */ 50]}',
    '{"a": [\n// to come\n]}',
    '{"a": [] // too many to list\n}',
    '{"a": 10 // 2\n}',
    '{"a": 10 // count\n}',
    '{"a": 10 // (n + 1)\n, "b": 1}',
    '{"a": 1, // y los demás\n"b": 1}',
    '{"a": 1, // y los otros\n}',
    '{"a": 1,\n# weitere Felder\n"b": 1}',
    '{"a": 1 // 其余省略\n}',
    '{"a": 1 // other fields unchanged\n}',
    '{"a": 5, // thousand\n"b": 1}',
    '{"a": 1, // "b": 2,\n"c": 3}',
    '{"a": /* minus */ 1}',
    '{"price": 5, // in cents\n"b": 1}',
    '{"price": 5 /* just a guess */}',
    '{"price": 5 /* not the price */}',
  ])
  assertFixed(t, ANY_OBJECT, ['{"adults": 1, // number of adults\n"smallChildren": 2 // small children\n}'], {
    adults: 1,
    smallChildren: 2,
  })
})

t.test('a string that may have a thousands separator is not a number', async (t) => {
  for (const schema of [integer, number]) assertRejected(t, schema, ['"2.000"', '"1.500"', '"-12.000"', '" 250.000"'])
  for (const text of ['0.125', '2.5', '1234.567']) assertFixed(t, number, [`"${text}"`], Number(text))
  const buildParameter = (text) => ({ text: `<function=run_job><parameter=a>${text}</parameter></function>` })
  t.strictSame(getKinds(validateChoice(buildClosedSchema({ a: integer }), buildParameter('2.000'))), ['wrong_type'])
  t.equal(
    validateChoice(buildClosedSchema({ a: number }), buildParameter('3.125')).choice.calls[0].arguments,
    '{"a":3.125}',
  )
})

t.test('lone_item needs a value that is recognisably one item', async (t) => {
  const lists = ['a.md b.md', 'تفاح، خبز', 'りんごとパン', 'a/b', 'a+b', '1-5', '*.md', 'a.md,b.md', 'a@b.io c@d.io']
  const empties = ['none', 'N/A', 'n.a.', 'keine', '无', 'нет', '-', 'all', 0]
  const texts = [...lists, ...empties].map((value) => JSON.stringify(value))
  assertRejected(t, buildArraySchema(string), texts)
  assertRejected(t, buildArraySchema(integer), ['0', '-1', '"0"'])
  assertRejected(t, buildArraySchema(boolean), ['false'])
  assertRejected(t, buildArraySchema(ANY_OBJECT), ['{"error": "nothing found"}'])
  assertRejected(t, buildArraySchema(buildClosedSchema({ a: integer })), ['{"a": 1}\n{"a": 1}'])
  for (const item of ['src/main.ts', '/etc/hosts', 'ana@example.com', 'https://example.com/a?b=1', 'TKT-42'])
    assertFixed(t, buildArraySchema(string), [JSON.stringify(item)], [item])
  assertFixed(t, buildArraySchema({ enum: ['fog'] }), ['"fog"'], ['fog'])
})

t.test('only a top-level null is omitted', async (t) => {
  const filter = buildOpenSchema({ owner: string, state: string }, [])
  const schema = buildClosedSchema({ filter, rows: buildArraySchema(filter), note: string }, [])
  assertRejectedEverywhere(t, schema, [
    '{"filter": {"owner": null}}',
    '{"filter": {"state": "open", "owner": null}}',
    '{"rows": [{"owner": null}]}',
    '{"rows": {"state": "open", "owner": null}}',
    raw`{"filter": "{\"owner\": null}"}`,
  ])
  assertFixed(t, schema, ['{"rows": [], "note": null}', '{"data": {"rows": [], "note": null}}'], { rows: [] })
})

t.test('a value that stays invalid has only the fixes that need no valid result', async (t) => {
  const schema = buildClosedSchema({ a: integer, b: integer })
  for (const [text, expectedText = text, expectedFixes = [], disabledFixes = []] of [
    ['{ "a": 1 }'],
    ['{"a": oops}'],
    ['{"a": "1", "c": true'],
    ['{"a": 1}}'],
    ['{"data": {"a": "1"}}'],
    ['Result:\n{"a": 1}'],
    ['{"a": "1",}', '{"a":1}', ['trailing_comma', 'string_to_number']],
    ['{"data": {"a": 1},}', '{"data":{"a":1}}', ['trailing_comma']],
    ['{"a": "1",}', undefined, [], ['trailing_comma']],
    ['{"a": "1", "b": 2,}', undefined, [], ['trailing_comma']],
    ['{"a": "1", "b": 2,}', undefined, [], ['string_to_number']],
  ] as any[]) {
    const content = validateContent(schema, text, { disabledFixes })
    const calls = validateChoice(schema, { calls: buildCalls(text) }, disabledFixes)
    t.strictSame([content.choice.text, content.fixes], [expectedText, expectedFixes], text)
    t.strictSame([calls.choice.calls[0].arguments, calls.fixes], [expectedText, expectedFixes], text)
    t.ok(content.violations.length > 0 && calls.violations.length > 0)
  }
  t.equal(validateCalls(schema, '').choice.calls[0].arguments, '')
  const calls = [{ kind: 'function', id: '', name: 'RunJob', arguments: '{}', isUnquoted: true }]
  t.equal(validateChoice(ANY_OBJECT, { calls }, ['call_id', 'tool_name', 'arguments_object']).choice.calls, calls)
})

t.test('text is unchanged if its calls need a disabled fix, or need missing_closers and remain invalid', async (t) => {
  const schema = buildClosedSchema({ where: ANY_OBJECT, dry_run: boolean }, ['where'])
  for (const [text, disabledFixes] of [
    [buildMarkup('{"where": {"id": 1, "dry_run": true}')],
    [buildMarkup('{"dry_run": true')],
    [buildMarkup('{"where": {}}'), ['text_call']],
  ] as any[]) {
    const { choice, fixes, violations } = validateChoice(schema, { text }, disabledFixes)
    t.strictSame([choice.text, choice.calls, fixes, violations.length], [text, [], [], 1], text)
  }
})

t.test('above the size limit, valid JSON passes and only a fence is removed', async (t) => {
  const padding = 'x'.repeat(MAX_FIXABLE_LENGTH)
  const json = JSON.stringify({ text: `{"quoted": "${padding}"}`, count: 1 })
  const schema = buildClosedSchema({ text: string, count: integer })
  for (const text of [json, wrapInFence(json)]) {
    const { violations, choice } = validateContent(schema, text)
    t.ok(violations.length === 0 && choice.text === json)
  }
  t.strictSame(getKinds(validateContent(schema, json.replace(':1}', ':"1"}'))), ['wrong_type'])
  t.strictSame(getKinds(validateContent(schema, json.replace(':1}', ':1,}'))), ['too_large'])
  t.strictSame(getKinds(validateContent(schema, json.replace(':1}', ':1,"count":2}'))), ['too_large'])
  for (const text of [buildMarkup(json), `<function=run_job><parameter=text>${padding}</parameter></function>`])
    t.strictSame(getKinds(validateChoice(schema, { text })), ['too_large'])
  const half = `{"text": "${padding.slice(MAX_FIXABLE_LENGTH / 2)}", "count": 1,}`
  t.strictSame(getKinds(validateCalls(schema, half, half)), ['too_large'])
})
