import { join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { readCases } from '../../../src/app/eval/cases.js'
import { parseTable } from '../../../src/app/eval/csv.js'
import { createTempDirectory } from '../../support/gateway.js'
import { createTestSuite } from './suites.js'

const readCaseFile = (t, content, name = 'cases.csv') =>
  readCases(join(createTempDirectory(t, { [name]: content }), name))
const getPairs = ({ cases }) => cases.map(({ input, expected }) => [input, expected.value])

const EXPECTED_PAIRS = [
  ['Which café, then;\nand "why"?', 'Crème'],
  ['Which tide?', '007'],
]
const CANONICAL_CSV = 'input,expected\n"Which café, then;\nand ""why""?",Crème\nWhich tide?,007\n'
const replaceSeparator = (separator) => CANONICAL_CSV.replace(/,(?=expected|Crème|007)/g, separator)

t.test('CSV dialects parse to the same cases', async (t) => {
  const filesByFormat = {
    clean: CANONICAL_CSV,
    semicolons: replaceSeparator(';'),
    tabs: replaceSeparator('\t'),
    pipes: replaceSeparator('|'),
    'spaces after commas': replaceSeparator(', '),
    'BOM and CRLF': `\ufeff${CANONICAL_CSV.replaceAll('\n', '\r\n')}`,
    'CR alone': CANONICAL_CSV.replaceAll('\n', '\r'),
    'UTF-16': Buffer.from(`\ufeff${replaceSeparator('\t')}`, 'utf16le'),
    'header case': CANONICAL_CSV.replace('input,expected', ' Input ,EXPECTED'),
    'blank rows': `\n,\n${CANONICAL_CSV.replace('Crème\n', 'Crème\n,\n\n')}\n\n`,
    'title rows': `Harbour cases, "final";\nsep=;\n\n${replaceSeparator(';')}`,
    'empty columns': ',input,expected,\n,"Which café, then;\nand ""why""?",Crème,\n,Which tide?,007,\n',
    'a repeated header': CANONICAL_CSV.replace('Crème\n', 'Crème\ninput,expected\n'),
  }
  for (const [name, content] of Object.entries(filesByFormat))
    t.same(getPairs(readCaseFile(t, content)), EXPECTED_PAIRS, name)
  t.same(getPairs(readCaseFile(t, 'input,expected\nIs a 5" nail "long"?,{"a":1}\n')), [
    ['Is a 5" nail "long"?', '{"a":1}'],
  ])
})

t.test('code in a cell keeps its indent', async (t) => {
  t.same(getPairs(readCaseFile(t, 'input,expected\n"  x = 1\n  y = 2\n"," 3 "\n')), [['  x = 1\n  y = 2', '3']])
})

t.test('non-Latin text parses identically in UTF-8 and UTF-16', async (t) => {
  const row = ['一ऀ∀ "ਊĀ" \ufffd', '上']
  const files = {
    'cases.txt': 'input\texpected\r\n"一ऀ∀ ""ਊĀ"" \ufffd"\t上\r\n',
    'cases.jsonl': JSON.stringify({ input: row[0], expected: row[1] }),
  }
  for (const [name, text] of Object.entries(files))
    for (const encoding of ['utf8', 'utf16le'])
      t.same(
        getPairs(readCaseFile(t, Buffer.from(`\ufeff${text}`, encoding as BufferEncoding), name)),
        [row],
        `${name} in ${encoding}`,
      )
})

t.test('quoted cells round-trip with every separator', async (t) => {
  const cell = fc
    .string({ unit: fc.constantFrom(...'aé ,;\t|"\n'), minLength: 1 })
    .map((text) => text.trim())
    .filter(Boolean)
  const table = fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 4 })
  const isRoundTripped = (rows, separator) => {
    const lines = rows.map((row) => row.map((text) => `"${text.replaceAll('"', '""')}"`).join(separator))
    const text = [`input${separator}expected`, ...lines].join('\n')
    const actual = parseTable('file', text, [['input'], ['expected']]).map(({ cells }) => [...cells.values()])
    return JSON.stringify(actual) === JSON.stringify(rows)
  }
  t.doesNotThrow(() =>
    fc.assert(fc.property(table, fc.constantFrom(...',;\t|'), isRoundTripped), { seed: 1, numRuns: 400 }),
  )
})

t.test('the error for an invalid file names the row and the cause', async (t) => {
  const invalidInputs = [
    ['input,notes\na,b\n', /row 1: the header has no "expected" column. Its columns are \["input","notes"\]/],
    ['Title\n\nquestion;answer\na;b\n', /row 3: the header has no "input" and no "expected" column/],
    ['input,expected\n"a\nb",c\n\nd,\n', /row 4: "expected" is missing or empty/],
    ['input,expected\nWhich, then?,Oban\n', /row 2: the row has more cells than the header/],
    ['input,expected\na,b\n"c,d\ne,f\n', /row 3: a quoted cell has no closing quote/],
    ['input,expected\na,"b\nc,"d"\n', /row 2: a quoted cell has text after its closing quote/],
    ['input,expected\na,"b\nc,5"x7\n', /row 2: a quoted cell has text after its closing quote/],
    ['input,expected,Expected\na,b,c\n', /row 1: two columns are named "expected"/],
    ['id,input,expected\nx,a,b\nx,c,d\n', /row 3: row 2 already has the id "x"/],
    ['input,expected,tools\na,b,[{\n', /row 2: "tools" must be JSON/],
    [Buffer.from('input,expected\na,b\nc,Crème\n', 'latin1'), /line 3: the text is not UTF-8/],
    ['input,expected\n', /contains no records/],
    ['', /contains no records/],
    ['PK\x03\x04', /is a workbook/],
    [
      '{"input":"a","expected":"b"}\n\n{"input":\n',
      /line 3: each line must contain one complete JSON object/,
      'c.jsonl',
    ],
    ['{"messages":["hello"],"expected":"b"}', /line 1: every item of "messages" requires a "role"/, 'c.jsonl'],
    ['{"input":"a","expected":null}', /line 1: "expected" is missing/, 'c.jsonl'],
  ]
  for (const [content, message, name] of invalidInputs as any[]) t.throws(() => readCaseFile(t, content, name), message)
})

t.test('request fields are sent, and other columns are ignored', async (t) => {
  const { cases, ignoredColumns } = readCaseFile(
    t,
    'Input;Expected;Tool Choice;Max Tokens;Notes;Parallel tool calls\na;b;auto;9;c;FALSE\n',
  )
  const requestFields = Object.entries(cases[0].fields).map(([name, field]) => [name, (field as any).value])
  const messages = [{ role: 'user', content: 'a' }]
  t.same(Object.fromEntries(requestFields), {
    messages,
    tool_choice: 'auto',
    max_tokens: 9,
    parallel_tool_calls: false,
  })
  t.same(ignoredColumns, ['notes'])
})

t.test('the key of a case depends on its content, not its position', async (t) => {
  const getKeys = (rows) => readCaseFile(t, `input,expected\n${rows}`).cases.map(({ key }) => key)
  const [a, b, copy] = getKeys('a,1\nb,2\na,1')
  t.same(getKeys('b,2\na,1'), [b, a])
  t.equal(new Set([a, b, copy, ...getKeys('a,2')]).size, 4)
})

t.test('the error for an invalid suite names the line', async (t) => {
  const target = { url: 'http://127.0.0.1:1/v1' }
  const invalidInputs = [
    [{ target, min_passrate: 1 }, /line 7: min_passrate: unknown key. The nearest known key is "min_pass_rate"/],
    [{ target: { ...target, command: 'cat' } }, /target: requires exactly one of `url` and `command`/],
    [{ target, scorer: 'judge' }, /scorer: requires `judge`/],
    [{ target, scorer: 'fuzzy' }, /scorer: must be one of/],
    [{ target, judge: { ...target, rubric: './gone.md' } }, /judge.rubric: cannot read/],
    [{ target, scorer: 'json' }, /cases.jsonl, line 1: "expected" must be JSON/],
    [{ target, scorer: 'tool_calls' }, /line 1: "expected" must be a JSON list of calls/],
    [{ target, request: { tools: [{ type: 'function' }] } }, /line 1: .*a tool without a name/],
  ]
  for (const [settings, message] of invalidInputs as any[])
    await t.rejects(createTestSuite(t, settings, [{ input: 'a', expected: 'b' }]).run(), message)
})
