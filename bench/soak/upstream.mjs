// The mock models, judge and webhook, on one loopback port.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { MARKER_PATTERN } from './scenarios.mjs'
import { buildFrames, serializeBody, TURN_BUILDERS } from './turns.mjs'

const DELTA_LENGTH = 48
const JSON_HEADERS = { 'content-type': 'application/json' }

/** Writes the headers, and returns the body in two parts, split at a random byte. */
function writeHeaders(scenario, turn, response) {
  const { isStream, random } = scenario
  const text = isStream ? buildFrames(scenario, turn, DELTA_LENGTH).join('') : serializeBody(scenario, turn)
  const bytes = Buffer.from(text)
  scenario.lastUpstreamBody = text
  response.writeHead(
    200,
    isStream ? { 'content-type': 'text/event-stream' } : { ...JSON_HEADERS, 'content-length': bytes.length },
  )
  const splitIndex = 1 + Math.floor(random() * bytes.length * 0.7)
  return [bytes.subarray(0, splitIndex), bytes.subarray(splitIndex)]
}

function sendTurn(scenario, turn, response) {
  const [firstPart, secondPart] = writeHeaders(scenario, turn, response)
  response.write(firstPart)
  if (scenario.isStream && scenario.random() < 0.25) setTimeout(() => response.end(secondPart), 1)
  else response.end(secondPart)
}

const sendPartialTurn = (scenario, response, onWritten) =>
  response.write(writeHeaders(scenario, TURN_BUILDERS.truncated(scenario), response)[0], onWritten)

const createErrorHandler = (status) => (scenario, response) =>
  response
    .writeHead(status, { ...JSON_HEADERS, 'retry-after': '1' })
    .end(JSON.stringify({ error: { message: `No capacity for ${scenario.marker}.`, code: `scripted_${status}` } }))

const FAILURE_HANDLERS = {
  429: createErrorHandler(429),
  500: createErrorHandler(500),
  reset: (_trial, response) => response.socket.resetAndDestroy(),
  disconnected: (scenario, response) => sendPartialTurn(scenario, response, () => response.destroy()),
  stall: (scenario, response) => scenario.random() < 0.5 && sendPartialTurn(scenario, response),
  cancelEarly: (scenario, response) =>
    scenario.random() < 0.5
      ? scenario.cancel()
      : sendPartialTurn(scenario, response, () => setTimeout(scenario.cancel, 2)),
  cancelAfterResponse(scenario, response) {
    sendTurn(scenario, TURN_BUILDERS.valid(scenario), response)
    setTimeout(scenario.cancel, scenario.pickRandom([0, 1, 5]))
  },
}

function sendJudgeResult(body, response) {
  const pass = !/seats\W+9/.test(body)
  const text = JSON.stringify({ reason: 'Counted the seats.', pass, score: 9 })
  response.writeHead(200, JSON_HEADERS).end(serializeBody({ api: 'chat', marker: 'judge' }, { text }))
}

/** `activeScenarios` maps markers to scenarios. `reportFailure(failure, scenario, detail)` is called on a leak. */
export async function startUpstream(activeScenarios, reportFailure) {
  const counts = { calls: 0, resets: 0, open: 0 }

  function handleRequest({ url, headers }, body, response) {
    const role = url.split('/')[1]
    if (role === 'webhook') return response.end(JSON.stringify({ pass: !/seats\W+8/.test(body) }))
    counts.calls++
    const [marker, ...otherMarkers] = new Set(body.match(MARKER_PATTERN))
    const scenario = activeScenarios.get(marker)
    if (otherMarkers.length) reportFailure('leaked', scenario, `a call to ${role} also contains ${otherMarkers}`)
    if (role === 'judge') return sendJudgeResult(body, response)
    // The client has cancelled, and the gateway has not aborted this call yet.
    if (!scenario) return
    if (headers.authorization !== (role === 'small' ? `Bearer ${scenario.key}` : undefined))
      reportFailure('leaked', scenario, `${role} received the key ${headers.authorization}`)
    scenario.upstreamApi = url.endsWith('/responses') ? 'responses' : 'chat'
    const turns = scenario.turns[role]
    const turn = turns[scenario.calls[role]++] ?? turns.at(-1)
    if (turn === 'reset') counts.resets++
    if (TURN_BUILDERS[turn]) sendTurn(scenario, TURN_BUILDERS[turn](scenario), response)
    else FAILURE_HANDLERS[turn](scenario, response)
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const chunks = []
    counts.open++
    response.on('close', () => counts.open--)
    request.on('data', (chunk) => chunks.push(chunk))
    request.on('end', () => handleRequest(request, Buffer.concat(chunks).toString(), response))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    counts,
    close: () => server.close().closeAllConnections(),
  }
}
