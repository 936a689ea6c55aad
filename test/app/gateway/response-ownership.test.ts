import t from 'tap'
import { callGateway, postJson, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const model = Object.assign(await startModel(t), { settings: { api_key: 'upstream-secret' } })
const gateway = await startRoute(t, { model }, {}, { server: { api_keys: ['key-of-ana', 'key-of-ben'] } })
const buildOptions = (name) => ({ headers: { authorization: `Bearer key-of-${name}` } })
const REASONING = { type: 'reasoning', id: 'rs_1', summary: [] }

for (const stream of [false, true])
  for (const request of [WEATHER_REQUEST, { messages: WEATHER_REQUEST.messages }])
    await t.test(`only its own key reaches a stored response: stream ${stream}, ${Object.keys(request)}`, async (t) => {
      model.setScript([{ ...VALID_CALL, items: [REASONING], isStored: true }])
      const { body } = await callGateway(gateway, request, { api: 'responses', stream, ...buildOptions('ana') })
      const url = `${gateway.url}/v1/responses`
      const sendAll = async (options) => {
        model.setScript([{ body: JSON.stringify({ id: 'resp_next', status: 'completed', output: [] }) }])
        const responses = await Promise.all([
          postJson(url, { previous_response_id: body.id, input: 'Go on.' }, options),
          postJson(url, { input: [{ type: 'item_reference', id: body.output[1].id }] }, options),
          postJson(url, { input: [REASONING] }, options),
          postJson(`${url}/compact`, { previous_response_id: body.id }, options),
          fetch(`${url}/${body.id}`, options),
          fetch(`${url}/${body.id}/input_items`, options),
          fetch(`${url}/${body.id}`, { method: 'DELETE', ...options }),
        ])
        return [responses.map(({ status }) => status), model.requests.length]
      }
      t.same(await sendAll(buildOptions('ben')), [[400, 404, 404, 400, 404, 404, 404], 0])
      t.same(await sendAll(buildOptions('ana')), [Array(7).fill(200), 7])
    })

await t.test('an id that emend has not seen is refused, and a conversation belongs to its first key', async (t) => {
  const getStatus = async (body, name) =>
    (await postJson(`${gateway.url}/v1/responses`, body, buildOptions(name))).status
  model.setScript(['Hello.'])
  t.equal(await getStatus({ previous_response_id: 'resp_unseen', input: 'Hi' }, 'ana'), 400)
  t.equal(await getStatus({ input: [{ ...REASONING, id: 'rs_replayed' }], store: false }, 'ana'), 200)
  t.equal(await getStatus({ conversation: 'conv_1', input: 'Hi' }, 'ana'), 200)
  t.equal(await getStatus({ conversation: { id: 'conv_1' }, input: 'Hi' }, 'ben'), 404)
})
