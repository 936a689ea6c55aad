// Which headers cross the gateway, in each direction.
import type { Headers } from '../../core/errors.js'

const HOP_BY_HOP = ['connection', 'keep-alive', 'proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade']
const REWRITTEN = ['content-length', 'content-encoding']
const BLOCKED_REQUEST_HEADERS = new Set([
  ...HOP_BY_HOP,
  ...REWRITTEN,
  'host',
  'expect',
  'cookie',
  'proxy-authorization',
  'accept-encoding',
])
const BLOCKED_RESPONSE_HEADERS = new Set([
  ...HOP_BY_HOP,
  ...REWRITTEN,
  'set-cookie',
  'proxy-authenticate',
  'alt-svc',
  'etag',
  'date',
])

/** Sent to any upstream. */
const PUBLIC_HEADERS = new Set(['accept', 'content-type', 'user-agent', 'traceparent', 'tracestate', 'openai-beta'])
/** A client's key, and the headers that select an account under it. */
const CREDENTIAL_HEADER = /key|token|secret|^authorization$|^openai-(organization|project)$/

function filterHeaders(source: Headers, isAllowed: (name: string) => boolean): Headers {
  const { connection } = source
  const isDefaultConnection = connection === undefined || connection === 'keep-alive'
  const connectionHeaders = isDefaultConnection
    ? undefined
    : String(connection)
        .toLowerCase()
        .match(/[^\s,]+/g)
  const filtered: Headers = {}
  for (const name in source)
    if (isAllowed(name) && !name.startsWith('x-emend-') && !connectionHeaders?.includes(name))
      filtered[name] = source[name]
  return filtered
}

const HEADER_FILTERS = {
  all: (name: string) => !BLOCKED_REQUEST_HEADERS.has(name),
  noCredentials: (name: string) =>
    !BLOCKED_REQUEST_HEADERS.has(name) && (name === 'idempotency-key' || !CREDENTIAL_HEADER.test(name)),
  public: (name: string) => PUBLIC_HEADERS.has(name),
}

export const filterRequestHeaders = (source: Headers, policy: keyof typeof HEADER_FILTERS): Headers =>
  filterHeaders(source, HEADER_FILTERS[policy])

const isAllowedResponseHeader = (name: string) => !BLOCKED_RESPONSE_HEADERS.has(name)
export const filterResponseHeaders = (source: Headers): Headers => filterHeaders(source, isAllowedResponseHeader)

const MAX_WARNINGS_LENGTH = 1000

/** The value of `x-emend-warnings`. A header value may contain only printable ASCII. */
export const formatWarnings = (warnings: readonly string[]): string =>
  warnings
    .join(', ')
    .slice(0, MAX_WARNINGS_LENGTH)
    .replace(/[^ -~]/g, '?')
