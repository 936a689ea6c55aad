// The part of a contract that the user made binding: route rules, the response format and strict tools.

import type { Choice } from '../model/choice.js'
import { Contract, type FixScope } from './contract.js'
import type { CallTarget } from './tool-registry.js'
import type { ValidationResult } from './validation-result.js'

export class BindingRules {
  /** `contract` without `tool_choice` and `parallel_tool_calls`, whose violations would hide binding ones. */
  readonly #unrestrictedContract: Contract

  constructor(readonly contract: Contract) {
    const { constraints, rules } = contract
    this.#unrestrictedContract = new Contract(
      { ...constraints, toolChoice: 'auto', allowedToolNames: undefined, allowsParallel: true },
      rules,
    )
  }

  /** Whether `call` violates a binding rule regardless of its arguments. */
  isForbiddenCall(call: CallTarget): boolean {
    const { constraints, rules, hasContentRules, toolRegistry } = this.contract
    const { tools, toolChoice, hasHiddenTools } = constraints
    // If no call is permitted, the content format applies to every response.
    if (hasContentRules && (toolChoice === 'none' || !(tools.length || hasHiddenTools))) return true
    const tool = toolRegistry.findTool(call.name, call.namespace)
    if (rules.commands && !rules.commands.allowedNames.includes(tool?.name ?? call.name)) return true
    return !tool && !hasHiddenTools && tools.length > 0 && tools.every(({ isStrict }) => isStrict)
  }

  hasBindingArguments({ name, namespace }: CallTarget): boolean {
    const { rules, toolRegistry } = this.contract
    const tool = toolRegistry.findTool(name, namespace)
    return Boolean(tool?.isStrict || rules.commands?.findInputRule(tool?.name ?? name))
  }

  /** Returns `result` without its violations, or undefined if one of them is binding. */
  waiveViolations(result: ValidationResult, fixScope: FixScope): ValidationResult | undefined {
    const { choice } = result
    if (!result.violations.length) return result
    if (choice.calls.length) return this.#areCallsDeliverable(choice) ? { ...result, violations: [] } : undefined
    if (!this.contract.hasContentRules) return { ...result, violations: [] }
    // Under `tool_choice: required` the content has not been validated yet.
    if (this.contract.constraints.toolChoice !== 'required') return undefined
    const contentResult = this.#unrestrictedContract.validateChoice(choice, fixScope)
    return contentResult.violations.length ? undefined : contentResult
  }

  #areCallsDeliverable(choice: Choice): boolean {
    const { commands } = this.contract.rules
    return choice.calls.every((call) => {
      // The client executes `call.name` unchanged, even if a fix could have mapped it to an allowed name.
      if (this.isForbiddenCall(call) || (commands && !commands.allowedNames.includes(call.name))) return false
      if (!this.hasBindingArguments(call)) return true
      // A non-strict tool's own schema is not binding, even if the route has an input schema for it.
      const isStrict = this.contract.toolRegistry.findTool(call.name, call.namespace)?.isStrict
      const bindingContract = isStrict ? this.#unrestrictedContract : this.contract.createRouteContract()
      const { violations } = bindingContract.validateChoice({ ...choice, calls: [call] }, 'none')
      return violations.every(({ kind }) => kind === 'invalid_call_id')
    })
  }
}
