// Which checks run on a request, and when.
import { getCandidates } from '../../core/repair/candidates.js'
import { runChecks } from '../../core/repair/check.js'
import type { Attempt, Check, CheckStages, RepairState } from '../../core/repair/state.js'
import type { Route } from '../config/routes.js'

export interface CheckPlan {
  /** The client waits for these. */
  stages: CheckStages
  /** With `mode: observe`, these run after the response is sent. */
  deferredStages: CheckStages
}

export const EMPTY_CHECK_PLAN: CheckPlan = { stages: [], deferredStages: [] }

export function planChecks({ checks, settings }: Route, requestChecks: readonly Check[]): CheckPlan {
  if (!requestChecks.length && !checks.expressions.length && !checks.asyncStages.length) return EMPTY_CHECK_PLAN
  const expressions = [...checks.expressions, ...requestChecks]
  const syncStages = expressions.length ? [expressions] : []
  return settings.mode === 'observe'
    ? { stages: syncStages, deferredStages: checks.asyncStages }
    : { stages: [...syncStages, ...checks.asyncStages], deferredStages: [] }
}

/** No client waits for deferred checks, so only this limit stops them from accumulating behind a slow judge. */
const MAX_DEFERRED_RUNS = 256
let deferredRunCount = 0

/** Resolves to false if the checks were skipped because MAX_DEFERRED_RUNS are in progress. */
export async function runDeferredChecks(attempt: Attempt, stages: CheckStages, state: RepairState): Promise<boolean> {
  if (deferredRunCount >= MAX_DEFERRED_RUNS) return false
  deferredRunCount++
  try {
    await runChecks(getCandidates(attempt), stages, state)
    return true
  } finally {
    deferredRunCount--
  }
}
