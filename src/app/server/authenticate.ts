// Who may call the gateway.
import { hasLoopbackHostHeader, isCrossOrigin } from '../../adapters/http/hosts.js'
import { createInvalidKeyError, isSameKey } from '../../adapters/http/keys.js'
import { GatewayError, type Headers } from '../../core/errors.js'
import type { ApiKey } from '../config/api-keys.js'
import type { Config } from '../config/config.js'

export const isAllowedOrigin = ({ origin }: Headers, { server }: Config): boolean =>
  origin !== undefined && server.allowed_origins.some((allowed) => new URL(allowed).origin === origin)

/** Returns the client's entry of `server.api_keys`, or undefined if that list is empty. */
export function authenticateClient(headers: Headers, key: string | undefined, config: Config): ApiKey | undefined {
  if (config.apiKeys.length) {
    const apiKey = key && config.apiKeys.find((expected) => isSameKey(key, expected.key))
    if (apiKey) return apiKey
    const problem = key ? 'The key is not' : 'The request needs'
    throw createInvalidKeyError(`${problem} one of server.api_keys, as a Bearer token or an api-key header.`)
  }
  if (!config.hasUpstreamKey) return undefined
  if (!hasLoopbackHostHeader(headers))
    throw new GatewayError(
      'forbidden_origin',
      'With an upstream key, the Host header must be localhost. Set server.api_keys to use another name.',
    )
  if (isCrossOrigin(headers) && !isAllowedOrigin(headers, config))
    throw new GatewayError(
      'forbidden_origin',
      'With an upstream key, the Origin header must be in server.allowed_origins.',
    )
  return undefined
}
