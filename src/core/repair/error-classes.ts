// Classifies the error of a model call.
import type { GatewayError } from '../errors.js'
import type { Attempt } from './state.js'

const INVALID_REQUEST_STATUSES = new Set([400, 413, 422])
/** Local servers answer 500 when their chat template rejects a history. */
const TEMPLATE_ERROR = /template|jinja|alternate|tool call arguments/i
/** A schema that yields no grammar fails with any message. Within a stream, such an error has the status 502. */
const GRAMMAR_ERROR_STATUSES = new Set([500, 501, 502])

export const isOutage = ({ status, code, options }: GatewayError): boolean =>
  !options.isRequestError && (status === 429 || status >= 500) && code !== 'overloaded' && code !== 'reply_too_large'

export const isInvalidRequest = ({ code, status }: GatewayError): boolean =>
  code === 'upstream_error' && INVALID_REQUEST_STATUSES.has(status)

/** Whether the server may have refused the constraints or the failed turn, and not the client's request. */
export function isRefusedAddition({ error, plan, isConstrained }: Attempt): boolean {
  if (error?.code !== 'upstream_error') return false
  if (isConstrained) return isInvalidRequest(error) || GRAMMAR_ERROR_STATUSES.has(error.status)
  if (!plan.sendsFeedback || plan.omitsFailedTurn) return false
  return isInvalidRequest(error) || (error.status === 500 && TEMPLATE_ERROR.test(error.message))
}
