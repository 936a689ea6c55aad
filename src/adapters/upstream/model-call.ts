// One HTTP call to a model: reads the response whole or streamed, and ends it on an abort or a timeout.
import { addAbortListener } from '../../core/abort.js'
import { createDeadlineError, GatewayError, getErrorMessage, type Headers } from '../../core/errors.js'
import { parseJson } from '../../core/json/plain.js'
import { quoteValue } from '../../core/json/quote.js'
import { RawJson } from '../../core/json/raw.js'
import { OPEN_OBJECT } from '../../core/json/scanner.js'
import type { GenerationResult } from '../../core/model/model-client.js'
import type { ModelResponse } from '../../core/model/protocol.js'
import { estimateUsage } from '../../core/model/usage.js'
import { ProviderError } from '../protocols/provider-error.js'
import { markContextOverflow } from './context-overflow.js'
import { filterResponseHeaders, formatWarnings } from './headers.js'
import { normalizeInBandError } from './in-band-errors.js'
import { ResponseStream } from './response-stream.js'
import type { AttemptInput, UpstreamAttempt } from './upstream-attempt.js'
import {
  createStatusError,
  createTransportError,
  createUpstreamError,
  isUpstreamHealthy,
  redactSecrets,
} from './upstream-errors.js'
import type { ResponseHandler, UpstreamRequest } from './upstream-request.js'

/** After a stream's last event, the time for its connection to end by itself and so stay reusable. */
const LINGER_MS = 250
/** The first bytes of `data`, `event` and a comment. No JSON value starts with one. */
const SSE_FIRST_BYTES = Buffer.from('de:')

/** Accounts for `bytes` more of a response that is now `totalBytes` long. Throws a GatewayError past a limit. */
export type ReserveBytes = (bytes: number, totalBytes: number) => void

/** The attempt that a call belongs to. */
export interface CallOwner {
  /** A value of `performance.now()`. `attempt_ms` counts from it. */
  readonly startedAt: number
  readonly reserveBytes: ReserveBytes
  /** Called at the head of the response. If it returns true, another call has replaced this one. */
  redirectCall(): boolean
  onResult(result: GenerationResult): void
  onInternalError(error: unknown): void
}

/** Some servers report a normal stop at the token limit. Usage sums all choices, so any of several may have reached it. */
function markTruncation({ choices, usage }: ModelResponse, limit: number | undefined): void {
  if (!usage || usage.isEstimated || limit === undefined) return
  if (choices.length > 1 ? usage.output < limit : usage.output !== limit) return
  for (const choice of choices) if (choice.finish === 'stop' || choice.finish === 'unknown') choice.finish = 'length'
}

const isInterrupted = ({ choices }: ModelResponse) => choices.some(({ finish }) => finish === 'cut')

export class ModelCall implements ResponseHandler {
  readonly #chunks: Buffer[] = []
  #request: UpstreamRequest | undefined
  #removeAbortListener: (() => void) | undefined
  #timeout: NodeJS.Timeout | undefined
  #lingerTimeout: NodeJS.Timeout | undefined
  #isClosed = false
  #isCancelled = false
  #status = 0
  #headers: Headers = {}
  #reservedBytes = 0
  #stream: ResponseStream | undefined
  #isLabelledStream = false

  constructor(
    readonly input: AttemptInput,
    readonly attempt: UpstreamAttempt,
    readonly owner: CallOwner,
  ) {}

  start(): void {
    const { request, target, options, upstream, client } = this.input
    const { api, translator, body } = this.attempt
    const now = performance.now()
    this.#removeAbortListener = addAbortListener(options.signal, (reason) => this.#abort(reason))
    const attemptLimitMs = (!options.isPassthrough && target.attemptMs) || Number.POSITIVE_INFINITY
    const attemptMs = Math.ceil(attemptLimitMs - (now - this.owner.startedAt))
    const remainingMs = (options.deadline ?? Number.POSITIVE_INFINITY) - now + 1
    const handleTimeout = () =>
      attemptMs <= remainingMs ? this.#exceedAttemptMs() : this.#abort(createDeadlineError())
    const timeoutMs = Math.min(attemptMs, remainingMs)
    if (Number.isFinite(timeoutMs)) this.#timeout = setTimeout(() => this.#runStep(handleTimeout), timeoutMs)

    const { path } = translator.upstreamProtocol
    const call = {
      method: 'POST',
      path,
      body,
      api,
      clientApi: request.protocol.name,
      model: target.model,
      clientModel: request.model,
      kind: options.kind,
    }
    this.#request = upstream.sendRequest(call, client, this)
  }

  onHead(status: number, headers: Headers): void {
    if (this.owner.redirectCall()) {
      this.#release()
      return
    }
    this.#status = status
    this.#headers = headers
    const type = String(headers['content-type'] ?? 'text/plain')
    const isStream = type.includes('event-stream') || (this.input.request.isStream && type.startsWith('text/plain'))
    this.#isLabelledStream = status < 300 && isStream
    // Opening a passthrough stream sends its head, so a translated one waits until its first byte confirms the label.
    if (this.#isLabelledStream && !(this.input.options.isPassthrough && this.attempt.isTranslated))
      this.#runStep(() => this.#openStream())
  }

  onData(chunk: Buffer): void {
    this.#runStep(() => {
      const { listener, isPassthrough } = this.input.options
      if (!this.#reservedBytes) this.#detectFormat(chunk[0] ?? 0)
      if (!this.#stream) {
        this.#reserveBytes(chunk.length)
        this.#chunks.push(chunk)
        return
      }
      this.#stream.push(chunk)
      if (listener?.shouldCancel) this.#cancel()
      else if (this.#stream.reader.hasEnded && (!isPassthrough || this.#stream.reader.hasGeneratedId))
        this.#lingerTimeout ??= setTimeout(() => this.onEnd(), LINGER_MS)
    })
  }

  onEnd(): void {
    this.#runStep(() => {
      if (!this.#stream) return this.#readWholeBody()
      const response = this.#stream.end()
      const isBroken = isInterrupted(response) && (!this.#stream.reader.hasEnded || !this.#stream.hasCall)
      const description = 'ended its stream before the response was complete.'
      const interruption = isBroken
        ? createUpstreamError(this.input.upstream, 'upstream_broke', description)
        : undefined
      if (interruption) this.#stream.reportInterruption(interruption)
      this.#succeed(response, interruption)
    })
  }

  onError(error: Error): void {
    this.#runStep(() => {
      const { upstream } = this.input
      const response = this.#stream?.reader.getResponse()
      if (response && !isInterrupted(response)) return this.#succeed(response)
      upstream.circuitBreaker.recordResult(false)
      this.#close({ error: createTransportError(upstream, error) })
    })
  }

  /** Some servers label a whole response or an error as a stream, and others label a stream as JSON. */
  #detectFormat(firstByte: number): void {
    if (firstByte === OPEN_OBJECT && !this.#relaysBytes) this.#stream = undefined
    else if (!this.#stream && (this.#isLabelledStream || this.#isUnlabelledStream(firstByte))) this.#openStream()
  }

  #isUnlabelledStream(firstByte: number): boolean {
    return this.input.request.isStream && this.#status < 300 && SSE_FIRST_BYTES.includes(firstByte)
  }

  /** The client receives the upstream's own bytes, whatever they contain. */
  get #relaysBytes(): boolean {
    return this.input.options.isPassthrough === true && !this.attempt.isTranslated
  }

  #openStream(): void {
    const { request, options } = this.input
    const { warnings } = this.attempt.translator
    const headers = filterResponseHeaders(this.#headers)
    if (warnings.length) headers['x-emend-warnings'] = formatWarnings(warnings)
    this.#stream = new ResponseStream(request, this.attempt, options, (bytes) => this.#reserveBytes(bytes))
    options.listener?.onOpen({
      headers,
      reader: this.#stream.reader,
      pause: () => this.#request?.pause(),
      resume: () => this.#request?.resume(),
    })
  }

  #reserveBytes(bytes: number): void {
    this.#reservedBytes += bytes
    this.owner.reserveBytes(bytes, this.#reservedBytes)
  }

  #readWholeBody(): void {
    const { request, upstream, client, options } = this.input
    const { translator, isConstrained } = this.attempt
    const status = this.#status
    const bytes = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks)
    if (status >= 300) {
      const providerError = ProviderError.fromBody(parseJson(bytes.toString()))
      if (providerError?.failedGeneration !== undefined && !options.isPassthrough) throw providerError
      const response = { status, headers: this.#headers, body: bytes, message: providerError?.message }
      const error = markContextOverflow(createStatusError(upstream, response, client))
      const isHealthy = isUpstreamHealthy(error, status)
      // A server that cannot build a grammar is not down.
      if (isHealthy || !isConstrained) upstream.circuitBreaker.recordResult(isHealthy)
      throw error
    }
    let body = new RawJson(bytes)
    try {
      body = translator.translateResponse(body)
      this.#succeed(request.protocol.parseResponse(body))
    } catch (error) {
      if (error instanceof SyntaxError)
        throw new ProviderError(`it is not JSON, and begins ${quoteValue(redactSecrets(body.text, upstream, client))}`)
      if (!this.#relaysBytes) throw error
      this.#succeed({ body, choices: [], usage: undefined })
    }
  }

  #buildTextResponse(text: string): ModelResponse {
    const { protocol, model } = this.input.request
    return protocol.parseResponse(protocol.buildTextResponse(text, model))
  }

  /** Ends with the partial response, which can be asked for again. */
  #cancel(interruption?: GatewayError): void {
    const response = this.#stream?.reader.getResponse() ?? this.#buildTextResponse('')
    for (const choice of response.choices) choice.finish = 'cut'
    this.#isCancelled = true
    this.#succeed(response, interruption)
  }

  #exceedAttemptMs(): void {
    const { upstream, target } = this.input
    this.#cancel(createUpstreamError(upstream, 'upstream_timeout', `took over ${target.attemptMs} ms (attempt_ms).`))
  }

  #abort(error: GatewayError): void {
    this.#isCancelled = true
    this.#close({ error, usage: estimateUsage(this.attempt.body.length, this.#stream?.reader.getResponse()) })
  }

  /** Turns what `step` throws into the result of the call. */
  #runStep(step: () => void): void {
    if (this.#isClosed) return
    try {
      step()
    } catch (error) {
      if (error instanceof GatewayError) this.#close({ error })
      else if (error instanceof ProviderError) this.#handleProviderError(error)
      else if (error instanceof SyntaxError) this.#handleProviderError(new ProviderError(getErrorMessage(error)))
      else {
        this.#release()
        this.owner.onInternalError(error)
      }
    }
  }

  #handleProviderError({ failedGeneration, detail, message, status, retryAfter }: ProviderError): void {
    const { upstream, client } = this.input
    if (!detail) {
      const description = `sent something other than a model response: ${message}.`
      this.#close({ error: createUpstreamError(upstream, 'upstream_invalid_reply', description) })
      return
    }
    const normalized = failedGeneration === undefined ? normalizeInBandError(message) : undefined
    const errorResponse = {
      status: this.#status >= 400 ? this.#status : (normalized?.status ?? status ?? 502),
      headers: {
        ...(retryAfter && { 'retry-after': retryAfter }),
        ...this.#headers,
        'content-type': 'application/json',
      },
      body: Buffer.from(JSON.stringify({ error: normalized?.error ?? detail })),
      message,
    }
    const error = createStatusError(upstream, errorResponse, client)
    if (failedGeneration === undefined) {
      this.#close({ error: markContextOverflow(error) })
      return
    }
    // After other calls, the failed generation is only a part of the response, and extracting it would drop them.
    const response = this.#buildTextResponse(this.#stream?.hasCall ? '' : failedGeneration)
    const ranHostedTool = this.#stream?.reader.getResponse().choices[0]?.ranHostedTool ?? false
    for (const choice of response.choices) {
      choice.isMalformed = true
      choice.ranHostedTool = ranHostedTool
    }
    this.#stream = undefined
    this.#succeed(response, error)
  }

  #succeed(response: ModelResponse, interruption?: GatewayError): void {
    const { body, outputTokenLimit, hasPromptedTools, logprobs } = this.attempt
    markTruncation(response, outputTokenLimit)
    if (hasPromptedTools) for (const choice of response.choices) choice.hasPromptedTools = true
    if (logprobs) for (const [index, choice] of response.choices.entries()) choice.logprobSum = logprobs.sums.get(index)
    if (this.#status) this.input.upstream.circuitBreaker.recordResult(true)
    this.#close({ response, interruption, usage: response.usage ?? estimateUsage(body.length, response) })
  }

  #release(): void {
    this.#isClosed = true
    this.#request?.abort()
    this.#removeAbortListener?.()
    clearTimeout(this.#timeout)
    clearTimeout(this.#lingerTimeout)
  }

  #close({ error, response, interruption, usage }: Partial<GenerationResult>): void {
    if (this.#isClosed) return
    this.#release()
    const { api, translator, isConstrained } = this.attempt
    this.owner.onResult({
      model: this.input.model,
      upstreamApi: api,
      warnings: translator.warnings,
      isConstrained,
      headers: filterResponseHeaders(this.#headers),
      allHeaders: this.#headers,
      error,
      response,
      interruption,
      usage,
      isStreamed: this.#stream !== undefined,
      isCancelled: this.#isCancelled,
      upstreamMs: performance.now() - this.owner.startedAt,
    })
  }
}
