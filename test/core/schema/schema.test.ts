import { Ajv2020 } from 'ajv/dist/2020.js'
import fc from 'fast-check'
import t from 'tap'
import { compileSchema, type SchemaOptions } from '../../../src/core/schema/schema.js'
import {
  buildAnyOfSchema,
  buildArraySchema,
  buildClosedSchema,
  buildConditionalSchema,
  buildList,
  buildOpenSchema,
  createSchemaArbitrary,
  integer,
  nullSchema,
  string,
  valueArbitrary,
} from './builders.js'

const isValid = (schema, value, text?) => schema.validate(value, text).violations.length === 0

function testSchema(
  name,
  source,
  valid,
  invalid,
  { warningCount = 0, ...options }: SchemaOptions & { warningCount?: number } = {},
) {
  t.test(name, async (t) => {
    const schema = compileSchema(source, options)
    t.equal(schema.warnings.length, warningCount)
    t.strictSame(
      valid.filter((value) => !isValid(schema, value)),
      [],
    )
    t.strictSame(
      invalid.filter((value) => isValid(schema, value)),
      [],
    )
  })
}

const buildDraftSchema = (version, keywords) => ({
  $schema: `http://json-schema.org/draft-0${version}/schema#`,
  ...keywords,
})

testSchema(
  'draft 4 bounds',
  buildDraftSchema(4, { minimum: 1, exclusiveMinimum: true, maximum: 3, exclusiveMaximum: false }),
  [2, 3],
  [1, 4],
)
testSchema('a tuple of draft 7', { items: [string], additionalItems: false }, [['a']], [[1], ['a', 'b']])
testSchema(
  'a keyword from a later draft',
  buildDraftSchema(7, { prefixItems: [string], items: integer }),
  [['a', 1]],
  [[1], ['a', 'b']],
)
testSchema('sibling keywords of $ref apply', { $ref: '#/$defs/n', maximum: 2, $defs: { n: integer } }, [2], [3, 'a'])
testSchema(
  'sibling keywords of $ref are ignored in draft 7',
  buildDraftSchema(7, { $ref: '#/definitions/n', maximum: 2, definitions: { n: integer } }),
  [3],
  ['a'],
)
testSchema(
  'ids and anchors',
  {
    $id: 'https://a.test/x',
    items: { $ref: 'y#n' },
    $defs: { y: { $id: 'y', $defs: { n: { $anchor: 'n', ...integer } } } },
  },
  [[1]],
  [['a']],
)
testSchema('escaped pointers', { $ref: '#/$defs/a~1b%5Bc%5D', $defs: { 'a/b[c]': integer } }, [1], ['a'])
testSchema(
  'dynamic references',
  { $dynamicAnchor: 'node', ...buildArraySchema({ $dynamicRef: '#node' }) },
  [[[], [[]]]],
  [[[1]]],
)
testSchema(
  'nullable',
  buildOpenSchema({ a: { nullable: true, enum: ['x'] }, b: { nullable: true, allOf: [integer] } }, []),
  [{ a: null, b: null }],
  [{ a: 'y' }, { b: 'x' }],
)
testSchema(
  'type names of Python and Gemini',
  { type: 'dict', properties: { a: { type: 'STRING', enum: null } } },
  [{ a: 'x' }],
  [{ a: 1 }, []],
)
testSchema(
  'required on the property',
  { properties: { a: { required: true }, b: { required: false } } },
  [{ a: 1 }],
  [{ b: 1 }],
)
testSchema('decimal multiples', { multipleOf: 0.01 }, [0.07, 19.99, 1e21, 0], [0.071, 1e-9])
testSchema('$async', { $async: true, ...integer }, [1], ['a'])
testSchema(
  'unevaluated properties',
  {
    allOf: [buildOpenSchema({ a: integer })],
    ...buildAnyOfSchema(buildOpenSchema({ b: integer }), true),
    unevaluatedProperties: false,
  },
  [{ a: 1, b: 2 }],
  [
    { a: 1, b: 'x' },
    { a: 1, c: 1 },
  ],
)
testSchema(
  'unevaluated items',
  { allOf: [{ prefixItems: [integer] }], contains: string, unevaluatedItems: false },
  [[1, 'a']],
  [[1, 'a', 2]],
)

for (const name of ['__proto__', 'constructor', 'toString']) {
  const buildObject = (value) => Object.fromEntries([[name, value]])
  testSchema(`required ${name}`, buildClosedSchema(buildObject(integer)), [buildObject(1)], [{}, buildObject('a')])
  testSchema(`optional ${name}`, buildOpenSchema(buildObject(integer), []), [{}], [buildObject('a')])
  testSchema(`forbidden ${name}`, buildClosedSchema({}), [{}], [buildObject(1)])
}

const map = { type: 'object', properties: {}, additionalProperties: false }
testSchema('open maps', buildClosedSchema({ env: map }), [{ env: { A: 1 } }], [{ env: {}, b: 1 }, { env: 1 }], {
  openMaps: true,
})
testSchema('closed maps', buildClosedSchema({ env: map }), [{ env: {} }], [{ env: { A: 1 } }])
testSchema('a tool without arguments stays closed', { $ref: '#/$defs/m', $defs: { m: map } }, [{}], [{ a: 1 }], {
  openMaps: true,
})

for (const [pattern, valid, invalid] of [
  ['^(?P<x>[ab])(?P=x)\\Z', 'aa', 'aaZ'],
  ['(?i)\\Aab$', 'AB', 'xab'],
  ['^a++\\_\\-(?>b)(?#note)$', 'aa_-b', 'a_b'],
  ['^[\\w-.\\:]{,2}}$', '-:}', 'abc}'],
  ['^[[:alpha:]]\\pL\\x{41}\\p{Greek}$', 'aéAα', '1éAα'],
  ['(?x)^a b # note\n c$', 'abc', 'a b c'],
  ['^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$', '-1.50', '+'],
  ['^(?=.*\\d)(?!.*x)(\\w+)+$', `${'a'.repeat(50)}1`, `${'a'.repeat(50)}1x`],
]) {
  testSchema(`pattern ${JSON.stringify(pattern)}`, { pattern }, [valid], [invalid])
}

for (const [format, valid, invalid] of [
  ['date', ['2028-02-29'], ['2027-02-29', '04/05/2027']],
  ['time', ['06:00:00', '06:00:00+02:00'], ['6 am', '25:00:00']],
  ['date-time', ['2027-05-04T06:00:00', '2027-05-04T06:00:00.5Z'], ['2027-05-04']],
  ['duration', ['P3D', '-PT1.5S'], ['3 days']],
  ['email', ['a@example.com'], ['a']],
  ['uri', ['https://example.com/a?b', `data:image/png;base64,${'A'.repeat(9e6)}`], ['example.com']],
  ['iri', ['https://example.com/é'], ['é']],
  ['uuid', ['123e4567-e89b-12d3-a456-426614174000'], ['123']],
  ['regex', ['(?P<a>b)'], ['(', '[a']],
  ['colour', ['anything'], []],
]) {
  testSchema(`format ${format}`, { format }, valid, invalid)
}

const remoteReference = { $ref: 'https://example.test/schema.json' }
const ONE_WARNING = { warningCount: 1 }
testSchema(
  'other keywords apply despite a remote reference',
  buildClosedSchema({ a: remoteReference, b: integer }),
  [{ a: 1, b: 1 }],
  [{ b: 1 }, { a: 1, b: 'x' }],
  ONE_WARNING,
)
testSchema(
  'other keywords apply despite an invalid pattern',
  { pattern: '(', maxLength: 1 },
  ['a'],
  ['ab'],
  ONE_WARNING,
)
testSchema(
  'other keywords apply despite malformed keywords',
  { type: 'text', required: 'a', minimum: 1 },
  [1, {}],
  [0],
  {
    warningCount: 2,
  },
)
testSchema(
  'an invalid patternProperties key allows additional properties',
  { ...buildClosedSchema({ a: integer }), patternProperties: { '(': string } },
  [{ a: 1, x: 'y' }],
  [{ a: 'x' }],
  ONE_WARNING,
)
testSchema(
  'a skipped subschema may evaluate any property',
  { allOf: [remoteReference], unevaluatedProperties: false },
  [{ a: 1 }],
  [],
  ONE_WARNING,
)
testSchema(
  'with a skipped if, a value fails only if then and else both reject it',
  buildConditionalSchema(remoteReference, integer, buildAnyOfSchema(integer, nullSchema)),
  [1, null],
  ['a'],
  ONE_WARNING,
)
testSchema('a reference cycle', { $ref: '#', ...string }, ['a'], [1], ONE_WARNING)
testSchema('a schema that is not an object', 'object', [1], [], ONE_WARNING)

t.test('a warning is ASCII and includes the pointer', async (t) => {
  t.strictSame(compileSchema(buildOpenSchema({ 'é\n': { $ref: '#/$defs/gone' } })).warnings, [
    'Skipped $ref at #/properties/??: its target is not in this schema, and remote references are not fetched.',
  ])
})

t.test('64-bit integers are compared by their digits', async (t) => {
  for (const [text, valid, invalid, hasSchemaText] of [
    ['{"maximum":9223372036854775807}', '9223372036854775807', '9223372036854775808'],
    ['{"exclusiveMaximum":9223372036854775808}', '9223372036854775807', '9223372036854775808'],
    ['{"minimum":-9223372036854775808}', '-9223372036854775808', '-9223372036854775809'],
    ['{"maximum":1e18}', '1000000000000000000', '1000000000000000001'],
    ['{"multipleOf":2}', '9007199254740994', '9007199254740993'],
    ['{"uniqueItems":true}', '[7340918265501827463,7340918265501827464]', '[7340918265501827463,7340918265501827463]'],
    ['{"enum":[7340918265501827463]}', '7340918265501827463', '7340918265501827464', true],
    ['{"maximum":7340918265501827463}', '7340918265501827463', '7340918265501827464', true],
  ] as any[]) {
    const schema = compileSchema(JSON.parse(text), hasSchemaText ? { text } : {})
    t.ok(isValid(schema, JSON.parse(valid), valid), `${text} accepts ${valid}`)
    t.notOk(isValid(schema, JSON.parse(invalid), invalid), `${text} rejects ${invalid}`)
    t.ok(isValid(compileSchema(JSON.parse(text)), JSON.parse(valid), valid), 'a rounded schema fails no valid value')
  }
})

t.test('schemas are cached by content and options', async (t) => {
  t.equal(compileSchema(buildArraySchema(string)), compileSchema(buildArraySchema(string)))
  t.not(compileSchema(buildArraySchema(string)), compileSchema(buildArraySchema(string), { openMaps: true }))
})

const values = fc.array(valueArbitrary, { minLength: 24, maxLength: 24 })
const buildRunOptions = (numRuns) => ({ seed: 7, numRuns: numRuns * Number(process.env.FUZZ_FACTOR ?? 1) })

t.test('the evaluator agrees with ajv', async (t) => {
  const isSameResult = (source, samples) => {
    const ajv = new Ajv2020({ strict: false, meta: false, validateSchema: false, allErrors: true })
    const reference = ajv.compile(source)
    const schema = compileSchema(source)
    return samples.every((value) => isValid(schema, value, JSON.stringify(value)) === reference(value))
  }
  const examples: [unknown, unknown[]][] = [
    [{ maximum: 5 }, [2 ** 53 + 2, 5]],
    [{ required: [''] }, [{}, { '': 1 }]],
  ]
  t.doesNotThrow(() =>
    fc.assert(fc.property(createSchemaArbitrary(), values, isSameResult), { ...buildRunOptions(200), examples }),
  )
})

t.test('a schema gives the same result on its first and its thousandth use', async (t) => {
  for (const [source, text, expectedKind] of [
    [{ maximum: 5 }, '9007199254740993', 'out_of_range'],
    [{ required: [''] }, '{}', 'missing_property'],
  ] as any[]) {
    const kinds = buildList(1000, () => compileSchema(source).validate(JSON.parse(text), text).violations[0]?.kind)
    t.strictSame([...new Set(kinds)], [expectedKind])
  }
})

t.test('skipping a subschema never fails a value that the complete schema allows', async (t) => {
  const acceptsValidValues = (source, target, samples) => {
    const completeSchema = compileSchema({ allOf: [source], $defs: { target } })
    const partialSchema = compileSchema({ allOf: [source] })
    return samples.every((value) => !isValid(completeSchema, value) || isValid(partialSchema, value))
  }
  const reference = { weight: 4, arbitrary: fc.constant({ $ref: '#/$defs/target' }) }
  t.doesNotThrow(() =>
    fc.assert(
      fc.property(createSchemaArbitrary(reference), createSchemaArbitrary(), values, acceptsValidValues),
      buildRunOptions(120),
    ),
  )
})

t.test('no keyword value causes an exception', async (t) => {
  const keyword = fc.constantFrom(
    ...`type enum const minimum exclusiveMinimum multipleOf pattern format items prefixItems contains minContains required
    properties patternProperties additionalProperties unevaluatedItems unevaluatedProperties dependencies allOf anyOf oneOf
    not if then $ref $dynamicRef $id $anchor nullable`.split(/\s+/),
  )
  const { keywordValue } = fc.letrec((tie) => ({
    keywordValue: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(valueArbitrary, fc.constantFrom('#', '#/not', '#%', 'http://[', -1)),
      fc.dictionary(keyword, tie('keywordValue'), { maxKeys: 5 }),
      fc.array(tie('keywordValue'), { maxLength: 2 }),
    ),
  }))
  const hasBoundedViolations = (source, samples) =>
    samples.every((value) => compileSchema(source).validate(value).violations.length <= 20)
  t.doesNotThrow(() =>
    fc.assert(
      fc.property(fc.dictionary(keyword, keywordValue, { maxKeys: 5 }), values, hasBoundedViolations),
      buildRunOptions(200),
    ),
  )
})
