// Builds the feedback for a re-ask: the violations, as instructions that a small model can follow.

import type { Contract } from '../contract/contract.js'
import { isSoftViolation } from '../contract/soft-violations.js'
import { quoteValue, truncateText } from '../json/quote.js'
import type { Choice } from '../model/choice.js'
import { canReplayArguments } from '../model/failed-turn.js'
import type { Schema } from '../schema/schema.js'
import type { Violation } from '../schema/violation.js'
import type { Candidate } from './state.js'

const MAX_FEEDBACK_LENGTH = 2000
const MAX_SCHEMA_LENGTH = 12_000
const MAX_QUOTED_ARGUMENTS_LENGTH = 300

function formatViolation({ message, call: index }: Violation, { calls }: Choice): string {
  const call = index === undefined ? undefined : calls[index]
  if (!call) return `- ${message}`
  return `- ${calls.length > 1 ? `Call ${(index ?? 0) + 1}` : 'The call'} to ${quoteValue(call.name)}: ${message}`
}

/** Quotes arguments that the failed turn cannot include. */
function quoteOmittedArguments(
  violations: readonly Violation[],
  { calls }: Choice,
  omitsFailedTurn: boolean,
): string[] {
  const call = calls[violations.find(({ tool }) => tool !== undefined)?.call ?? -1]
  const isMissing = call?.arguments && (omitsFailedTurn || !canReplayArguments(call))
  return isMissing ? [`You wrote these arguments: ${truncateText(call.arguments, MAX_QUOTED_ARGUMENTS_LENGTH)}`] : []
}

function buildClosingInstruction(violations: readonly Violation[], { calls }: Choice, contract: Contract): string {
  const hasKind = (...kinds: string[]) => violations.some(({ kind }) => kinds.includes(kind))
  if (!contract.toolRegistry.getAllowedNames().length || contract.constraints.toolChoice === 'none')
    return contract.hasContentRules ? 'Reply again with only the corrected JSON.' : 'Write your reply again, corrected.'
  if (hasKind('too_many_calls', 'missing_call')) return 'Make the tool call now.'
  if (calls.length > 1) return 'Send all the calls again now, corrected.'
  if (calls.length || hasKind('garbled_reply')) return 'Make the corrected tool call now.'
  if (contract.constraints.toolChoice === 'required') return 'Make the tool call now.'
  return contract.hasContentRules ? 'Reply again with only the corrected JSON.' : 'Try again now.'
}

const formatSchemaLine = ({ text, source }: Schema) => text?.replace(/[\r\n]\s*/g, '') ?? JSON.stringify(source)

/** A model never sees a route's schemas, and many servers do not show it the request's `response_format`. */
function formatRelevantSchemas(
  violations: readonly Violation[],
  { calls }: Choice,
  { constraints, rules }: Contract,
): string[] {
  const inputs = [...new Set(violations.map(({ tool }) => tool ?? ''))].flatMap((name) => {
    const schema = rules.commands?.inputSchemas.get(name)
    return schema ? [{ subject: `The input of ${quoteValue(name)}`, schema }] : []
  })
  // A long schema would distract from the route's own `feedback`.
  const needsSchema = ({ kind }: Violation) =>
    kind === 'unknown_command' ? !rules.commands?.feedback : !/^(check|low_confidence|missing_call)/.test(kind)
  const isAboutContent = !calls.length && violations.some(needsSchema)
  const content = isAboutContent ? [constraints.format, rules.schema] : []
  return [...content.flatMap((schema) => (schema ? [{ subject: 'The JSON', schema }] : [])), ...inputs]
    .map(({ subject, schema }) => `${subject} must match this JSON schema: ${formatSchemaLine(schema)}`)
    .filter((line) => line.length <= MAX_SCHEMA_LENGTH)
}

/** With `omitsFailedTurn`, the model does not see the response that the feedback refers to. */
export function buildFeedback({ result, choice }: Candidate, contract: Contract, omitsFailedTurn: boolean): string {
  const violations = result.violations.length ? result.violations : result.softViolations
  // Each of these messages permits the model to keep its answer, which the lines below would contradict.
  if (!result.violations.length && violations.some(isSoftViolation))
    return truncateText(
      violations
        .filter(isSoftViolation)
        .map(({ message }) => message)
        .join('\n'),
      MAX_FEEDBACK_LENGTH,
    )
  const subject = omitsFailedTurn ? 'An earlier reply to this' : 'Your reply'
  const opening = choice.calls.length
    ? `${subject} was rejected, and no call was executed.`
    : `${subject} was rejected.`
  const closing = [
    ...quoteOmittedArguments(violations, choice, omitsFailedTurn),
    buildClosingInstruction(violations, choice, contract),
  ]

  let remainingLength = MAX_FEEDBACK_LENGTH - opening.length - closing.join('\n').length - 60
  const violationLines: string[] = []
  for (const violation of violations) {
    const line = violationLines.length
      ? formatViolation(violation, choice)
      : truncateText(formatViolation(violation, choice), remainingLength)
    if (line.length > remainingLength) break
    remainingLength -= line.length + 1
    violationLines.push(line)
  }
  const omittedCount = violations.length - violationLines.length
  if (omittedCount) violationLines.push(`- And ${omittedCount} more. Check the rest in the same way.`)
  return [opening, ...violationLines, ...formatRelevantSchemas(violations, choice, contract), ...closing].join('\n')
}
