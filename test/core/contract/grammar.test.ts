import { Ajv } from 'ajv'
import fc from 'fast-check'
import t from 'tap'
import { CommandAllowlist } from '../../../src/core/contract/command-allowlist.js'
import { Contract } from '../../../src/core/contract/contract.js'
import { buildCallsSchema, buildContentSchema } from '../../../src/core/contract/grammar.js'
import { encodeJsonLine } from '../../../src/core/json/raw.js'
import { compileSchema } from '../../../src/core/schema/schema.js'

const CONSTRAINTS = { tools: [], toolChoice: 'auto' as const, allowsParallel: true }
const isAccepted = (schema, value) =>
  new Ajv({ strict: false, meta: false, validateSchema: false }).validate(schema, value)

function buildGrammar({ format, schema, allow = ['say', 'go'], inputs = {}, namePattern, inputPattern }: any) {
  const compiled = new Map(Object.entries(inputs).map(([name, input]) => [name, compileSchema(input)]))
  const rules = {
    schema: schema && compileSchema(schema),
    commands: new CommandAllowlist(allow, compiled, namePattern, inputPattern),
  }
  const grammar = buildContentSchema(
    new Contract({ ...CONSTRAINTS, format: format && compileSchema(format) }, rules),
    Boolean(format),
  )
  return grammar && JSON.parse(encodeJsonLine(grammar))
}

function assertGrammar(t, settings, valid, invalid) {
  const grammar = buildGrammar(settings)
  t.same(
    [...valid, ...invalid].filter((value) => isAccepted(grammar, value)),
    valid,
  )
  t.notMatch(JSON.stringify(grammar), /\$ref|allOf/)
}

const TEXT = { type: 'object', required: ['text'], properties: { text: { type: 'string' } } }

t.test('each command name is paired with its input schema at any path', async (t) => {
  const say = { name: 'say', input: { text: 'Hail.' } }
  const steps = { namePattern: '/steps/*/name', inputPattern: '/steps/*/input', inputs: { say: TEXT } }
  assertGrammar(
    t,
    steps,
    [{ steps: [say, { name: 'go' }], note: 1 }, { steps: [{ name: 'go', input: 3 }] }],
    [{}, { steps: [{ name: 'say' }] }, { steps: [{ name: 'fly' }] }, { steps: [{ ...say, input: { text: 1 } }] }],
  )
  const flat = { namePattern: '/step/name', inputPattern: '/step', inputs: { say: TEXT } }
  assertGrammar(t, flat, [{ step: { name: 'say', text: 'Hail.' } }], [{ step: { name: 'say' } }])
  const separate = { namePattern: '/names/*', inputPattern: '/inputs/*', inputs: { say: TEXT } }
  assertGrammar(t, separate, [{ names: ['say'], inputs: [{ text: 'Hail.' }] }], [{ names: ['fly'] }])
  t.equal(buildGrammar({ namePattern: '/0/name' }), undefined, 'a number may be an index or a key')
})

t.test('each $ref is inlined relative to its own schema', async (t) => {
  const schema = {
    properties: { command: { $ref: '#/$defs/Part', description: 'What to do.' } },
    $defs: { Part: { type: 'object', required: ['why'] } },
  }
  const inputs = { say: { $ref: '#/$defs/Part', $defs: { Part: TEXT } } }
  const command = { why: 1, name: 'say', input: { text: 'Hail.' } }
  assertGrammar(
    t,
    { schema, inputs, namePattern: '/command/name', inputPattern: '/command/input' },
    [{ command }],
    [{ why: undefined }, { name: 'fly' }, { input: { why: 1 } }].map((change) => ({
      command: { ...command, ...change },
    })),
  )
})

t.test('a schema that cannot be inlined is sent unchanged', async (t) => {
  const tree = { type: 'object', properties: { name: { type: 'string' }, next: { $ref: '#' } } }
  t.same(buildGrammar({ schema: tree, namePattern: '/name' }), tree)
  const buildDoublingEntry = (_, index) => [
    index,
    { anyOf: [{ $ref: `#/$defs/${index + 1}` }, { $ref: `#/$defs/${index + 1}` }] },
  ]
  const exponential = {
    $ref: '#/$defs/0',
    $defs: { ...Object.fromEntries(Array.from({ length: 30 }, buildDoublingEntry)), 30: {} },
  }
  t.same(buildGrammar({ schema: exponential, namePattern: '/name' }), exponential)
  t.equal(
    buildGrammar({ format: exponential, namePattern: '/name' }),
    undefined,
    'the request already contains the schema',
  )
  t.same(
    buildGrammar({ format: { type: 'object' }, schema: tree }),
    tree,
    'the route schema is stricter than json_object',
  )
})

t.test('unions that exceed the size budget are omitted from the grammar', async (t) => {
  const buildList = (buildItem) => Array.from({ length: 300 }, (_, index) => buildItem(`n${index}`))
  const buildObjectSchema = (key) => ({
    type: 'object',
    properties: { [key]: { type: 'string', description: 'A field.' } },
  })
  const buildUnion = () => ({ anyOf: buildList(buildObjectSchema) })
  t.equal(buildGrammar({ format: buildUnion(), schema: { ...buildUnion(), title: 'Other' } }), undefined)

  const commands = {
    allow: buildList(String),
    inputs: Object.fromEntries(buildList((name) => [name, buildObjectSchema(name)])),
  }
  const schema = { type: 'object', properties: Object.fromEntries(buildList((name) => [name, TEXT])) }
  const { properties } = buildGrammar({ ...commands, schema, namePattern: '/name', inputPattern: '/input' })
  t.same(properties.name.enum, commands.allow, 'command names are still constrained')

  const parameters = {
    properties: Object.fromEntries(buildList((key) => [key, { $ref: '#/$defs/T' }])),
    $defs: { T: TEXT },
  }
  const tools = buildList((name) => ({ kind: 'function' as const, name, parameters }))
  t.equal(buildCallsSchema(tools, new Contract({ ...CONSTRAINTS, tools }).toolRegistry), undefined)
})

t.test("merging narrows the request's schema, and preserves its root type and open objects", async (t) => {
  const wrapSchema = (value) => ({ type: 'object', properties: { value } })
  const mergeSchemas = (requestSchema, routeSchema) =>
    buildGrammar({ format: wrapSchema(requestSchema), schema: wrapSchema(routeSchema) }).properties.value
  t.same(mergeSchemas({ minimum: -9, maximum: 5, maxLength: 500 }, { minimum: 1, maximum: 7, maxLength: 10 }), {
    minimum: 1,
    maximum: 5,
    maxLength: 10,
  })
  t.same(mergeSchemas({ minimum: 0 }, { minimum: -5, exclusiveMinimum: true }), { minimum: 0 })
  t.equal(mergeSchemas({ type: 'object' }, { properties: { id: { type: 'string' } } }).additionalProperties, true)

  const flat = buildGrammar({
    format: wrapSchema(TEXT),
    namePattern: '/name',
    inputPattern: '/value',
    inputs: { say: TEXT },
  })
  t.same([flat.type, flat.anyOf, flat.properties.name.enum], ['object', undefined, ['say', 'go']])
})

t.test('a decoder that generates only declared properties can generate every valid response', async (t) => {
  t.equal(buildGrammar({ namePattern: '/name' }).additionalProperties, true)
  t.equal(buildGrammar({ schema: { type: 'object' }, namePattern: '/name' }).additionalProperties, true)
  const { properties, additionalProperties } = buildGrammar({ schema: { type: 'object', required: ['text'] } })
  t.same([properties.text.type.length, additionalProperties], [6, true])

  const schema = { type: 'object', properties: { why: { type: 'string' }, name: { type: 'string' } } }
  t.same(Object.keys(buildGrammar({ schema, namePattern: '/name', inputPattern: '/input' }).properties), [
    'why',
    'name',
    'input',
  ])
})

t.test('an object parameter with no declared properties accepts any key', async (t) => {
  const parameters = { type: 'object', properties: { tags: { type: 'object', additionalProperties: false } } }
  const tools = [{ kind: 'function' as const, name: 'tag', parameters }]
  const grammar = buildCallsSchema(tools, new Contract({ ...CONSTRAINTS, tools }).toolRegistry)
  t.ok(isAccepted(JSON.parse(encodeJsonLine(grammar)), [{ name: 'tag', arguments: { tags: { colour: 'red' } } }]))
})

t.test("a merged schema accepts what both schemas accept, and nothing that the request's schema rejects", async (t) => {
  const key = fc.constantFrom('a', 'b')
  const scalar = fc.constantFrom(0, 1, 1.5, 'a', null)
  const type = fc.constantFrom('object', 'array', 'integer', 'number', 'string', ['object', 'null'])
  const { schema, value } = fc.letrec((tie) => {
    const part = fc.oneof({ maxDepth: 2 }, fc.oneof(fc.boolean(), fc.record({ type })), tie('schema'))
    const keywords = {
      type,
      const: scalar,
      enum: fc.uniqueArray(scalar, { minLength: 1 }),
      minimum: fc.nat(2),
      maximum: fc.nat(2),
      required: fc.uniqueArray(key),
      properties: fc.dictionary(key, part, { noNullPrototype: true }),
      patternProperties: fc.record({ '^a': part }),
      additionalProperties: part,
      items: part,
      anyOf: fc.array(part, { minLength: 1, maxLength: 2 }),
      not: part,
    }
    const entry = fc.oneof(...Object.entries(keywords).map(([name, item]) => fc.tuple(fc.constant(name), item)))
    return {
      schema: fc.array(entry, { maxLength: 3 }).map(Object.fromEntries),
      value: fc.oneof(
        { maxDepth: 2 },
        scalar,
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(key, tie('value')),
      ),
    }
  })
  const isValid = (source, item) => !compileSchema(source).validate(JSON.parse(JSON.stringify(item))).violations.length
  const property = fc.property(schema, schema, fc.array(value, { minLength: 20 }), (format, route, values) => {
    const merged = buildGrammar({ format, schema: route }) ?? format
    return values.every((item) =>
      isValid(merged, item) ? isValid(format, item) : !isValid(format, item) || !isValid(route, item),
    )
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 9, numRuns: 3000 }))
})
