import { join } from 'node:path'
import t from 'tap'
import { buildObjectSchema, buildTool, buildUserRequest, callGateway } from '../../support/client.js'
import { spawnEmend } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)

async function serveExample(t, name) {
  const args = ['serve', '--config', join(import.meta.dirname, `../../../config/${name}.yaml`), '--port', '0']
  const url = await spawnEmend(t, args, { env: { UPSTREAM_URL: model.url, LARGE_MODEL: 'large' } }).waitUntilListening()
  return (request) => callGateway({ url }, { ...request, model: name })
}
const getLastMessage = (index) => model.requests[index].body.messages.at(-1).content

await t.test('multi-hop: queries are short and new', async (t) => {
  const sendRequest = await serveExample(t, 'multi-hop')
  const buildSearchCall = (query) => ({ calls: [{ name: 'search', args: { query } }] })
  const first = {
    id: 'a',
    type: 'function',
    function: { name: 'search', arguments: '{"query":"author of Kidnapped"}' },
  }
  const request = {
    tools: [buildTool('search', buildObjectSchema({ query: { type: 'string' } }))],
    messages: [
      { role: 'user', content: 'Where was the author of Kidnapped born?' },
      { role: 'assistant', content: null, tool_calls: [first] },
      { role: 'tool', tool_call_id: 'a', content: 'Robert Louis Stevenson wrote it.' },
    ],
  }
  model.setScript([
    buildSearchCall('Stevenson '.repeat(11)),
    buildSearchCall('The Author of "Kidnapped"'),
    buildSearchCall('Stevenson birthplace'),
  ])
  let response = await sendRequest(request)
  t.same(
    [response.outcome, response.calls[0].text, response.report.warnings],
    ['reasked', '{"query":"Stevenson birthplace"}', []],
  )
  t.match(getLastMessage(1), /100 characters/)
  t.match(getLastMessage(2), /already searched for "author of Kidnapped"/)

  model.setScript([buildSearchCall('author of Kidnapped')])
  response = await sendRequest(request)
  t.same([response.status, response.headers['x-emend-warnings']], [200, 'new-query'])

  model.setScript(['Edinburgh.'])
  t.equal((await sendRequest(request)).outcome, 'passed')
})

await t.test('long-form: citations are present, real and faithful', async (t) => {
  const sendRequest = await serveExample(t, 'long-form')
  const request = buildUserRequest(
    'Passages:\n[1] The Forth Bridge opened in 1890.\n[2] It is made of steel.\nDescribe the bridge.',
  )
  const validAnswer = 'It is famous. It opened in 1890. [1] It is made of steel [1, 2].'
  const setAnswers = (...answers) =>
    model.setScript(({ messages: [{ content }] }) =>
      content.includes('The statement:')
        ? JSON.stringify({ reason: 'Passage 2 says steel.', pass: !content.includes('of iron') })
        : answers.shift(),
    )
  for (const [answer, feedback] of [
    ['It opened in 1890.', /cites no passage/],
    ['It opened in 1890 [3].', /no passage \[3\]\. There are 1, 2\./],
    ['It opened in 1890 [1]. It is red. It is long.', /Neither "It is red\."/],
    ['It is made of iron [2].', /Passage 2 says steel/],
  ]) {
    setAnswers(answer, validAnswer)
    const response = await sendRequest(request)
    t.same([response.outcome, response.text], ['reasked', validAnswer])
    t.match(getLastMessage(model.requests.length - 2), feedback)
  }
  t.same([model.requests[1].body.model, model.requests.length], ['large', 4], 'the last model judges')
  t.match(getLastMessage(1), /made of steel/, 'the judge sees the passages')
})
