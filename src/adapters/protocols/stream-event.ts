import type { GatewayError } from '../../core/errors.js'
import { isJsonObject, type JsonObject, parseJson } from '../../core/json/plain.js'
import { ProviderError } from './provider-error.js'

const CONTROL_DATA = /^(\[DONE\]|ping|keep-?alive)?$/i

/** Parses an event's `data`. Returns undefined for a keep-alive or `[DONE]`. */
export function parseEventData(data: string): JsonObject | undefined {
  const event = parseJson(data)
  if (isJsonObject(event)) return event
  if (CONTROL_DATA.test(data.trim())) return undefined
  throw new ProviderError('the `data` of a stream event is not a JSON object')
}

/**
 * The `error` object of a failed stream. The AI SDK retries an error that precedes all output unless its `type` maps to
 * status 400, so that case uses OpenAI's `invalid_request_error`.
 */
export function buildStreamError(error: GatewayError, hasSentText: boolean): JsonObject {
  return { ...error.toErrorObject(), ...(error.status === 400 && !hasSentText && { type: 'invalid_request_error' }) }
}
