// The scripted model: an OpenAI-compatible server on loopback, for both APIs, with and without streaming.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { PROTOCOLS } from '../../../adapters/protocols/protocols.js'
import { generateCallId } from '../../../core/contract/calls.js'
import { getErrorMessage } from '../../../core/errors.js'
import { RawJson } from '../../../core/json/raw.js'
import type { Choice } from '../../../core/model/choice.js'
import type { ModelRequest } from '../../../core/model/protocol.js'
import { estimateUsage } from '../../../core/model/usage.js'
import { LARGE_MODEL, SMALL_MODEL } from './requests.js'
import { generateOutput } from './script.js'

const LATENCY_MS = { small: 40, large: 160 }

function buildResponseBody(request: ModelRequest): RawJson {
  const { protocol, model, body } = request
  const { text = '', call } = generateOutput(model, request.getMessages())
  const choice: Choice = {
    text,
    calls: call ? [{ kind: 'function', id: generateCallId(), ...call }] : [],
    finish: 'stop',
  }
  const response = protocol.parseResponse(protocol.buildTextResponse('…', model))
  const usage = protocol.serializeUsage(estimateUsage(body.size, { ...response, choices: [choice] }))
  return RawJson.of({ ...protocol.buildResponseFields([{ response, index: 0, choice }], response), usage })
}

async function handleRequest(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const sendJson = (status: number, value: unknown) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(RawJson.of(value).bytes)
  const path = incoming.url?.split('?')[0]
  const protocol = PROTOCOLS.find((candidate) => path === `/v1${candidate.path}`)
  try {
    if (path === '/v1/models')
      sendJson(200, { object: 'list', data: [SMALL_MODEL, LARGE_MODEL].map((id) => ({ id, object: 'model' })) })
    else if (!protocol) sendJson(404, { error: { message: 'The scripted model does not serve this path.' } })
    else {
      const request = protocol.parseRequest(new RawJson(await buffer(incoming)))
      await sleep(LATENCY_MS[request.model === LARGE_MODEL ? 'large' : 'small'])
      const body = buildResponseBody(request)
      if (!request.isStream) sendJson(200, body)
      else {
        response.writeHead(200, { 'content-type': 'text/event-stream' })
        protocol.createStreamWriter((frames) => response.write(frames), request).writeResponse(body, [], false)
        response.end()
      }
    }
  } catch (error) {
    sendJson(400, { error: { message: getErrorMessage(error) } })
  }
}

/** Resolves to the base URL. The server runs until the process exits. */
export async function startScriptedModel(): Promise<string> {
  const server = createServer(handleRequest).unref()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`
}
