import { type GatewayError, isAnthropicError } from '../../core/errors.js'
import { asObject, parseJson } from '../../core/json/plain.js'
import { encodeJson } from '../../core/json/raw.js'
import type { SerializedError } from '../../core/model/protocol.js'

/** Relays an upstream's body, unless it has Anthropic's shape or reports an overflow without OpenAI's code. */
export function serializeOpenAiError(error: GatewayError): SerializedError {
  const { upstreamBody, contextOverflow } = error.options
  const status = contextOverflow ? 400 : error.status
  const body = upstreamBody && parseJson(upstreamBody.toString())
  const lacksOverflowCode = contextOverflow && asObject(asObject(body).error).code !== 'context_length_exceeded'
  if (upstreamBody && !lacksOverflowCode && !isAnthropicError(body))
    return { status, body: upstreamBody, isRelayed: true }
  return { status, body: encodeJson({ error: error.toErrorObject() }), isRelayed: false }
}
