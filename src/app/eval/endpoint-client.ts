// Sends a case to an OpenAI-compatible endpoint, and reads emend's report if the response has one.
import { ProviderError } from '../../adapters/protocols/provider-error.js'
import type { Headers } from '../../core/errors.js'
import { asArray, asNumber, asObject, asString, type JsonObject } from '../../core/json/plain.js'
import type { Choice } from '../../core/model/choice.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { computeCostUsd, estimateUsage, parseUsage } from '../../core/model/usage.js'
import { createCallContext } from './call-context.js'
import type { EvalClient, EvalRequest, EvalResponse } from './client.js'
import { RetryScheduler } from './retry-scheduler.js'

const REJECTED_RESPONSE_CODES = new Set(['repair_failed', 'low_confidence'])

function parseConfidence(report: JsonObject, headers: Headers): EvalResponse['confidence'] {
  const { score = Number(headers['x-emend-confidence']), methods } = asObject(report.confidence)
  const scores = Object.entries({ ...asObject(methods), score }).filter(([, value]) => Number.isFinite(value))
  return scores.length ? (Object.fromEntries(scores) as Record<string, number>) : undefined
}

/** `report` is the `emend` object of a response, or its `error` object. */
function parseMetadata(
  report: JsonObject,
  headers: Headers,
  responseUsage: EvalResponse['usage'],
  { price }: ModelTarget,
) {
  const outcome = asString(headers['x-emend-outcome'] ?? report.outcome) || undefined
  const usage = parseUsage(report.usage, 'prompt_tokens', 'completion_tokens') ?? responseUsage
  // The variant's price does not apply to the model that an escalation reached.
  const cost =
    asNumber(asObject(report.usage).cost_usd) ?? (outcome === 'escalated' ? undefined : computeCostUsd(usage, price))
  const calls = Number(headers['x-emend-attempts'] ?? report.attempts) || 1
  return { outcome, usage, costUsd: cost, callCount: calls, confidence: parseConfidence(report, headers) }
}

async function sendRequest(evalRequest: EvalRequest, target: ModelTarget): Promise<EvalResponse> {
  const { request, signal, chainId } = evalRequest
  const { protocol, body: requestBody } = request
  const { modelClient } = createCallContext(signal, chainId, target.upstream)
  signal.throwIfAborted()
  const result = await modelClient.generateResponse(request, target, { signal, kind: 'first', isPassthrough: true })
  const { response, error, usage, allHeaders: headers, upstreamMs: ms } = result
  if (error) {
    const report = error.toErrorObject()
    // Some providers answer with an error when they cannot read what their own model wrote.
    const isMalformed = new ProviderError(error.message, report).failedGeneration !== undefined
    if (!isMalformed && !REJECTED_RESPONSE_CODES.has(asString(report.code))) throw error
    const estimatedUsage = isMalformed ? estimateUsage(requestBody.size, undefined) : undefined
    return {
      output: { failureReason: error.message },
      latencyMs: ms,
      ...parseMetadata(report, headers, estimatedUsage, target),
    }
  }
  // A relayed body may be an error under status 200. Parsing it again throws that error.
  const body = response?.body ?? protocol.buildTextResponse('', '')
  const choice = response?.choices[0] ?? (protocol.parseResponse(body).choices[0] as Choice)
  const report = asObject(asObject(body.value).emend)
  const metadata = { latencyMs: ms, ...parseMetadata(report, headers, usage, target) }
  if (metadata.outcome !== 'failed') return { output: choice, ...metadata }
  const violation = asString(asObject(asArray(report.violations)[0]).message)
  return {
    output: { failureReason: `emend delivered a response that it could not repair. ${violation}`.trim() },
    ...metadata,
  }
}

/** The model client removes the `emend` field, as a baseline needs. A target must receive it. */
const preserveEmendOptions = (request: ModelRequest): ModelRequest =>
  Object.assign(request.protocol.parseRequest(request.body), { serializeRevision: () => request.body.bytes })

export function createEndpointClient(target: ModelTarget, acceptsEmendOptions: boolean): EvalClient {
  const scheduler = new RetryScheduler()
  return (evalRequest) => {
    const request =
      acceptsEmendOptions && evalRequest.request.options
        ? preserveEmendOptions(evalRequest.request)
        : evalRequest.request
    return scheduler.sendWithRetries(() => sendRequest({ ...evalRequest, request }, target), evalRequest.signal)
  }
}
