// Counts the ordinary final answers that cost a second model call, or become a tool call, with a coding agent's tools.
//   node bench/false-alarms.mjs RESPONSES.jsonl [--count 2000] [--verbose]
// Requires a build. The answers are the prose in RESPONSES.jsonl (see recorded.mjs), and Markdown from node_modules.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import '../test/register.mjs'
import { spawnGateway } from './soak/gateway-process.mjs'
import { renderResponse, startMockModel } from './support/mock-model.mjs'
import { formatMarkdownTable } from './support/report.mjs'

const { callGateway } = await import('../test/support/client.js')

const MIN_PIECE_LENGTH = 600
const MAX_PIECE_LENGTH = 4000
const MAX_REASK_RATE = 0.005
const TOOLS = Object.entries({
  Read: ['file_path', 'offset', 'limit'],
  Write: ['file_path', 'content'],
  Edit: ['file_path', 'old_string', 'new_string'],
  Bash: ['command', 'description', 'timeout'],
  Grep: ['pattern', 'path', 'glob', 'type'],
  Glob: ['pattern', 'path'],
  WebFetch: ['url', 'prompt'],
  exec_command: ['cmd', 'workdir', 'shell'],
  apply_patch: ['input'],
  read: ['path', 'offset', 'limit'],
  write: ['path', 'content'],
  search: ['query'],
}).map(([name, keys]) => ({
  type: 'function',
  function: {
    name,
    parameters: {
      type: 'object',
      properties: Object.fromEntries(keys.map((key) => [key, { type: 'string' }])),
      required: [keys[0]],
    },
  },
}))

/** Splits at blank lines outside code fences. A piece does not end in a heading or a lead-in. */
function* splitMarkdown(markdown) {
  let piece = ''
  for (const block of markdown.split(/\r?\n\r?\n/)) {
    piece += `${block}\n\n`
    const isInFence = (piece.match(/^\s*```/gm)?.length ?? 0) % 2 === 1
    if (piece.length < MIN_PIECE_LENGTH || isInFence || /^#.*$|:$/.test(block.trim())) continue
    if (piece.length <= MAX_PIECE_LENGTH) yield piece.trim()
    piece = ''
  }
}

/** A deterministic sample: the `count` distinct pieces with the lowest hashes. */
function sampleMarkdown(count) {
  const cwd = realpathSync(new URL('../node_modules', import.meta.url))
  const paths = readdirSync(cwd, { recursive: true }).filter(
    (path) => path.endsWith('.md') && !/licen[cs]e|changelog|history/i.test(path),
  )
  const pieces = paths.flatMap((path) => [...splitMarkdown(readFileSync(join(cwd, path), 'utf8'))])
  const piecesByHash = new Map(pieces.map((piece) => [createHash('sha256').update(piece).digest('hex'), piece]))
  return [...piecesByHash.keys()]
    .sort()
    .slice(0, count)
    .map((hash) => piecesByHash.get(hash))
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { count: { type: 'string', default: '2000' }, verbose: { type: 'boolean' } },
})
if (positionals.length !== 1 || !(Number(values.count) > 0)) {
  console.error('Usage: node bench/false-alarms.mjs RESPONSES.jsonl [--count 2000] [--verbose]')
  process.exit(2)
}
const cases = readFileSync(positionals[0], 'utf8').trim().split('\n').map(JSON.parse)
const answersBySource = {
  'Recorded prose': cases.filter(({ format }) => format === 'prose').map(({ replies }) => replies[0].message.content),
  'Package documentation': sampleMarkdown(Number(values.count)),
}
const model = await startMockModel()
const gateway = await spawnGateway(['--upstream', `${model.origin}/v1`])
process.once('exit', () => gateway.child.kill('SIGKILL'))

async function replayAnswer(text, stream) {
  let callCount = 0
  model.respond = () => {
    callCount++
    return renderResponse('chat', { text }, { stream, deltaLength: 16 })
  }
  const result = await callGateway(
    gateway,
    { messages: [{ role: 'user', content: 'Explain it.' }], tools: TOOLS },
    { stream },
  )
  const outcome = { isReasked: callCount > 1, isCall: result.calls.length > 0, isChanged: result.text !== text }
  if (values.verbose && Object.values(outcome).includes(true)) console.error(outcome, JSON.stringify(text))
  return outcome
}

const rows = []
const allOutcomes = []
for (const [source, answers] of Object.entries(answersBySource))
  for (const stream of [false, true]) {
    const outcomes = []
    for (const text of answers) outcomes.push(await replayAnswer(text, stream))
    const counts = ['isReasked', 'isCall', 'isChanged'].map((key) => outcomes.filter((outcome) => outcome[key]).length)
    rows.push([source, stream ? 'Streamed' : 'Whole', ...[answers.length, ...counts].map(String)])
    allOutcomes.push(...outcomes)
  }
console.log(
  formatMarkdownTable([['Source', 'Mode', 'Answers', 'Second call', 'Became a call', 'Text changed'], ...rows]),
)
const reaskRate = allOutcomes.filter(({ isReasked }) => isReasked).length / allOutcomes.length
process.exit(reaskRate > MAX_REASK_RATE || allOutcomes.some(({ isCall }) => isCall) ? 1 : 0)
