import fc from 'fast-check'
import t from 'tap'
import {
  buildAnyOfSchema,
  buildArraySchema,
  buildClosedSchema,
  buildConditionalSchema,
  buildList,
  buildOpenSchema,
  createSchemaArbitrary,
  discriminatedUnion,
  getViolations,
  integer,
  nullSchema,
  string,
  valueArbitrary,
} from './builders.js'

const assertMessages = (source, value, ...expected) =>
  t.strictSame(
    getViolations(source, value).map(({ kind, path, message }) => `${kind} ${path}: ${message}`),
    expected,
    expected[0],
  )
const assertPropertyMessage = (source, value, expected) =>
  assertMessages(buildOpenSchema({ x: source }), { x: value }, expected)

assertPropertyMessage(
  integer,
  '3 days',
  'wrong_type /x: `x` is the string "3 days". It must be an integer. Write only the number, without quotes or units.',
)
assertPropertyMessage(
  buildArraySchema(string),
  'a, b',
  'wrong_type /x: `x` is the string "a, b". It must be an array in which each item is a string. Write it in square brackets, with commas between the items and no quotes around it.',
)
assertPropertyMessage({ ...string, enum: ['a', 'b'] }, 'c', 'invalid_enum /x: `x` is "c". It must be one of "a", "b".')
assertPropertyMessage(
  { minimum: 1, exclusiveMaximum: 5 },
  9,
  'out_of_range /x: `x` is 9. It must be at least 1 and less than 5.',
)
assertPropertyMessage({ multipleOf: 5 }, 9, 'out_of_range /x: `x` is 9. It must be a multiple of 5.')
assertPropertyMessage(
  { maxLength: 1 },
  'a😀',
  'wrong_length /x: `x` is "a😀", which has 2 characters. It must have at most 1 character.',
)
assertPropertyMessage({ minItems: 2, maxItems: 3 }, [1], 'wrong_length /x: `x` has 1 item. It must have 2 to 3 items.')
assertPropertyMessage(
  { prefixItems: [string], items: false },
  ['a', 'b'],
  'wrong_length /x: `x` has 2 items. It must have at most 1 item.',
)
assertPropertyMessage(
  { format: 'date' },
  'May 4',
  'invalid_format /x: `x` is "May 4". It must be a real date written as YYYY-MM-DD.',
)
assertPropertyMessage(
  { pattern: '^B-\\d+$', description: 'A bay.' },
  '7',
  'pattern_mismatch /x: `x` is "7". It must match the regular expression ^B-\\d+$ (A bay)',
)
assertPropertyMessage(
  { uniqueItems: true },
  [1, 2, 1],
  'duplicate_item /x: `x` has 1 twice, at [0] and [2]. Each item may appear only once, so remove the repeats.',
)
assertPropertyMessage(
  { contains: { const: 'a' } },
  ['b'],
  'schema_mismatch /x: `x` is ["b"]. It must have at least 1 item that is "a".',
)
assertPropertyMessage(
  { not: { required: ['a', 'b'] } },
  { a: 1, b: 2 },
  'schema_mismatch /x: `x` is {"a":1,"b":2}. It must not have "a", "b" together.',
)
assertPropertyMessage(
  { propertyNames: { enum: ['a'] } },
  { b: 1 },
  'unknown_property /x/b: `x.b` has a name that is not allowed. Each property name here must be "a".',
)

assertMessages(
  buildClosedSchema({ harbour: { ...string, description: 'Name of\nthe harbour.' }, days: integer }, ['harbour']),
  { port: 'Troon' },
  'missing_property /harbour: `harbour` is missing. Add the required property "harbour": a string (Name of the harbour).',
  'unknown_property /port: `port` (set to "Troon") is not an allowed property. Remove or rename it. The only properties allowed here are "harbour", "days".',
)
assertMessages(
  { dependentRequired: { a: ['b'] } },
  { a: 1 },
  'missing_property /b: `b` is missing. Add the required property "b" whenever "a" is given.',
)
assertMessages(
  { ...buildOpenSchema({ b: integer }, []), ...buildConditionalSchema({ required: ['a'] }, { required: ['b'] }) },
  { a: 1 },
  'missing_property /b: `b` is missing. Add the required property "b": an integer.',
)

// Unions
assertPropertyMessage(
  buildAnyOfSchema({ ...integer, maximum: 5 }, nullSchema),
  9,
  'out_of_range /x: `x` is 9. It must be at most 5.',
)
assertPropertyMessage(
  buildAnyOfSchema(integer, nullSchema),
  true,
  'wrong_type /x: `x` is true. It must be an integer, or null.',
)
assertPropertyMessage(
  buildAnyOfSchema({ const: 'a' }, { const: 'b' }, nullSchema),
  'c',
  'invalid_enum /x: `x` is "c". It must be one of "a", "b", null.',
)
assertPropertyMessage(
  buildAnyOfSchema(buildClosedSchema({ a: integer }), buildClosedSchema({ b: integer })),
  { b: true },
  'wrong_type /x/b: `x.b` is true. It must be an integer.',
)
assertPropertyMessage(
  buildAnyOfSchema({ required: ['a'] }, { required: ['b'] }),
  {},
  'schema_mismatch /x: `x` is {}. It must be an object with "a", or an object with "b".',
)
assertPropertyMessage(
  { oneOf: [{ required: ['a'] }, { required: ['b'] }] },
  { a: 1, b: 1 },
  'schema_mismatch /x: `x` is {"a":1,"b":1}, which fits several forms at once. It must fit only one of these: an object with "a", or an object with "b".',
)
assertMessages(
  discriminatedUnion,
  { kind: 'square' },
  'missing_property /side: `side` is missing. Add the required property "side": an integer.',
)
assertMessages(
  discriminatedUnion,
  { kind: 'oval' },
  'invalid_enum /kind: `kind` is "oval". It must be one of "circle", "square".',
)
assertMessages(
  discriminatedUnion,
  { side: 1 },
  'missing_property /kind: `kind` is missing. Add the required property "kind": one of "circle", "square".',
)

t.test('a violation that repeats across items is reported once', async (t) => {
  const validateRows = (count) =>
    getViolations(buildOpenSchema({ rows: buildArraySchema(buildOpenSchema({ n: integer })) }), {
      rows: buildList(count, () => ({ n: true })),
    })
  t.strictSame(validateRows(5), [
    {
      kind: 'wrong_type',
      path: '/rows/0/n',
      message: '`rows[0].n` is true. It must be an integer. Do the same for `rows[1].n`, `rows[2].n` and 2 more.',
      pathPattern: '/rows/*/n',
      rule: 'It must be an integer.',
    },
  ])
  t.match(validateRows(5000), [{ message: /at least 997 more/ }])
})

t.test(
  'violation count and message length are bounded, and the response is not quoted in pathPattern and rule',
  async (t) => {
    const buildSecret = (index) => `secret${index}"`.repeat(100)
    const names = Object.fromEntries(buildList(500, (index) => [`name${index}`, string]))
    const response = Object.fromEntries(buildList(5000, (index) => [buildSecret(index), buildSecret(index)]))
    for (const source of [
      buildClosedSchema(names, []),
      { additionalProperties: { enum: Object.keys(names) } },
      { propertyNames: { maxLength: 3 } },
    ]) {
      const violations = getViolations(source, response)
      t.ok(violations.length > 0 && violations.length <= 20)
      t.ok(violations.every(({ message }) => message.length <= 400))
      t.notMatch(violations.map(({ pathPattern, rule }) => pathPattern + rule).join(), /secret/)
    }
  },
)

t.test('every rejection has a specific violation message', async (t) => {
  const hasSpecificMessages = (source, value) =>
    getViolations(source, value).every(
      ({ message, rule }) => rule !== 'It must match the schema.' && !/undefined|\[object/.test(message),
    )
  t.doesNotThrow(() =>
    fc.assert(fc.property(createSchemaArbitrary(), valueArbitrary, hasSpecificMessages), {
      seed: 7,
      numRuns: 2000 * Number(process.env.FUZZ_FACTOR ?? 1),
    }),
  )
})
