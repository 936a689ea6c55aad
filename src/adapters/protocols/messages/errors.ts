// Errors in Anthropic's shape.
import { type GatewayError, isAnthropicError } from '../../../core/errors.js'
import { asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { encodeJson } from '../../../core/json/raw.js'
import type { SerializedError } from '../../../core/model/protocol.js'

const TYPE_BY_STATUS: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  503: 'overloaded_error',
  504: 'timeout_error',
  529: 'overloaded_error',
}

/** Claude Code compacts its history after this message. */
const OVERFLOW_MESSAGE = /^prompt is too long/

/** Claude Code repeats a 400 three times, whatever `x-should-retry` says, but not a 502. */
function getStatus({ status, options, isRepairFailure }: GatewayError): number {
  if (options.contextOverflow) return 400
  return isRepairFailure ? 502 : status
}

function getMessage({ message, options: { contextOverflow } }: GatewayError): string {
  if (!contextOverflow || OVERFLOW_MESSAGE.test(message)) return message
  const { promptTokens, maxTokens } = contextOverflow
  const hasCounts = promptTokens && maxTokens && promptTokens > maxTokens
  return `prompt is too long: ${hasCounts ? `${promptTokens} tokens > ${maxTokens} maximum` : message}`
}

/** The upstream's error body, if the client can read it as it is. */
function parseRelayableBody({ options: { upstreamBody, contextOverflow } }: GatewayError): JsonObject | undefined {
  const body = upstreamBody && parseJson(upstreamBody.toString())
  if (!isAnthropicError(body)) return undefined
  return !contextOverflow || OVERFLOW_MESSAGE.test(asString(body.error.message)) ? body : undefined
}

function buildErrorBody(error: GatewayError, type?: string): JsonObject {
  const status = getStatus(error)
  const defaultType = TYPE_BY_STATUS[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error')
  return { type: 'error', error: { ...error.toErrorObject(), type: type ?? defaultType, message: getMessage(error) } }
}

export function serializeMessagesError(error: GatewayError): SerializedError {
  const { upstreamBody } = error.options
  const status = getStatus(error)
  if (upstreamBody && parseRelayableBody(error)) return { status, body: upstreamBody, isRelayed: true }
  return { status, body: encodeJson(buildErrorBody(error)), isRelayed: false }
}

/** After an `api_error` event, Claude Code asks the model to resume, which would repeat a failed repair. */
export const buildErrorEvent = (error: GatewayError): JsonObject =>
  parseRelayableBody(error) ?? buildErrorBody(error, error.isRepairFailure ? 'invalid_request_error' : undefined)
