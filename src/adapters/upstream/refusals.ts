// Recognises the errors by which a server refuses an endpoint or a part of a request.
import type { GatewayError } from '../../core/errors.js'
import { parseJson } from '../../core/json/plain.js'

const MISSING_ENDPOINT_STATUSES = new Set([404, 405, 501])
const MISSING_RESOURCE = /\b(model|deployment)\b|model_?not_?found|DeploymentNotFound|previous.response|\bwith id\b/i
const MISSING_PATH =
  /"(404:? )?(page |file |resource )?not found\.?"|(unknown|invalid|unexpected|no such) (request )?(url|path|route|endpoint)|\/(responses|messages)\b/i
const TOOL_REFUSAL =
  /does not support tools|tools param requires --jinja|tool choice requires --enable-auto-tool-choice|requires --tool-call-parser|No endpoints found that support tool use|does not support function calling/i
const EFFORT_REFUSAL =
  /does not support (thinking|the effort)|reasoning[_ .]?effort|adaptive thinking is not supported/i

const isClientError = ({ code, status }: GatewayError) => code === 'upstream_error' && status !== 429

export const isToolRefusal = (error: GatewayError): boolean => isClientError(error) && TOOL_REFUSAL.test(error.message)

export const isEffortRefusal = (error: GatewayError): boolean =>
  isClientError(error) && EFFORT_REFUSAL.test(error.message)

export const isLogprobsRefusal = (error: GatewayError): boolean =>
  isClientError(error) && /log_?\s?prob/i.test(error.message)

/** With `hasStoredIds`, a 404 may refer to one of those ids, so its body must show that it refers to the path. */
export function isMissingEndpoint(error: GatewayError, hasStoredIds: boolean): boolean {
  if (error.code === 'upstream_path') return true
  if (error.code !== 'upstream_error' || !MISSING_ENDPOINT_STATUSES.has(error.status)) return false
  if (error.status !== 404) return true
  const body = error.options.upstreamBody?.toString() ?? ''
  if (parseJson(body) === undefined) return !MISSING_RESOURCE.test(error.message)
  if (MISSING_RESOURCE.test(body) || isToolRefusal(error)) return false
  return !hasStoredIds || MISSING_PATH.test(body)
}
