// Replays recorded model responses through the gateway, and counts those that are correct after one model call.
//   node bench/recorded.mjs RESPONSES.jsonl [--stream]
// Requires a build. Each line is { format, request, replies: [{ message, finish_reason }], truth }. `request` and
// `message` are in Chat Completions format, `format` labels the table row, and models/call-scorer.mjs describes `truth`.
import { readFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import '../test/register.mjs'
import scoreCalls from './models/call-scorer.mjs'
import { spawnGateway } from './soak/gateway-process.mjs'
import { renderResponse, startMockModel } from './support/mock-model.mjs'
import { formatMarkdownTable } from './support/report.mjs'

const { callGateway } = await import('../test/support/client.js')

const COLUMNS = {
  Responses: () => true,
  'Correct as recorded': ({ wasCorrect }) => wasCorrect,
  'Correct through emend': ({ isCorrect }) => isCorrect,
  'Re-asked': ({ isReasked }) => isReasked,
  Harmed: ({ wasCorrect, isCorrect, hasCalls }) => hasCalls && wasCorrect && !isCorrect,
}

function matchesTruth(calls, truth) {
  try {
    const tool_calls = calls.map(({ name, text }) => ({ name, arguments: JSON.parse(text) }))
    return scoreCalls({ expected: truth, tool_calls })
  } catch (error) {
    if (error instanceof SyntaxError) return false
    throw error
  }
}

async function replayCase(gateway, model, { format, request, replies: [{ message, finish_reason }], truth }, stream) {
  const recordedCalls = (message.tool_calls ?? []).map(({ function: call }) => ({
    name: call.name,
    text: call.arguments,
  }))
  const calls = recordedCalls.map(({ name, text }) => ({ name, args: text }))
  const turn = { text: message.content, calls: calls.length ? calls : undefined, finish: finish_reason }
  let callCount = 0
  // Only one response was recorded. A refusal ends the repair loop.
  model.respond = () => renderResponse('chat', callCount++ ? { refusal: 'Not recorded.' } : turn, { stream })
  const result = await callGateway(gateway, request, { stream })
  const isReasked = callCount > 1
  const isCorrect = !isReasked && !result.error && matchesTruth(result.calls, truth)
  return { format, isReasked, isCorrect, wasCorrect: matchesTruth(recordedCalls, truth), hasCalls: calls.length > 0 }
}

const { values, positionals } = parseArgs({ allowPositionals: true, options: { stream: { type: 'boolean' } } })
if (positionals.length !== 1) {
  console.error('Usage: node bench/recorded.mjs RESPONSES.jsonl [--stream]')
  process.exit(2)
}
const cases = readFileSync(positionals[0], 'utf8').trim().split('\n').map(JSON.parse)
const model = await startMockModel()
const gateway = await spawnGateway(['--upstream', `${model.origin}/v1`])
process.once('exit', () => gateway.child.kill('SIGKILL'))
const results = []
for (const testCase of cases) results.push(await replayCase(gateway, model, testCase, values.stream))

const buildRow = (label, rowResults) => [
  label,
  ...Object.values(COLUMNS).map((predicate) => String(rowResults.filter(predicate).length)),
]
const formats = [...new Set(results.map(({ format }) => format))].sort()
const rows = formats.map((label) =>
  buildRow(
    label,
    results.filter(({ format }) => format === label),
  ),
)
console.log(formatMarkdownTable([['Format', ...Object.keys(COLUMNS)], ...rows, buildRow('All', results)]))
process.exit()
