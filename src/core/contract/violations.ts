// Violations that do not come from a schema. Their text is sent to the model as feedback.
import { distance } from 'fastest-levenshtein'
import { quoteValue, truncateText } from '../json/quote.js'
import type { FinishReason } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'

const MAX_NAME_LIST_LENGTH = 900
export const NO_TOOL_CALLS = 'Answer without calling a tool.'

/** `description` may quote the response; `rule` must not, because prompt hints store it. */
export function createViolation(
  kind: string,
  description: string,
  rule: string,
  path = '',
  pathPattern = path,
): Violation {
  return { kind, path, pathPattern, rule, message: `${description} ${rule}`.trim() }
}

/** Lists `names`. Above `MAX_NAME_LIST_LENGTH`, lists only those with the smallest edit distance to `rawName`. */
export function formatNames(names: readonly string[], rawName = ''): string {
  const fullList = names.map((name) => quoteValue(name)).join(', ')
  if (fullList.length <= MAX_NAME_LIST_LENGTH) return fullList
  const target = truncateText(rawName, 100)
  const sortedNames = names
    .map((name) => ({ name, editDistance: distance(name, target) }))
    .sort((a, b) => a.editDistance - b.editDistance)
  let partialList = ''
  let listedCount = 0
  for (const { name } of sortedNames) {
    if (partialList.length > MAX_NAME_LIST_LENGTH) break
    partialList += `${quoteValue(name)}, `
    listedCount++
  }
  return `${partialList}or ${names.length - listedCount} more`
}

/** Truncates a model-generated name at its first unsafe character, so that a prompt hint can store it. */
const sanitizeName = (name: string) => quoteValue(name.replace(/[^\p{L}\p{N} _.'-].*/su, ''), 48)

export const formatAllowedNames = (allowedNames: readonly string[], rawName: string): string =>
  allowedNames.length ? `Use one of: ${formatNames(allowedNames, rawName)}.` : NO_TOOL_CALLS

export function createUnknownNameViolation(
  kind: 'tool' | 'command',
  name: string,
  instruction: string,
  path = '',
  pathPattern = '',
) {
  const location = path && ` at ${path}`
  return {
    kind: `unknown_${kind}`,
    path,
    pathPattern,
    rule: `There is no ${kind} named ${sanitizeName(name)}. ${instruction}`,
    message: `There is no ${kind} named ${quoteValue(name)}${location}. ${instruction}`,
  } satisfies Violation
}

export function createTruncationViolation(finish: FinishReason): Violation {
  const [description, rule] =
    finish === 'length'
      ? ['The reply hit the token limit.', 'Write a shorter reply, so that it is complete.']
      : ['The reply stopped before it was complete.', 'Write the whole reply, and keep it short.']
  return createViolation('cut_short', description, rule)
}

export const createUnboundedOutputViolation = (): Violation =>
  createViolation('runaway_whitespace', 'The reply ran into endless whitespace.', 'Write compact JSON on one line.')

export const createRepetitionViolation = (): Violation =>
  createViolation(
    'runaway_repetition',
    'The reply repeated the same text for thousands of characters, and was stopped.',
    'Write it without the repetition, unless the task requires the repetition.',
  )

export const createEmptyResponseViolation = (rule: string): Violation =>
  createViolation('empty_reply', 'The reply was empty.', rule)
