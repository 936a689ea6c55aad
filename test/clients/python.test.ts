import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { PYTHON, requirePrograms } from '../support/programs.js'
import { startClientSuite } from './suite.js'

const resolvePath = (relative) => fileURLToPath(new URL(relative, import.meta.url))

await t.test('Python clients (test/clients/python/requirements.txt)', requirePrograms(PYTHON), async (t) => {
  const suite = await startClientSuite(t)
  // A minimal environment, so that no proxy, key or tracing setting reaches the clients.
  const env = { PATH: process.env.PATH, PYDANTIC_AI_NO_BANNER: '1' }
  const child = spawn(PYTHON, [resolvePath('python/clients.py'), suite.baseURL], {
    env,
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  t.teardown(() => child.kill())
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()

  const createPythonRunner = (task) => async (mode) => {
    child.stdin.write(`${JSON.stringify({ task, ...mode })}\n`)
    const { value, done } = await lines.next()
    if (done) throw new Error(`${PYTHON} ended early: are the requirements installed?`)
    const { result, error } = JSON.parse(value)
    if (error) throw new Error(error)
    return result
  }
  await suite.testToolCalls('openai, calls', createPythonRunner('openai_calls'))
  await suite.testObjects('openai, objects', createPythonRunner('openai_object'))
  await suite.testAgentLoop('Pydantic AI, a tool loop', createPythonRunner('pydantic_loop'))
  await suite.testObjects('Pydantic AI, objects', createPythonRunner('pydantic_object'))
})
