import { listContentWrapperKeys } from '../fix/coercion/wrapper.js'
import type { FixName } from '../fix/names.js'
import { parseJson } from '../json/plain.js'
import { quoteValue } from '../json/quote.js'
import type { Choice, RequestConstraints } from '../model/choice.js'
import type { Schema } from '../schema/schema.js'
import type { Violation } from '../schema/violation.js'
import { createMalformedViolation, validateCalls } from './calls.js'
import type { CommandAllowlist } from './command-allowlist.js'
import { createSchemaRule, type JsonRule, parseOriginal, validateJson } from './json.js'
import { validateReasoningAnswer } from './reasoning-answer.js'
import { validateForbiddenMarkup, validateTextCalls } from './text-calls.js'
import { ToolRegistry } from './tool-registry.js'
import { createValidationResult, discardFixes, type ValidationResult } from './validation-result.js'
import { createEmptyResponseViolation, createTruncationViolation, createViolation } from './violations.js'

export interface RouteRules {
  schema?: Schema | undefined
  commands?: CommandAllowlist | undefined
  disabledFixes?: ReadonlySet<FixName>
  disabledSoftChecks?: ReadonlySet<string>
}

/** Which fixes may be applied. Content that was already sent to the client cannot be fixed. */
export type FixScope = 'all' | 'calls' | 'none'

export const NO_CONSTRAINTS: RequestConstraints = {
  tools: [],
  hasHiddenTools: true,
  toolChoice: 'auto',
  allowsParallel: true,
}

const isBlank = (text: string) => !/\S/.test(text)

/** The request's constraints and the route's rules that can be validated locally, without I/O. */
export class Contract {
  readonly toolRegistry: ToolRegistry
  readonly #contentRules: JsonRule[] = []

  constructor(
    readonly constraints: RequestConstraints,
    readonly rules: RouteRules = {},
  ) {
    this.toolRegistry = new ToolRegistry(constraints, rules.commands)
    if (constraints.format) this.#contentRules.push(createSchemaRule(constraints.format, 'request'))
    if (rules.schema) this.#contentRules.push(createSchemaRule(rules.schema, 'route'))
    if (rules.commands?.namePattern) this.#contentRules.push(rules.commands)
  }

  get hasContentRules(): boolean {
    return this.#contentRules.length > 0
  }

  get isEmpty(): boolean {
    const { tools, toolChoice } = this.constraints
    return !this.hasContentRules && !this.rules.commands && !tools.length && toolChoice === 'auto'
  }

  /** Returns a contract with only the route's rules, which even a fallback response must satisfy. */
  createRouteContract(): Contract {
    return new Contract(NO_CONSTRAINTS, this.rules)
  }

  validateChoice(choice: Choice, fixScope: FixScope = 'all'): ValidationResult {
    // The text of a paused turn may be incomplete.
    const canFix = !choice.isPaused && (fixScope === 'all' || (fixScope === 'calls' && choice.calls.length > 0))
    const isFixAllowed = (fix: FixName) => canFix && !this.rules.disabledFixes?.has(fix)
    const result = createValidationResult(choice, isFixAllowed)

    if (choice.isCompaction) return result
    if (choice.reasoning && !choice.calls.length && !choice.isPaused) {
      const answer = validateReasoningAnswer(choice, (candidate) => this.validateChoice(candidate, fixScope))
      if (answer) return answer
    }
    if (choice.finish === 'cut') result.violations.push(createTruncationViolation(choice.finish))
    else if (choice.calls.length) result.choice = validateCalls(choice, this.toolRegistry, result)
    else if (choice.finish === 'declined' || choice.isPaused) this.#validateRouteRules(result)
    else return this.#validateWithoutCalls(result)
    return result
  }

  /** Validates a choice with no native calls. If its text contains calls, the result for those replaces `result`. */
  #validateWithoutCalls(result: ValidationResult): ValidationResult {
    const { constraints, toolRegistry, rules } = this
    const { choice } = result
    const isCallRequired =
      constraints.toolChoice === 'required' && !(choice.ranHostedTool && toolRegistry.allowsBuiltins)
    if (this.hasContentRules && !isCallRequired) {
      this.#validateContent(result)
      if (result.choice === choice && !result.violations.length) return result
    }
    const callResult = createValidationResult(choice, result.isFixAllowed)
    const acceptsTextCalls = toolRegistry.acceptsTextCalls || choice.hasPromptedTools
    const extracted = acceptsTextCalls && validateTextCalls(choice, toolRegistry, callResult)
    if (extracted && (extracted.calls.length || callResult.violations.length))
      return { ...callResult, choice: extracted }
    if (!acceptsTextCalls && toolRegistry.forbidsTextCalls) validateForbiddenMarkup(choice, toolRegistry, callResult)
    if (isCallRequired) result.violations.push(this.#createMissingCallViolation(choice))
    else if (!this.hasContentRules) {
      this.#validateText(result)
      result.softViolations.push(
        ...callResult.softViolations.filter(({ kind }) => !rules.disabledSoftChecks?.has(kind)),
      )
    }
    return result
  }

  #createMissingCallViolation({ finish }: Choice): Violation {
    const missing = this.toolRegistry.createMissingCallViolation()
    return finish === 'length'
      ? { ...missing, message: `${createTruncationViolation(finish).message} ${missing.rule}` }
      : missing
  }

  #validateText({ choice, violations, softViolations }: ValidationResult): void {
    if (choice.isMalformed) violations.push(createMalformedViolation())
    else if (isBlank(choice.text) && !choice.hasOtherOutput && !this.isEmpty) {
      const rule = this.toolRegistry.acceptsTextCalls ? 'Call a tool, or answer in words.' : 'Answer in words.'
      softViolations.push(createEmptyResponseViolation(rule))
    }
  }

  /** A refusal or a paused turn is valid, but its content must satisfy the route's `schema` and `commands`. */
  #validateRouteRules(result: ValidationResult): void {
    const { schema, commands } = this.rules
    const { choice } = result
    if (schema ? isBlank(choice.text) : !commands?.namePattern || !/[{[]/.test(choice.text)) return
    const rules = this.createRouteContract().#contentRules
    const { text } = validateJson(parseOriginal(choice.text), choice.finish, rules, result)
    if (text !== choice.text) result.choice = { ...choice, text }
  }

  #validateContent(result: ValidationResult): void {
    const { choice, violations } = result
    if (isBlank(choice.text)) {
      if (choice.finish === 'length') violations.push(createTruncationViolation(choice.finish))
      else violations.push(createEmptyResponseViolation('Reply with the JSON.'))
      return
    }
    const parsed = parseOriginal(choice.text)
    const prefill = parsed.value === undefined ? this.#getIncompletePrefill() : ''
    const original = prefill ? parseOriginal(prefill + choice.text) : parsed
    const getContext = () => ({ wrapperKeys: listContentWrapperKeys(this.constraints) })
    const validated = validateJson(original, choice.finish, this.#contentRules, result, getContext)
    result.json = validated.value
    if (validated.text === prefill + choice.text) return
    if (validated.text.startsWith(prefill)) result.choice = { ...choice, text: validated.text.slice(prefill.length) }
    else if (violations.length) discardFixes(result)
    else
      violations.push(
        createViolation('invalid_json', `The JSON must begin with ${quoteValue(prefill, 200)}.`, 'Write strict JSON.'),
      )
  }

  /** Returns the client's prefill if it is incomplete JSON, else ''. Reading it scans the conversation. */
  #getIncompletePrefill(): string {
    const prefill = this.constraints.getPrefill?.() ?? ''
    return /^\s*[{[]/.test(prefill) && parseJson(prefill) === undefined ? prefill : ''
  }
}

export const NO_CONTRACT = new Contract(NO_CONSTRAINTS)
