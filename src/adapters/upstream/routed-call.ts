// One attempt. If the server refuses its API, tools or output limit, it is sent again in a form that the server accepts.
import { GatewayError } from '../../core/errors.js'
import type { GenerationResult } from '../../core/model/model-client.js'
import type { ApiName } from '../../core/model/profile.js'
import { isInvalidRequest } from '../../core/repair/error-classes.js'
import { type CallOwner, ModelCall, type ReserveBytes } from './model-call.js'
import { lowerOutputLimit } from './output-limit.js'
import { isEffortRefusal, isLogprobsRefusal, isMissingEndpoint, isToolRefusal } from './refusals.js'
import { getEndpointKey, needsGeneratedIds, selectApi, shouldEmulateTools } from './select-api.js'
import { type AttemptInput, buildLogprobsKey, buildUpstreamAttempt, type UpstreamAttempt } from './upstream-attempt.js'

/** A server may send these before it looks at the path. */
const AUTHENTICATION_STATUSES = new Set([401, 403])

/** Each cause leads to at most one resend, so the number of calls is bounded. */
type ResendCause = 'server' | 'endpoint' | 'tools' | 'effort' | 'limit' | 'logprobs' | 'hint'

export class RoutedCall implements CallOwner {
  readonly result: Promise<GenerationResult>
  readonly startedAt = performance.now()
  onInternalError!: (error: unknown) => void
  #resolve!: (result: GenerationResult) => void
  #input: AttemptInput
  #attempt: UpstreamAttempt | undefined
  #emulatesTools = false
  #resendCauses: ResendCause[] | undefined
  /** The result of the call to the endpoint that is missing. */
  #missingEndpointResult: GenerationResult | undefined
  readonly #initialProfile

  constructor(
    input: AttemptInput,
    readonly reserveBytes: ReserveBytes,
  ) {
    this.#input = input
    this.#initialProfile = input.upstream.profile
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.onInternalError = reject
    })
    this.#buildAndSend()
  }

  /** The first response of a server can show that its endpoint has dropped a part of the request. */
  redirectCall(): boolean {
    const { request, upstream, primary, client } = this.#input
    if (upstream.profile === this.#initialProfile) return false
    const { api, isTranslated } = this.#attempt as UpstreamAttempt
    const isMisrouted = this.#selectApi() !== api || (!isTranslated && needsGeneratedIds(request, primary, client))
    return isMisrouted && this.#beginResend('server') && this.#buildAndSend()
  }

  onResult(result: GenerationResult): void {
    try {
      const firstResult = this.#missingEndpointResult && this.#confirmMissingEndpoint(result)
      if (firstResult) this.#resolve(firstResult)
      else if (!result.error || result.isStreamed || !this.#resend(result, result.error)) this.#resolve(result)
    } catch (error) {
      this.onInternalError(error)
    }
  }

  #selectApi(): ApiName {
    const { request, model, upstream, client } = this.#input
    const needsTranslation = this.#emulatesTools || this.#resendCauses?.includes('endpoint') === true
    return selectApi(request, model, upstream, client, needsTranslation)
  }

  #buildAndSend(): true {
    const { request, model, upstream } = this.#input
    this.#emulatesTools ||= shouldEmulateTools(request, model, upstream)
    const api = this.#selectApi()
    try {
      return this.#send(buildUpstreamAttempt(this.#input, api, this.#emulatesTools))
    } catch (error) {
      if (error instanceof GatewayError) this.#resolve(this.#createUnsentResult(api, error))
      else this.onInternalError(error)
      return true
    }
  }

  #send(attempt: UpstreamAttempt): true {
    this.#attempt = attempt
    new ModelCall(this.#input, attempt, this).start()
    return true
  }

  #beginResend(cause: ResendCause): boolean {
    if (this.#resendCauses?.includes(cause) || this.#input.options.signal.aborted) return false
    this.#resendCauses = [...(this.#resendCauses ?? []), cause]
    // The body changes, so the client's idempotency key must not be sent with it.
    this.#input = { ...this.#input, options: { ...this.#input.options, kind: 'other' } }
    return true
  }

  /** Returns false if no other form of the request can succeed. */
  #resend(result: GenerationResult, error: GatewayError): boolean {
    const { request, model, upstream, options } = this.#input
    const { config, capabilities } = upstream
    const attempt = this.#attempt as UpstreamAttempt
    const isClientApi = attempt.api === request.protocol.name

    if (config.api === 'auto' && isClientApi && attempt.api !== 'chat' && !upstream.hostApis) {
      if (isMissingEndpoint(error, request.isPinned()) && this.#beginResend('endpoint')) {
        this.#missingEndpointResult = result
        return this.#buildAndSend()
      }
    }
    const hasNativeTools = !this.#emulatesTools && request.constraints.tools.length > 0
    if (config.tools === 'auto' && hasNativeTools && isToolRefusal(error) && this.#beginResend('tools')) {
      capabilities.modelsWithoutTools.add(model)
      this.#emulatesTools = true
      return this.#buildAndSend()
    }
    const hasTranslatedEffort =
      !isClientApi && attempt.body.includes(attempt.api === 'chat' ? '"reasoning_effort"' : '"effort"')
    if (hasTranslatedEffort && isEffortRefusal(error) && this.#beginResend('effort')) {
      capabilities.modelsWithoutEffort.add(model)
      return this.#buildAndSend()
    }
    const lowered = error.code === 'upstream_error' ? lowerOutputLimit(attempt, error) : undefined
    if (lowered && this.#beginResend('limit')) return this.#send(lowered)
    // A server may refuse the field without naming it. Only a refusal that names it is remembered.
    const mayRefuseLogprobs = isLogprobsRefusal(error) || (isInvalidRequest(error) && !error.options.contextOverflow)
    if (attempt.logprobs?.isAdded && mayRefuseLogprobs && this.#beginResend('logprobs')) {
      if (isLogprobsRefusal(error)) capabilities.requestsWithoutLogprobs.add(buildLogprobsKey(this.#input))
      this.#input = { ...this.#input, options: { ...this.#input.options, needsLogprobs: false } }
      return this.#buildAndSend()
    }
    if (!error.options.contextOverflow || !options.isHint || options.instruction === undefined) return false
    this.#input = { ...this.#input, options: { ...options, instruction: undefined } }
    return this.#beginResend('hint') && this.#buildAndSend()
  }

  /** Only an answer from the Chat endpoint proves that the other is missing. Returns the first result if both are. */
  #confirmMissingEndpoint({ error }: GenerationResult): GenerationResult | undefined {
    const { request, upstream, client } = this.#input
    const firstResult = this.#missingEndpointResult
    this.#missingEndpointResult = undefined
    if (error && isMissingEndpoint(error, false)) return firstResult
    if (
      !error ||
      (error.code === 'upstream_error' && !AUTHENTICATION_STATUSES.has(error.status) && error.status !== 404)
    )
      upstream.capabilities.missingEndpoints.add(getEndpointKey(request.protocol.path, upstream, client))
    return undefined
  }

  #createUnsentResult(upstreamApi: ApiName, error: GatewayError): GenerationResult {
    return {
      model: this.#input.model,
      upstreamApi,
      warnings: [],
      isConstrained: false,
      headers: {},
      allHeaders: {},
      error,
      response: undefined,
      interruption: undefined,
      usage: undefined,
      isStreamed: false,
      isCancelled: false,
      upstreamMs: performance.now() - this.startedAt,
    }
  }
}
