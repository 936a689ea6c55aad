// Turns an upstream's failures into errors for the client, with keys redacted.
import { type ErrorCode, GatewayError, type Headers } from '../../core/errors.js'
import { truncateText } from '../../core/json/quote.js'
import { getClientKey } from '../http/keys.js'
import { createRequestRedactor } from '../http/redact.js'
import { filterResponseHeaders } from './headers.js'
import { matchesErrorPattern } from './profiles.js'
import type { ClientInfo, Upstream } from './upstream.js'

const TIMEOUT_CODES = new Set(['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'])
const UNREACHABLE_MESSAGES: Record<string, string> = {
  ECONNREFUSED: 'refused the connection. Is it running? Start it, or correct the port in its URL.',
  ENOTFOUND: 'has a host name that does not resolve.',
  EAI_AGAIN: 'has a host name that does not resolve.',
  EHOSTUNREACH: 'is unreachable.',
  ENETUNREACH: 'is unreachable.',
  UND_ERR_CONNECT_TIMEOUT: 'did not accept a connection within 10 seconds.',
}
const MAX_QUOTED_BODY_LENGTH = 300

/** Providers quote keys in their errors. */
export const redactSecrets = (text: string, { config }: Upstream, client?: ClientInfo): string =>
  createRequestRedactor(config, client && getClientKey(client.headers))(text)

export function createUpstreamError(upstream: Upstream, code: ErrorCode, description: string): GatewayError {
  const { name, displayUrl } = upstream.config
  return new GatewayError(code, `The upstream "${name}" (${displayUrl}) ${redactSecrets(description, upstream)}`)
}

/** For a call that failed before its response was complete. */
export function createTransportError(upstream: Upstream, { code = '', message }: NodeJS.ErrnoException): GatewayError {
  if (TIMEOUT_CODES.has(code))
    return createUpstreamError(
      upstream,
      'upstream_timeout',
      `sent nothing for ${upstream.config.timeoutMs} ms (timeout_ms).`,
    )
  const reason = UNREACHABLE_MESSAGES[code]
  return reason
    ? createUpstreamError(upstream, 'upstream_unreachable', reason)
    : createUpstreamError(upstream, 'upstream_broke', `closed the connection early: ${message}`)
}

export interface ErrorResponse {
  status: number
  headers: Headers
  body: Buffer
  /** The message in the body, if it has been parsed. */
  message?: string | undefined
}

/** For a response with a status of 300 or more. */
export function createStatusError(upstream: Upstream, response: ErrorResponse, client: ClientInfo): GatewayError {
  const { status, headers, body } = response
  const text = body.toString()
  const redactedText = redactSecrets(text, upstream, client)
  const message =
    response.message === undefined
      ? truncateText(redactedText.trim(), MAX_QUOTED_BODY_LENGTH) || `status ${status}`
      : redactSecrets(response.message, upstream, client)
  if (status < 400)
    return createUpstreamError(upstream, 'upstream_invalid_reply', `redirects to ${headers.location}. Use that URL.`)
  if (status === 404 && upstream.address.lacksVersion && !client.azureForm && !/\bmodel\b/i.test(message)) {
    const remedy = `Its base URL lacks /v1: try ${upstream.config.displayUrl}/v1`
    return createUpstreamError(upstream, 'upstream_path', `answered 404 (${message}). ${remedy}`)
  }
  return new GatewayError('upstream_error', message, {
    status,
    headers: filterResponseHeaders(headers),
    upstreamBody: redactedText === text ? body : Buffer.from(redactedText),
    isRequestError: status === 500 && matchesErrorPattern('invalidRequest', response.message ?? text),
  })
}

/** Whether an error response shows that the upstream is working, for its circuit breaker. */
export const isUpstreamHealthy = ({ options }: GatewayError, status: number): boolean =>
  status < 500 || status === 501 || options.isRequestError === true
