import { collectDefaultMetrics, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client'
import { truncateText } from '../../core/json/quote.js'
import type { UpstreamConfig } from '../../core/model/model-client.js'
import { getViolations } from '../../core/repair/candidates.js'
import { OUTCOMES } from '../../core/repair/outcomes.js'
import {
  computeAttemptCostUsd,
  computeStrongModelCostUsd,
  getAttemptStatus,
  type RequestRecord,
  type RouteInfo,
} from '../../core/repair/request-record.js'
import type { Attempt } from '../../core/repair/state.js'
import { getSentStrategy } from '../../core/repair/strategies.js'
import { PROTOCOLS } from '../protocols/protocols.js'
import type { UpstreamRegistry } from '../upstream/upstream-registry.js'
import { BufferedCounter } from './buffered-counter.js'

/** Clients choose model names, so the number of distinct `model` labels is limited. */
const MAX_MODEL_LABELS = 100
const DURATION_BUCKETS_SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320]

/** Undefined without a contract or a complete response. With `mode: observe`, an invalid response is `unchecked`. */
function getContractResult(
  { outcome, route }: RequestRecord,
  firstAttempt: Attempt,
): 'met' | 'repaired' | 'broken' | undefined {
  if (outcome === 'error' || outcome === 'cancelled') return undefined
  if (outcome === 'failed') return 'broken'
  if (outcome === 'unchecked')
    return route?.settings.mode === 'observe' && getViolations(firstAttempt).length ? 'broken' : undefined
  return outcome === 'passed' || getAttemptStatus(firstAttempt) === 'valid' ? 'met' : 'repaired'
}

interface MetricsSource {
  readonly config: { routes: readonly RouteInfo[]; upstreams: readonly UpstreamConfig[] }
  readonly upstreams: UpstreamRegistry
  readonly usage: { requests: number; bytes: number }
}

export class Metrics {
  readonly registry = new Registry()
  readonly #modelLabels = new Set<string>()

  readonly #requests = this.createCounter('requests', 'Requests, by outcome.', ['route', 'api', 'outcome'])
  readonly #contracts = this.createCounter('contracts', 'Requests under contract, by the model that responded first.', [
    'route',
    'model',
    'result',
  ])
  readonly #attempts = this.createCounter('attempts', 'Calls to models.', ['route', 'model', 'stage', 'result'])
  readonly #repairs = this.createCounter('repairs', 'Repair attempts, by strategy.', [
    'route',
    'model',
    'strategy',
    'result',
  ])
  readonly #violations = this.createCounter('violations', 'Violations in responses, including fixed ones.', [
    'route',
    'model',
    'kind',
  ])
  readonly #fixes = this.createCounter('fixes', 'Local fixes that made a response valid.', ['route', 'fix'])
  readonly #checks = this.createCounter('checks', "Runs of the route's own checks.", ['route', 'check', 'result'])
  readonly #tokens = this.createCounter('tokens', 'Tokens, estimated where the upstream gave no count.', [
    'route',
    'model',
    'stage',
    'direction',
  ])
  readonly #cost = this.createCounter('cost_usd', 'Cost in USD of models that have a price.', [
    'route',
    'model',
    'stage',
  ])
  readonly #strongModelCost = this.createCounter(
    'strong_model_cost_usd',
    "Estimated cost in USD of sending every request to the route's last model.",
    ['route'],
  )
  readonly reloads = this.createCounter('config_reloads', 'Reloads of the configuration.', ['result'])

  readonly #requestDuration = this.#createHistogram(
    'request_duration_seconds',
    'From the end of a request to the end of its response.',
    DURATION_BUCKETS_SECONDS,
  )
  readonly #repairDuration = this.#createHistogram(
    'repair_duration_seconds',
    'Time added by attempts after the first.',
    DURATION_BUCKETS_SECONDS,
  )
  readonly #overhead = this.#createHistogram(
    'overhead_seconds',
    'Time not spent waiting for a model or a check.',
    exponentialBuckets(0.00005, 2.5, 11),
  )
  readonly #confidence = this.#createHistogram('confidence', 'Confidence scores.', [1, 2, 3, 4, 5, 6, 7, 8, 9, 10])

  constructor(gateway: MetricsSource) {
    // `#requests` is collected first, so all series of a reloaded configuration are in the next scrape.
    this.#requests.beforeCollect = () => this.#initializeSeries(gateway.config)
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 })
    this.#createGauge('running_requests', 'Requests in progress.', [], (gauge) => gauge.set(gateway.usage.requests))
    this.#createGauge('buffered_bytes', 'Buffered bytes of requests and responses.', [], (gauge) =>
      gauge.set(gateway.usage.bytes),
    )
    this.#createGauge('upstream_up', "0 while an upstream's circuit breaker is open.", ['upstream'], (gauge) => {
      gauge.reset()
      for (const upstream of gateway.config.upstreams)
        gauge.set({ upstream: upstream.name }, Number(!gateway.upstreams.getUpstream(upstream).circuitBreaker.isOpen))
    })
  }

  createCounter<Label extends string>(name: string, help: string, labelNames: Label[]): BufferedCounter<Label> {
    return new BufferedCounter({ name: `emend_${name}_total`, help, labelNames, registers: [this.registry] })
  }

  recordRequest(record: RequestRecord): void {
    const { api, outcome, attempts, auxiliaryAttempts, durationMs, startedAt } = record
    const route = record.route?.name ?? 'none'
    this.#requests.inc({ route, api, outcome })
    if (!attempts.length) return

    let waitedMs = 0
    for (const attempt of attempts) {
      waitedMs += attempt.upstreamMs + attempt.checkMs
      this.#recordModelCall(attempt, route, attempt.stage)
      this.#recordValidation(attempt, route)
    }
    for (const attempt of auxiliaryAttempts) this.#recordModelCall(attempt, route, 'judge')
    this.#recordContract(record, route)
    const labels = { route }
    const strongModelCostUsd = computeStrongModelCostUsd(record)
    if (strongModelCostUsd !== undefined) this.#strongModelCost.inc(labels, strongModelCostUsd)
    this.#requestDuration.observe(labels, durationMs / 1000)
    this.#overhead.observe(labels, Math.max(0, durationMs - waitedMs) / 1000)
    if (attempts[1]) this.#repairDuration.observe(labels, (startedAt + durationMs - attempts[1].startedAt) / 1000)
  }

  /** A model name gets its own label only after an upstream responds to it, so typos do not count toward the limit. */
  getModelLabel({ model, target, response }: Pick<Attempt, 'model' | 'target'> & Partial<Attempt>): string {
    if (target.model !== undefined) return target.model
    const label = truncateText(model, 100).toWellFormed() || 'none'
    if (response && this.#modelLabels.size < MAX_MODEL_LABELS) this.#modelLabels.add(label)
    return this.#modelLabels.has(label) ? label : 'other'
  }

  /** Starts series at 0: `rate()` ignores a series' first sample, which may be a route's first failure. */
  #initializeSeries({ routes }: MetricsSource['config']): void {
    for (const result of ['ok', 'error']) this.reloads.inc({ result }, 0)
    for (const { name: route, settings } of routes) {
      for (const { name: api } of PROTOCOLS)
        for (const outcome of OUTCOMES) this.#requests.inc({ route, api, outcome }, 0)
      for (const { name: check } of settings.checks)
        for (const result of ['pass', 'fail', 'error']) this.#checks.inc({ route, check, result }, 0)
    }
  }

  #recordContract(record: RequestRecord, route: string): void {
    const firstAttempt = record.attempts.find(({ error }) => !error)
    const result = firstAttempt && getContractResult(record, firstAttempt)
    if (result) this.#contracts.inc({ route, model: this.getModelLabel(firstAttempt), result })
  }

  #recordModelCall(attempt: Attempt, route: string, stage: string): void {
    const model = this.getModelLabel(attempt)
    const { usage } = attempt
    const result = getAttemptStatus(attempt)
    this.#attempts.inc({ route, model, stage, result })
    const strategy = stage === 'judge' ? undefined : getSentStrategy(attempt)
    if (strategy) this.#repairs.inc({ route, model, strategy, result })
    if (!usage) return
    this.#tokens.inc({ route, model, stage, direction: 'input' }, usage.input)
    this.#tokens.inc({ route, model, stage, direction: 'output' }, usage.output)
    const cost = computeAttemptCostUsd(attempt)
    if (cost !== undefined) this.#cost.inc({ route, model, stage }, cost)
  }

  #recordValidation(attempt: Attempt, route: string): void {
    for (const { kind } of getViolations(attempt))
      this.#violations.inc({ route, model: this.getModelLabel(attempt), kind })
    for (const { violations, fixes, checks = [], confidence } of attempt.results) {
      if (!violations.length && fixes.length) for (const fix of new Set(fixes)) this.#fixes.inc({ route, fix })
      for (const { name, result, isFromRequest } of checks)
        if (!isFromRequest) this.#checks.inc({ route, check: name, result })
      if (typeof confidence?.score === 'number') this.#confidence.observe({ route }, confidence.score)
    }
  }

  #createHistogram(name: string, help: string, buckets: number[]): Histogram<'route'> {
    return new Histogram({ name: `emend_${name}`, help, buckets, labelNames: ['route'], registers: [this.registry] })
  }

  #createGauge(name: string, help: string, labelNames: string[], collect: (gauge: Gauge) => void): void {
    const gauge: Gauge = new Gauge({
      name: `emend_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect: () => collect(gauge),
    })
  }
}
