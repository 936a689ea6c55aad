// The fastify instance: health, metrics, the inspector, and the gateway for every other path.
import { STATUS_CODES } from 'node:http'
import type { Socket } from 'node:net'
import fastify, {
  type ConnectionError,
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
} from 'fastify'
import { GatewayError } from '../../core/errors.js'
import type { Gateway } from '../gateway/gateway.js'
import { registerInspector } from '../inspector/routes.js'
import { registerGatewayRoutes } from './gateway-routes.js'
import { getErrorProtocol } from './parse-url.js'

/** The time for a client to send its request. */
const REQUEST_TIMEOUT_MS = 300_000

function handleFrameworkError({ statusCode, message }: FastifyError, { url }: FastifyRequest, reply: FastifyReply) {
  const error = new GatewayError(statusCode && statusCode < 500 ? 'invalid_request' : 'internal_error', message)
  const { status, body } = getErrorProtocol(url).serializeError(error)
  reply
    .code(statusCode ?? status)
    .type('application/json')
    .send(body)
}

/** For bytes that are not an HTTP request, and for a request that is sent too slowly. */
function handleConnectionError({ code, message }: ConnectionError, socket: Socket): void {
  const errorCode = code === 'ERR_HTTP_REQUEST_TIMEOUT' ? 'request_timeout' : 'invalid_request'
  const error = new GatewayError(errorCode, `The request cannot be read: ${message}.`)
  const body = JSON.stringify({ error: error.toErrorObject() })
  const head = `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}\r\ncontent-type: application/json\r\n`
  if (socket.writable)
    socket.write(`${head}connection: close\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`)
  socket.destroy()
}

/** No route has a schema, so fastify need not load its compilers at start. */
function rejectSchema(): never {
  throw new Error('A fastify route has a schema, but no schema compiler is configured.')
}

export function createApp(gateway: Gateway, isReady: () => boolean): FastifyInstance {
  const app = fastify({
    requestTimeout: REQUEST_TIMEOUT_MS,
    frameworkErrors: handleFrameworkError,
    clientErrorHandler: handleConnectionError,
    return503OnClosing: false,
    schemaController: { compilersFactory: { buildValidator: rejectSchema, buildSerializer: rejectSchema } },
  })
  app.setErrorHandler(handleFrameworkError)

  const { registry } = gateway.metrics
  app.get('/healthz', async () => ({ status: 'ok' }))
  app.get('/readyz', (_request, reply) =>
    reply.code(isReady() ? 200 : 503).send({ status: isReady() ? 'ok' : 'draining' }),
  )
  app.get('/metrics', async (_request, reply) => reply.type(registry.contentType).send(await registry.metrics()))
  registerInspector(app, gateway)
  app.register(async (scope) => registerGatewayRoutes(scope, gateway))
  return app
}
