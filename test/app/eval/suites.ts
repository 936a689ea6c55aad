// Runs suites for the tests: in this process, or through the command line.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { History } from '../../../src/app/eval/history.js'
import { runSuite } from '../../../src/app/eval/run.js'
import { loadSuite } from '../../../src/app/eval/suite.js'
import { createTempDirectory, spawnEmend } from '../../support/gateway.js'

export const serializeJsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('')

/** Builds cases with the inputs q0, q1, ... and the expected answer "right". */
export const buildCases = (count, fields?) =>
  Array.from({ length: count }, (_, index) => ({ id: `c${index}`, input: `q${index}`, expected: 'right', ...fields }))

export const getCaseIndex = ({ messages }) => Number(messages[0].content.slice(1))
export const buildEndpoint = (model, settings?) => ({ url: model.url, model: 'small', ...settings })

/** Returns a deterministic generator of numbers from 0 to 1 (mulberry32). */
export function createSeededRandom(seed) {
  let state = seed
  return () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
}

export function createTestSuite(t, settings, cases, files: any = {}) {
  const directory = createTempDirectory(t, {
    'suite.yaml': { name: 'trial', cases: './cases.jsonl', ...settings },
    'cases.jsonl': serializeJsonLines(cases),
    ...files,
  })
  const file = join(directory, 'suite.yaml')
  const historyFile = join(directory, 'suite.history.jsonl')
  return {
    directory,
    file,
    historyFile,
    readFile: (name) => readFileSync(join(directory, name), 'utf8'),
    spawn: (args: any = [], env: any = {}) => spawnEmend(t, ['eval', 'suite.yaml', ...args], { cwd: directory, env }),
    async run(options?) {
      const [suite, history] = [await loadSuite(file), await History.open(historyFile)]
      const defaults = { repeat: 1, concurrency: 1, resume: false, signal: new AbortController().signal }
      const run = await runSuite(suite, history, { ...defaults, ...options })
      return { ...run.summary, results: run.results, reportArguments: [run, suite, history.runs] as const }
    },
  }
}
