import t from 'tap'
import {
  API_MODES,
  buildUserRequest,
  callGateway,
  getFailureStatus,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'

const primary = await startModel(t)
const secondary = await startModel(t)
const ladder = [
  { upstream: 'primary', reasks: 1 },
  { upstream: 'secondary', model: 'large', reasks: 0 },
]
const gateway = await startRoute(t, { primary, secondary }, { ladder, on_failure: 'error' })
const getCalls = ({ calls }: any) => calls.map(({ name, text }) => [name, JSON.parse(text)])
const FORECAST = [['forecast', { city: 'Bergen' }]]

for (const mode of API_MODES)
  await t.test(mode.name, async (t) => {
    primary.setScript(['```json\n{oops'])
    let response = await callGateway(gateway, buildUserRequest('Hello'), mode)
    t.same(
      [response.outcome, response.raw],
      ['unchecked', primary.requests[0].rawResponse],
      'without a contract, bytes are relayed',
    )

    primary.setScript([{ text: 'One moment.', ...VALID_CALL }])
    response = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same(
      [response.outcome, response.text, getCalls(response), response.report],
      ['passed', 'One moment.', FORECAST, undefined],
    )
    if (!mode.stream) t.equal(response.raw, primary.requests[0].rawResponse, 'a valid response is unchanged')

    primary.setScript(["Looking.\n<tool_call>{'name': 'Forecast', 'arguments': {'city': 'Bergen'}}</tool_call>"])
    response = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same([response.outcome, response.text, getCalls(response)], ['fixed', 'Looking.\n', FORECAST])
    t.same(response.report.fixes.toSorted(), ['quotes', 'text_call', 'tool_name'])

    primary.setScript(['{"seats": 12}', '{"seats": 9}'])
    response = await callGateway(gateway, SEATS_REQUEST, mode)
    t.same([response.outcome, response.text, response.headers['x-emend-attempts']], ['reasked', '{"seats": 9}', '2'])
    t.match(response.report.violations, [{ kind: 'out_of_range', path: '/seats' }])

    primary.setScript([INVALID_CALL])
    secondary.setScript([VALID_CALL])
    response = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same([response.outcome, getCalls(response), primary.requests.length], ['escalated', FORECAST, 2])
    t.equal(secondary.requests[0].body.model, 'large')
    t.match(secondary.requests[0].raw, /no tool named \\"horoscope\\".*forecast/)

    secondary.setScript([INVALID_CALL])
    response = await callGateway(gateway, WEATHER_REQUEST, mode)
    t.same(
      [response.status, response.outcome, response.headers['x-should-retry']],
      [getFailureStatus(mode), 'failed', 'false'],
    )
    t.match(response.error, {
      type: mode.api === 'messages' ? 'api_error' : 'emend_error',
      code: 'repair_failed',
      param: null,
      violations: [{ kind: 'unknown_tool' }],
    })
    t.equal(response.error.last_reply.tool_calls[0].function.name, 'horoscope')
  })
