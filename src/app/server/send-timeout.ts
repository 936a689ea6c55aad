// Disconnects clients that stop reading, which would otherwise keep their reservation and a paused upstream.
import type { Gateway } from '../gateway/gateway.js'
import type { RequestContext } from '../gateway/request-context.js'

const CHECK_INTERVAL_MS = 1000

/** One interval serves all requests, so that none needs a timer. Returns a function that stops it. */
export function enforceSendTimeout(gateway: Gateway): () => void {
  const progress = new WeakMap<RequestContext, { sentBytes: number; since: number }>()
  const checkRequests = () => {
    const now = performance.now()
    for (const context of gateway.activeRequests.contexts) {
      const { socket } = context.response
      if (!socket?.writableLength) continue
      const sentBytes = socket.bytesWritten - socket.writableLength
      const last = progress.get(context)
      if (last?.sentBytes !== sentBytes) progress.set(context, { sentBytes, since: now })
      else if (now - last.since >= gateway.config.server.send_timeout_ms) socket.destroy()
    }
  }
  const timer = setInterval(checkRequests, CHECK_INTERVAL_MS).unref()
  return () => clearInterval(timer)
}
