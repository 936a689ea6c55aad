// Each step is one request of the agent: the model's response to each attempt, the outcome that emend must log, and
// `result`, which the next request must contain.
import { join } from 'node:path'

export const PROMPT = 'Fix the bug in sum.mjs, then run `node check.mjs`.'
export const ANSWER = 'sum adds its arguments, and the check passes.'
export const FILES = {
  'sum.mjs': 'export const sum = (a, b) => a - b\n',
  'check.mjs': "import { sum } from './sum.mjs'\nconsole.log('sum is', sum(40, 2))\n",
}
export const EXPECTED_SOURCE = 'export const sum = (a, b) => a + b\n'

const SUMMARY = 'sum.mjs is fixed. It remains to report that.'
const STALL = { text: 'Now I will run the check.' }
const CHECK_RESULT = 'sum is 42'
const PATCH = `*** Begin Patch\n*** Update File: sum.mjs\n@@\n-${FILES['sum.mjs']}+${EXPECTED_SOURCE}*** End Patch\n`
const UNIFIED_DIFF = `--- a/sum.mjs\n+++ b/sum.mjs\n@@ -1 +1 @@\n-${FILES['sum.mjs']}+${EXPECTED_SOURCE}`

const buildCall = (name, args) => ({ reasoning: `The next tool is ${name}.`, calls: [{ name, args }] })
const buildTextCall = (name, args) => ({
  text: `<tool_call>\n${JSON.stringify({ name, arguments: args })}\n</tool_call>`,
})
const buildStep = (title, outcome, responses, result) => ({ title, outcome, responses, result })

const answerStep = buildStep('final answer', 'passed', [{ text: ANSWER }])
const buildOverflowSteps = (compactionOutcome) => [
  buildStep('context overflow', 'error', [
    {
      error: {
        message:
          "This model's maximum context length is 32768 tokens. However, your messages resulted in 40000 tokens.",
      },
    },
  ]),
  {
    ...buildStep('compaction', compactionOutcome, [{ text: `<summary>${SUMMARY}</summary>` }], SUMMARY),
    replacesHistory: true,
  },
]

function buildClaudeSteps(workingDirectory) {
  const file_path = join(workingDirectory, 'sum.mjs')
  const checkPath = JSON.stringify(join(workingDirectory, 'check.mjs'))
  const edit = { file_path, old_string: 'a - b', new_string: 'a + b' }
  return [
    buildStep('call as text', 'fixed', [buildTextCall('Read', { file_path })], 'a - b'),
    buildStep('broken JSON', 'fixed', [buildCall('Read', `{file_path: ${checkPath},}`)], 'sum(40, 2)'),
    buildStep('wrong type', 'fixed', [buildCall('Read', { file_path, limit: '5' })], 'a - b'),
    buildStep(
      'missing argument',
      'reasked',
      [buildCall('Edit', { ...edit, old_string: undefined }), buildCall('Edit', edit)],
      'updated',
    ),
    buildStep('stall', 'reasked', [STALL, buildCall('Bash', { command: 'node check.mjs' })], CHECK_RESULT),
  ]
}

function buildCodexSteps(editSteps) {
  const buildCommand = (args) => buildCall('exec_command', args)
  return [
    buildStep('call as text', 'fixed', [buildTextCall('exec_command', { cmd: 'cat sum.mjs' })], 'a - b'),
    buildStep('broken JSON', 'fixed', [buildCommand("{cmd: 'cat check.mjs',}")], 'sum(40, 2)'),
    buildStep('wrong type', 'fixed', [buildCommand({ cmd: 'ls', yield_time_ms: '5000' })], 'check.mjs'),
    buildStep(
      'missing argument',
      'reasked',
      [buildCommand({ tty: false }), buildCommand({ cmd: 'node check.mjs' })],
      'sum is 38',
    ),
    ...editSteps,
    buildStep('stall', 'reasked', [STALL, buildCommand({ cmd: 'node check.mjs' })], CHECK_RESULT),
  ]
}

const shellEditStep = buildStep('edit in the shell', 'passed', [
  buildCall('exec_command', { cmd: `echo '${EXPECTED_SOURCE.trim()}' > sum.mjs` }),
])
const patchSteps = [
  buildStep(
    'malformed patch',
    'reasked',
    [UNIFIED_DIFF, PATCH].map((input) => buildCall('apply_patch', { input })),
    'Success',
  ),
  buildStep(
    'patch without the JSON wrapper',
    'fixed',
    [buildCall('apply_patch', '*** Begin Patch\n*** Add File: NOTES\n+Fixed sum.\n*** End Patch\n')],
    'A NOTES',
  ),
]

// Codex's default model has a single tool, `exec`, whose JavaScript calls the others.
const buildScript = (cmd) => ({ input: `text((await tools.exec_command({ cmd: '${cmd}' })).output)` })
const codeModeSteps = [
  buildStep('call as text', 'fixed', [buildTextCall('exec', buildScript('cat sum.mjs'))], 'a - b'),
  buildStep(
    'broken JSON',
    'fixed',
    [buildCall('exec', `{input: "${buildScript('cat check.mjs').input}",}`)],
    'sum(40, 2)',
  ),
  buildStep('missing argument', 'reasked', [
    buildCall('exec', {}),
    buildCall('exec', { input: `await tools.apply_patch(${JSON.stringify(PATCH)})` }),
  ]),
  buildStep('stall', 'reasked', [STALL, buildCall('exec', buildScript('node check.mjs'))], CHECK_RESULT),
]

/** With `needsResume`, the agent exits with an error after the overflow, and compacts when its session is resumed. */
export const SCENARIOS = {
  claude: { agent: 'claude', args: [], buildSteps: (directory) => [...buildClaudeSteps(directory), answerStep] },
  'claude-overflow': {
    agent: 'claude',
    args: ['--model', 'qwen3-coder'],
    buildSteps: (directory) => [...buildClaudeSteps(directory), ...buildOverflowSteps('passed'), answerStep],
  },
  codex: {
    agent: 'codex',
    args: ['--model', 'qwen3-coder'],
    buildSteps: () => [...buildCodexSteps([shellEditStep]), answerStep],
  },
  'codex-apply-patch': {
    agent: 'codex',
    args: ['--model', 'gpt-5.5'],
    buildSteps: () => [...buildCodexSteps(patchSteps), answerStep],
  },
  'codex-code-mode': { agent: 'codex', args: [], buildSteps: () => [...codeModeSteps, answerStep] },
  'codex-overflow': {
    agent: 'codex',
    args: ['--model', 'qwen3-coder'],
    needsResume: true,
    buildSteps: () => [...buildCodexSteps([shellEditStep]), ...buildOverflowSteps('unchecked'), answerStep],
  },
}
