// Validates and fixes one JSON text: the content of a choice, or the arguments of a call.

import { type CoercionOptions, coerceValue } from '../fix/coercion/coerce-value.js'
import { extractJsonValue } from '../fix/extract-json.js'
import type { FixName } from '../fix/names.js'
import { listCloserAlternatives } from '../fix/syntax/closers.js'
import { MAX_FIXABLE_LENGTH, TOO_LARGE } from '../fix/syntax/cursor.js'
import { removeRedundantText } from '../fix/syntax/redundant-text.js'
import { type LosslessValue, serializeLosslessJson } from '../json/lossless.js'
import { parseJson } from '../json/plain.js'
import { hasUniqueKeys } from '../json/unique-keys.js'
import type { FinishReason } from '../model/choice.js'
import type { Schema } from '../schema/schema.js'
import type { Violation } from '../schema/violation.js'
import { applyFixes, type ValidationResult } from './validation-result.js'
import { createTruncationViolation, createViolation } from './violations.js'

const STRICT_JSON = 'Write exactly one complete value in strict JSON, with nothing around it.'
const AMBIGUOUS_CLOSER = 'A closing bracket is missing, and it fits in several positions.'

export interface FixResult {
  value: LosslessValue
  fixes: FixName[]
}

export interface JsonRule {
  validate(value: unknown, text: string | undefined, warnings: string[]): readonly Violation[]
  coerce(value: LosslessValue, options: CoercionOptions): FixResult
}

/** Unsupported parts of a request's schema produce warnings. A route's schema must be fully supported. */
export function createSchemaRule(schema: Schema, source: 'request' | 'route'): JsonRule {
  return {
    validate(value, text, warnings) {
      if (source === 'request') warnings.push(...schema.warnings)
      return schema.validate(value, text).violations
    },
    coerce: (value, options) => coerceValue(value, schema, options),
  }
}

const JSON_PREFIX = /^\s*(?:[[{"\d-]|(?:true|false|null)\s*$)/

/** Like `parseJson`, but skips text that cannot be JSON, because a failing `JSON.parse` is slow. */
export const parseStrictJson = (text: string): unknown => (JSON_PREFIX.test(text) ? parseJson(text) : undefined)

function validateRules(
  rules: readonly JsonRule[],
  value: unknown,
  text: string,
  result: ValidationResult,
): Violation[] {
  const violations: Violation[] = []
  for (const rule of rules) violations.push(...rule.validate(value, text, result.warnings))
  return violations
}

export interface ValidatedJson {
  text: string
  value: unknown
}

/** Fixes whose only evidence is that the result validates. They are not applied to a value that remains invalid. */
const VALIDATED_FIXES: ReadonlySet<FixName> = new Set([
  'surrounding_prose',
  'repeated_value',
  'wrapper_key',
  'missing_comma',
  'comments',
  'inner_quotes',
  'missing_closers',
  'surplus_closers',
  'empty_arguments',
])

export const needsValidResult = (fixes: readonly FixName[]): boolean => fixes.some((fix) => VALIDATED_FIXES.has(fix))

/** Limits on validating alternative closing bracket positions. Above either limit, the value counts as ambiguous. */
const MAX_CLOSER_ALTERNATIVES = 200
const MAX_CLOSER_CHARACTERS = 1_000_000

interface ParsedJson extends FixResult, CoercionOptions {
  /** The violations that `fixes` resolved. */
  resolvedViolations: readonly Violation[]
  /** The text that was parsed. Undefined for a call extracted from text. */
  original?: ValidatedJson
}

/** Validates `parsedValue` and, if it is invalid, validates it again after coercion. */
function validateWithFixes(
  parsedValue: LosslessValue,
  options: CoercionOptions,
  rules: readonly JsonRule[],
  result: ValidationResult,
) {
  const validateCandidate = (candidate: LosslessValue) => {
    const text = serializeLosslessJson(candidate)
    const value: unknown = JSON.parse(text)
    return { text, value, violations: validateRules(rules, value, text, result) }
  }
  const parsed = validateCandidate(parsedValue)
  const fixes: FixName[] = []
  let value = parsedValue
  for (const rule of parsed.violations.length ? rules : []) {
    const coerced = rule.coerce(value, options)
    value = coerced.value
    fixes.push(...coerced.fixes)
  }
  const canFix = value !== parsedValue && fixes.every(result.isFixAllowed)
  return { parsed, fixes, fixed: canFix ? validateCandidate(value) : parsed }
}

/** Returns a violation if `input`, whose fixed form is `text`, has a second valid interpretation. */
function findAmbiguity(
  input: ParsedJson,
  fixes: FixName[],
  text: string,
  rules: readonly JsonRule[],
  result: ValidationResult,
) {
  if (fixes.includes('lone_item') && input.fixes.some((fix) => fix === 'repeated_value' || fix === 'repeated_key'))
    return createViolation('ambiguous', 'A repeated value may be one item or several.', 'Write each list in [ ].')
  let remainingCount = Math.min(MAX_CLOSER_ALTERNATIVES, MAX_CLOSER_CHARACTERS / text.length)
  for (const alternative of listCloserAlternatives(input.value)) {
    const isValid = () =>
      !validateWithFixes(alternative, input, rules, { ...result, warnings: [] }).fixed.violations.length
    if (--remainingCount < 0 || isValid()) return createViolation('ambiguous', AMBIGUOUS_CLOSER, STRICT_JSON)
  }
  return undefined
}

/**
 * Validates `input.value`, and coerces it if it is invalid. If violations remain, only the fixes that need no valid
 * result are applied. If there are none, the original text is returned.
 */
export function validateValue(input: ParsedJson, rules: readonly JsonRule[], result: ValidationResult): ValidatedJson {
  const { parsed, fixes, fixed } = validateWithFixes(input.value, input, rules, result)
  const original = input.original ?? parsed
  if (!fixed.violations.length) {
    const ambiguity = findAmbiguity(input, fixes, fixed.text, rules, result)
    if (ambiguity) {
      result.violations.push(ambiguity)
      return original
    }
    const resolvedViolations = [...input.resolvedViolations, ...(fixes.length ? parsed.violations : [])]
    return applyFixes(result, [...input.fixes, ...fixes], resolvedViolations) ? fixed : original
  }
  const isAllowed = input.fixes.every(result.isFixAllowed)
  result.violations.push(...(isAllowed ? [] : input.resolvedViolations), ...fixed.violations)
  if (!isAllowed || !fixes.every(result.isFixAllowed) || needsValidResult(input.fixes)) return original
  const [output, appliedFixes] = needsValidResult(fixes) ? [parsed, input.fixes] : [fixed, [...input.fixes, ...fixes]]
  if (!appliedFixes.length) return input.original ?? output
  const resolved = parsed.violations.filter(({ path }) => !fixed.violations.some((other) => other.path === path))
  applyFixes(result, appliedFixes, [...input.resolvedViolations, ...(output === fixed ? resolved : [])])
  return output
}

export function createParseViolation(
  kind: string,
  reason: string,
  finish: FinishReason,
  rule = STRICT_JSON,
): Violation {
  if (finish === 'length') return createTruncationViolation(finish)
  return createViolation(kind === 'no_json' ? 'invalid_json' : kind, reason, rule)
}

/** The returned `value` is undefined if `text` is not strict JSON. */
export const parseOriginal = (text: string): ValidatedJson => ({ text, value: parseStrictJson(text) })

const createSyntaxViolation = () => createViolation('invalid_json', 'The JSON is not valid as written.', STRICT_JSON)

const OPENING_FENCE = /^```(?:json)?\s/i

/** Above `MAX_FIXABLE_LENGTH`, the only fix is `code_fence` around strict JSON, which allocates no second tree. */
function validateLargeJson(
  original: ValidatedJson,
  finish: FinishReason,
  rules: readonly JsonRule[],
  result: ValidationResult,
): ValidatedJson {
  const trimmed = original.text.trim()
  const fence = trimmed.endsWith('```') ? OPENING_FENCE.exec(trimmed)?.[0] : undefined
  const { text, value } = fence ? parseOriginal(trimmed.slice(fence.length, -3).trim()) : original
  if (value === undefined || !hasUniqueKeys(text, value)) {
    result.violations.push(createParseViolation(TOO_LARGE.violationKind, TOO_LARGE.reason, finish))
    return { text: original.text, value: undefined }
  }
  result.violations.push(...validateRules(rules, value, text, result))
  return fence && applyFixes(result, ['code_fence'], [createSyntaxViolation()]) ? { text, value } : original
}

/** Fix inputs from the request and the rest of the response. Computed only for an invalid text. */
export interface JsonContext {
  wrapperKeys?: readonly string[]
  /** The `ESCAPE_USAGE` bits of all the response's calls. */
  escapeUsage?: number
  /** The total length of the arguments that are fixed in this response, this text included. */
  fixedLength?: number
}

export function validateJson(
  original: ValidatedJson,
  finish: FinishReason,
  rules: readonly JsonRule[],
  result: ValidationResult,
  getContext?: () => JsonContext,
): ValidatedJson {
  const { text, value } = original
  const isComplete = finish === 'stop'
  // A top-level number is the only JSON value that still parses after truncation.
  if (typeof value === 'number' && finish === 'length') {
    result.violations.push(createTruncationViolation(finish))
    return original
  }
  const [innerText, fix] = (value === undefined && isComplete && removeRedundantText(text)) || []
  if (innerText && fix && result.isFixAllowed(fix)) {
    applyFixes(result, [fix], [createSyntaxViolation()])
    return validateJson(parseOriginal(innerText), finish, rules, result, getContext)
  }
  if (text.length > MAX_FIXABLE_LENGTH) return validateLargeJson(original, finish, rules, result)
  const isJson = value !== undefined
  if (isJson && (hasUniqueKeys(text, value) || extractJsonValue(text, { isComplete }).ok))
    if (!validateRules(rules, value, text, result).length) return original

  const { wrapperKeys, escapeUsage, fixedLength = 0 } = getContext?.() ?? {}
  if (fixedLength > MAX_FIXABLE_LENGTH) return validateLargeJson(original, finish, rules, result)
  const parseResult = extractJsonValue(text, { isComplete, escapeUsage })
  if (!parseResult.ok) {
    result.violations.push(createParseViolation(parseResult.violationKind, parseResult.reason, finish))
    return { text, value: undefined }
  }
  const resolvedViolations = isJson ? [] : [createSyntaxViolation()]
  const input = { value: parseResult.value, fixes: parseResult.fixes, resolvedViolations, original, wrapperKeys }
  return validateValue(input, rules, result)
}
