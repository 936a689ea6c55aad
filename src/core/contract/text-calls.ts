// Converts tool calls written in a response's text to native calls.

import { type ExtractionResult, extractToolCalls, type TextToolCall } from '../fix/extract-tool-calls.js'
import { hasLeakedMarkup } from '../fix/text/leaked-markup.js'
import { serializeLosslessJson } from '../json/lossless.js'
import type { Choice, ToolCall } from '../model/choice.js'
import { generateCallId, USE_TOOL_CALLS, validateCalls } from './calls.js'
import { isEchoed } from './echo.js'
import { createParseViolation, needsValidResult } from './json.js'
import type { ToolRegistry } from './tool-registry.js'
import { applyFixes, discardFixes, type ValidationResult } from './validation-result.js'
import { createTruncationViolation, createViolation } from './violations.js'

export const CONFIRM_CALL =
  'Nothing was run. If you meant to call a tool, make a real tool call now, not text. Otherwise you may keep your answer.'

export function isCopiedFromRequest(
  extraction: Extract<ExtractionResult, { callTexts: string[] }>,
  messageTexts: readonly string[],
): boolean {
  // The JSON form also finds a call that the model copied into another format, or into a list.
  const calls = extraction.kind === 'calls' ? extraction.calls : []
  const jsonTexts = calls.map((call) => `"name":"${call.name}","arguments":${serializeLosslessJson(call.arguments)}`)
  return isEchoed([...extraction.callTexts, ...jsonTexts], messageTexts)
}

/** Whether the response uses the wrapper that a tool prompt asks for. */
export const hasPromptedMarkup = (text: string): boolean => text.includes('<tool_call>')

/** Under a tool prompt, a custom tool takes its text as the only argument, `input`. */
export function findCustomInput(call: TextToolCall, toolRegistry: ToolRegistry): string | undefined {
  const input = call.arguments.get('input')
  const isCustom = toolRegistry.findTool(call.name)?.kind === 'custom'
  return isCustom && call.arguments.size === 1 && typeof input === 'string' ? input : undefined
}

function addLeakedMarkupViolation({ softViolations }: ValidationResult, rule: string): void {
  softViolations.push(createViolation('leaked_markup', 'The reply contains tool call markup as text.', rule))
}

/** Under `tool_choice: none`, call markup of any format is a soft violation. */
export function validateForbiddenMarkup({ text }: Choice, toolRegistry: ToolRegistry, result: ValidationResult): void {
  if (extractToolCalls(text, toolRegistry, { isComplete: true }).kind !== 'text' || hasLeakedMarkup(text, toolRegistry))
    addLeakedMarkupViolation(
      result,
      'No tool can be called now, and nothing was run. Answer in words. If the markup is part of your answer, you may keep it.',
    )
}

/** Returns `choice` with the calls extracted from its text, or undefined if the text contains no call. */
export function validateTextCalls(
  choice: Choice,
  toolRegistry: ToolRegistry,
  result: ValidationResult,
): Choice | undefined {
  const extraction = extractToolCalls(choice.text, toolRegistry, {
    isComplete: choice.finish === 'stop' || choice.isMalformed === true,
  })
  if (extraction.kind === 'text') {
    if (hasLeakedMarkup(choice.text, toolRegistry)) addLeakedMarkupViolation(result, CONFIRM_CALL)
    return undefined
  }
  const { constraints } = toolRegistry
  if (extraction.kind === 'unconfirmed' || isCopiedFromRequest(extraction, constraints.getMessageTexts?.() ?? [])) {
    // The provider rejected this generation, so there is no response to fall back to.
    if (choice.isMalformed) return undefined
    result.softViolations.push(
      createViolation('unconfirmed_call', 'The reply contains a tool call written as text.', CONFIRM_CALL),
    )
    return choice
  }
  if (extraction.kind === 'malformed') {
    result.violations.push(
      createParseViolation(extraction.violationKind, extraction.reason, choice.finish, USE_TOOL_CALLS),
    )
    return choice
  }
  // For a malformed generation, the provider does not report whether the output was truncated.
  if (choice.isMalformed && extraction.fixes.includes('missing_closers'))
    result.violations.push(createTruncationViolation(choice.finish))
  // Under a tool prompt the markup is requested, so only a syntax error is a violation.
  const isSyntaxViolation = choice.hasPromptedTools && extraction.fixes.length > 1 && hasPromptedMarkup(choice.text)
  const fixes = isSyntaxViolation ? extraction.fixes.filter((fix) => fix !== 'text_call') : extraction.fixes
  applyFixes(result, fixes, [
    isSyntaxViolation
      ? createViolation('invalid_json', 'A tool call has a syntax error.', 'Write strict JSON.')
      : createViolation('call_as_text', 'A call was written as text.', USE_TOOL_CALLS),
  ])
  const calls = extraction.calls.map((call): ToolCall => {
    const input = choice.hasPromptedTools ? findCustomInput(call, toolRegistry) : undefined
    const kind = input !== undefined ? 'custom' : constraints.isLegacy ? 'legacy' : 'function'
    return { kind, id: generateCallId(), name: call.name, arguments: input ?? '' }
  })
  const extracted = validateCalls({ ...choice, text: extraction.text, calls }, toolRegistry, result, extraction.calls)
  if (fixes.every(result.isFixAllowed) && !(result.violations.length && needsValidResult(extraction.fixes)))
    return extracted
  // The calls depend on a fix that is disabled or needs a valid result, so the text is left unchanged.
  discardFixes(result)
  return choice
}
