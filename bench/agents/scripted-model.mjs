// A server that has only Chat Completions, and answers each request with the next response of a script.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { renderResponse } from '../support/mock-model.mjs'

function sendError(response, status, error) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error }))
}

/** `exchanges` receives each request's body, with the index of its step and of its attempt within that step. */
export async function startScriptedModel(steps) {
  const script = steps.flatMap(({ responses }, stepIndex) =>
    responses.map((turn, attemptIndex) => ({ turn, stepIndex, attemptIndex })),
  )
  const exchanges = []
  const server = createServer(async (request, response) => {
    const body = await text(request)
    if (request.url !== '/v1/chat/completions') return sendError(response, 404, { message: 'Not Found' })
    const { turn = { error: { message: 'The script has ended.' } }, ...indexes } = script[exchanges.length] ?? {}
    exchanges.push({ body, ...indexes })
    if (turn.error) return sendError(response, 400, turn.error)
    const { type, chunks } = renderResponse('chat', turn, JSON.parse(body))
    response.writeHead(200, { 'content-type': type }).end(Buffer.concat(chunks))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  return { url: `http://127.0.0.1:${server.address().port}/v1`, exchanges, responseCount: script.length }
}
