// A soft violation causes at most one re-ask, and never an error or an escalation.

import type { Choice } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import { hasSameArguments } from './repeated-calls.js'
import type { ValidationResult } from './validation-result.js'

export const SOFT_VIOLATION_KINDS = [
  'unconfirmed_call',
  'missing_call',
  'repeated_call',
  'similar_key',
  'leaked_markup',
] as const
export type SoftViolationKind = (typeof SOFT_VIOLATION_KINDS)[number]

type ResolutionRule = (retry: ValidationResult, original: Choice, kind: SoftViolationKind) => boolean

const hasCall: ResolutionRule = ({ choice }) => choice.calls.length > 0

/** Text never replaces a call here, because it may only say that the model keeps its call. */
const isCorrected: ResolutionRule = ({ choice, softViolations }, original, kind) =>
  choice.calls.length > 0
    ? !softViolations.some((violation) => violation.kind === kind)
    : !original.calls.length && !softViolations.length

const isDifferent: ResolutionRule = ({ choice: { calls }, softViolations }, original) =>
  calls.length > 0
    ? calls.length !== original.calls.length ||
      !calls.every((call) =>
        original.calls.some((other) => call.name === other.name && hasSameArguments(call.arguments, other.arguments)),
      )
    : !softViolations.length

/** By kind, whether a valid response to the re-ask replaces the original. */
const RESOLUTION_RULES: Record<SoftViolationKind, ResolutionRule> = {
  unconfirmed_call: hasCall,
  missing_call: hasCall,
  repeated_call: isDifferent,
  similar_key: isCorrected,
  leaked_markup: isCorrected,
}

type SoftViolation = Violation & { kind: SoftViolationKind }

/** Applies to items of `softViolations` only: under `tool_choice: required`, `missing_call` is an ordinary violation. */
export const isSoftViolation = (violation: Violation): violation is SoftViolation =>
  Object.hasOwn(RESOLUTION_RULES, violation.kind)

export const resolvesSoftViolations = (
  retry: ValidationResult,
  { choice, softViolations }: ValidationResult,
): boolean => softViolations.filter(isSoftViolation).every(({ kind }) => RESOLUTION_RULES[kind](retry, choice, kind))
