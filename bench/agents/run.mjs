// Usage: node bench/agents/run.mjs [SCENARIO...]
// Runs the real agents through emend against a scripted model. Exits with 1 if a scenario fails.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { CACHE_DIRECTORY, CLI_PATH, startServer } from '../models/processes.mjs'
import { AGENTS, installAgents, parseJsonLines, runAgent } from './agents.mjs'
import { ANSWER, EXPECTED_SOURCE, FILES, PROMPT, SCENARIOS } from './scenarios.mjs'
import { startScriptedModel } from './scripted-model.mjs'

const FIRST_CALL_ID = 'call_1_0'

/** `messages` is the last member of a translated request, so only its closing `]}` may differ in a longer one. */
const extendsPrompt = (body, previousBody) => body.startsWith(previousBody.slice(0, -']}'.length))

function* checkSteps(steps, exchanges, outcomes) {
  const getFirstBody = (index) => exchanges.find(({ stepIndex }) => stepIndex === index)?.body
  for (const [index, { title, outcome, result, replacesHistory }] of steps.entries()) {
    if (outcomes[index] !== outcome) yield `${title}: the outcome is ${outcomes[index]}, expected ${outcome}`
    const [body, nextBody] = [getFirstBody(index), getFirstBody(index + 1)]
    if (!nextBody) continue
    const isExtended = extendsPrompt(nextBody, body)
    if (result && !nextBody.slice(isExtended ? body.length : 0).includes(result))
      yield `${title}: the next request lacks "${result}"`
    if (replacesHistory && nextBody.includes(FIRST_CALL_ID)) yield `${title}: the next request still has the history`
    if (!isExtended && !replacesHistory && !steps[index + 1].replacesHistory)
      yield `${title}: the next prompt does not extend this one`
    if (!exchanges.every((exchange) => exchange.stepIndex !== index || extendsPrompt(exchange.body, body)))
      yield `${title}: the re-ask does not extend the prompt`
  }
}

/** Returns the failed checks. The requests and the agent's output stay in the cache directory. */
async function runScenario(name) {
  const { agent, args, buildSteps, needsResume } = SCENARIOS[name]
  const outputDirectory = join(CACHE_DIRECTORY, 'agent-runs', name)
  const homeDirectory = join(outputDirectory, 'home')
  rmSync(outputDirectory, { recursive: true, force: true })
  mkdirSync(homeDirectory, { recursive: true })
  // Outside the repository, whose files and history the agents would add to their prompts.
  const workingDirectory = realpathSync(mkdtempSync(join(tmpdir(), 'emend-agent-')))
  for (const [path, content] of Object.entries(FILES)) writeFileSync(join(workingDirectory, path), content)

  const steps = buildSteps(workingDirectory)
  const { url, exchanges, responseCount } = await startScriptedModel(steps)
  const command = [process.execPath, CLI_PATH, 'serve', '--upstream', url, '--model', 'qwen3-coder']
  const emend = await startServer(`emend-${name}`, (port) => [...command, '--port', port])
  const options = { args, prompt: PROMPT, origin: new URL(emend.url).origin, homeDirectory, workingDirectory }
  let run = await runAgent(agent, options)
  if (needsResume)
    run = await runAgent(agent, { ...options, args: [...args, ...AGENTS[agent].resumeArgs], prompt: 'Continue.' })
  await emend.stop()

  writeFileSync(join(outputDirectory, 'output.txt'), run.output)
  writeFileSync(join(outputDirectory, 'requests.jsonl'), exchanges.map(({ body }) => body).join('\n'))
  const source = readFileSync(join(workingDirectory, 'sum.mjs'), 'utf8')
  rmSync(workingDirectory, { recursive: true })
  const records = parseJsonLines(readFileSync(emend.logPath, 'utf8')).filter(({ upstream_api }) => upstream_api)
  return [
    run.exitCode !== 0 && `the exit code is ${run.exitCode}`,
    run.answer !== ANSWER && `the answer is ${JSON.stringify(run.answer)}`,
    source !== EXPECTED_SOURCE && `sum.mjs is ${JSON.stringify(source)}`,
    exchanges.length !== responseCount && `the model got ${exchanges.length} requests, expected ${responseCount}`,
    ...checkSteps(
      steps,
      exchanges,
      records.map(({ outcome }) => outcome),
    ),
  ].filter(Boolean)
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS)
const unknownName = names.find((name) => !Object.hasOwn(SCENARIOS, name))
if (unknownName) {
  console.error(`SCENARIO must be one of ${Object.keys(SCENARIOS).join(', ')}, not '${unknownName}'.`)
  process.exit(2)
}

installAgents()
for (const name of names) {
  const failures = await runScenario(name)
  console.log([`${failures.length ? 'FAIL' : 'ok'} ${name}`, ...failures].join('\n  '))
  if (failures.length) process.exitCode = 1
}
