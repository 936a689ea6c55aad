import fc from 'fast-check'
import t from 'tap'
import { coerceValue } from '../../../../src/core/fix/coercion/coerce-value.js'
import { parseLiteral } from '../../../../src/core/fix/extract-json.js'
import { serializeLosslessJson } from '../../../../src/core/json/lossless.js'
import { compileSchema } from '../../../../src/core/schema/schema.js'
import {
  boolean,
  buildAnyOfSchema,
  buildArraySchema,
  buildClosedSchema,
  buildConditionalSchema,
  buildList,
  buildOpenSchema,
  createSchemaArbitrary,
  discriminatedUnion,
  integer,
  nullSchema,
  number,
  string,
  valueArbitrary,
} from '../../schema/builders.js'

const wrapperKeys = ['answer', 'arguments', 'dishes', 'properties', 'schema', 'a', 'title', 'error']

function coerce(schemaSource, text, options?) {
  const { value, fixes } = coerceValue(parseLiteral(text), compileSchema(schemaSource), { wrapperKeys, ...options })
  return [serializeLosslessJson(value), ...fixes.toSorted()]
}
const assertCoerced = (schemaSource, text, ...expected) =>
  t.strictSame(coerce(schemaSource, text), expected, `${text} becomes ${expected[0]}`)
const assertUnchanged = (schemaSource, ...texts) => {
  for (const text of texts) t.strictSame(coerce(schemaSource, text), [text], `${text} is unchanged`)
}

// Types
assertCoerced(integer, '"7340918265501827463"', '7340918265501827463', 'string_to_number')
assertCoerced(integer, '"5.0"', '5.0', 'string_to_number')
assertCoerced({ ...integer, maximum: 9 }, '"500"', '500', 'string_to_number')
assertCoerced({ enum: [1, 2] }, '"2"', '2', 'string_to_number')
assertUnchanged(
  integer,
  '"007"',
  '"3.5"',
  '3.5',
  '"1,000"',
  '"5 days"',
  '""',
  '"0x10"',
  '"1e999"',
  'true',
  'null',
  '[5]',
)
assertCoerced(string, '1.10', '"1.10"', 'number_to_string')
assertUnchanged(string, 'true', 'null', '["a"]', '{"a":1}')
assertCoerced(boolean, '"False"', 'false', 'string_to_boolean')
assertUnchanged(boolean, '"yes"', '1', '"1"')
assertCoerced(buildArraySchema(integer), '"[1, \'2\']"', '[1,2]', 'json_in_string', 'string_to_number')
assertCoerced(buildClosedSchema({ a: boolean }), '"{\'a\': True}"', '{"a":true}', 'json_in_string')
assertCoerced(buildAnyOfSchema(integer, nullSchema), '"None"', 'null', 'json_in_string')
assertUnchanged({ ...string, maxLength: 3 }, '"\\"abc\\""')

// Lone items
assertCoerced(buildArraySchema(string), '"README.md"', '["README.md"]', 'lone_item')
assertCoerced(buildArraySchema(integer), '"5"', '[5]', 'lone_item', 'string_to_number')
assertCoerced(buildArraySchema({ enum: ['a, b'] }), '"a, b"', '["a, b"]', 'lone_item')
assertCoerced(buildArraySchema(buildOpenSchema({ a: integer })), '{"a":1}', '[{"a":1}]', 'lone_item')
assertUnchanged(buildArraySchema(string), '"a, b"', '"a\\nb"', '"[1, 2"', '"1 2]"', '""', '"None"', 'null')
assertUnchanged(buildArraySchema(buildAnyOfSchema(string, nullSchema)), 'null')
assertUnchanged(buildArraySchema(buildArraySchema(integer)), '[1,2]')
assertUnchanged(
  buildOpenSchema({ x: buildArraySchema(buildOpenSchema({ a: integer }, [])) }),
  '{"x":{}}',
  '{"x":{"other":[{"a":1}]}}',
  '{"x":{"0":{"a":1}}}',
)

// Nulls
assertCoerced(buildOpenSchema({ a: integer, b: string }, ['a']), '{"a":1,"b":null}', '{"a":1}', 'optional_null')
assertUnchanged(
  buildClosedSchema({ a: integer, b: false }, ['a']),
  '{"a":null}',
  '{"a":1,"b":null}',
  '{"a":1,"c":null}',
)
assertUnchanged({ allOf: [buildOpenSchema({ a: integer }, []), { required: ['a'] }] }, '{"a":null}')
assertUnchanged({ additionalProperties: integer }, '{"a":null}')
assertUnchanged(buildOpenSchema({ a: integer }, []), '{"a":"null"}')

// Names
const booking = { court_number: integer, slot_minutes: integer }
assertCoerced(
  buildClosedSchema(booking),
  '{"slotMinutes":"5","CourtNumber":2}',
  '{"slot_minutes":5,"court_number":2}',
  'key_name',
  'string_to_number',
)
assertCoerced(
  buildOpenSchema(booking, ['court_number']),
  '{"courtNumber":2,"slotMinutes":5}',
  '{"court_number":2,"slot_minutes":5}',
  'key_name',
)
assertCoerced(
  { allOf: [buildOpenSchema({ a_b: integer }), buildOpenSchema({ c: string })] },
  '{"aB":1,"c":2}',
  '{"a_b":1,"c":"2"}',
  'key_name',
  'number_to_string',
)
assertCoerced(
  buildClosedSchema({ a: integer }),
  '{"a":"1","extra":2,"__proto__":3}',
  '{"a":1,"extra":2,"__proto__":3}',
  'string_to_number',
)
assertUnchanged(
  buildClosedSchema(booking, []),
  '{"courtNumber":1,"CourtNumber":1}',
  '{"court_number":1,"courtNumber":2}',
  '{"court":1}',
)
assertUnchanged(buildOpenSchema(booking, []), '{"courtNumber":1}')
assertCoerced({ enum: ['in_progress', 'done'] }, '"In Progress"', '"in_progress"', 'enum_value')
assertUnchanged({ enum: ['mW', 'MW', '1'] }, '"mw"', '"-1"')
assertUnchanged({ enum: ['none', null] }, '"None"')

// Unions and conditions
assertCoerced(
  discriminatedUnion,
  '{"Kind":"Square","side":"4","label":null}',
  '{"kind":"square","side":4}',
  'enum_value',
  'key_name',
  'optional_null',
  'string_to_number',
)
assertCoerced(
  discriminatedUnion,
  '{"kind":"circle","radius":"40"}',
  '{"kind":"circle","radius":40}',
  'string_to_number',
)
assertCoerced(buildAnyOfSchema(integer, buildArraySchema(integer)), '"5"', '5', 'string_to_number')
assertCoerced(
  buildArraySchema(buildAnyOfSchema(buildClosedSchema({ a: integer }), nullSchema)),
  '[null,{"a":"1"}]',
  '[null,{"a":1}]',
  'string_to_number',
)
assertUnchanged(buildAnyOfSchema(integer, buildArraySchema({ enum: ['5'] })), '"5"')
const untagged = buildOpenSchema({ kind: { const: 'a' }, n: integer }, ['n'])
assertUnchanged(
  buildAnyOfSchema(untagged, buildOpenSchema({ kind: { const: 'b' }, n: integer })),
  '{"Kind":"b","n":"1"}',
)
assertUnchanged(buildAnyOfSchema({ ...integer, minimum: 10 }, string), '5')
assertUnchanged(buildAnyOfSchema({ ...string, format: 'date' }, integer), '"2024"')
assertUnchanged(
  buildAnyOfSchema(buildClosedSchema({ a: integer, b: integer }), buildClosedSchema({ a: string, b: string })),
  '{"a":1,"b":"2"}',
)
assertCoerced(
  {
    ...buildOpenSchema({ kind: { enum: ['number', 'string'] } }),
    ...buildConditionalSchema(buildOpenSchema({ kind: { const: 'number' } }), buildOpenSchema({ v: number })),
  },
  '{"kind":"Number","v":"1"}',
  '{"kind":"number","v":1}',
  'enum_value',
  'string_to_number',
)

// Wrappers
const dish = buildOpenSchema({ title: string, serves: integer }, ['title'])
assertCoerced(
  dish,
  '{"answer":{"title":"Soup","serves":"2"}}',
  '{"title":"Soup","serves":2}',
  'string_to_number',
  'wrapper_key',
)
assertCoerced(dish, '{"properties":{"title":"Soup"}}', '{"title":"Soup"}', 'wrapper_key')
assertCoerced(dish, '{"arguments":"{\\"title\\":\\"Soup\\"}"}', '{"title":"Soup"}', 'json_in_string', 'wrapper_key')
assertCoerced(buildArraySchema(dish), '{"dishes":[{"title":"Soup"}]}', '[{"title":"Soup"}]', 'wrapper_key')
assertUnchanged(
  dish,
  '{"properties":{"title":{"type":"string"}}}',
  '{"schema":{"title":"Dish","type":"object","properties":{}}}',
)
assertUnchanged(dish, '{"a":{"title":"Soup"},"b":1}', '{"a":{"b":{"title":"Soup"}}}', '{"title":{"title":"Soup"}}')
assertUnchanged(buildClosedSchema({ title: string }, []), '{"error":{}}')

t.test('values from untyped markup are converted to the schema type without a reported fix', async (t) => {
  for (const [schemaSource, rawValue, ...expected] of [
    [integer, ' 40\n', '{"x":40}'],
    [string, '0031', '{"x":"0031"}'],
    [string, 'None', '{"x":"None"}'],
    [{}, 'null', '{"x":"null"}'],
    [buildAnyOfSchema(string, integer), '5', '{"x":"5"}'],
    [boolean, 'True', '{"x":true}'],
    [buildArraySchema(string), "['fog', 'pier']", '{"x":["fog","pier"]}'],
    [buildArraySchema(integer), '5', '{"x":[5]}', 'lone_item'],
    [buildAnyOfSchema(string, nullSchema), 'None', '{"x":null}'],
    [{ enum: ['None', null] }, 'None', '{"x":"None"}'],
    [integer, 'null', '{}', 'optional_null'],
    [integer, '2031-05-09', '{"x":"2031-05-09"}'],
  ]) {
    t.strictSame(
      coerce(buildOpenSchema({ x: schemaSource }, []), JSON.stringify({ x: rawValue }), {
        untypedKeys: new Set(['x']),
      }),
      expected,
    )
  }
})

t.test('recursive unions and long arrays are coerced, and exponential unions are left unchanged', async (t) => {
  const tree = buildAnyOfSchema(
    integer,
    buildOpenSchema({ a: { $ref: '#' }, b: {} }, ['a']),
    buildOpenSchema({ a: { $ref: '#' }, c: {} }, ['a']),
  )
  const buildNestedJson = (leaf) => '{"a":'.repeat(60) + leaf + '}'.repeat(60)
  t.strictSame(coerce(tree, buildNestedJson('"5"')), [buildNestedJson(5), 'string_to_number'])
  const tagged = buildArraySchema({
    oneOf: buildList(50, (index) => buildOpenSchema({ k: { const: index }, n: integer })),
  })
  const buildRowsJson = (n) => JSON.stringify(buildList(2000, (index) => ({ k: index % 50, n })))
  t.equal(coerce(tagged, buildRowsJson('5'))[0], buildRowsJson(5))
  const $defs = [
    ...buildList(40, (index) => buildAnyOfSchema(...buildList(2, () => ({ $ref: `#/$defs/${index + 1}` })))),
    integer,
  ]
  t.strictSame(coerce({ $ref: '#/$defs/0', $defs }, '"x"'), ['"x"'])
})

const buildRunOptions = (numRuns) => ({ seed: 7, numRuns: numRuns * Number(process.env.FUZZ_FACTOR ?? 1) })

/** The scalars in order, as text, including those in JSON strings. Nulls are skipped: a fix may omit them. */
function listScalars(value) {
  if (typeof value === 'string' && /^[[{]/.test(value)) return listScalars(JSON.parse(value))
  if (typeof value === 'object') return Object.values(value ?? {}).flatMap(listScalars)
  return [String(value).toLowerCase().replace(/[ _]/, '')]
}

t.test('coercion is idempotent, preserves scalars and leaves valid values unchanged', async (t) => {
  let fixedCount = 0
  const satisfiesInvariants = (schemaSource, value) => {
    const schema = compileSchema(schemaSource)
    const text = JSON.stringify(value)
    const input = parseLiteral(text)
    const firstResult = coerceValue(input, schema)
    const output = serializeLosslessJson(firstResult.value)
    if (firstResult.fixes.length > 0) fixedCount++
    const secondResult = coerceValue(firstResult.value, schema)
    return [
      serializeLosslessJson(input) === text,
      (output === text) === (firstResult.fixes.length === 0),
      schema.validate(value).violations.length > 0 || firstResult.value === input,
      secondResult.value === firstResult.value && secondResult.fixes.length === 0,
      String(listScalars(JSON.parse(output))) === String(listScalars(value)),
    ].every(Boolean)
  }
  const values = fc.array(valueArbitrary, { minLength: 20, maxLength: 20 })
  t.doesNotThrow(() =>
    fc.assert(
      fc.property(createSchemaArbitrary(), values, (schemaSource, samples) =>
        samples.every((value) => satisfiesInvariants(schemaSource, value)),
      ),
      buildRunOptions(600),
    ),
  )
  t.ok(fixedCount > 100, `${fixedCount} values were fixed`)
})

t.test('type and name variants are coerced to the expected value', async (t) => {
  const createSampleArbitrary = (schema, expected, variant) =>
    fc.constantFrom(expected, variant).map((rawValue) => ({ schema, expected, rawValue }))
  const { typed } = fc.letrec((tie) => ({
    typed: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(
        fc.integer().chain((n) => createSampleArbitrary(buildAnyOfSchema(integer, nullSchema), n, String(n))),
        fc.integer().chain((n) => createSampleArbitrary(string, String(n), n)),
        fc.boolean().chain((flag) => createSampleArbitrary(boolean, flag, String(flag))),
        fc.string().chain((text) => createSampleArbitrary(string, text, text)),
        createSampleArbitrary({ enum: ['in_stock', 'sold'] }, 'in_stock', 'In Stock'),
      ),
      fc.tuple(tie('typed'), fc.boolean()).map(([{ schema, expected, rawValue }, isQuoted]: any) => ({
        schema: buildArraySchema(schema),
        expected: [expected, expected],
        rawValue: isQuoted ? JSON.stringify([rawValue, expected]) : [rawValue, expected],
      })),
      fc
        .tuple(tie('typed'), fc.constantFrom('first_one', 'firstOne'))
        .map(([{ schema, expected, rawValue }, key]: any) => ({
          schema: { allOf: [buildClosedSchema({ first_one: schema, note: string }, ['first_one'])] },
          expected: { first_one: expected },
          rawValue: { [key]: rawValue },
        })),
    ),
  }))
  const roundTrips = ({ schema, expected, rawValue }) =>
    coerce(schema, JSON.stringify(rawValue))[0] === JSON.stringify(expected)
  t.doesNotThrow(() => fc.assert(fc.property(typed, roundTrips), buildRunOptions(1000)))
})
