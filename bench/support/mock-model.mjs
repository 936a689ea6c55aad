// A mock model with minimal CPU cost: responses are rendered once, and requests are not parsed.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import '../../test/register.mjs'

export const { WIRE_FORMATS } = await import('../../test/support/wire-formats.js')

export const buildJsonResponse = (value) => ({ type: 'application/json', chunks: [Buffer.from(JSON.stringify(value))] })

/** A stream has `deltaLength` characters per event. Without `deltaDelayMs` it is written as one chunk. */
export function renderResponse(api, turn, { stream, deltaLength = 4, deltaDelayMs }) {
  if (!stream) return buildJsonResponse(WIRE_FORMATS[api].buildBody([turn], 1, { model: 'small' }))
  const frames = [...WIRE_FORMATS[api].generateFrames([turn], 1, { model: 'small' }, deltaLength)]
  const chunks = (deltaDelayMs ? frames : [frames.join('')]).map((chunk) => Buffer.from(chunk))
  return { type: 'text/event-stream', chunks, deltaDelayMs }
}

async function sendResponse(response, { type, chunks, deltaDelayMs }) {
  response.setHeader('content-type', type)
  for (const chunk of chunks.slice(0, -1)) {
    response.write(chunk)
    await sleep(deltaDelayMs)
  }
  response.end(chunks.at(-1))
}

/** Set `respond` to a function from a request's body and path to a rendered response. */
export async function startMockModel() {
  const model = { respond: undefined }
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const chunks = []
    request.on('data', (chunk) => chunks.push(chunk))
    request.on('end', () => sendResponse(response, model.respond(Buffer.concat(chunks), request.url)))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  return Object.assign(model, { origin: `http://127.0.0.1:${server.address().port}` })
}
