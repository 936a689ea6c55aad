// Runs cases on one arm through `emend eval`, and returns each result with its model calls.
import { once } from 'node:events'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { CLI_PATH, serveEmend, spawnChild } from './processes.mjs'
import { startRecorder } from './recorder.mjs'

const HOUR_MS = 3_600_000

export const writeJson = (file, value) => writeFileSync(file, JSON.stringify(value))

/**
 * Returns a `startProxy` that runs emend with `route`. Timeouts are one hour, for slow models. `on_failure: error`
 * makes an unrepaired response an error in every arm.
 */
export const createEmendProxy = (route, profile) => (url, directory) => {
  const config = join(directory, 'emend.json')
  const routes = [{ name: 'default', deadline_ms: HOUR_MS, on_failure: 'error', ...route }]
  writeJson(config, { upstreams: { local: { url, profile, timeout_ms: HOUR_MS } }, routes })
  return serveEmend(config)
}

async function runEval(directory, cases, target, scorer) {
  const [suite, history] = [join(directory, 'suite.json'), join(directory, 'history.jsonl')]
  writeFileSync(join(directory, 'cases.jsonl'), cases.map((item) => JSON.stringify(item)).join('\n'))
  writeJson(suite, { target, cases: './cases.jsonl', scorer: join(import.meta.dirname, scorer) })
  rmSync(history, { force: true })
  const args = [CLI_PATH, 'eval', suite, '--history', history, '--json']
  const [code] = await once(spawnChild(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit'] }), 'exit')
  if (code !== 0) throw new Error(`emend eval exited with ${code}: see ${history}`)
  const entries = readFileSync(history, 'utf8').trim().split('\n').map(JSON.parse)
  return entries.filter(({ type }) => type === 'trial')
}

const joinToolNames = ({ tools }) => tools?.map((tool) => tool.function.name).join()

/** Every call for a case contains its question. Cases with the same question differ in tools or history. */
function groupCallsByCase(cases, calls) {
  const getQuestion = ({ request }) => request.messages.at(-1).content
  const longestFirst = cases.toSorted((a, b) => JSON.stringify(b.request).length - JSON.stringify(a.request).length)
  const byCase = new Map(cases.map(({ id }) => [id, []]))
  for (const call of calls) {
    const matchingCases = longestFirst.filter((item) =>
      call.messages.some(({ content }) => content.includes(getQuestion(item))),
    )
    const isExactMatch = ({ request }) =>
      joinToolNames(request) === joinToolNames(call) &&
      request.messages.every(({ content }, index) => call.messages[index]?.content.includes(content))
    byCase.get((matchingCases.find(isExactMatch) ?? matchingCases[0]).id).push(call)
  }
  return byCase
}

/**
 * `arm` is `{ model, resample, startProxy, rewrite, scorer }`. `startProxy` starts a server in front of the recorder.
 */
export async function evaluateArm(name, arm, cases, options) {
  const { model, resample, startProxy, rewrite, scorer = 'call-scorer.mjs' } = arm
  const directory = join(options.directory, 'runs', name)
  mkdirSync(directory, { recursive: true })
  const recorder = await startRecorder(options, rewrite)
  const server = await startProxy?.(recorder.url, directory)
  const target = { url: (server ?? recorder).url, model, resample, timeout_ms: HOUR_MS }
  const caseResults = await runEval(directory, cases, target, scorer)
  server?.stop()
  recorder.close()
  // Otherwise a server failure would be counted as an invalid response.
  if (recorder.errors.length) throw new Error(`A model call failed: ${recorder.errors[0]}`)

  const calls = groupCallsByCase(cases, recorder.calls)
  const results = caseResults.map(({ id, status, valid, violation, answer, outcome, confidence }) => {
    const isCorrect = status === 'passed'
    return {
      id,
      isValid: valid !== false && status !== 'error',
      isCorrect,
      violation,
      answer,
      outcome,
      confidence,
      calls: calls.get(id),
    }
  })
  writeJson(join(directory, 'results.json'), results)
  return results
}
