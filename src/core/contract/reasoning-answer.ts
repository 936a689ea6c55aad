// A server's reasoning parser may put the whole answer in the reasoning field, and leave the content empty.
import { findToolResult } from '../fix/text/tool-results.js'
import type { Choice } from '../model/choice.js'
import { needsValidResult } from './json.js'
import { applyFixes, type ValidationResult } from './validation-result.js'
import { createEmptyResponseViolation } from './violations.js'

/** Extraction omits these sections from the text, so blank remaining text does not prove that there were only calls. */
const hasOmittedSection = (text: string) => text.includes('<|channel|>analysis') || findToolResult(text) >= 0

/** Returns the result of using the reasoning as the content, if it is only one valid JSON answer or only calls. */
export function validateReasoningAnswer(
  choice: Choice,
  validateChoice: (candidate: Choice) => ValidationResult,
): ValidationResult | undefined {
  const { reasoning, finish, text, hasOtherOutput } = choice
  if (!reasoning || finish !== 'stop' || hasOtherOutput || text.trim()) return undefined
  const result = validateChoice({ ...choice, text: reasoning.trim(), reasoning: undefined })
  if (result.violations.length || result.softViolations.length) return undefined
  if (needsValidResult(result.fixes) || result.fixes.includes('reasoning_tags')) return undefined
  const isOnlyAnswer = result.choice.calls.length
    ? !result.choice.text.trim() && !hasOmittedSection(reasoning)
    : result.json !== undefined
  if (!isOnlyAnswer) return undefined
  const violation = createEmptyResponseViolation('Write the answer after the reasoning.')
  return applyFixes(result, ['reasoning_field'], [violation]) ? result : undefined
}
