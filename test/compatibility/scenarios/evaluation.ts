// Runs the suites in fixtures/eval and fixtures/examples through the command line.
import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory, spawnEmend, startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { getFixturePath } from '../fixtures.js'

const BAD_REQUEST = { status: 400, body: '{"error":{"message":"model not loaded"}}' }
const VOLATILE_KEYS = /^(run|resumes|time|chain|inspect|url|sides)$/

function selectTurn({ model, messages }) {
  const prompt = messages.at(-1).content
  if (model === 'critic') return '{"reason":"Plausible.","score":8}'
  if (model === 'grader') {
    if (prompt.includes('Unscored')) return BAD_REQUEST
    return JSON.stringify({ reason: 'Compared.', score: /\nBergen\n.*\n\nText between/.test(prompt) ? 10 : 2 })
  }
  if (prompt === 'Unavailable') return BAD_REQUEST
  if (prompt === 'Verbose') return 'The city is Bergen.'
  return prompt === 'Oslo' ? 'Oslo' : 'Bergen'
}

/** Parses JSON, masking ports, error messages and the strings that differ between runs. */
export const parseMasked = (text) =>
  JSON.parse(text.replace(/127\.0\.0\.1:\d+/g, 'HOST'), (key, value) => {
    if (value?.status === 'error' && value.reason) return { ...value, reason: 'masked' }
    return typeof value === 'string' && VOLATILE_KEYS.test(key) ? 'masked' : value
  })

export const readLines = (file) => readFileSync(file, 'utf8').trim().split('\n')

/** A temporary copy of fixtures/eval, with a gateway and a model for its suites. */
export async function startEvaluation(t) {
  const model = await startModel(t, selectTurn)
  const gateway = await startRoute(
    t,
    { model },
    {
      ladder: [{ price: { input: 1, output: 4 } }],
      checks: [{ name: 'short', expr: 'size(text) < 10', feedback: 'Name only the city.' }],
      judge: { model: 'critic' },
      confidence: { methods: ['new_context'] },
    },
  )
  const directory = createTempDirectory(t, {})
  cpSync(getFixturePath('eval'), directory, { recursive: true })
  const env = { EMEND_URL: `${gateway.url}/v1`, UPSTREAM_URL: model.url }
  const spawnSuite = (name, ...args) => spawnEmend(t, ['eval', `${name}.yaml`, ...args], { cwd: directory, env })
  return {
    model,
    spawnSuite,
    getPath: (name) => join(directory, name),
    runSuite: async (name, ...args) => parseMasked((await spawnSuite(name, '--json', ...args).exited).stdout),
    getJudgePrompt: () => model.requests.find(({ body }) => body.model === 'grader').body.messages,
  }
}

export const EXAMPLE_CONFIGS = ['long-form', 'macbeth', 'multi-hop', 'ollama']
  .map((name) => `config/${name}.yaml`)
  .concat('docker/emend.yaml')
export const EXAMPLE_SUITES = ['demo', 'long-form', 'multi-hop']
  .map((name) => `config/suites/${name}.yaml`)
  .concat('docker/canary.yaml')

/** `emend check` reads the file and calls no upstream. */
export async function checkExampleConfig(t, file) {
  const env = { OPENAI_API_KEY: 'sk-unused', EMEND_UPSTREAM: 'http://127.0.0.1:1/v1' }
  const { code, stdout } = await spawnEmend(t, ['check', file], { cwd: getFixturePath('examples'), env }).exited
  // Only the configured values: the wording around them and the defaults may change.
  const values = stdout.match(
    /^(route|upstream) \S+( http\S+)?|(?<=^ {2}(schema|commands|checks) +)\S.*|\S+ on \w+ \(\d+/gm,
  )
  return { code, values }
}

/** The fingerprints and case keys under which the suite's existing history is found. */
export async function runExampleSuite(t, file) {
  const { url } = await startModel(t, ['{"reason":"Compared.","score":10,"pass":true}'])
  const history = join(createTempDirectory(t, {}), 'history.jsonl')
  const options = { cwd: getFixturePath('examples'), env: { EMEND_URL: url, UPSTREAM_URL: url } }
  await spawnEmend(t, ['eval', file, '--history', history], options).exited
  const [{ suite, scoring }, ...entries] = readLines(history).map((line) => JSON.parse(line))
  const { trials, errors, pass_rate } = entries.pop()
  const caseKeys = [...new Set(entries.map(({ key }) => key))].sort().join(' ')
  return { suite, scoring, trials, errors, pass_rate, caseKeys }
}
