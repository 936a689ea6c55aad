import fc from 'fast-check'
import t from 'tap'
import { encodeJson, encodeJsonLine, RawJson } from '../../../src/core/json/raw.js'
import { MAX_NESTING_DEPTH } from '../../../src/core/json/scanner.js'
import { internValue } from '../../../src/core/json/value-cache.js'

const runOptions = { seed: 7, numRuns: 4000 }
const tryParse = (parse) => {
  try {
    return { value: parse() }
  } catch (error) {
    return { error: error.name }
  }
}

/** Decodes objects and arrays with the scanner only. */
function decodeWithScanner(raw) {
  const members = Object.entries(raw.fields)
  if (raw.isObject) return Object.fromEntries(members.map(([key, value]) => [key, decodeWithScanner(value)]))
  return raw.isArray ? raw.items.map(decodeWithScanner) : raw.value
}

function matchesJsonParse(bytes) {
  const expected = tryParse(() => JSON.stringify(JSON.parse(bytes.toString())))
  const accepted = tryParse(() => new RawJson(bytes).fields)
  return expected.error
    ? accepted.error === 'SyntaxError'
    : JSON.stringify(decodeWithScanner(new RawJson(bytes))) === expected.value
}

t.test('the scanner agrees with JSON.parse', async (t) => {
  const key = fc.constantFrom('"a"', '"\\u0061"', '"__proto__"', '"é"', '"\\""', '""', '"1"', '"z\\\\"', '"\\\\"')
  const space = fc.constantFrom('', ' ', '\n', '\t\r')
  const member = fc
    .tuple(key, space, fc.json({ maxDepth: 2 }))
    .map(([key, whitespace, value]) => `${whitespace}${key}${whitespace}:${whitespace}${value}${whitespace}`)
  const objects = fc.array(member, { maxLength: 6 }).map((members) => `{${members.join(',')}}`)
  t.doesNotThrow(
    () =>
      fc.assert(
        fc.property(objects, (text) => matchesJsonParse(Buffer.from(text))),
        runOptions,
      ),
    'on repeated and escaped keys',
  )

  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[],:0.e-u '))))
  const applyEdits = (text, edits) => {
    const bytes = [...Buffer.from(text)]
    for (const [index, kind, byte] of edits)
      bytes.splice(index % (bytes.length + 1), kind && 1, ...(kind === 2 ? [] : [byte]))
    return Buffer.from(bytes)
  }
  const property = fc.property(fc.oneof(objects, fc.json()), fc.array(edit, { maxLength: 3 }), (text, edits) =>
    matchesJsonParse(applyEdits(text, edits)),
  )
  t.doesNotThrow(() => fc.assert(property, runOptions), 'on damaged bytes')

  const tools = JSON.stringify([{ name: 'book', description: 'é"\n'.repeat(80) }])
  const number = '1'.repeat(300)
  const [, , cachedValue] = [tools, number, tools, number].map((text) => internValue(Buffer.from(text)))
  t.equal(
    RawJson.fromText(`{"a": 1, "tools": ${tools}}`).fields.tools.bytes,
    cachedValue,
    'a repeated value is a cache hit',
  )
  const bodies = fc.constantFrom(`{"tools":${tools},"n":${number}5}`, `{"a":[${tools}],"b":{"c":${tools}}}`)
  const bodiesWithCachedValue = fc.property(bodies, fc.array(edit, { maxLength: 2 }), (text, edits) =>
    matchesJsonParse(applyEdits(text, edits)),
  )
  t.doesNotThrow(() => fc.assert(bodiesWithCachedValue, runOptions), 'on bytes in and around a recognised value')
})

t.test('nesting has a limit', async (t) => {
  const buildNestedArray = (depth) => RawJson.fromText('['.repeat(depth) + ']'.repeat(depth))
  t.equal(buildNestedArray(MAX_NESTING_DEPTH).items.length, 1)
  t.throws(() => buildNestedArray(200_000).items, /nested more than 1000 levels/)
})

t.test('an edit preserves the bytes of unchanged members', async (t) => {
  const longValue = `"${'é'.repeat(5000)}"`
  const { fields } = RawJson.fromText(
    `{"seed": 9007199254740993, "a": {"x":\n1.0}, "gone": 1, "long": ${longValue}, "__proto__": 2}`,
  )
  const edited = { ...fields, gone: undefined, added: [fields.seed, 'two'] }
  t.equal(
    encodeJson(edited).toString(),
    `{"seed":9007199254740993,"a":{"x":\n1.0},"long":${longValue},"__proto__":2,"added":[9007199254740993,"two"]}`,
  )
  t.equal(encodeJsonLine({ a: fields.a, text: 'x\ny' }), '{"a":{"x":1.0},"text":"x\\ny"}')
})

t.test('selected items are encoded in order, whether or not they are adjacent in the source', async (t) => {
  const property = fc.property(fc.array(fc.jsonValue({ maxDepth: 1 })), fc.array(fc.nat(5)), (values, indexes) => {
    const text = JSON.stringify(values, null, 1)
    const selectItems = (items) => [...indexes.map((index) => items[index] ?? 'own'), ...items]
    const itemTexts = encodeJson(
      selectItems(RawJson.fromText(text).items.map((item) => (item.value === null ? null : item))),
    )
    return JSON.stringify(JSON.parse(itemTexts as any)) === JSON.stringify(selectItems(JSON.parse(text)))
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 1000 }))
})
