import type { CheckContext } from '../../core/repair/state.js'
import type { Judge } from '../checks/judge.js'

/** A score from 0 to 10, or null with the cause in `reason`. */
export interface ScoreResult {
  score: number | null
  reason: string
  criteria?: readonly string[] | undefined
}

export interface ScoringOptions {
  /** The route's judge, under `confidence.timeout_ms`. */
  judge: Judge
  samples: number
  criteria: boolean
}

export type ScoringMethod = (context: CheckContext, options: ScoringOptions) => Promise<ScoreResult>
