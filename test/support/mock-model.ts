import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { encodeJson } from '../../src/core/json/raw.js'
import { WIRE_FORMATS } from './wire-formats.js'

/** Serves `handler` on loopback until the test ends. */
export async function startHttpServer(t, handler) {
  const server = createServer(handler)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return { server, origin: `http://127.0.0.1:${(server.address() as any).port}` }
}

/** Has whitespace that re-encoding would lose. A message keeps the source text of its tool inputs. */
const serializeBody = (body) => (body.type === 'message' ? `${encodeJson(body)}\n` : JSON.stringify(body, null, 2))

function parseJsonOrEmpty(raw) {
  try {
    return JSON.parse(raw)
  } catch {
    return {}
  }
}

/**
 * Starts a mock model on a real socket. `script` is a list of turns (the last repeats), or a function of
 * (request body, index). A turn is a string, or an object as in wire-formats.ts with any of `otherChoices`, `status`,
 * `headers`, `body` (sent verbatim), `reset`, `isInterrupted`, `isStored`, `delayMs`, `deltaLength` and `deltaDelayMs`.
 * `model.requests` records { method, url, headers, bytes, raw, body, rawResponse, wasCancelled }.
 */
export async function startModel(t, script: any = []) {
  let responseCount = 0
  const model = { requests: [], setScript: (next) => Object.assign(model, { script: next, requests: [] }) }
  const { origin } = await startHttpServer(t, async (request, response) => {
    const bytes = await buffer(request).catch(() => Buffer.alloc(0))
    const raw = bytes.toString()
    const recordedRequest: any = {
      method: request.method,
      url: request.url,
      headers: request.headers,
      bytes,
      raw,
      body: parseJsonOrEmpty(raw),
    }
    const index = model.requests.push(recordedRequest) - 1
    response.on('close', () => Object.assign(recordedRequest, { wasCancelled: !response.writableFinished }))

    const { script } = model as any
    const scriptEntry = await (typeof script === 'function'
      ? script(recordedRequest.body, index)
      : (script[index] ?? script.at(-1)))
    const turn = typeof scriptEntry === 'string' ? { text: scriptEntry } : scriptEntry
    if (turn.delayMs) await sleep(turn.delayMs, null, { ref: false })
    if (turn.reset) return request.socket.destroy()

    const api = WIRE_FORMATS[/\/(responses|messages)/.exec(request.url)?.[1] ?? 'chat']
    const turns = [turn, ...(turn.otherChoices ?? [])]
    if (turn.body !== undefined || !recordedRequest.body.stream) {
      recordedRequest.rawResponse =
        turn.body ?? serializeBody(api.buildBody(turns, ++responseCount, recordedRequest.body))
      return response
        .writeHead(turn.status ?? 200, { 'content-type': 'application/json', ...turn.headers })
        .end(recordedRequest.rawResponse)
    }
    response.writeHead(200, { 'content-type': 'text/event-stream', ...turn.headers })
    recordedRequest.rawResponse = ''
    for (const frame of api.generateFrames(turns, ++responseCount, recordedRequest.body, turn.deltaLength ?? 5)) {
      if (response.destroyed) return
      recordedRequest.rawResponse += frame
      response.write(frame)
      if (turn.deltaDelayMs) await sleep(turn.deltaDelayMs)
    }
    response.end()
  })
  return Object.assign(model.setScript(script), { origin, url: `${origin}/v1` })
}
