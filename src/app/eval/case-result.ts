import type { PassCount } from './stats/intervals.js'

export type VariantName = 'target' | 'baseline'

/** The result of one trial: one case sent once to one variant. Its field names are the stored history format. */
export interface CaseResult {
  side: VariantName
  id: string
  key: string
  /** 1-based. */
  repeat: number
  chain: string
  status: 'passed' | 'failed' | 'error'
  /** Absent when `status` is `error`. */
  score?: number | undefined
  /** The cause of the failure or error. */
  reason?: string | undefined
  error_in?: 'target' | 'scorer' | undefined
  answer?: string | undefined
  /** Whether the unfixed response met its contract and every `assert` check. Absent when there are none. */
  valid?: boolean | undefined
  violation?: string | undefined
  checks?: Record<string, boolean> | undefined
  outcome?: string | undefined
  calls?: number | undefined
  input_tokens?: number | undefined
  output_tokens?: number | undefined
  cost_usd?: number | undefined
  ms?: number | undefined
  confidence?: Record<string, number> | undefined
}

export const getResultKey = ({ side, key, repeat }: Pick<CaseResult, 'side' | 'key' | 'repeat'>): string =>
  `${side} ${key} ${repeat}`

export const isPassed = ({ status }: CaseResult): boolean => status === 'passed'
export const isScored = ({ status }: CaseResult): boolean => status !== 'error'
export const filterByVariant = (results: readonly CaseResult[], name: VariantName): CaseResult[] =>
  results.filter(({ side }) => side === name)

export type PassCounts = Map<string, PassCount & { id: string }>

/** Counts, by case key, the results that satisfy `predicate`. */
export function countPasses(results: readonly CaseResult[], predicate = isPassed): PassCounts {
  const passCounts: PassCounts = new Map()
  for (const result of results) {
    const passCount = passCounts.get(result.key) ?? { id: result.id, passed: 0, trials: 0 }
    passCount.passed += Number(predicate(result))
    passCount.trials++
    passCounts.set(result.key, passCount)
  }
  return passCounts
}
