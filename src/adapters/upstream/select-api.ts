// Selects the API in which a request goes to an upstream, and whether its tools are emulated.
import type { ApiName } from '../../core/model/profile.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { isStoreAllowed, ResolvedRequest } from '../translators/stored-items/stored-items.js'
import { buildEndpointKey } from './capabilities.js'
import { usesAnyFeature } from './request-features.js'
import type { ClientInfo, Upstream } from './upstream.js'

/** A history with calls or results contains one of these in every API. */
const TOOL_HISTORY_MARKERS = ['"tool_calls"', '"tool_use"', '"function_call"', '"call_id"']

const usesTools = ({ constraints, body }: ModelRequest) =>
  constraints.tools.length > 0 || TOOL_HISTORY_MARKERS.some((marker) => body.bytes.includes(marker))

export function shouldEmulateTools(request: ModelRequest, model: string, { config, capabilities }: Upstream): boolean {
  const isSelected = config.tools === 'auto' ? capabilities.modelsWithoutTools.has(model) : config.tools === 'prompt'
  return isSelected && usesTools(request)
}

/** The key of `path` in `missingEndpoints`. Only the primary upstream receives the client's query. */
export const getEndpointKey = (path: string, { config }: Upstream, client: ClientInfo): string =>
  client.primaryUpstream === config ? buildEndpointKey(path, client) : path

/** Whether the configuration, the host or an earlier response shows that the upstream lacks `api`. */
export function lacksApi(api: ApiName, path: string, upstream: Upstream, client: ClientInfo): boolean {
  if (upstream.config.api !== 'auto') return upstream.config.api !== api
  if (upstream.hostApis) return !upstream.hostApis.includes(api)
  return upstream.capabilities.missingEndpoints.has(getEndpointKey(path, upstream, client))
}

/** Whether a native Responses attempt needs emend's ids, because the primary upstream could not continue from its own. */
export function needsGeneratedIds(request: ModelRequest, primary: Upstream | undefined, client: ClientInfo): boolean {
  if (request.protocol.name !== 'responses' || !primary) return false
  if (request instanceof ResolvedRequest) return true
  const lacksStorage = primary.config.api === 'auto' && primary.profile.chatOnlyFeatures?.includes('storedItems')
  const isTranslated =
    lacksApi('responses', request.protocol.path, primary, client) || shouldEmulateTools(request, request.model, primary)
  return (lacksStorage || isTranslated) && isStoreAllowed(request)
}

/** With `needsTranslation`, the request cannot go out in the client's API unless that is Chat. */
export function selectApi(
  request: ModelRequest,
  model: string,
  upstream: Upstream,
  client: ClientInfo,
  needsTranslation: boolean,
): ApiName {
  const { config, profile, hostApis } = upstream
  if (config.api !== 'auto') return config.api
  const { name, path } = request.protocol
  const isTranslated =
    name !== 'chat' &&
    (needsTranslation || lacksApi(name, path, upstream, client) || usesAnyFeature(request, profile.chatOnlyFeatures))
  const api = isTranslated ? (hostApis?.[0] ?? 'chat') : name
  if (api !== 'chat' || !profile.needsResponsesApi) return api
  const hasTools = request.constraints.tools.length > 0
  return profile.needsResponsesApi({ api, model, hasTools, effort: '', isThinkingDisabled: false }) ? 'responses' : api
}
