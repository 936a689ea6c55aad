import { randomUUID } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'
import { getClientKey } from '../../adapters/http/keys.js'
import { createRedactor } from '../../adapters/http/redact.js'
import { formatWarnings } from '../../adapters/upstream/headers.js'
import type { ClientInfo } from '../../adapters/upstream/upstream.js'
import { GatewayError, type Headers } from '../../core/errors.js'
import { quoteValue, truncateText } from '../../core/json/quote.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { ApiKey } from '../config/api-keys.js'
import type { Config } from '../config/config.js'
import type { Route } from '../config/routes.js'
import { getErrorProtocol, type ParsedUrl } from '../server/parse-url.js'
import type { Reservation } from './reservation.js'

const TRACE_ID = /^[\da-f]{2}-([\da-f]{32})-/
const MAX_LABEL_LENGTH = 128
const UNPARSED_URL: ParsedUrl = { path: '', query: '', protocol: undefined }

/** Redacts `key`, because some programs use it as their session name. */
function parseLabel(header: unknown, key: string | undefined): string | undefined {
  if (!header) return undefined
  const text = String(header)
  return truncateText(key && text.includes(key) ? createRedactor([key])(text) : text, MAX_LABEL_LENGTH)
}

/** The state of one client request, passed through all its phases. */
export class RequestContext {
  readonly request: IncomingMessage
  readonly response: ServerResponse
  readonly record: RequestRecord
  url = UNPARSED_URL
  apiKey: ApiKey | undefined
  /** Its index in ActiveRequests. */
  activeIndex = -1
  corsHeaders: Headers | undefined
  /** Once set, errors are sent through it. */
  sink: { writeError(error: GatewayError): void } | undefined
  readonly #controller = new AbortController()

  /** `config` is the configuration at the start of the request. A reload does not change it. */
  constructor(
    readonly reply: FastifyReply,
    readonly config: Config,
    readonly reservation: Reservation,
  ) {
    this.request = reply.request.raw
    this.response = reply.raw
    const { headers } = this.request
    const clientKey = getClientKey(headers)
    const traceId = headers.traceparent && TRACE_ID.exec(String(headers.traceparent))?.[1]
    this.record = {
      id: randomUUID(),
      time: Date.now(),
      startedAt: performance.now(),
      route: undefined,
      api: 'other',
      request: undefined,
      contract: undefined,
      clientKey,
      keyName: undefined,
      traceContext: traceId ? { traceparent: headers.traceparent, tracestate: headers.tracestate } : undefined,
      chain: parseLabel(headers['x-emend-chain'], clientKey) ?? traceId,
      step: parseLabel(headers['x-emend-step'], clientKey),
      attempts: [],
      auxiliaryAttempts: [],
      outcome: 'error',
      status: 0,
      finalResponse: undefined,
      streamedText: undefined,
      error: undefined,
      durationMs: 0,
    }
  }

  /** Aborts when the client disconnects or the shutdown's drain time ends. */
  get signal(): AbortSignal {
    return this.#controller.signal
  }

  abort(reason: GatewayError): void {
    this.#controller.abort(reason)
  }

  selectRoute(model: string): Route {
    const { routes, defaultRoute } = this.config
    const { routeName, deployment } = this.url
    const route =
      routeName === undefined
        ? (routes.find((candidate) => candidate.matchesModel(deployment ?? model)) ?? defaultRoute)
        : routes.find(({ name }) => name === routeName)
    if (!route) throw new GatewayError('unknown_route', `There is no route named ${quoteValue(routeName)}.`)
    this.record.route = route
    const { name, routes: allowedRoutes } = this.apiKey ?? {}
    if (allowedRoutes && !allowedRoutes.includes(route.name))
      throw new GatewayError(
        'forbidden_route',
        `The key "${name}" may not use the route "${route.name}". Its routes: ${allowedRoutes.join(', ')}.`,
      )
    return route
  }

  getClientInfo({ modelTargets }: Route): ClientInfo {
    const { query, azureForm, deployment } = this.url
    const { headers } = this.request
    const hasUpstreamKey = !this.config.apiKeys.length
    return { headers, query, azureForm, deployment, primaryUpstream: modelTargets[0].upstream, hasUpstreamKey }
  }

  /** Starts a streamed response, whose body is written to `response`. With `hasOutcome`, the outcome is known. */
  writeHead(status: number, headers: Headers, hasOutcome: boolean): void {
    this.record.status = status
    this.response.writeHead(status, this.#addOwnHeaders(headers, hasOutcome))
  }

  sendBody(status: number, headers: Headers, body: Buffer): void {
    this.record.status = status
    this.reply.code(status).headers(this.#addOwnHeaders(headers, true)).send(body)
  }

  /** If the response has begun, the connection is closed, so that the client cannot take it for complete. */
  sendError(error: GatewayError): void {
    if (this.response.headersSent || this.response.destroyed) {
      this.record.status ||= error.status
      this.response.socket?.destroySoon()
      return
    }
    const { status, body, isRelayed } = (this.url.protocol ?? getErrorProtocol(this.request.url)).serializeError(error)
    const type = isRelayed ? undefined : { 'content-type': 'application/json' }
    this.sendBody(status, { ...error.options.headers, ...type }, body)
  }

  #addOwnHeaders(headers: Headers, hasOutcome: boolean): Headers {
    const { id, outcome, api, attempts, finalResponse } = this.record
    headers['x-emend-request-id'] = id
    if (hasOutcome) {
      const { warnings = [], confidence } = finalResponse ?? {}
      headers['x-emend-outcome'] = outcome
      if (api !== 'other') headers['x-emend-attempts'] = String(attempts.length)
      if (warnings.length) headers['x-emend-warnings'] = formatWarnings(warnings)
      if (typeof confidence?.score === 'number') headers['x-emend-confidence'] = String(confidence.score)
    }
    return Object.assign(headers, this.corsHeaders)
  }
}
