// Relays the paths that emend does not validate, as streams.
import { isGeneratedId } from '../../adapters/protocols/responses/items.js'
import { filterResponseHeaders } from '../../adapters/upstream/headers.js'
import type { ClientInfo, Upstream, UpstreamCall } from '../../adapters/upstream/upstream.js'
import { createStatusError, createTransportError, isUpstreamHealthy } from '../../adapters/upstream/upstream-errors.js'
import { addAbortListener } from '../../core/abort.js'
import { GatewayError, type Headers } from '../../core/errors.js'
import { asString } from '../../core/json/plain.js'
import { quoteValue } from '../../core/json/quote.js'
import type { Route } from '../config/routes.js'
import { canGenerate, isInferencePath, type ParsedUrl } from '../server/parse-url.js'
import { readBody, scanJsonBody } from '../server/read-body.js'
import type { Gateway } from './gateway.js'
import type { RequestContext } from './request-context.js'
import { authorizePathId, authorizeRequestIds, findPathId, tracksOwnership } from './response-ownership.js'
import { serveStoredResponse } from './stored-responses.js'

/** The body is buffered only with `mustBuffer`, or if the model that it names selects the route. */
async function openBody(context: RequestContext, mustBuffer: boolean) {
  const { request, config, url } = context
  const { 'content-type': type = '', 'content-length': length, 'transfer-encoding': chunked } = request.headers
  if (!chunked && !Number(length)) return { body: null, model: '' }
  const isRoutedByModel = url.routeName === undefined && config.routes.some(({ settings }) => settings.match)
  if (!mustBuffer && (!isRoutedByModel || type.startsWith('multipart/'))) return { body: request, model: '' }
  const body = await readBody(context)
  const isJson = type.includes('json') || /^\W{0,3}\s*\{/.test(body.toString('latin1', 0, 1024))
  return { body, model: isJson ? asString(scanJsonBody(body).fields.model?.value) : '' }
}

function authorizePath(url: ParsedUrl, method: string, route: Route): void {
  const path = quoteValue(url.path)
  if (route.hasRules && route.settings.mode === 'enforce' && canGenerate(url, method))
    throw new GatewayError(
      'cannot_check',
      `The route "${route.name}" cannot check ${path}. Use /v1/chat/completions or /v1/responses.`,
    )
  // Listing chat completions and deleting models would reach beyond the client's own requests.
  const isAccountWide = url.protocol !== undefined || (method === 'DELETE' && /^\/models/i.test(url.path))
  if (route.modelTargets[0].upstream.hasKey && (!isInferencePath(url) || isAccountWide))
    throw new GatewayError(
      'forbidden_path',
      `The upstream's api_key is used only for inference paths and /v1/models, not for ${method} ${path}.`,
    )
}

/** An error body is buffered, so that keys can be redacted from it. Any other body is streamed. */
export function forwardRequest(context: RequestContext, upstream: Upstream, call: UpstreamCall, client: ClientInfo) {
  const { response, record, reservation } = context
  const { circuitBreaker } = upstream
  return new Promise<void>((resolve, reject) => {
    let failure: { status: number; headers: Headers; chunks: Buffer[]; byteCount: number } | undefined
    const abort = (reason: unknown) => {
      upstreamRequest.abort()
      reject(reason)
    }
    const upstreamRequest = upstream.sendRequest(call, client, {
      onHead(status, headers) {
        if (status >= 400) {
          failure = { status, headers, chunks: [], byteCount: 0 }
          return
        }
        const length = headers['content-length']
        circuitBreaker.recordResult(true)
        record.outcome = 'unchecked'
        context.writeHead(
          status,
          { ...filterResponseHeaders(headers), ...(length && { 'content-length': length }) },
          true,
        )
      },
      onData(chunk) {
        if (!failure) {
          if (!response.write(chunk)) upstreamRequest.pause()
          return
        }
        try {
          failure.byteCount += chunk.length
          reservation.reserveResponseBytes(chunk.length, failure.byteCount)
          failure.chunks.push(chunk)
        } catch (error) {
          abort(error)
        }
      },
      onEnd() {
        if (failure) {
          const error = createStatusError(upstream, { ...failure, body: Buffer.concat(failure.chunks) }, client)
          circuitBreaker.recordResult(isUpstreamHealthy(error, failure.status))
          reject(error)
        } else response.end()
        resolve()
      },
      onError(error) {
        circuitBreaker.recordResult(false)
        reject(createTransportError(upstream, error))
      },
    })
    response.on('drain', () => upstreamRequest.resume())
    addAbortListener(context.signal, abort)
  })
}

export async function relayRequest(context: RequestContext, gateway: Gateway): Promise<void> {
  const pathId = findPathId(context)
  if (pathId && isGeneratedId(pathId)) return serveStoredResponse(pathId, context, gateway)
  const { upstreams } = gateway
  const { url, request } = context
  const { method = 'GET', headers } = request
  // Codex falls back to HTTP after one 426, but retries any other status.
  if (url.protocol && /\bwebsocket\b/i.test(headers.upgrade ?? ''))
    throw new GatewayError('upgrade_unsupported', `WebSocket is not supported. Send POST /v1${url.path} over HTTP.`)
  const checksIds = pathId !== undefined && tracksOwnership(context)
  const { body, model } = await openBody(context, checksIds)
  const route = context.selectRoute(model)
  authorizePath(url, method, route)
  if (context.apiKey?.budget && route.modelTargets[0].price && canGenerate(url, method))
    throw new GatewayError(
      'forbidden_path',
      `A key with a budget cannot use ${quoteValue(url.path)}, whose cost is not counted.`,
    )
  if (checksIds) {
    await authorizePathId(pathId, context, gateway)
    if (Buffer.isBuffer(body)) await authorizeRequestIds(scanJsonBody(body), context, gateway)
  }
  const call: UpstreamCall = { method, path: url.path, body, clientModel: model, kind: 'relay' }
  await forwardRequest(
    context,
    upstreams.getUpstream(route.modelTargets[0].upstream),
    call,
    context.getClientInfo(route),
  )
}
