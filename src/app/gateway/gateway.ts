// What outlives a request: the current configuration, the upstreams, the store and the observers.
import type { ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'
import type { Logger } from 'pino'
import { StoreHealth } from '../../adapters/store/health.js'
import { openStore } from '../../adapters/store/open.js'
import type { Store } from '../../adapters/store/store.js'
import { KeyMetrics } from '../../adapters/telemetry/key-metrics.js'
import { logInternalError, logRequest } from '../../adapters/telemetry/log.js'
import { Metrics } from '../../adapters/telemetry/metrics.js'
import { UpstreamRegistry } from '../../adapters/upstream/upstream-registry.js'
import { createInternalError, GatewayError } from '../../core/errors.js'
import type { RequestObserver } from '../../core/repair/request-record.js'
import { Budget } from '../../features/budgets/budget.js'
import { type LearnedPlan, Learner } from '../../features/learning/learner.js'
import { RecentStrategyResults } from '../../features/learning/strategy-statistics.js'
import type { ApiKey } from '../config/api-keys.js'
import type { Config } from '../config/config.js'
import { createRecorder } from '../inspector/recorder.js'
import { ActiveRequests } from './active-requests.js'
import { RequestContext } from './request-context.js'
import { Reservation, type ResourceUsage } from './reservation.js'

const CLIENT_DISCONNECTED = new GatewayError('cancelled', 'The client disconnected.')

/** Node 20 never closes a response that is queued behind another on a closed connection. `listener` may run twice. */
function addCloseListener(response: ServerResponse, listener: () => void): void {
  response.on('close', listener)
  if (response.socket) return
  const connection = response.req.socket.setMaxListeners(0).on('close', listener)
  response.on('socket', () => connection.off('close', listener))
}

export class Gateway {
  readonly usage: ResourceUsage = { requests: 0, bytes: 0 }
  readonly upstreams = new UpstreamRegistry()
  /** A reload may replace it. */
  store: Store
  readonly metrics: Metrics
  readonly observers: RequestObserver[]
  readonly activeRequests = new ActiveRequests()
  readonly strategyStatistics = new RecentStrategyResults()
  readonly #learner: Learner
  readonly #storeHealth: StoreHealth

  constructor(
    public config: Config,
    readonly log: Logger,
  ) {
    this.metrics = new Metrics(this)
    this.#storeHealth = new StoreHealth(this.metrics, log)
    this.store = openStore(config.redisUrl, this.#storeHealth)
    this.setConfig(config)
    this.#learner = new Learner(this, this.metrics)
    const keyMetrics = new KeyMetrics(this.metrics, () => this.getBudgets())
    this.observers = [
      (record) => keyMetrics.recordRequest(record),
      (record) => this.metrics.recordRequest(record),
      (record) => this.#learner.recordOutcome(record),
      (record) => this.strategyStatistics.recordRequest(record),
      (record) => logRequest(log, record),
      createRecorder(this),
    ]
  }

  /** Active requests keep the configuration that they started with. */
  setConfig(config: Config): void {
    if (config.redisUrl !== this.config.redisUrl) {
      void this.store.close()
      this.store = openStore(config.redisUrl, this.#storeHealth)
    }
    this.store.rateLimiter.setTargets(config.routes.flatMap(({ modelTargets }) => modelTargets))
    this.upstreams.retainUpstreams(config.upstreams)
    this.config = config
  }

  findBudget({ name, budget }: ApiKey): Budget | undefined {
    return budget && new Budget(name, budget, this.store.spendStore)
  }

  getBudgets(): Budget[] {
    return this.config.apiKeys.flatMap((apiKey) => this.findBudget(apiKey) ?? [])
  }

  /** Never rejects, because a request does not depend on learning. */
  async getLearnedPlan({ record, url }: RequestContext): Promise<LearnedPlan> {
    try {
      return await this.#learner.planRequest(record, url.deployment)
    } catch (error) {
      logInternalError(this.log, error)
      return {}
    }
  }

  async close(): Promise<void> {
    await this.store.close()
    await new Promise((resolve) => this.log.flush(resolve))
  }

  startRequest(reply: FastifyReply): RequestContext {
    const context = new RequestContext(reply, this.config, new Reservation(this.usage, this.config.server))
    this.activeRequests.add(context)
    // The reservation lasts until the response is sent, so that a slow reader's bytes count.
    addCloseListener(reply.raw, () => {
      this.activeRequests.delete(context)
      context.reservation.release()
      if (!reply.raw.writableFinished) context.abort(CLIENT_DISCONNECTED)
    })
    return context
  }

  failRequest(context: RequestContext, thrown: unknown): void {
    const { record } = context
    if (!(thrown instanceof GatewayError)) logInternalError(this.log, thrown)
    const error = thrown instanceof GatewayError ? thrown : createInternalError()
    record.error = error
    record.finalResponse = undefined
    record.outcome = error === CLIENT_DISCONNECTED ? 'cancelled' : error.isRepairFailure ? 'failed' : 'error'
    try {
      if (context.sink) context.sink.writeError(error)
      else context.sendError(error)
    } catch (internalError) {
      logInternalError(this.log, internalError)
      context.response.destroy()
    }
    this.finishRequest(context)
  }

  /** The one exit of every request. */
  finishRequest({ record }: RequestContext): void {
    record.durationMs ||= performance.now() - record.startedAt
    for (const observer of this.observers) {
      try {
        observer(record)
      } catch (error) {
        logInternalError(this.log, error)
      }
    }
  }
}
