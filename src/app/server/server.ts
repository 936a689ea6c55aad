// Starts and stops listening. On shutdown, readiness fails first, then active requests get `server.drain_ms` to end.
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import { formatUrlHost } from '../../adapters/http/hosts.js'
import { GatewayError, getErrorMessage, UsageError } from '../../core/errors.js'
import type { Gateway } from '../gateway/gateway.js'
import { createApp } from './app.js'
import { enforceSendTimeout } from './send-timeout.js'

/** For thousands of clients that connect at once. The operating system may cap it. */
const LISTEN_BACKLOG = 8192
const POLL_INTERVAL_MS = 25
/** The time for aborted requests to send their error. */
const GRACE_PERIOD_MS = 1000

export interface Server {
  url: string
  close(): Promise<void>
}

async function drainRequests({ server }: FastifyInstance, { activeRequests, config }: Gateway): Promise<void> {
  const waitForRequests = async (timeoutMs: number) => {
    for (
      const end = Date.now() + timeoutMs;
      activeRequests.contexts.length && Date.now() < end;
      await sleep(POLL_INTERVAL_MS)
    )
      server.closeIdleConnections()
  }
  server.close()
  await waitForRequests(config.server.drain_ms)
  const reason = new GatewayError('shutting_down', 'emend is shutting down.', { headers: { 'retry-after': '1' } })
  for (const context of [...activeRequests.contexts]) context.abort(reason)
  await waitForRequests(GRACE_PERIOD_MS)
  server.closeAllConnections()
}

export async function listen(gateway: Gateway): Promise<Server> {
  const { host, port } = gateway.config.server
  let isReady = true
  const app = createApp(gateway, () => isReady)
  await gateway.store.waitUntilReady()
  try {
    await app.listen({ host, port, backlog: LISTEN_BACKLOG })
  } catch (error) {
    await gateway.close()
    const isInUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
    const cause = isInUse ? 'the port is in use. Choose another with --port.' : getErrorMessage(error)
    throw new UsageError(`cannot listen on ${host}:${port}: ${cause}`)
  }
  const stopSendTimeout = enforceSendTimeout(gateway)
  const displayHost = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : formatUrlHost(host)
  return {
    url: `http://${displayHost}:${(app.server.address() as AddressInfo).port}`,
    async close() {
      isReady = false
      await sleep(gateway.config.server.unready_ms)
      await drainRequests(app, gateway)
      stopSendTimeout()
      await gateway.close()
    },
  }
}
