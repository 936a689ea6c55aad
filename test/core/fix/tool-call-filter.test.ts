import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { extractToolCalls } from '../../../src/core/fix/extract-tool-calls.js'
import { ToolCallFilter } from '../../../src/core/fix/tool-call-filter.js'
import type { Flattened } from '../../support/types.js'
import {
  arbitraryFragmentText,
  CALL_ONLY_FORMATS,
  chunkSizes,
  SEEDED_RUN,
  splitIntoChunks,
  TYPED_FORMATS,
  toolLookup,
  UNTYPED_FORMATS,
} from './samples.js'

function filterChunks(chunks) {
  const filter = new ToolCallFilter(toolLookup)
  return chunks.map((chunk) => filter.push(chunk)).join('')
}

t.test('plain text is forwarded up to its last character', async (t) => {
  for (const text of [
    'Hello',
    '\n\nping is a tool, and a < b [sic].',
    '```python\nimport os',
    '```python\nprint(1',
    '```bash\nping',
    '```json\n{"name": "pond-sensor", "v',
    '{"apples": 3',
    '[{"name": "Ada", "age": 3',
    '[1, 2',
    '[link](h',
    'Use `<tool_call>` or `[TOOL_CALLS]',
    'The <tool_call> tag o',
    '<think>\n<tool_call>{"name": "ping"',
    'For example:\n<tool_call>{"name": "ping"',
  ]) {
    t.equal(filterChunks([...text]), text, text)
  }
})

t.test('markup is withheld from its first character', async (t) => {
  for (const [family, formatCall] of Object.entries({ ...TYPED_FORMATS, ...UNTYPED_FORMATS })) {
    t.equal(filterChunks([...`One moment.\n${formatCall('ping', { host: 'a' })}\nDone.`]), 'One moment.\n', family)
  }
  t.equal(
    filterChunks([...'<|tool_call_begin|>ping <|tool_call_argument_begin|>{}']),
    '',
    'a space before the next token',
  )
  for (const [family, formatCall] of Object.entries(CALL_ONLY_FORMATS))
    t.equal(filterChunks([...`\n ${formatCall('ping', { host: 'a' })}`]), '', family)
})

t.test('markup that needs confirmation is also withheld', async (t) => {
  for (const prefix of ['我不会执行', 'Ich sehe nach, ob ', 'Please confirm:\n', 'The "a key.\n', 'Steps:\n- '])
    for (const [family, formatCall] of Object.entries({ ...TYPED_FORMATS, ...UNTYPED_FORMATS }))
      if (family !== 'Phi functools' || prefix.endsWith('\n'))
        t.equal(
          filterChunks([...`${prefix}${formatCall('ping', { host: 'a' })}\nDone.`]),
          prefix,
          `${prefix} ${family}`,
        )
})

const CALLS = Object.values({ ...TYPED_FORMATS, ...UNTYPED_FORMATS, ...CALL_ONLY_FORMATS }).map((formatCall) =>
  formatCall('ping', { host: 'a' }),
)
const FRAGMENTS = [
  ...[
    'Sure.',
    'Let me check.\n',
    'I will not run:',
    '<tool_response>',
    '\nObservation: ',
    'See',
    'For example:',
    'pi',
    'f',
    ' ',
    '    ',
    '\n',
    '\n\n',
    '"',
    '“',
    '”',
    '`',
    '```',
    '```json\n',
    '~~~',
    '> ',
    '- ',
    '<',
    '[',
    '{',
  ],
  ...[
    '<think>',
    '</think>',
    '\n</think>\n',
    '<code>',
    '</code>',
    '<tool_call>',
    '</tool_call>',
    'word '.repeat(60),
    ' '.repeat(600),
  ],
]
const responses = fc
  .array(
    fc.oneof(
      arbitraryFragmentText(FRAGMENTS, 4),
      fc.constantFrom(...CALLS),
      fc.tuple(fc.constantFrom(...CALLS), fc.nat(60)).map(([call, end]) => call.slice(0, end)),
    ),
    { maxLength: 4 },
  )
  .map((parts) => parts.join(''))

t.test('under any chunking, the filter forwards only text that extractToolCalls preserves', async (t) => {
  const countByKind = { calls: 0, malformed: 0, unconfirmed: 0, text: 0 }
  const property = fc.property(responses, chunkSizes, (text, sizes) => {
    const forwardedText = filterChunks(splitIntoChunks(text, sizes))
    const result = extractToolCalls(text, toolLookup, { isComplete: true })
    countByKind[result.kind]++
    assert.equal(forwardedText, filterChunks([text]))
    assert.ok(text.startsWith(forwardedText))
    if (result.kind === 'calls') assert.ok(result.text.startsWith(forwardedText))
    if (result.kind === 'text') return
    assert.equal(
      (
        extractToolCalls(forwardedText, toolLookup, { isComplete: true }) as Flattened<
          ReturnType<typeof extractToolCalls>
        >
      ).calls,
      undefined,
    )
    assert.ok(forwardedText.length < text.length)
  })
  t.doesNotThrow(() => fc.assert(property, { ...SEEDED_RUN, numRuns: 5000 }))
  t.ok(Math.min(...Object.values(countByKind)) > 300, 'every result kind occurred')
})

t.test('a line that starts with unreadable markup is withheld', async (t) => {
  t.equal(filterChunks([...'Starting.\n</parameter>\n</function>']), 'Starting.\n')
  t.equal(filterChunks([...'<tool_call>Starting the check.<function=ping></function>']), '')
})
