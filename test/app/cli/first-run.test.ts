import { stripVTControlCharacters } from 'node:util'
import t from 'tap'
import { formatTerminalLine } from '../../../src/adapters/telemetry/terminal-log.js'
import { callGateway, SEATS_REQUEST } from '../../support/client.js'
import { spawnEmend, startRoute, waitUntil } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { findFreePort } from '../../support/ports.js'

const model = await startModel(t)
const strong = await startModel(t)
const serve = (t, args, env?) => spawnEmend(t, ['serve', '--port', '0', ...args], { env })

await t.test('the start names every base URL, a closed port and a missing /v1', async (t) => {
  const upstream = `http://127.0.0.1:${await findFreePort()}`
  const run = serve(t, ['--upstream', upstream])
  const url = await run.waitUntilListening()
  await waitUntil(() => run.stdout.includes('refused the connection'))
  t.match(run.stdout, `Responses: ${url}/v1, for Messages: ${url}. Inspector: ${url}/inspect`)
  t.match(run.stdout, `use ${upstream}/v1`)
  await callGateway({ url }, SEATS_REQUEST)
  await t.resolves(waitUntil(() => /"remedy":"The upstream .* Start it/.test(run.stdout)))
})

await t.test('--escalate-upstream sends its own key, and --escalate-to refuses a URL', async (t) => {
  model.setScript(['No.'])
  strong.setScript(['{"seats": 1}'])
  const run = serve(t, ['--upstream', model.url, '--escalate-upstream', strong.url], {
    EMEND_ESCALATE_API_KEY: 'strong-secret',
  })
  t.equal((await callGateway({ url: await run.waitUntilListening() }, SEATS_REQUEST)).outcome, 'escalated')
  t.match(strong.requests[0], { body: { model: 'small' }, headers: { authorization: 'Bearer strong-secret' } })
  t.match(await serve(t, ['--upstream', model.url, '--escalate-to', strong.url]).exited, {
    code: 2,
    stderr: /--escalate-upstream/,
  })
})

await t.test('--capture and EMEND_CAPTURE make the inspector keep content', async (t) => {
  model.setScript(['{"seats": 1}'])
  for (const [args, value, expected] of [
    [['--capture'], '', true],
    [[], 'true', true],
    [[], 'false', false],
  ] as const) {
    const url = await serve(t, ['--upstream', model.url, ...args], { EMEND_CAPTURE: value }).waitUntilListening()
    const { headers } = await callGateway({ url }, SEATS_REQUEST)
    const detail = await (await fetch(`${url}/inspect/api/requests/${headers['x-emend-request-id']}`)).text()
    t.equal(detail.includes('Answer in JSON.'), expected)
  }
})

await t.test(
  'a terminal line has the outcome, model, time and fixes, and no control character of a client',
  async (t) => {
    const gateway = await startRoute(t, { model })
    model.setScript(['```json\n{"seats": 1}\n```'])
    await callGateway(gateway, { ...SEATS_REQUEST, model: 'small\u001b[2J\n' })
    const line = stripVTControlCharacters(formatTerminalLine(JSON.stringify(gateway.logs.at(-1))))
    t.match(line, /^\d\d:\d\d:\d\d fixed +small\\u\{1b\}\[2J\\u\{a\} {2}[\d.]+ m?s .*fixed: code_fence\n$/)
  },
)
