// Exports one span per request and one child per model call. Imported only if an OTLP endpoint is set.
import {
  type Attributes,
  DiagLogLevel,
  defaultTextMapGetter,
  diag,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api'
import { W3CTraceContextPropagator } from '@opentelemetry/core'
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources'
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base'
import type { Logger } from 'pino'
import { UsageError } from '../../core/errors.js'
import { truncateText } from '../../core/json/quote.js'
import { getViolations } from '../../core/repair/candidates.js'
import { getFixes } from '../../core/repair/final-response.js'
import { computeAttemptCostUsd, getAttemptStatus, type RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt } from '../../core/repair/state.js'

const MAX_MODEL_LENGTH = 100

const EXPORTERS = new Map([
  ['http/protobuf', async () => new (await import('@opentelemetry/exporter-trace-otlp-proto')).OTLPTraceExporter()],
  ['http/json', async () => new (await import('@opentelemetry/exporter-trace-otlp-http')).OTLPTraceExporter()],
  ['grpc', async () => new (await import('@opentelemetry/exporter-trace-otlp-grpc')).OTLPTraceExporter()],
] as [string, () => Promise<ConstructorParameters<typeof BatchSpanProcessor>[0]>][])

/** OpenTelemetry's `gen_ai.provider.name`, where it differs from the profile's name. */
const PROVIDER_NAMES: Record<string, string> = { azure: 'azure.ai.openai', gemini: 'gcp.gemini', mistral: 'mistral_ai' }

const propagator = new W3CTraceContextPropagator()

/** Only kinds, names and counts: a message or a path could quote a prompt or a response. */
function buildCallAttributes(attempt: Attempt, stage: string): Attributes {
  const { target, usage, error } = attempt
  const { name, displayUrl, profileName } = target.upstream
  const { hostname, port, protocol } = new URL(displayUrl)
  return {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': PROVIDER_NAMES[profileName] ?? profileName,
    'gen_ai.request.model': truncateText(attempt.model, MAX_MODEL_LENGTH),
    'gen_ai.response.finish_reasons': attempt.response?.choices.map(({ finish }) => finish),
    'gen_ai.usage.input_tokens': usage?.input,
    'gen_ai.usage.output_tokens': usage?.output,
    'server.address': hostname,
    'server.port': Number(port || (protocol === 'https:' ? 443 : 80)),
    'error.type': error?.code,
    'emend.upstream': name,
    'emend.stage': stage,
    'emend.result': getAttemptStatus(attempt),
    'emend.violations': [...new Set(getViolations(attempt).map(({ kind }) => kind))],
    'emend.cost_usd': computeAttemptCostUsd(attempt),
  }
}

function exportSpans(tracer: Tracer, record: RequestRecord): void {
  const { route, api, outcome, error, attempts, finalResponse, startedAt } = record
  const toEpochMs = (time: number) => performance.timeOrigin + time
  const parent = propagator.extract(ROOT_CONTEXT, record.traceContext ?? {}, defaultTextMapGetter)
  const attributes = {
    'emend.outcome': outcome,
    'emend.route': route?.name,
    'emend.api': api,
    'emend.request_id': record.id,
    'emend.attempts': attempts.length,
    'emend.fixes': finalResponse && getFixes(finalResponse),
    'http.response.status_code': record.status,
    'error.type': error?.code,
  }
  const options = { kind: SpanKind.SERVER, startTime: toEpochMs(startedAt), attributes }
  const span = tracer.startSpan(`emend ${api}`, options, parent)
  if (outcome === 'failed' || outcome === 'error') span.setStatus({ code: SpanStatusCode.ERROR })

  for (const attempt of span.isRecording() ? [...attempts, ...record.auxiliaryAttempts] : []) {
    const attributes = buildCallAttributes(attempt, attempts.includes(attempt) ? attempt.stage : 'judge')
    const options = { kind: SpanKind.CLIENT, startTime: toEpochMs(attempt.startedAt), attributes }
    const child = tracer.startSpan(`chat ${attributes['gen_ai.request.model']}`, options, trace.setSpan(parent, span))
    if (attempt.error) child.setStatus({ code: SpanStatusCode.ERROR })
    child.end(toEpochMs(attempt.startedAt + attempt.upstreamMs))
  }
  span.end(toEpochMs(startedAt + record.durationMs))
}

export async function startTracing(log: Logger) {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env
  const protocol = OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf'
  const createExporter = EXPORTERS.get(protocol.trim())
  if (!createExporter)
    throw new UsageError(`OTEL_EXPORTER_OTLP_PROTOCOL is "${protocol}". Use ${[...EXPORTERS.keys()].join(', ')}.`)
  // The SDK is silent by default, even when the collector is unreachable.
  const warn = (message: string) => log.warn({ cause: truncateText(message, 300) }, 'OpenTelemetry reported a problem')
  diag.setLogger({ error: warn, warn, info: warn, debug: warn, verbose: warn }, DiagLogLevel.WARN)

  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'emend' }))
    .merge(detectResources({ detectors: [envDetector] }))
  const provider = new BasicTracerProvider({
    resource,
    spanProcessors: [new BatchSpanProcessor(await createExporter())],
  })
  const tracer = provider.getTracer('emend')
  return {
    recordRequest: (record: RequestRecord) => exportSpans(tracer, record),
    /** Exports the remaining spans. */
    close: () => provider.shutdown().catch((error: unknown) => warn(String(error))),
  }
}
