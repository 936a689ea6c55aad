import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { extractJsonValue } from '../../../src/core/fix/extract-json.js'
import { JsonStreamMonitor } from '../../../src/core/fix/json-stream-monitor.js'
import type { Flattened } from '../../support/types.js'
import { arbitraryFragmentText, chunkSizes, SEEDED_RUN, splitIntoChunks, strings, values } from './samples.js'

function monitorChunks(chunks, path = ['command', 'name']) {
  const reportedStrings = []
  const monitor = new JsonStreamMonitor(path, (value) => reportedStrings.push(value))
  for (const chunk of chunks) monitor.push(chunk)
  return { reportedStrings, isUnbounded: monitor.isUnbounded }
}
const COMMAND = '{"name": "no", "command": {"input": {"name": "no"}, "name": "R\\u006fss"'

t.test('a string is reported after the delimiter that follows it', async (t) => {
  for (const prefix of ['', ' \n', '```json\n', '```', '<think>{"command": {"name": "no"}}</think>\n```json']) {
    t.strictSame(monitorChunks([...`${prefix}${COMMAND} ,`]).reportedStrings, ['Ross'], prefix)
  }
  t.strictSame(monitorChunks([...'[{"do": "a"}, 1, {"do": "b"}]'], ['*', 'do']).reportedStrings, ['a', 'b'])
  t.strictSame(monitorChunks(['["a", "b", "c"]'], ['1']).reportedStrings, ['b'])
})

t.test('no string is reported if a fix might parse the text differently', async (t) => {
  for (const text of [
    COMMAND,
    `${COMMAND} the "Thane"}}`,
    `Perhaps ${COMMAND}}}`,
    `<think>${COMMAND}}}`,
    `\`\`\`bash\n${COMMAND}}}`,
    '{"command": {"name": "a\\_b"}}',
    `{'a': 1, ${COMMAND.slice(1)}}}`,
  ]) {
    t.strictSame(monitorChunks([...text]).reportedStrings, [], text)
  }
})

t.test('unbounded whitespace is detected only outside strings and before the value is complete', async (t) => {
  const isUnboundedAfter = (text, whitespaceCount = 2000) =>
    monitorChunks(splitIntoChunks(text + ' \n'.repeat(whitespaceCount / 2), [7])).isUnbounded
  for (const text of ['', '{', '{"a": 1', '```json\n{"a": "x",', '[']) t.ok(isUnboundedAfter(text), text)
  for (const text of ['{"a": "x', '{"a": "\\"', '{"a": 1}', 'Hello', '<think>', '12'])
    t.notOk(isUnboundedAfter(text), text)
  t.notOk(isUnboundedAfter('{', 1998))
})

t.test('in valid JSON every string at the path is reported, under any chunking', async (t) => {
  const property = fc.property(fc.array(strings), values, chunkSizes, (names, other, sizes) => {
    const text = JSON.stringify({ other, steps: names.map((name) => ({ other, name })) }, null, 1)
    assert.deepEqual(monitorChunks(splitIntoChunks(text, sizes), ['steps', '*', 'name']).reportedStrings, names)
  })
  t.doesNotThrow(() => fc.assert(property, SEEDED_RUN))
})

t.test('each reported string equals the one that extractJsonValue returns, if it succeeds', async (t) => {
  let comparisonCount = 0
  const suffixes = arbitraryFragmentText(
    ['"', '}', '}', ',', ' ', '\n', 'x', '"b": 1', '"a": "z"', '\n</think>\n', '{"a": "z"}', '```', '//', ']'],
    6,
  )
  const property = fc.property(
    fc.constantFrom('', '```json\n', '<think></think>', 'So '),
    suffixes,
    chunkSizes,
    (prefix, suffix, sizes) => {
      const text = `${prefix}{"a": "y"${suffix}`
      const result = extractJsonValue(text, { isComplete: true })
      for (const name of result.ok ? monitorChunks(splitIntoChunks(text, sizes), ['a']).reportedStrings : []) {
        assert.equal(((result as Flattened<typeof result>).value as Map<string, unknown>).get('a'), name)
        comparisonCount++
      }
    },
  )
  t.doesNotThrow(() => fc.assert(property, { ...SEEDED_RUN, numRuns: 5000 }))
  t.ok(comparisonCount > 100)
})
