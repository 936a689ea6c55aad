import t from 'tap'
import { API_MODES, buildObjectSchema, buildTool, buildUserRequest, callGateway } from '../../support/client.js'
import { spawnEmend, waitUntil } from '../../support/gateway.js'

t.test('without an upstream or a configuration, emend runs the demo and keeps serving', async (t) => {
  const run = spawnEmend(t, ['--port', '0'], { env: { REDIS_URL: '' } })
  await waitUntil(() => run.stdout.includes('own model'), 'the demo scenarios')
  const url = await run.waitUntilListening()

  t.match(run.stdout, /^No upstream .* this is the demo.*scripted model/s)
  t.same(run.stdout.match(/(?<=outcome +)\w+/g), ['fixed', 'reasked', 'passed', 'escalated'])
  t.match(run.stdout, /"name":"Ross".*feedback .*no command named "Ross".*"name":"extra".*reminder .*Ross/s)

  const [, address, body] = /curl -i (\S+) .* -d '(.*)'/.exec(run.stdout)
  const response = await fetch(address, { method: 'POST', body })
  t.equal(response.headers.get('x-emend-outcome'), 'reasked', 'the printed request shows a repair')

  const request = {
    ...buildUserRequest('What is the weather in Cairo?'),
    tools: [buildTool('get_weather', buildObjectSchema({ city: {}, days: {} }))],
  }
  for (const mode of API_MODES)
    t.match(
      await callGateway({ url }, request, mode),
      { outcome: 'reasked', calls: [{ name: 'get_weather' }] },
      mode.name,
    )
})
