// One HTTP call, on undici's callback interface, which has the least overhead.
import type { Readable, Transform } from 'node:stream'
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici'
import type { Headers } from '../../core/errors.js'
import { createDecoder, isEncoded } from '../http/encodings.js'
import { isLoopback } from '../http/hosts.js'
import { connectSocket } from './connector.js'

/** Receives `onEnd` or `onError` once, and nothing after that or after `abort`. */
export interface ResponseHandler {
  onHead(status: number, headers: Headers): void
  onData(chunk: Buffer): void
  onEnd(): void
  onError(error: Error): void
}

export interface UpstreamRequestOptions {
  origin: string
  method: string
  path: string
  headers: Headers
  body: Buffer | Readable | null
  headersTimeout: number
  bodyTimeout: number
}

const CLOSED_SOCKET_CODES = new Set(['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'])
/** A connection that a server had closed fails within a round trip. A later failure is the server's own. */
const MAX_STALE_FAILURE_MS = 1000
const ABORT_ERROR = new Error('aborted')

let connectionCount = 0
const countConnections = (dispatcher: Dispatcher) => dispatcher.on('connect', () => connectionCount++)
const directDispatcher = countConnections(new Agent({ connect: connectSocket }))
let proxyDispatcher: Dispatcher | undefined

/** Honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Loopback never uses a proxy. */
export function getDispatcher({ hostname }: URL): Dispatcher {
  const { HTTPS_PROXY, https_proxy, HTTP_PROXY, http_proxy } = process.env
  if (isLoopback(hostname) || !(HTTPS_PROXY || https_proxy || HTTP_PROXY || http_proxy)) return directDispatcher
  proxyDispatcher ??= countConnections(new EnvHttpProxyAgent({ proxyTunnel: false }))
  return proxyDispatcher
}

export class UpstreamRequest implements Dispatcher.DispatchHandler {
  #handler: ResponseHandler | undefined
  #controller: Dispatcher.DispatchController | undefined
  #decoder: Transform | undefined
  #canResend: boolean
  readonly #initialConnectionCount = connectionCount
  #sentAt = 0

  /** With `canResend`, a call that meets a stale keep-alive connection is sent once more. */
  constructor(
    readonly dispatcher: Dispatcher,
    readonly options: UpstreamRequestOptions,
    handler: ResponseHandler,
    canResend: boolean,
  ) {
    this.#handler = handler
    this.#canResend = canResend
    dispatcher.dispatch(options as Dispatcher.DispatchOptions, this)
  }

  abort(): void {
    if (!this.#detachHandler()) return
    this.#controller?.abort(ABORT_ERROR)
    this.#decoder?.destroy()
  }

  pause(): void {
    ;(this.#decoder ?? this.#controller)?.pause()
  }

  resume(): void {
    if (this.#handler) (this.#decoder ?? this.#controller)?.resume()
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller
    this.#canResend &&= connectionCount === this.#initialConnectionCount
    this.#sentAt = performance.now()
    if (!this.#handler) controller.abort(ABORT_ERROR)
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: Headers): void {
    if (status < 200) return
    this.#canResend = false
    const encoding = headers['content-encoding']
    if (isEncoded(encoding) && status !== 204 && this.options.method !== 'HEAD') {
      headers['content-length'] = undefined
      this.#decoder = createDecoder(encoding)
        ?.on('data', (chunk: Buffer) => this.#handler?.onData(chunk))
        .on('drain', () => controller.resume())
        .on('end', () => this.#detachHandler()?.onEnd())
        .on('error', (error) => this.#fail(error))
      if (!this.#decoder) {
        this.#fail(new Error(`it used an unknown content-encoding, ${encoding}`))
        return
      }
    }
    this.#handler?.onHead(status, headers)
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#decoder) this.#handler?.onData(chunk)
    else if (!this.#decoder.write(chunk)) controller.pause()
  }

  onResponseEnd(): void {
    if (this.#decoder) this.#decoder.end()
    else this.#detachHandler()?.onEnd()
  }

  onResponseError(_controller: unknown, error: Error & { code?: string }): void {
    const isStale = CLOSED_SOCKET_CODES.has(error.code ?? '') && performance.now() - this.#sentAt < MAX_STALE_FAILURE_MS
    if (this.#handler && this.#canResend && this.#controller && isStale) {
      this.#canResend = false
      this.#controller = undefined
      this.dispatcher.dispatch(this.options as Dispatcher.DispatchOptions, this)
    } else {
      this.#decoder?.destroy()
      this.#detachHandler()?.onError(error)
    }
  }

  #fail(error: Error): void {
    const handler = this.#handler
    this.abort()
    handler?.onError(error)
  }

  #detachHandler(): ResponseHandler | undefined {
    const handler = this.#handler
    this.#handler = undefined
    return handler
  }
}
