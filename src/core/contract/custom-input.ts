// Validates the free-text input of a custom tool, and recovers it from a call written as a function.
import { parseLiteral } from '../fix/extract-json.js'
import { matchGrammar } from '../input-grammar/input-grammar.js'
import { isJsonObject } from '../json/plain.js'
import { quoteValue } from '../json/quote.js'
import type { Tool } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import { type JsonRule, parseStrictJson } from './json.js'
import { createViolation } from './violations.js'

const MAX_EXPECTED_TOKENS = 12
const MAX_EXCERPT_LENGTH = 120

const matchesGrammar = ({ grammar }: Tool, text: string) =>
  grammar !== undefined && matchGrammar(grammar, text).status === 'valid'

export const createCustomCallViolation = ({ name }: Tool): Violation =>
  createViolation(
    'invalid_arguments',
    '',
    `Call ${quoteValue(name)} with free text or, as a function, with the arguments {"input": "TEXT"}.`,
  )

/** Whether `argumentsText` opens the object in which a custom tool that is offered as a function takes its input. */
export const opensInputWrapper = (argumentsText: string): boolean => /^\s*\{\s*["']?input\b/.test(argumentsText)

/** Accepts only `{"input": string}`, and coerces nothing. */
export const createWrapperRule = (tool: Tool): JsonRule => ({
  validate: (value) =>
    isJsonObject(value) && typeof value.input === 'string' && Object.keys(value).length === 1
      ? []
      : [createCustomCallViolation(tool)],
  coerce: (value) => ({ value, fixes: [] }),
})

/** Returns the input in a function call's `argumentsText`, or undefined if it has no single reading. */
export function extractCustomInput(argumentsText: string, tool: Tool): string | undefined {
  if (!/^\s*(?:[[{"]|(?:null\s*)?$)/.test(argumentsText))
    return !tool.grammar || matchesGrammar(tool, argumentsText) ? argumentsText : undefined
  const value = parseStrictJson(argumentsText) === undefined ? undefined : parseLiteral(argumentsText)
  const [key, input] = value instanceof Map && value.size === 1 ? ([...value][0] ?? []) : [undefined, value]
  if (typeof input === 'string' && key === 'input') return input
  // A wrapper that is malformed or has further members is not the input, even if the grammar accepts any text.
  if (value instanceof Map ? value.has('input') : opensInputWrapper(argumentsText)) return undefined
  // Any other key may carry meaning, so the grammar must accept exactly one of the two readings.
  const readings = typeof input === 'string' ? [argumentsText, input] : [argumentsText]
  const [reading, otherReading] = readings.filter((text) => matchesGrammar(tool, text))
  // A grammar that also accepts the text without its opening bracket is no evidence that JSON arguments are the input.
  const isAnyText = reading === argumentsText && matchesGrammar(tool, argumentsText.trimStart().slice(1))
  return otherReading === undefined && !isAnyText ? reading : undefined
}

function describeMismatch(input: string, index: number): string {
  if (index === input.length) return 'The input ends before its grammar is complete.'
  const lines = input.slice(0, index).split('\n')
  const column = lines.at(-1)?.length ?? 0
  const start = index - Math.min(column, MAX_EXCERPT_LENGTH / 2)
  const [excerpt = ''] = input.slice(start, start + MAX_EXCERPT_LENGTH).split('\n', 1)
  const line = JSON.stringify(excerpt.toWellFormed())
  return `The input does not match its grammar at line ${lines.length}, column ${column + 1}: ${line}.`
}

/** An input that cannot be validated is accepted, with an entry in `warnings`. */
export function findGrammarViolation(input: string, tool: Tool, warnings: string[]): Violation | undefined {
  if (!tool.grammar) return undefined
  const match = matchGrammar(tool.grammar, input)
  if (match.status === 'valid') return undefined
  if (match.status !== 'invalid') {
    const reason = match.status === 'unsupported' ? match.reason : 'step limit reached'
    warnings.push(`The grammar of ${quoteValue(tool.name)} was not checked: ${reason}`)
    return undefined
  }
  const tokens = match.expectedTokens.slice(0, MAX_EXPECTED_TOKENS).map((token) => token.slice(0, MAX_EXCERPT_LENGTH))
  const description = `${describeMismatch(input, match.index)} Expected ${tokens.join(' or ') || 'the end of the input'}.`
  return createViolation('invalid_arguments', description, "Write the whole input in the tool's grammar.")
}
