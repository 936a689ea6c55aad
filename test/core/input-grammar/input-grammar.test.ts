import fc from 'fast-check'
import t from 'tap'
import { matchGrammar } from '../../../src/core/input-grammar/input-grammar.js'
import { APPLY_PATCH_GRAMMAR, buildPatch } from './apply-patch.js'

const getStatus = (definition, text, syntax = 'lark') => matchGrammar({ syntax, definition }, text).status

t.test('apply_patch', async (t) => {
  const update = '*** Update File: a.py\n*** Move to: b.py\n@@ def f():\n-x\r\n+é😀\u2028\n \n@@\n+\n*** End of File\n'
  const patch = buildPatch(`${update}*** Delete File: c\n*** Add File: d\n+*** End Patch\n`)
  t.same(matchGrammar(APPLY_PATCH_GRAMMAR, patch), { status: 'valid' })
  t.same(matchGrammar(APPLY_PATCH_GRAMMAR, patch.trimEnd()), { status: 'valid' })
  t.match(matchGrammar(APPLY_PATCH_GRAMMAR, patch.slice(0, -3)), { status: 'invalid', index: patch.length - 3 })

  const body = `*** Add File: a\n${'+const total = computeTotal(items, options)\n'.repeat(25_000)}`
  t.same(matchGrammar(APPLY_PATCH_GRAMMAR, buildPatch(body)), { status: 'valid' }, 'over 1 MB within the step limit')
  const invalid = buildPatch(`${body}no prefix\n`)
  t.match(matchGrammar(APPLY_PATCH_GRAMMAR, invalid), { status: 'invalid', index: invalid.indexOf('no prefix') })
})

t.test('Lark syntax', async (t) => {
  for (const [definition, valid, invalid] of [
    ['start: start "+" INT | INT\n%import common.INT', '1+22+3', '1++2'],
    ['?start: "(" start ")" start\n  // empty\n  |', '(()())()', '(()'],
    ['start: a a "x"\na: "y"?', 'x', 'yyyx'],
    ['start: "select"i NAME\nNAME.2: ("a".."c")+\n%import common (WS, LF)\n%ignore WS', ' SeLect  ab ', 'select a b'],
    ['start: "a"~2..3 ["b"] "c"{2} "d"{,1} "e"{1,}', 'aaccee', 'aaaacce'],
    ['start: N "\\x41\\n#" /a\\/b/i # note\n%import common.NUMBER -> N', '1.5e3A\n#A/B', '1.5eA\n#a/b'],
  ]) {
    t.equal(getStatus(definition, valid), 'valid', definition)
    t.equal(getStatus(definition, invalid), 'invalid', definition)
  }
})

t.test('a regular expression matches the whole input, as the native engine does', async (t) => {
  const { pattern } = fc.letrec<{ pattern: string }>((tie) => ({
    pattern: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('a', 'b', '.', '[^a]', ''),
      fc.tuple(tie('pattern'), fc.constantFrom('', '|'), tie('pattern')).map((parts) => `(${parts.join('')})`),
      fc
        .tuple(tie('pattern'), fc.constantFrom('*', '+', '?', '{2}', '{1,3}'))
        .map(([item, count]) => `(${item})${count}`),
    ),
  }))
  const input = fc.string({ unit: fc.constantFrom('a', 'b', '\n'), maxLength: 6 })
  const isConsistent = (source, text) =>
    (getStatus(source, text, 'regex') === 'valid') === new RegExp(`^(?:${source})$`).test(text)
  t.doesNotThrow(() => fc.assert(fc.property(pattern, input, isConsistent), { seed: 1, numRuns: 2000 }))
  t.equal(getStatus(String.raw`^(?P<word>\w+) \d$`, 'café ٣', 'regex'), 'valid')
  t.equal(getStatus('(a+)+b', 'a'.repeat(50_000), 'regex'), 'invalid')
})

t.test('limits and unsupported syntax', async (t) => {
  for (const definition of [
    '',
    'start: missing',
    'start: "a',
    'start: %json {}',
    'start[lazy]: "a"',
    'start: /(?=a)a/',
    'start: /(/',
    'start: "a"~999999999',
    `start: ${'('.repeat(20_000)}`,
  ])
    t.equal(getStatus(definition, 'a'), 'unsupported', definition.slice(0, 30))
  t.equal(getStatus('start: start start | "a"', 'a'.repeat(2000)), 'step_limit')
})
