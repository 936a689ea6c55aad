// The fastify hooks, handler and error handler of every request that goes to an upstream.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { handleCountTokens, isCountTokensRequest } from '../gateway/count-tokens.js'
import type { Gateway } from '../gateway/gateway.js'
import { handleCompletion } from '../gateway/handle-completion.js'
import { relayRequest } from '../gateway/relay-request.js'
import type { RequestContext } from '../gateway/request-context.js'
import { authenticateClient, isAllowedOrigin } from './authenticate.js'
import { parseUrl } from './parse-url.js'

declare module 'fastify' {
  interface FastifyRequest {
    gatewayContext: RequestContext
  }
}

/** Answers only for `server.allowed_origins`. For any other origin, the upstream's own CORS policy is relayed. */
function handleCors({ headers, method, gatewayContext }: FastifyRequest, reply: FastifyReply, done: () => void): void {
  if (isAllowedOrigin(headers, gatewayContext.config)) {
    const corsHeaders = {
      'access-control-allow-origin': headers.origin,
      'access-control-expose-headers': '*',
      vary: 'origin',
    }
    gatewayContext.corsHeaders = corsHeaders
    if (method === 'OPTIONS') {
      reply.code(204).headers(corsHeaders).header('access-control-allow-methods', 'GET, POST, DELETE')
      reply.header('access-control-allow-headers', headers['access-control-request-headers'] ?? '').send()
      return
    }
  }
  done()
}

function admitRequest(request: FastifyRequest, _reply: FastifyReply, done: () => void): void {
  const { gatewayContext: context, headers } = request
  context.apiKey = authenticateClient(headers, context.record.clientKey, context.config)
  context.record.keyName = context.apiKey?.name
  context.url = parseUrl(request.url)
  context.reservation.reserveRequest()
  // fastify answers 415 to a malformed content-type, which the upstream may accept. Handlers read the raw headers.
  if (!headers['content-type']?.startsWith('application/json')) request.headers = { 'content-type': 'application/json' }
  done()
}

function dispatchRequest(context: RequestContext, method: string, gateway: Gateway): Promise<void> {
  const { protocol } = context.url
  if (protocol && method === 'POST') return handleCompletion(context, protocol, gateway)
  return isCountTokensRequest(context) ? handleCountTokens(context, gateway) : relayRequest(context, gateway)
}

export function registerGatewayRoutes(app: FastifyInstance, gateway: Gateway): void {
  app.decorateRequest('gatewayContext')
  app.addHook('onRequest', (request, reply, done) => {
    request.gatewayContext = gateway.startRequest(reply)
    done()
  })
  app.addHook('onRequest', handleCors)
  app.addHook('onRequest', admitRequest)
  // The body stays unread: a relayed request is streamed, and `readBody` applies the limits of the current configuration.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', (_request, _payload, done) => done(null))
  app.setErrorHandler((error, { gatewayContext }) => gateway.failRequest(gatewayContext, error))

  app.all('/*', ({ gatewayContext: context, method }, reply) => {
    dispatchRequest(context, method, gateway).then(
      () => gateway.finishRequest(context),
      // fastify does not call the error handler once the response has ended.
      (error) => (reply.sent ? gateway.failRequest(context, error) : reply.send(error)),
    )
  })
}
