// Plans a request from its learning record, and updates that record with the request's outcome.
import { isDeepStrictEqual } from 'node:util'
import { LRUCache } from 'lru-cache'
import { EMPTY_RECORD } from '../../adapters/store/learning-record.js'
import { DEFAULT_STORE_LIMITS, type RecordUpdate, type Store } from '../../adapters/store/store.js'
import type { Metrics } from '../../adapters/telemetry/metrics.js'
import type { RequestRecord, RouteInfo } from '../../core/repair/request-record.js'
import type { RepairState } from '../../core/repair/state.js'
import { buildHintPrompt } from './hint-prompt.js'
import { isDueForHoldout, MAX_HINTS, recordViolation, renewExpiry, renewHints } from './hints.js'
import { computeContractId } from './ids.js'
import { getModelOutcomes, getRepairedViolations } from './observations.js'
import { computeOwnerId } from './owner.js'
import { recordModelOutcome, selectTargetsToSkip } from './skipping.js'

/** In each cycle of requests, one probes the skipped models and one is a holdout that omits old hints. */
const CYCLE_LENGTH = 13
const PROBE_INDEX = 0
const HOLDOUT_INDEX = 6

export type LearnedPlan = Pick<RepairState, 'hintPrompt' | 'skippedTargets'>

interface RecordedPlan extends LearnedPlan {
  route: RouteInfo
  clientModel: string
  recordName: string
  /** The ids of the hints that this request omits. */
  holdoutIds: string[]
}

export class Learner {
  readonly #plans = new WeakMap<RequestRecord, RecordedPlan>()
  /** A counter instead of random sampling keeps the probe rate exact over few requests. */
  readonly #cycleIndexes = new LRUCache<string, number>({ max: DEFAULT_STORE_LIMITS.maxLearningRecords })
  readonly #hintCounter
  readonly #skipCounter

  constructor(
    readonly gateway: { readonly store: Store; readonly config: { readonly secrets: readonly string[] } },
    readonly metrics: Metrics,
  ) {
    this.#hintCounter = metrics.createCounter('reminders', 'Requests sent with hints from earlier violations.', [
      'route',
    ])
    this.#skipCounter = metrics.createCounter(
      'models_skipped',
      'Times that a model was skipped because it nearly always fails.',
      ['route', 'model'],
    )
  }

  /** `deployment` is the model's name in an Azure path. */
  async planRequest(record: RequestRecord, deployment?: string): Promise<LearnedPlan> {
    const { route, request, clientKey } = record
    if (!route || !request) return {}
    const recordName = `${computeOwnerId(clientKey)}:${computeContractId(route, request)}`
    const learningRecord = await this.gateway.store.learningRecords.getRecord(recordName)
    const cycleIndex = learningRecord === EMPTY_RECORD ? undefined : this.#advanceCycleIndex(recordName)
    const now = Date.now()
    const hints = learningRecord.lessons.filter(({ expiresAt }) => expiresAt > now).slice(0, MAX_HINTS)
    const holdoutIds =
      cycleIndex === HOLDOUT_INDEX ? hints.filter((hint) => isDueForHoldout(hint, now)).map(({ id }) => id) : []
    const texts = hints.filter(({ id }) => !holdoutIds.includes(id)).map(({ text }) => text)
    const hintPrompt = texts.length ? buildHintPrompt(texts) : undefined
    const clientModel = deployment ?? request.model
    const skippedTargets = new Set(
      cycleIndex === PROBE_INDEX ? [] : selectTargetsToSkip(learningRecord.tallies, route.modelTargets, clientModel),
    )
    const plan = { route, clientModel, recordName, holdoutIds, hintPrompt, skippedTargets }
    this.#plans.set(record, plan)
    return plan
  }

  recordOutcome(record: RequestRecord): void {
    const plan = this.#plans.get(record)
    if (!plan || !record.attempts.length) return
    this.#updateMetrics(record, plan)
    const { store, config } = this.gateway
    store.learningRecords.updateRecord(plan.recordName, buildRecordUpdate(record, plan, config))
  }

  #advanceCycleIndex(recordName: string): number {
    const cycleIndex = ((this.#cycleIndexes.get(recordName) ?? 0) + 1) % CYCLE_LENGTH
    this.#cycleIndexes.set(recordName, cycleIndex)
    return cycleIndex
  }

  #updateMetrics({ attempts }: RequestRecord, { route, clientModel, hintPrompt, skippedTargets }: RecordedPlan): void {
    if (hintPrompt) this.#hintCounter.inc({ route: route.name })
    if (!skippedTargets?.size) return
    const calledTargets = attempts.map(({ target }) => target)
    const lastCalledIndex = route.modelTargets.findLastIndex((target) => calledTargets.includes(target))
    for (const target of route.modelTargets.slice(0, lastCalledIndex))
      if (skippedTargets.has(target) && !calledTargets.includes(target))
        this.#skipCounter.inc({ route: route.name, model: this.metrics.getModelLabel({ target, model: clientModel }) })
  }
}

/** The update may stay queued for Redis, so its closure must not retain `record`. */
function buildRecordUpdate(
  record: RequestRecord,
  { route, clientModel, holdoutIds }: RecordedPlan,
  config: { readonly secrets: readonly string[] },
): RecordUpdate {
  const violations = getRepairedViolations(record, config)
  const outcomes = route.modelTargets.length > 1 ? getModelOutcomes(record, clientModel) : []
  const passedHoldoutIds = record.outcome === 'passed' || record.outcome === 'fixed' ? holdoutIds : []
  const now = Date.now()
  return (before) => {
    const lessons = violations.reduce(
      (hints, violation) => recordViolation(hints, violation, route.name, now),
      renewHints(before.lessons, passedHoldoutIds, now),
    )
    const tallies = outcomes.reduce(recordModelOutcome, before.tallies)
    if (!lessons.length && !tallies.length) return EMPTY_RECORD
    const expiresAt = Math.max(renewExpiry(before.expiresAt, now), ...lessons.map((hint) => hint.expiresAt))
    const after = { lessons, tallies, expiresAt }
    return isDeepStrictEqual(after, before) ? before : after
  }
}
