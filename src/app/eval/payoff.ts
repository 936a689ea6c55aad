// Names the two variants of a run, and states whether emend improved on the baseline.
import type { RunStatistics } from './run-statistics.js'
import type { Summary } from './summary.js'

export const SIGNIFICANCE_LEVEL = 0.05

/** Only emend's responses have an outcome. */
const usesEmend = ({ outcomes }: RunStatistics) => Object.keys(outcomes).length > 0

export const comparesEmend = (summary: Summary): boolean =>
  summary.baseline !== null && usesEmend(summary) && !usesEmend(summary.baseline)

export const getVariantTitles = (summary: Summary): readonly [string, string] =>
  comparesEmend(summary) ? ['With emend', 'Without emend'] : ['Target', 'Baseline']

export function judgePayoff({ comparison }: Summary): string {
  if (!comparison) return 'No case has a score both with emend and without it.'
  const isSignificant = comparison.p_value < SIGNIFICANCE_LEVEL
  if (comparison.gain === 0) return 'emend gains nothing on these cases.'
  if (comparison.gain < 0) return isSignificant ? 'emend does not pay.' : 'emend lost here, but not significantly.'
  return isSignificant ? 'emend pays.' : 'emend gained here, but the cases are too few to be sure.'
}
