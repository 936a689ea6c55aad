// What `emend serve` logs at start: where to point a client, and what looks wrong in the configuration.
import { once } from 'node:events'
import { connect } from 'node:net'
import { isLoopback } from '../../adapters/http/hosts.js'
import type { Upstream } from '../../adapters/upstream/upstream.js'
import { createTransportError } from '../../adapters/upstream/upstream-errors.js'
import type { Gateway } from '../gateway/gateway.js'

/** Opens and closes a TCP connection, so that the server gets no request. A remote host may need a proxy, and is skipped. */
async function findConnectionError(upstream: Upstream): Promise<string | undefined> {
  const { hostname, port, protocol } = new URL(upstream.config.url)
  if (!isLoopback(hostname)) return undefined
  const socket = connect(Number(port || (protocol === 'https:' ? 443 : 80)), hostname.replace(/^\[|\]$/g, ''))
  try {
    await once(socket, 'connect')
    return undefined
  } catch (error) {
    return createTransportError(upstream, error as Error).message
  } finally {
    socket.destroy()
  }
}

export async function logStartup({ config, log, upstreams }: Gateway, url: string): Promise<void> {
  log.info(
    { url, upstreams: config.upstreams.map(({ displayUrl }) => displayUrl) },
    `emend is listening. Base URL for Chat Completions and Responses: ${url}/v1, for Messages: ${url}. Inspector: ${url}/inspect`,
  )
  if (!config.redisUrl && config.apiKeys.some(({ budget }) => budget))
    log.warn('Spend is kept in memory, so a restart resets every budget. Set `redis` to keep it.')
  for (const upstream of config.upstreams.map((upstreamConfig) => upstreams.getUpstream(upstreamConfig))) {
    const { name, displayUrl, profileName } = upstream.config
    if (upstream.address.lacksVersion && (profileName === 'generic' || upstream.profile.enforcesSchemas))
      log.warn(
        `The URL of the upstream "${name}" has no /v1, which most servers need. If it answers 404, use ${displayUrl}/v1`,
      )
    const connectionError = await findConnectionError(upstream)
    if (connectionError) log.warn(connectionError)
  }
}
