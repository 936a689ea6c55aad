import t from 'tap'
import { compileSchema } from '../../../src/core/schema/schema.js'
import { buildList, getViolationKinds, integer } from './builders.js'

// Without its limit, each case in this file would run for minutes or overflow the stack.
const BACKTRACKING_TEXT = `${'a'.repeat(60)}!`

t.test('backtracking patterns are validated within the step limit', async (t) => {
  for (const pattern of ['^(a+)+$', '^(?=a)(a+)+$', '^(?=(a|aa)+$).*', `^${'a?'.repeat(60)}${'a'.repeat(60)}$`]) {
    t.strictSame(getViolationKinds({ pattern }, BACKTRACKING_TEXT), ['pattern_mismatch'], pattern)
    t.strictSame(getViolationKinds({ pattern }, 'a'.repeat(120)), [], pattern)
  }
})

t.test('references that double at each level are validated within the step limit', async (t) => {
  for (const keyword of ['anyOf', 'allOf', 'oneOf']) {
    const $defs = [
      ...buildList(40, (index) => ({ [keyword]: buildList(2, () => ({ $ref: `#/$defs/${index + 1}` })) })),
      integer,
    ]
    t.strictSame(getViolationKinds({ $ref: '#/$defs/0', $defs }, 'x'), ['wrong_type'], keyword)
  }
})

t.test('long enums and long unique arrays are validated within the step limit', async (t) => {
  const names = buildList(50_000, (index) => `name${index}`)
  t.strictSame(getViolationKinds({ items: { enum: names } }, [...names, 'other']), ['invalid_enum'])
  const rows = buildList(50_000, (index) => ({ a: index, b: 0 }))
  t.strictSame(getViolationKinds({ uniqueItems: true }, [...rows, { b: 0, a: 7 }]), ['duplicate_item'])
})

t.test('a value that exceeds the step limit is unverifiable', async (t) => {
  const wideSchema = { items: { anyOf: buildList(5000, (index) => ({ const: index })) } }
  t.strictSame(
    getViolationKinds(
      wideSchema,
      buildList(5000, () => 4999),
    ),
    ['unverifiable'],
  )
})

t.test('values beyond the depth limit are rejected', async (t) => {
  const buildNestedArray = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth))
  t.strictSame(getViolationKinds({ items: { $ref: '#' } }, buildNestedArray(256)), [])
  t.strictSame(getViolationKinds({ items: { $ref: '#' } }, buildNestedArray(50_000)), ['too_deep'])
  t.strictSame(getViolationKinds(integer, buildNestedArray(50_000)), ['wrong_type'])
})

t.test('oversized schemas are skipped with a warning', async (t) => {
  t.match(compileSchema({ description: 'x'.repeat(2_000_000) }).warnings, [/over 2000000 characters/])
  t.match(compileSchema(JSON.parse(`${'{"not":'.repeat(50_000)}{}${'}'.repeat(50_000)}`)).warnings, [/^Skipped/])
  const wideSchema = { prefixItems: buildList(30_000, () => ({ ...integer })) }
  t.match(compileSchema(wideSchema).warnings, [/limit of 20000/])
  t.strictSame(getViolationKinds(wideSchema, ['x']), ['wrong_type'])
})
