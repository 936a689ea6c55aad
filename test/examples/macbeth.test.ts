import { execFile } from 'node:child_process'
import { join } from 'node:path'
import t from 'tap'
import { spawnEmend } from '../support/gateway.js'
import { startModel } from '../support/mock-model.js'

const ROOT = join(import.meta.dirname, '../..')
const model = await startModel(t)

async function runExample(t, script, scenes) {
  model.setScript(script)
  const args = ['serve', '--config', join(ROOT, 'config/macbeth.yaml'), '--port', '0']
  const url = await spawnEmend(t, args, { env: { UPSTREAM_URL: model.url, LEARN: 'true' } }).waitUntilListening()
  const exampleArgs = [join(ROOT, 'examples/macbeth/run.mjs'), scenes, `${url}/routes/macbeth/v1`]
  return new Promise<any>((resolve) =>
    execFile(process.execPath, exampleArgs, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  )
}

const serializeCommand = (name, input) =>
  JSON.stringify({ thoughts: { thought: 'Go on.', reasoning: 'It is due.', plan: 'Speak.' }, command: { name, input } })
const NARRATION = serializeCommand('narrate', { text: 'Thunder.' })
const ROSS = serializeCommand('Ross', { line: 'God save the king!' })

await t.test('an invented command is repaired, and the agent never sees it', async (t) => {
  const extra = serializeCommand('extra', { name: 'Ross', line: 'God save the king!' })
  const script = ({ messages, response_format }) =>
    response_format ? extra : messages.at(-1).content.startsWith('Next, Ross') ? ROSS : NARRATION
  const { code, stdout } = await runExample(t, script, '2')
  t.equal(code, 0)
  t.match(stdout, /^reasked +extra {"name":"Ross","line":"God save the king!"}\n +was: .*"Ross"/m)
  t.match(stdout, '{ passed: 15, reasked: 1 }')

  const history = model.requests.at(-1).body.messages.map(({ content }) => content)
  t.same([history.includes(extra), history.includes(ROSS)], [true, false])
  t.match(history.at(-1), /^Reminder .*"Ross".*\n\nEnd the scene\.$/)
})

await t.test('an unrepaired violation is reported, and the agent continues', async (t) => {
  const script = ({ messages }) => (/Open the scene|was rejected/.test(messages.at(-1).content) ? ROSS : NARRATION)
  const { code, stdout } = await runExample(t, script, '1')
  t.equal(code, 1)
  t.match(stdout, '{ failed: 1, passed: 7 }')
})

await t.test('a non-numeric SCENES argument is rejected', async (t) => {
  const { code, stderr } = await runExample(t, [NARRATION], 'all')
  t.same([code, model.requests.length], [2, 0])
  t.match(stderr, 'SCENES must be a positive integer')
})
