import type { FixName } from '../fix/names.js'
import type { Choice } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'

/** The result for one choice, which the validators append to. The choice is valid if `violations` is empty. */
export interface ValidationResult {
  /** The choice to deliver. It is the input object itself if no fix was applied. */
  choice: Choice
  /** The parsed content, if the contract requires JSON. */
  json?: unknown
  violations: Violation[]
  /** The violations that `fixes` resolved. */
  fixedViolations: Violation[]
  /** These may cause a re-ask, and never prevent delivery. */
  softViolations: Violation[]
  fixes: FixName[]
  warnings: string[]
  isFixAllowed(fix: FixName): boolean
}

export const createValidationResult = (choice: Choice, isFixAllowed: (fix: FixName) => boolean): ValidationResult => ({
  choice,
  json: undefined,
  violations: [],
  fixedViolations: [],
  softViolations: [],
  fixes: [],
  warnings: [],
  isFixAllowed,
})

/** Records `violations` as fixed and returns true if all `fixes` are allowed. Otherwise records them as unresolved. */
export function applyFixes(result: ValidationResult, fixes: readonly FixName[], violations: readonly Violation[]) {
  const isAllowed = fixes.every(result.isFixAllowed)
  if (isAllowed) result.fixes.push(...fixes)
  result[isAllowed ? 'fixedViolations' : 'violations'].push(...violations)
  return isAllowed
}

export function discardFixes(result: ValidationResult): void {
  result.fixes.length = result.fixedViolations.length = 0
}
