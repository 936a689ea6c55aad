import { asObject, isJsonObject, type JsonObject, parseJson } from './json/plain.js'

export type Headers = Record<string, string | string[] | undefined>

/** Every error that emend itself raises, with its HTTP status. */
const STATUS_BY_CODE = {
  invalid_request: 400,
  repair_failed: 400,
  low_confidence: 400,
  cannot_check: 400,
  invalid_api_key: 401,
  forbidden_path: 403,
  forbidden_origin: 403,
  forbidden_route: 403,
  unknown_path: 404,
  unknown_route: 404,
  unknown_record: 404,
  upstream_path: 404,
  request_timeout: 408,
  request_too_large: 413,
  unsupported_encoding: 415,
  upgrade_unsupported: 426,
  models_at_capacity: 429,
  budget_exceeded: 429,
  cancelled: 499,
  internal_error: 500,
  upstream_error: 502,
  upstream_unreachable: 502,
  upstream_broke: 502,
  upstream_invalid_reply: 502,
  reply_too_large: 502,
  check_unavailable: 502,
  overloaded: 503,
  shutting_down: 503,
  store_unavailable: 503,
  upstream_timeout: 504,
} as const

export type ErrorCode = keyof typeof STATUS_BY_CODE

interface ErrorOptions {
  status?: number
  headers?: Headers
  /** Further members of the `error` object. */
  details?: JsonObject
  /** The upstream's own error body, which is relayed to the client. */
  upstreamBody?: Buffer
  /** The upstream answered 500 to an invalid request, so this is not an outage. */
  isRequestError?: boolean
  /** The prompt exceeds the model's context window. */
  contextOverflow?: { promptTokens?: number | undefined; maxTokens?: number | undefined } | undefined
}

export function isAnthropicError(body: unknown): body is JsonObject & { error: JsonObject } {
  const { type, message } = asObject(asObject(body).error)
  return asObject(body).type === 'error' && typeof type === 'string' && typeof message === 'string'
}

/** An error for the client. Its message may quote a response, so only `code` is logged. */
export class GatewayError extends Error {
  readonly status: number

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly options: ErrorOptions = {},
  ) {
    super(message)
    this.status = options.status ?? STATUS_BY_CODE[code]
  }

  get isRepairFailure(): boolean {
    return this.code === 'repair_failed' || this.code === 'low_confidence'
  }

  /** The `error` object, in OpenAI's shape. */
  toErrorObject(): JsonObject {
    const { upstreamBody, details, contextOverflow } = this.options
    const body = upstreamBody && parseJson(upstreamBody.toString())
    const upstreamError = asObject(body).error
    if (contextOverflow)
      return { type: 'invalid_request_error', code: 'context_length_exceeded', message: this.message, param: null }
    if (isAnthropicError(body)) return { code: null, param: null, ...body.error }
    if (isJsonObject(upstreamError)) return upstreamError
    return { type: 'emend_error', code: this.code, message: this.message, param: null, ...details }
  }
}

export const createDeadlineError = () =>
  new GatewayError('upstream_timeout', 'The deadline for repairs (deadline_ms) has passed.')

export const createInternalError = () =>
  new GatewayError('internal_error', 'emend failed on this request. Its log has the stack trace.')

/** An error in a command line or in a file that it names. The process exits 2 with this message. */
export class UsageError extends Error {}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error))
