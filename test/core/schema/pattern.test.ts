import fc from 'fast-check'
import t from 'tap'
import { matchProgram } from '../../../src/core/schema/regexp-matcher.js'
import { compileProgram } from '../../../src/core/schema/regexp-program.js'
import { compileSchema } from '../../../src/core/schema/schema.js'
import { buildList, getViolationKinds } from './builders.js'

/** The inner lookahead rules out RE2, and a mismatch takes exponential time. */
const EXPONENTIAL = '^a(?=(a+)+$)'
const UNDECIDABLE_TEXT = `${'a'.repeat(60)}!`

/** Tries each code point boundary, as the specification does. V8's own search also starts inside surrogate pairs. */
function testNatively({ source, flags }, text) {
  const sticky = new RegExp(source, `${flags}y`)
  const characters = [...text]
  return buildList(characters.length + 1, (count) => characters.slice(0, count).join('').length).some((index) => {
    sticky.lastIndex = index
    return sticky.test(text)
  })
}

t.test('the step-counted matcher agrees with the native engine', async (t) => {
  const quantifier = fc.constantFrom(
    '',
    '',
    '',
    '*',
    '+',
    '?',
    '*?',
    '+?',
    '??',
    '{2}',
    '{0,2}',
    '{1,2}?',
    '{2,}',
    '{0}',
  )
  const atom = fc.constantFrom('a', 'a', 'b', 'A', '.', '[ab]', '[^a]', '\\w', '\\p{Lu}', '😀', '\\u{e9}', '\\1', '\\2')
  const { disjunction } = fc.letrec((tie) => {
    const wrapInGroup = (...openers) =>
      fc.tuple(fc.constantFrom(...openers), tie('disjunction')).map(([opener, body]) => `${opener}${body})`)
    const addQuantifier = (arbitrary) => fc.tuple(arbitrary, quantifier).map((parts) => parts.join(''))
    const term = fc.oneof(
      { maxDepth: 3, depthIdentifier: 'term' },
      { weight: 4, arbitrary: addQuantifier(atom) },
      { weight: 1, arbitrary: fc.constantFrom('^', '$', '\\b', '\\B') },
      { weight: 3, arbitrary: addQuantifier(wrapInGroup('(', '(', '(?:')) },
      { weight: 2, arbitrary: wrapInGroup('(?=', '(?!', '(?<=', '(?<!') },
    )
    const alternative = fc.array(term, { maxLength: 3 }).map((terms) => terms.join(''))
    return { disjunction: fc.array(alternative, { minLength: 1, maxLength: 2 }).map((list) => list.join('|')) }
  })
  const text = fc.string({
    unit: fc.constantFrom('a', 'a', 'a', 'b', 'A', '\n', 'é', 'É', '😀', '\ud83d'),
    maxLength: 5,
  })
  const property = fc.property(
    fc.tuple(disjunction, disjunction, fc.boolean()),
    fc.constantFrom('u', 'u', 'iu', 'msu'),
    fc.array(text, { minLength: 12, maxLength: 12 }),
    ([first, second, isAnchored], flags, texts) => {
      const source = `(${first})(${second})`
      const regExp = new RegExp(isAnchored ? `^${source}$` : source, flags)
      const program = compileProgram(regExp)
      return texts.every((text) => {
        const { isMatch } = matchProgram(program, text, false, 1e6)
        return isMatch === undefined || isMatch === testNatively(regExp, text)
      })
    },
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 1500 * Number(process.env.FUZZ_FACTOR ?? 1) }))
})

t.test('common patterns validate long strings and many strings', async (t) => {
  const decimal = String.raw`^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$`
  const password = String.raw`^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[^\w])(?!.*(.)\1\1).{8,}$`
  const email = String.raw`^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`
  for (const [pattern, buildText, invalidText] of [
    [decimal, (count) => `-${'1234'.repeat(count)}.5`, '+.'],
    [password, (count) => `aB3!${'wxyz'.repeat(count)}`, 'aB3!wwwx'],
    [email, (count) => `${'ana.'.repeat(count)}b@example.com`, 'a..b@example.com'],
    [String.raw`^(['"])(?:(?!\1).)*\1$`, (count) => `"${"it's".repeat(count)}"`, `"a'`],
    [String.raw`(?<!\s)\.$`, (count) => `${'港 ab'.repeat(count)}.`, 'a .'],
    ['^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$', (count) => 'QUJD'.repeat(count), 'QUJ'],
  ] as any[]) {
    t.strictSame(getViolationKinds({ pattern }, buildText(100_000)), [], pattern)
    t.strictSame(getViolationKinds({ items: { pattern } }, Array(10_000).fill(buildText(8))), [], pattern)
    t.strictSame(getViolationKinds({ pattern }, invalidText), ['pattern_mismatch'], pattern)
  }
})

t.test('a string that reaches the step limit is unverifiable, under any keyword', async (t) => {
  const patternSchema = { pattern: EXPONENTIAL }
  const object = { [UNDECIDABLE_TEXT]: 1 }
  for (const [source, value] of [
    [patternSchema, UNDECIDABLE_TEXT],
    [{ not: patternSchema }, UNDECIDABLE_TEXT],
    [{ oneOf: [patternSchema, true] }, UNDECIDABLE_TEXT],
    [{ if: patternSchema, else: false }, UNDECIDABLE_TEXT],
    [{ items: patternSchema }, buildList(2000, (index) => UNDECIDABLE_TEXT + index)],
    [{ propertyNames: patternSchema }, object],
    [{ patternProperties: { [EXPONENTIAL]: true }, additionalProperties: false }, object],
    [{ not: { allOf: [{ patternProperties: { [EXPONENTIAL]: true } }], unevaluatedProperties: false } }, object],
  ])
    t.strictSame(getViolationKinds(source, value), ['unverifiable'], JSON.stringify(source))
  t.match(compileSchema(patternSchema).validate(UNDECIDABLE_TEXT).violations[0].message, EXPONENTIAL)
  t.strictSame(
    getViolationKinds({ anyOf: [patternSchema, { type: 'string' }] }, UNDECIDABLE_TEXT),
    [],
    'another branch passes',
  )
  t.strictSame(
    getViolationKinds({ items: patternSchema }, [UNDECIDABLE_TEXT, 'b']),
    ['pattern_mismatch'],
    'later strings are validated',
  )
})

t.test('a result depends on neither the clock nor earlier validations', async (t) => {
  const source = { pattern: '^a(?=(?:(a+)+$|a+!))' }
  const checkLengths = () => [10, 16, 40].map((length) => getViolationKinds(source, `${'a'.repeat(length)}!`))
  const expected = [[], [], ['unverifiable']]
  t.strictSame(checkLengths(), expected)
  let now = 0
  t.capture(performance, 'now', () => (now += 60_000))
  t.strictSame(checkLengths(), expected)
})
