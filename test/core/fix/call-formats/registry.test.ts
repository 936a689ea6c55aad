import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import t from 'tap'
import { extractToolCalls } from '../../../../src/core/fix/extract-tool-calls.js'
import { ToolCallFilter } from '../../../../src/core/fix/tool-call-filter.js'
import { toolLookup } from '../samples.js'

// Each fixture is the call ping(host="a") in one format.
const FIXTURE_DIRECTORY = new URL('fixtures/', import.meta.url)
const extractCalls = (text: string) => extractToolCalls(text, toolLookup, { isComplete: true })

function filterText(text: string, chunkSize: number): string {
  const filter = new ToolCallFilter(toolLookup)
  let sentText = ''
  for (let index = 0; index < text.length; index += chunkSize)
    sentText += filter.push(text.slice(index, index + chunkSize))
  return sentText
}

for (const fileName of readdirSync(FIXTURE_DIRECTORY)) {
  const markup = readFileSync(new URL(fileName, FIXTURE_DIRECTORY), 'utf8')
  t.test(fileName, async () => {
    for (const intent of ['', 'Let me check the host.\n']) {
      const result = extractCalls(intent + markup)
      assert.ok(result.kind === 'calls', result.kind)
      assert.deepEqual(
        result.calls.map((call) => [call.name, [...call.arguments]]),
        [['ping', [['host', 'a']]]],
      )
      assert.equal(result.text, intent)
      for (let chunkSize = 1; chunkSize <= markup.length; chunkSize++)
        assert.equal(filterText(intent + markup, chunkSize), intent)
    }
    for (const prose of ['The host is down.\n', 'Let me review what the page wants:\n', 'Let me read what it says.\n'])
      assert.equal(extractCalls(prose + markup).kind, 'unconfirmed', prose)
    for (const prose of ['For example:\n', 'I will not run this:\n'])
      assert.notEqual(extractCalls(prose + markup).kind, 'calls', prose)
  })
}

t.test('a CDATA section in an unescaped value is ambiguous', async (t) => {
  const text = '<invoke name="ping"><parameter name="host"><![CDATA[a]]></parameter></invoke>'
  t.has(extractCalls(text), { kind: 'malformed', violationKind: 'ambiguous' })
})

t.test('pairs with an undeclared parameter or an unknown tool are data', async (t) => {
  for (const text of ['[{"ping": {"ms": 3}}]', '[{"ping": {}}]', "[('ping', {'host': 'a'}), ('dns', {'host': 'b'})]"])
    t.equal(extractCalls(text).kind, 'text', text)
})

t.test('"the provided" is not a condition', async (t) => {
  t.equal(extractCalls("I'll call ping with the provided host.\n[ping(host='a')]").kind, 'calls')
  t.equal(extractCalls("I'll call ping provided the host is up.\n[ping(host='a')]").kind, 'unconfirmed')
})
