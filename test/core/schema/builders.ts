import fc from 'fast-check'
import { compileSchema } from '../../../src/core/schema/schema.js'

export const getViolations = (source, value) => compileSchema(source).validate(value).violations
export const getViolationKinds = (source, value) => getViolations(source, value).map(({ kind }) => kind)

export const [string, integer, number, boolean, nullSchema] = ['string', 'integer', 'number', 'boolean', 'null'].map(
  (type) => ({ type }),
)
export const buildArraySchema = (items) => ({ type: 'array', items })
export const buildAnyOfSchema = (...branches) => ({ anyOf: branches })
export const buildOpenSchema = (properties, required = Object.keys(properties)) => ({
  type: 'object',
  properties,
  required,
})
export const buildClosedSchema = (properties, required?) => ({
  ...buildOpenSchema(properties, required),
  additionalProperties: false,
})
export const buildList = (count, buildItem) => Array.from({ length: count }, (_, index) => buildItem(index))

/** A discriminated union in the form that pydantic generates. */
export const discriminatedUnion = {
  oneOf: [{ $ref: '#/$defs/Circle' }, { $ref: '#/$defs/Square' }],
  discriminator: { propertyName: 'kind' },
  $defs: {
    Circle: buildClosedSchema({ kind: { const: 'circle' }, radius: { type: 'number', maximum: 9 } }),
    Square: buildClosedSchema({ kind: { const: 'square' }, side: integer, label: string }, ['kind', 'side']),
  },
}

// Few names and values, so that random schemas and random values often match.
const key = fc.constantFrom('a', 'b', 'A', 'a_b', 'aB')
const leaf = fc.constantFrom(null, true, 0, 1, 2.5, 7, '', 'a', 'A', 'a b', '7', '2.5', 'true', '[1]', '{"a":7}', '😀')
const createRecordArbitrary = (values) => fc.dictionary(key, values, { maxKeys: 3, noNullPrototype: true })
const smallCount = fc.nat(3)

export const valueArbitrary = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, leaf, fc.array(tie('value'), { maxLength: 3 }), createRecordArbitrary(tie('value'))),
})).value

/** Random schemas of draft 2020-12. `extraLeaves` are additional leaf schemas. */
export const createSchemaArbitrary = (...extraLeaves) =>
  fc.letrec((tie) => {
    const schema = tie('schema')
    const list = fc.array(schema, { minLength: 1, maxLength: 3 })
    const createOptionalFields = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true })
    const type = fc.constantFrom('string', 'integer', 'number', 'boolean', 'null', 'array', 'object')
    const keys = fc.uniqueArray(key, { maxLength: 2 })
    const discriminatedBranch = fc
      .tuple(leaf, schema, keys)
      .map(([kind, b, required]) => buildOpenSchema({ a: { const: kind }, b }, required))
    const leaves = fc.oneof(
      fc.record({ type }),
      fc.record({ type: fc.uniqueArray(type, { minLength: 1, maxLength: 3 }) }),
      fc.record({ enum: fc.uniqueArray(leaf, { minLength: 1, maxLength: 3 }) }),
      createOptionalFields({
        minimum: smallCount,
        exclusiveMaximum: smallCount,
        maxLength: smallCount,
        pattern: fc.constant('^a'),
      }),
      fc.boolean(),
      ...extraLeaves,
    )
    return {
      schema: fc.oneof(
        { maxDepth: 3, withCrossShrink: true },
        leaves,
        fc
          .tuple(createRecordArbitrary(schema), keys, fc.boolean())
          .map(([fields, required, isClosed]) => (isClosed ? buildClosedSchema : buildOpenSchema)(fields, required)),
        schema.map(buildArraySchema),
        createOptionalFields({
          properties: createRecordArbitrary(schema),
          additionalProperties: schema,
          propertyNames: schema,
          maxProperties: smallCount,
        }),
        createOptionalFields({
          dependentRequired: createRecordArbitrary(keys),
          dependentSchemas: createRecordArbitrary(schema),
          patternProperties: createOptionalFields({ '^a': schema }),
        }),
        createOptionalFields({ prefixItems: list, items: schema, minItems: smallCount, uniqueItems: fc.boolean() }),
        fc.record({ contains: schema, maxContains: fc.integer({ min: 1, max: 2 }) }),
        fc.record({ anyOf: list }),
        fc.record({ oneOf: list }),
        fc.record({ oneOf: fc.array(discriminatedBranch, { minLength: 2, maxLength: 4 }) }),
        fc.record({ allOf: list }),
        fc.record({ not: schema }),
        fc
          .tuple(schema, schema, schema)
          .map(([ifSchema, thenSchema, elseSchema]) => buildConditionalSchema(ifSchema, thenSchema, elseSchema)),
      ),
    }
  }).schema

export const buildConditionalSchema = (ifSchema, thenSchema, elseSchema: any = true) =>
  Object.fromEntries([
    ['if', ifSchema],
    ['then', thenSchema],
    ['else', elseSchema],
  ])
