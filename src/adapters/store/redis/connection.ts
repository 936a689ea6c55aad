// One Redis connection. It reconnects automatically, and queues no commands while disconnected.
import type { Redis, RedisOptions } from 'ioredis'

/** Contains the format version. A release that changes the format must still read this version. */
export const KEY_PREFIX = 'emend:v1:'

/** Redis read timeout. 30 ms keeps the wait below 50 ms when the timer fires late. */
const READ_TIMEOUT_MS = 30

const CLIENT_OPTIONS = {
  protocol: 2,
  connectionName: 'emend',
  enableOfflineQueue: false,
  // An interrupted command fails immediately, because a resend could apply it twice.
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  connectTimeout: 3000,
  socketTimeout: 3000,
  disconnectTimeout: 100,
  retryStrategy: (attemptCount) => Math.min(50 * attemptCount, 1000),
  // After a failover, the former primary rejects writes with READONLY.
  reconnectOnError: ({ message }) => message.includes('READONLY'),
} satisfies RedisOptions

export interface ConnectionListener {
  onConnect(): void
  onError(error: unknown): void
}

export class RedisConnection {
  /** Resolves when the first connection attempt has succeeded or failed. */
  readonly firstConnectAttempt: Promise<void>
  #redis: Redis | undefined
  #isClosed = false
  #timedOutCount = 0
  #lastError: unknown = new Error('not yet connected')

  constructor(
    url: string,
    readonly listener: ConnectionListener,
  ) {
    this.firstConnectAttempt = this.#connect(url).catch((error) => this.#handleError(error))
  }

  /** Rejects, and notifies `listener`, when Redis is disconnected or returns an error. */
  async runCommands<T>(commands: (redis: Redis) => Promise<T>): Promise<T> {
    try {
      if (this.#redis?.status !== 'ready') throw this.#lastError
      return await commands(this.#redis)
    } catch (error) {
      if (!this.#isClosed) this.listener.onError(error)
      throw new Error(`Redis cannot be used: ${getRedactedCause(error)}`)
    }
  }

  /** For the request path. Never rejects. Skips `commands` while an earlier call that timed out is still pending. */
  async runWithTimeout(commands: (redis: Redis) => Promise<void>): Promise<void> {
    const reportTimeout = () => this.listener.onError(new Error(`no response within ${READ_TIMEOUT_MS} ms`))
    if (this.#timedOutCount) return reportTimeout()
    const completion = this.runCommands(commands).then(
      () => true,
      () => true,
    )
    let timer: NodeJS.Timeout | undefined
    // After an event loop delay the response may already be in the socket. `setImmediate` lets it be read first.
    const timeout = new Promise((resolve) => {
      timer = setTimeout(() => setImmediate(resolve, false), READ_TIMEOUT_MS)
    })
    if (await Promise.race([completion, timeout])) return clearTimeout(timer)
    this.#timedOutCount++
    void completion.then(() => this.#timedOutCount--)
    reportTimeout()
  }

  /** Puts the connection in subscriber mode, and resubscribes after each reconnect. */
  async subscribeToChannel(channel: string, onMessage: () => void): Promise<void> {
    await this.firstConnectAttempt
    const subscribe = () => this.runCommands((redis) => redis.subscribe(channel)).catch(() => {})
    this.#redis?.on('message', onMessage).on('ready', subscribe)
    await subscribe()
  }

  close(): void {
    this.#isClosed = true
    this.#redis?.disconnect()
  }

  async #connect(url: string): Promise<void> {
    const { Redis } = await import('ioredis')
    if (this.#isClosed) return
    const redis = new Redis(url, CLIENT_OPTIONS)
    this.#redis = redis
    redis.on('error', (error) => this.#handleError(error))
    redis.on('ready', () => {
      this.#lastError = new Error('the connection was closed')
      this.listener.onConnect()
    })
    await new Promise((resolve) => redis.once('ready', resolve).once('close', resolve))
  }

  #handleError(error: unknown): void {
    this.#lastError = error
    if (!this.#isClosed) this.listener.onError(error)
  }
}

/** Removes quoted text: Redis quotes the arguments of a rejected command, which may contain the password. */
export function getRedactedCause(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException
  return (message || code || 'unknown').replace(/['"`].*/s, '').trim()
}
