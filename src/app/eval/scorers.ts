// The scorers that call no model. Each parses `expected` when the suite loads, so an invalid case costs no request.
import { pathToFileURL } from 'node:url'
import { getErrorMessage } from '../../core/errors.js'
import { asObject, asString, parseJson } from '../../core/json/plain.js'
import { quoteValue } from '../../core/json/quote.js'
import type { Choice } from '../../core/model/choice.js'
import type { TestCase } from './cases.js'
import type { EvalRequest } from './client.js'
import { findCallsDifference, findDifference, parseCalls, parseStrictJson, toNamedCall } from './match.js'
import { getFieldText } from './records.js'

export interface Grade {
  score: number
  reason?: string | undefined
}

/** Throws if the response cannot be scored. */
export type Grader = (choice: Choice, evalRequest: EvalRequest) => Grade | Promise<Grade>
export type Scorer = (testCase: TestCase) => Grader

const createBinaryGrade = (difference: string | undefined): Grade =>
  difference ? { score: 0, reason: difference } : { score: 10 }
const normalizeText = (text: string) => text.trim().normalize().replace(/\r\n?/g, '\n')
const describeUnexpectedCall = ({ calls: [call] }: Choice) =>
  call && `It called ${quoteValue(call.name)} instead of answering.`

const createExactGrader: Scorer =
  ({ expected }) =>
  (choice) => {
    const [actual, expectedValue] = [normalizeText(choice.text), normalizeText(getFieldText(expected))]
    if (actual === expectedValue) return { score: 10 }
    return createBinaryGrade(
      describeUnexpectedCall(choice) ??
        `The answer is ${quoteValue(actual, 120)}, not ${quoteValue(expectedValue, 120)}.`,
    )
  }

const createJsonGrader: Scorer = ({ expected, createError }) => {
  const expectedValue = parseStrictJson(getFieldText(expected))
  if (expectedValue === undefined)
    throw createError(`"expected" must be JSON, but is ${quoteValue(getFieldText(expected))}`)
  return (choice) => {
    const actual = parseStrictJson(choice.text)
    return createBinaryGrade(
      actual === undefined
        ? (describeUnexpectedCall(choice) ?? 'The answer is not JSON.')
        : findDifference(expectedValue, actual),
    )
  }
}

const createToolCallGrader: Scorer = ({ expected, createError }) => {
  const expectedValue = parseCalls(parseStrictJson(getFieldText(expected)))
  if (!expectedValue) throw createError('"expected" must be a JSON list of calls, each with "name" and "arguments"')
  return ({ calls }) => createBinaryGrade(findCallsDifference(expectedValue, calls.map(toNamedCall)))
}

/** Selects the scorer from `expected`, for files that mix kinds of cases, such as inspector exports. */
const createAutoGrader: Scorer = (testCase) => {
  const value = parseStrictJson(getFieldText(testCase.expected))
  const gradeContent = (value instanceof Map || Array.isArray(value) ? createJsonGrader : createExactGrader)(testCase)
  if (!parseCalls(value)) return gradeContent
  const gradeCalls = createToolCallGrader(testCase)
  return (choice, evalRequest) => {
    const hasTools = evalRequest.request.constraints.tools.length > 0
    return (hasTools || choice.calls.length ? gradeCalls : gradeContent)(choice, evalRequest)
  }
}

export const SCORERS: Readonly<Record<string, Scorer>> = {
  auto: createAutoGrader,
  exact: createExactGrader,
  json: createJsonGrader,
  tool_calls: createToolCallGrader,
}

/** The module's default export must return a number from 0 to 10, a boolean, or `{ score, reason }`. */
export async function loadModuleScorer(file: string): Promise<Scorer> {
  const { default: grade } = (await import(pathToFileURL(file).href)) as { default?: unknown }
  if (typeof grade !== 'function') throw new Error('the default export must be a function')
  return ({ id, expected }) =>
    async ({ text, calls }, { request }) => {
      const tool_calls = calls.map((call) => ({
        name: call.name,
        arguments: parseJson(call.arguments) ?? call.arguments,
      }))
      const scorerInput = { id, expected: parseJson(expected.text), text, json: parseJson(text), tool_calls }
      let result: unknown
      try {
        result = await grade({ ...scorerInput, messages: request.getMessages() })
      } catch (error) {
        throw new Error(`The scorer failed: ${getErrorMessage(error)}`)
      }
      const { score = result, reason } = asObject(result)
      if (typeof score === 'boolean') return { score: score ? 10 : 0, reason: asString(reason) || undefined }
      if (typeof score === 'number' && score >= 0 && score <= 10)
        return { score, reason: asString(reason) || undefined }
      throw new Error(`The scorer returned ${quoteValue(result)}; expected a boolean or a score from 0 to 10.`)
    }
}
