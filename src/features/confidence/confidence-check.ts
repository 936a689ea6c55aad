// Scores a choice with a route's methods in parallel, and applies `min` or `escalate_share` to the mean.
import { LRUCache } from 'lru-cache'
import { runWithTimeout } from '../../core/abort.js'
import { createViolation } from '../../core/contract/violations.js'
import { truncateText } from '../../core/json/quote.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import { computeCheckTimeoutMs } from '../../core/repair/check.js'
import type { Check, CheckContext, CheckResult, Confidence } from '../../core/repair/state.js'
import { createJudge } from '../checks/judge.js'
import { scoreByConsistency } from './consistency.js'
import { scoreInNewContext, scoreInSameContext } from './judge-scoring.js'
import { isStructured, scoreByLogprobs } from './logprobs.js'
import { ScoreWindow } from './score-window.js'
import type { ScoreResult } from './scoring.js'

const SCORING_METHODS = {
  same_context: scoreInSameContext,
  new_context: scoreInNewContext,
  consistency: scoreByConsistency,
  logprobs: scoreByLogprobs,
}
const MAX_REASON_LENGTH = 600
/** Model names come from clients. */
const MAX_WINDOWS = 256

type ScoredResult = Extract<CheckResult, { result: 'scored' }>
type MethodName = keyof typeof SCORING_METHODS

export interface ConfidenceSettings {
  methods?: readonly MethodName[] | undefined
  samples: number
  criteria: boolean
  min?: number | undefined
  escalate_share?: number | undefined
  below: 'escalate' | 'error' | 'report'
  timeout_ms: number
}

/** The score that is reported is the one that is compared with `min`. */
const roundScore = (score: number | null) => (score === null ? null : Math.round(score * 100) / 100)

/** Whether a low score prevents delivery. */
export const isMinimumEnforced = (settings: ConfidenceSettings | undefined): boolean =>
  settings?.min !== undefined && settings.below !== 'report'

/** A model that judged its own answers scored wrong ones above right ones, so it is never the default judge. */
export function selectMethods(settings: ConfidenceSettings, isSelfJudged: boolean): readonly MethodName[] {
  if (settings.methods) return [...new Set(settings.methods)]
  if (settings.escalate_share !== undefined) return ['logprobs']
  return isSelfJudged && !settings.criteria ? ['consistency'] : ['new_context']
}

/** If one method fails there is no score, because the mean of the others would hide the failure. */
const computeMeanScore = (results: readonly ScoreResult[]) =>
  results.reduce<number | null>(
    (mean, { score }) => (mean === null || score === null ? null : mean + score / results.length),
    0,
  )

function combineScores(results: readonly (ScoreResult & { name: string })[]): Confidence {
  const reasons = results.map(
    ({ name, reason }) => `${results.length > 1 ? `${name}: ` : ''}${truncateText(reason, MAX_REASON_LENGTH)}`,
  )
  return {
    score: roundScore(computeMeanScore(results)),
    methods: Object.fromEntries(results.map(({ name, score }) => [name, roundScore(score)])),
    reason: reasons.join(' '),
    criteria: results.find(({ criteria }) => criteria)?.criteria,
  }
}

function enforceMinimumScore(confidence: Confidence, { min, below }: ConfidenceSettings): ScoredResult {
  const { score, reason } = confidence
  const scored = { result: 'scored' as const, confidence, warnings: score === null ? ['no_confidence'] : [] }
  if (min === undefined || (score !== null && score >= min)) return scored
  if (below === 'report') return { ...scored, warnings: [...scored.warnings, 'low_confidence'] }
  const message =
    score === null ? 'The reply could not be scored.' : `The reply scored ${score} of 10, and needs ${min}.`
  const violation = createViolation('low_confidence', `${message} ${reason}`, 'Check that the answer is right.')
  return { ...scored, violation, remedy: below === 'error' ? 'fail' : 'escalate' }
}

export function createConfidenceCheck(
  settings: ConfidenceSettings,
  names: readonly MethodName[],
  target: ModelTarget,
): Check {
  const { samples, criteria, timeout_ms, escalate_share } = settings
  const windows = new LRUCache<string, ScoreWindow>({ max: MAX_WINDOWS, memoMethod: () => new ScoreWindow() })

  /** Prose that has been streamed cannot be replaced. Prose and structured responses have scores of different scales. */
  function isAmongLeastConfident(context: CheckContext, score: number | null): boolean {
    const { attempt } = context.candidate
    const isSent = context.state.sink.isContentSent || (context.state.sink.textAttempt && !context.choice.calls.length)
    if (escalate_share === undefined || score === null || isSent) return false
    const key = `${attempt.target.id}/${isStructured(context)}/${truncateText(attempt.model, MAX_REASON_LENGTH)}`
    return windows.memo(key).recordScore(score, escalate_share)
  }

  async function evaluateChoice(context: CheckContext): Promise<CheckResult> {
    const { state } = context
    const results = await runWithTimeout(
      computeCheckTimeoutMs(timeout_ms, context),
      state.callContext.signal,
      (signal) => {
        const options = { judge: createJudge(target, state, timeout_ms, signal), samples, criteria }
        return Promise.all(names.map(async (name) => ({ name, ...(await SCORING_METHODS[name](context, options)) })))
      },
    )
    const isUncertain = isAmongLeastConfident(context, computeMeanScore(results))
    return { ...enforceMinimumScore(combineScores(results), settings), isUncertain }
  }
  return {
    name: 'confidence',
    level: 'assert',
    isFromRequest: false,
    requirement: undefined,
    readsContent: false,
    needsLogprobs: names.includes('logprobs'),
    evaluateChoice,
  }
}
