// Validates and fixes the tool calls of a choice, both native and extracted from text.

import { randomInt } from 'node:crypto'
import { unwrapCallEnvelope } from '../fix/coercion/envelope.js'
import { listArgumentWrapperKeys } from '../fix/coercion/wrapper.js'
import { extractToolCalls, type TextToolCall } from '../fix/extract-tool-calls.js'
import { findEscapeUsage } from '../fix/syntax/escapes.js'
import { serializeLosslessJson } from '../json/lossless.js'
import { mergeObjects } from '../json/plain.js'
import { quoteValue } from '../json/quote.js'
import type { Choice, FinishReason, Tool, ToolCall } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import {
  createCustomCallViolation,
  createWrapperRule,
  extractCustomInput,
  findGrammarViolation,
  opensInputWrapper,
} from './custom-input.js'
import { findDuplicateIndexes } from './duplicate-calls.js'
import { type JsonContext, parseOriginal, validateJson, validateValue } from './json.js'
import type { ToolRegistry } from './tool-registry.js'
import { applyFixes, type ValidationResult } from './validation-result.js'
import { createTruncationViolation, createViolation } from './violations.js'

const ID_CHARACTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789'
export const USE_TOOL_CALLS = 'Make each call as a real tool call, with complete JSON arguments, not as text.'

/** Nine alphanumeric characters: the only id format that every provider accepts. */
export const generateCallId = (): string =>
  Array.from({ length: 9 }, () => ID_CHARACTERS[randomInt(ID_CHARACTERS.length)]).join('')

/** Truncation of empty arguments or free-text input can only be detected from the finish reason. */
const isInterrupted = (finish: FinishReason) => finish === 'length' || finish === 'declined'

const createArgumentsViolation = () =>
  createViolation('invalid_arguments', '', 'Give the arguments as one JSON object in a string.')

/** A server's parser may leave GLM's argument tags in the name. */
export const hasArgumentsInName = ({ name }: Pick<ToolCall, 'name'>): boolean => name.endsWith('</arg_value>')

function parseCallInName(call: ToolCall, toolRegistry: ToolRegistry): TextToolCall | undefined {
  if (!hasArgumentsInName(call) || !/^(?:\{\})?$/.test(call.arguments.trim())) return undefined
  const extraction = extractToolCalls(`<tool_call>${call.name}</tool_call>`, toolRegistry, { isComplete: true })
  return extraction.kind === 'calls' && extraction.calls.length === 1 && !extraction.text.trim()
    ? extraction.calls[0]
    : undefined
}

/** Merges `fields` into each item of `violations` from `startIndex`. */
function annotateViolations(
  violations: Violation[],
  startIndex: number,
  fields: Pick<Violation, 'tool' | 'call'>,
): void {
  violations.push(...violations.splice(startIndex).map((violation) => mergeObjects(violation, fields)))
}

/** Validates the calls of one choice, which share their escape usage and one size limit for fixes. */
class CallValidator {
  #escapeUsage: number | undefined
  #fixedLength = 0

  constructor(
    readonly choice: Choice,
    readonly toolRegistry: ToolRegistry,
    readonly result: ValidationResult,
  ) {}

  validateCall(call: ToolCall, textCall?: TextToolCall): ToolCall {
    const { choice, toolRegistry, result } = this
    const callInName = choice.finish === 'stop' && !textCall && parseCallInName(call, toolRegistry)
    if (callInName && result.isFixAllowed('tool_name')) {
      applyFixes(result, ['tool_name'], [toolRegistry.createUnknownToolViolation(call.name)])
      return this.validateCall({ ...call, name: callInName.name }, callInName)
    }
    const tool = toolRegistry.resolveCall(call)
    if ('message' in tool) {
      result.violations.push(tool)
      return textCall ? { ...call, arguments: serializeLosslessJson(textCall.arguments) } : call
    }
    const isRenamed =
      (tool.name !== call.name || tool.namespace !== call.namespace) &&
      applyFixes(result, ['tool_name'], [toolRegistry.createUnknownToolViolation(call.name)])
    const { name, namespace } = isRenamed ? tool : call

    const [violationStartIndex, fixedStartIndex] = [result.violations.length, result.fixedViolations.length]
    let { kind, arguments: text } = call
    let isUnquoted = call.isUnquoted ?? false
    if ((tool.kind === 'custom') !== (call.kind === 'custom')) {
      const violation =
        tool.kind === 'custom'
          ? createCustomCallViolation(tool)
          : createViolation('invalid_arguments', '', `Call ${quoteValue(tool.name)} with JSON arguments.`)
      if (textCall && kind !== 'custom') text = serializeLosslessJson(textCall.arguments)
      else if (kind === 'function') text = this.#fixInputWrapper(call, tool)
      const input = kind === 'function' && !isInterrupted(choice.finish) ? extractCustomInput(text, tool) : undefined
      if (input === undefined) result.violations.push(violation)
      else if (applyFixes(result, ['custom_call'], [violation])) {
        kind = 'custom'
        isUnquoted = false
        text = this.#validateInput(input, tool)
      }
    } else if (textCall && call.kind !== 'custom') {
      const { arguments: value, untypedKeys } = textCall
      const wrapperKeys = listArgumentWrapperKeys(tool.name)
      const parsed = { value, untypedKeys, wrapperKeys, fixes: [], resolvedViolations: [] }
      text = validateValue(parsed, toolRegistry.getArgumentRules(tool), result).text
    } else if (tool.kind === 'function') {
      isUnquoted &&= !applyFixes(result, ['arguments_object'], [createArgumentsViolation()])
      text = this.#validateArguments(call, tool)
    } else if (isInterrupted(choice.finish)) result.violations.push(createTruncationViolation(choice.finish))
    else text = this.#validateInput(text, tool)

    annotateViolations(result.violations, violationStartIndex, { tool: tool.name })
    annotateViolations(result.fixedViolations, fixedStartIndex, { tool: tool.name })
    const isUnchanged = text === call.arguments && !isRenamed && isUnquoted === (call.isUnquoted ?? false)
    return isUnchanged && kind === call.kind ? call : { ...call, kind, name, namespace, arguments: text, isUnquoted }
  }

  /** Returns the arguments of `call`, with their syntax fixed if they are a malformed `{"input": string}`. */
  #fixInputWrapper(call: ToolCall, tool: Tool): string {
    const { choice, result } = this
    const canFix = opensInputWrapper(call.arguments) && result.isFixAllowed('custom_call')
    if (!canFix || isInterrupted(choice.finish)) return call.arguments
    const trial = { ...result, violations: [], fixes: [], fixedViolations: [] }
    const original = parseOriginal(call.arguments)
    const { text } = validateJson(original, choice.finish, [createWrapperRule(tool)], trial, () =>
      this.#startFix(call, tool),
    )
    return !trial.violations.length && applyFixes(result, trial.fixes, trial.fixedViolations) ? text : call.arguments
  }

  /** Returns `input`, or the text that it wraps in JSON if only that matches the grammar. */
  #validateInput(input: string, tool: Tool): string {
    const { result } = this
    const violation = findGrammarViolation(input, tool, result.warnings)
    if (!violation) return input
    const innerInput = extractCustomInput(input, tool)
    if (innerInput !== undefined && !findGrammarViolation(innerInput, tool, result.warnings))
      return applyFixes(result, ['custom_call'], [violation]) ? innerInput : input
    result.violations.push(violation)
    return input
  }

  #validateArguments(call: ToolCall, tool: Tool): string {
    const { choice, result } = this
    const rules = this.toolRegistry.getArgumentRules(tool)
    let original = parseOriginal(call.arguments)
    const [innerText, fix] = unwrapCallEnvelope(original, tool.name, this.toolRegistry.getSchema(tool)) ?? []
    if (innerText && fix && result.isFixAllowed(fix)) {
      const inner = parseOriginal(innerText)
      // Without a name, the only evidence is a valid result.
      if (fix === 'call_envelope' || rules.every((rule) => !rule.validate(inner.value, innerText, []).length)) {
        applyFixes(result, [fix], [createViolation('invalid_arguments', '', 'Give the arguments without a wrapper.')])
        original = inner
      }
    }
    if (!/^\s*(null\s*)?$/.test(call.arguments))
      return validateJson(original, choice.finish, rules, result, () => this.#startFix(call, tool)).text
    if (isInterrupted(choice.finish)) {
      result.violations.push(createTruncationViolation(choice.finish))
      return call.arguments
    }
    const resolvedViolations = [createArgumentsViolation()]
    return validateValue({ value: new Map(), fixes: ['empty_arguments'], resolvedViolations, original }, rules, result)
      .text
  }

  /** Counts the arguments of `call` towards the size limit, and returns the context for fixing them. */
  #startFix(call: ToolCall, tool: Tool): JsonContext {
    const { calls } = this.choice
    this.#escapeUsage ??= (calls.length > 1 ? calls : []).reduce(
      (usage, item) => (item.kind === 'custom' ? usage : usage | findEscapeUsage(item.arguments)),
      0,
    )
    this.#fixedLength += call.arguments.length
    const wrapperKeys = listArgumentWrapperKeys(tool.name)
    return { wrapperKeys, escapeUsage: this.#escapeUsage, fixedLength: this.#fixedLength }
  }
}

/** Removes duplicates from `choice`. The arguments of a call extracted from text are in `textCalls`. */
function removeDuplicateCalls(
  choice: Choice,
  { constraints }: ToolRegistry,
  result: ValidationResult,
  textCalls?: TextToolCall[],
): [Choice, TextToolCall[] | undefined] {
  if (choice.calls.length < 2 || !result.isFixAllowed('duplicate_call')) return [choice, textCalls]
  const comparableCalls = choice.calls.map((call, index) =>
    textCalls?.[index] ? { ...call, arguments: serializeLosslessJson(textCalls[index].arguments) } : call,
  )
  const duplicates = findDuplicateIndexes(comparableCalls, constraints.allowsParallel)
  if (!duplicates.size) return [choice, textCalls]
  applyFixes(result, ['duplicate_call'], [createViolation('too_many_calls', 'A call is repeated.', 'Make it once.')])
  const isKept = (_: unknown, index: number) => !duplicates.has(index)
  return [{ ...choice, calls: choice.calls.filter(isKept) }, textCalls?.filter(isKept)]
}

export function validateCalls(
  originalChoice: Choice,
  toolRegistry: ToolRegistry,
  result: ValidationResult,
  originalTextCalls?: TextToolCall[],
): Choice {
  const [choice, textCalls] = removeDuplicateCalls(originalChoice, toolRegistry, result, originalTextCalls)
  if (choice.calls.length > 1 && !toolRegistry.constraints.allowsParallel)
    result.violations.push(
      createViolation('too_many_calls', `The reply makes ${choice.calls.length} calls.`, 'Make exactly one tool call.'),
    )
  const { tools, isLegacy } = toolRegistry.constraints
  const seenIds = new Set<string>()
  const validator = new CallValidator(choice, toolRegistry, result)
  const calls = choice.calls.map((call, index) => {
    const startIndex = result.violations.length
    let validatedCall = validator.validateCall(call, textCalls?.[index])
    // A client that sent `tools` ignores `function_call`. If `tool_calls` is also present, it duplicates one of them.
    if (call.kind === 'legacy' && tools.length && !isLegacy && choice.calls.length === 1)
      validatedCall = { ...validatedCall, kind: 'function', itemIndex: undefined }
    if (validatedCall.kind !== 'legacy' && validatedCall.kind !== 'builtin' && (!call.id || seenIds.has(call.id))) {
      const violations = [createViolation('invalid_call_id', '', 'Give each call an id of its own.')]
      if (applyFixes(result, ['call_id'], violations)) validatedCall = { ...validatedCall, id: generateCallId() }
    }
    seenIds.add(validatedCall.id)
    annotateViolations(result.violations, startIndex, { call: index })
    return validatedCall
  })
  return calls.every((call, index) => call === choice.calls[index]) ? choice : { ...choice, calls }
}

export const createMalformedViolation = () =>
  createViolation('garbled_reply', 'The server could not read the reply.', USE_TOOL_CALLS)
