// Adds the soft violations of a choice that satisfies its contract.
import { isJsonObject } from '../json/plain.js'
import { quoteValue } from '../json/quote.js'
import type { ToolCall } from '../model/choice.js'
import { getPropertyNames } from '../schema/introspection.js'
import type { Violation } from '../schema/violation.js'
import type { Contract } from './contract.js'
import { parseStrictJson } from './json.js'
import { findLeakedArgument } from './leaked-arguments.js'
import { findRepeatedCall } from './repeated-calls.js'
import { findSimilarKeys, renameSimilarKeys, type SimilarKey } from './similar-keys.js'
import type { SoftViolationKind } from './soft-violations.js'
import { findStall } from './stalls.js'
import { applyFixes, type ValidationResult } from './validation-result.js'
import { createViolation } from './violations.js'

const isEnabled = ({ rules }: Contract, kind: SoftViolationKind) => !rules.disabledSoftChecks?.has(kind)

function createSimilarKeyViolation({ key, declaredKeys }: SimilarKey): Violation {
  const names = declaredKeys.map((name) => quoteValue(name)).join(' or ')
  const rule = `Nothing was run. If you meant ${names}, make the call again with that key. Otherwise make the same call again.`
  return createViolation('similar_key', `The tool does not declare the key ${quoteValue(key)}.`, rule)
}

/** Returns `call`, or a copy in which similar keys are renamed. */
function checkArguments(call: ToolCall, index: number, contract: Contract, result: ValidationResult): ToolCall {
  const { toolRegistry } = contract
  const tool = toolRegistry.findTool(call.name, call.namespace)
  const args = tool?.kind === 'function' ? parseStrictJson(call.arguments) : undefined
  if (!tool || !isJsonObject(args)) return call
  const { root } = toolRegistry.getSchema(tool)
  const annotateViolation = (violation: Violation) => ({ ...violation, tool: tool.name, call: index })
  const leak = isEnabled(contract, 'leaked_markup') && findLeakedArgument(args, getPropertyNames(root))
  if (leak) result.softViolations.push(annotateViolation(leak))

  const matches = isEnabled(contract, 'similar_key') ? findSimilarKeys(args, root) : []
  if (!matches.length) return call
  const violations = matches.map(createSimilarKeyViolation).map(annotateViolation)
  const canRename = result.isFixAllowed('key_name') && matches.every(({ isUnambiguous }) => isUnambiguous)
  const text = canRename ? renameSimilarKeys(call.arguments, matches) : undefined
  if (text && toolRegistry.getArgumentRules(tool).every((rule) => !rule.validate(JSON.parse(text), text, []).length)) {
    applyFixes(result, ['key_name'], violations)
    return { ...call, arguments: text }
  }
  result.softViolations.push(...violations)
  return call
}

function canStall({ constraints, toolRegistry, hasContentRules }: Contract): boolean {
  const { toolChoice, tools } = constraints
  if (toolChoice !== 'auto' || hasContentRules) return false
  return (
    tools.some(({ kind }) => kind !== 'builtin') &&
    (!toolRegistry.commands || toolRegistry.getAllowedNames().length > 0)
  )
}

/** Mutates and returns `result`. */
export function applySoftChecks(result: ValidationResult, contract: Contract): ValidationResult {
  const { choice, violations, softViolations } = result
  if (violations.length || choice.isCompaction) return result
  let violation: Violation | undefined
  if (choice.calls.length) {
    const calls = choice.calls.map((call, index) => checkArguments(call, index, contract, result))
    if (calls.some((call, index) => call !== choice.calls[index])) result.choice = { ...choice, calls }
    if (isEnabled(contract, 'repeated_call')) violation = findRepeatedCall(calls, contract.constraints)
  } else if (!softViolations.length && canStall(contract) && isEnabled(contract, 'missing_call'))
    violation = findStall(choice)
  if (violation) softViolations.push(violation)
  return result
}
