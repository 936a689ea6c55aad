// Authorization for the inspector's page and API.
import type { IncomingMessage } from 'node:http'
import { hasLoopbackHostHeader, isCrossOrigin, isLoopback } from '../../adapters/http/hosts.js'
import { createInvalidKeyError, getClientKey, isSameKey } from '../../adapters/http/keys.js'
import { GatewayError } from '../../core/errors.js'
import { computeOwnerId } from '../../features/learning/owner.js'
import type { Config } from '../config/config.js'

/** A local proxy connects from loopback even when its client is remote. */
const FORWARDING_HEADER = /^(forwarded|via|x-forwarded-.*|.*-(real|client|connecting)-ip)$/

export const isLocalRequest = ({ socket, headers }: IncomingMessage): boolean =>
  isLoopback(socket.remoteAddress ?? '') &&
  hasLoopbackHostHeader(headers) &&
  !Object.keys(headers).some((name) => FORWARDING_HEADER.test(name))

/** Checks that do not depend on the key. Cross-origin navigation is allowed, cross-origin fetches are not. */
export function authorizeOrigin(request: IncomingMessage, { server }: Config): void {
  const { headers } = request
  const isNavigation = headers['sec-fetch-dest'] === 'document' && headers.origin === undefined
  if (isCrossOrigin(headers) && !isNavigation && !isSameOriginFetch(request))
    throw new GatewayError('forbidden_origin', 'The inspector does not accept cross-origin requests.')
  if (!server.admin_key && !isLocalRequest(request))
    throw new GatewayError(
      'forbidden_origin',
      'The inspector accepts only loopback requests with a loopback Host and no forwarding header. ' +
        'For remote access, set server.admin_key in the configuration.',
    )
}

/** Behind a proxy that rewrites Host, only Sec-Fetch-Site identifies a same-origin request. */
const isSameOriginFetch = ({ headers }: IncomingMessage) => headers['sec-fetch-site'] === 'same-origin'

/** Returns the owner id whose records the client may read, or undefined if it may read all records. */
export function authenticateClient(request: IncomingMessage, { server, apiKeys }: Config): string | undefined {
  if (!server.admin_key && !apiKeys.length) return undefined
  const key = getClientKey(request.headers)
  if (key && server.admin_key && isSameKey(key, server.admin_key)) return undefined
  const canUseApiKey = apiKeys.length > 0 && isLocalRequest(request)
  if (key && canUseApiKey && apiKeys.some((expected) => isSameKey(key, expected.key))) return computeOwnerId(key)

  const acceptedKeys = [
    server.admin_key && 'the admin key (server.admin_key) to see every request',
    canUseApiKey && 'one of server.api_keys to see the requests made with it',
  ]
  const message = `${key ? 'The key is invalid. ' : ''}Provide ${acceptedKeys.filter(Boolean).join(', or ')}.`
  throw createInvalidKeyError(message)
}
