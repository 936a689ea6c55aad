import t from 'tap'
import { API_MODES, buildObjectSchema, buildUserRequest, callGateway } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = await startModel(t)
const FEEDBACK = 'Anyone else speaks through "extra".'
const commands = { allow: ['narrate', 'extra'], name_at: '/name', feedback: FEEDBACK }
const startGateway = (t, route?) =>
  startRoute(t, { model }, { schema: buildObjectSchema({ name: { type: 'string' } }), commands, ...route })
const getLastText = ({ body }) => (body.messages ?? body.input).at(-1).content
const USER_REQUEST = buildUserRequest('Ross speaks.')

for (const mode of API_MODES)
  t.test(`commands.feedback replaces the names and the schema: ${mode.name}`, async (t) => {
    model.setScript(['{"name": "Ross"}', '{"name": "extra"}'])
    t.equal((await callGateway(await startGateway(t), USER_REQUEST, mode)).outcome, 'reasked')
    t.same(getLastText(model.requests[1]).split('\n').slice(1), [
      `- There is no command named "Ross" at /name. ${FEEDBACK}`,
      'Reply again with only the corrected JSON.',
    ])
  })

t.test('feedback on other violations includes the names and the schema', async (t) => {
  model.setScript(['{}', '{"name": "extra"}'])
  await callGateway(await startGateway(t), USER_REQUEST)
  t.match(getLastText(model.requests[1]), /"narrate", "extra".*must match this JSON schema/s)
})

t.test('a hint includes commands.feedback once', async (t) => {
  const gateway = await startGateway(t, { learn: true })
  model.setScript(['{"name": "Ross"}', '{"name": "Lennox"}', '{"name": "extra"}'])
  await callGateway(gateway, USER_REQUEST)
  await callGateway(gateway, USER_REQUEST)
  t.match(
    getLastText(model.requests[3]),
    /named "Ross"\. Anyone else speaks through "extra"\. \(2\) .* named "Lennox"\.\n/,
  )
})

t.test('commands.feedback requires name_at', async (t) => {
  await t.rejects(startGateway(t, { commands: { allow: ['extra'], feedback: FEEDBACK } }), /feedback.*needs `name_at`/)
})
