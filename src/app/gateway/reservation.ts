// Counts active requests and buffered bytes, so that overload is refused at once.
import { GatewayError } from '../../core/errors.js'
import type { ServerSettings } from '../config/schema.js'

export interface ResourceUsage {
  requests: number
  bytes: number
}

const createOverloadError = (subject: string, setting: string, limit: number) =>
  new GatewayError('overloaded', `${subject} reached server.${setting} (${limit}). Retry after 1 second.`, {
    headers: { 'retry-after': '1' },
  })

/** One request's share of `usage`. */
export class Reservation {
  #requests = 0
  #bytes = 0
  #isReleased = false

  constructor(
    readonly usage: ResourceUsage,
    readonly limits: ServerSettings,
  ) {}

  reserveRequest(): void {
    const { max_requests } = this.limits
    if (this.usage.requests >= max_requests)
      throw createOverloadError('Concurrent requests', 'max_requests', max_requests)
    this.usage.requests++
    this.#requests++
  }

  reserveBytes(bytes: number): void {
    if (this.#isReleased) return
    const limit = this.limits.max_buffered_bytes
    if (this.usage.bytes + bytes > limit) throw createOverloadError('Buffered bytes', 'max_buffered_bytes', limit)
    this.usage.bytes += bytes
    this.#bytes += bytes
  }

  /** Reserves `bytes` more of a response that is now `totalBytes` long. */
  reserveResponseBytes(bytes: number, totalBytes: number): void {
    const limit = this.limits.max_reply_bytes
    if (totalBytes > limit)
      throw new GatewayError('reply_too_large', `The response is larger than ${limit} bytes (server.max_reply_bytes).`)
    this.reserveBytes(bytes)
  }

  release(): void {
    if (this.#isReleased) return
    this.#isReleased = true
    this.usage.requests -= this.#requests
    this.usage.bytes -= this.#bytes
  }
}
