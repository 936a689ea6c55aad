// Runs one trial: sends the request, validates the response and scores it. Errors are returned as results.
import { getErrorMessage } from '../../core/errors.js'
import { serializeLosslessJson } from '../../core/json/lossless.js'
import { truncateText } from '../../core/json/quote.js'
import type { Choice } from '../../core/model/choice.js'
import type { CaseResult } from './case-result.js'
import { type EvalRequest, type EvalResponse, formatChoice } from './client.js'
import { parseCalls, parseStrictJson } from './match.js'
import type { Validity } from './rules.js'
import type { Grader } from './scorers.js'
import { sumIfComplete } from './stats/intervals.js'
import type { Suite, Variant } from './suite.js'

const MAX_ANSWER_LENGTH = 4000
const MAX_REASON_LENGTH = 1000

type CaseOutcome = Omit<CaseResult, 'side' | 'id' | 'key' | 'repeat' | 'chain'>

/** Parses tool calls from a command's stdout, where they have the format of a case's `expected` field. */
function parsePrintedCalls(choice: Choice): Choice {
  const printedCalls = parseCalls(parseStrictJson(choice.text))
  if (!printedCalls?.length) return choice
  const calls = printedCalls.map(({ name, arguments: value }, index) => {
    const serializedArguments = typeof value === 'string' ? value : serializeLosslessJson(value)
    return { kind: 'function', id: `call_${index}`, name, arguments: serializedArguments } as const
  })
  return { ...choice, calls }
}

/** Resends the unchanged request up to `variant.resample` times while the response is invalid. */
async function sampleResponses(evalRequest: EvalRequest, variant: Variant, { rules }: Suite) {
  const responses: EvalResponse[] = []
  let validity: Validity
  do {
    const response = await variant.sendRequest(evalRequest)
    responses.push(response)
    const { output } = response
    if ('failureReason' in output) validity = { valid: false }
    else {
      if (variant.isCommand) response.output = parsePrintedCalls(output)
      // If the request has no tools, validate a command's output as text, even if it parses as tool calls.
      const choice = evalRequest.request.constraints.tools.length ? (response.output as Choice) : output
      validity = await rules.validateChoice(choice, evalRequest)
    }
  } while (validity.valid === false && responses.length <= variant.resample && !evalRequest.signal.aborted)
  return { responses, ...validity }
}

function sumUsage(responses: readonly EvalResponse[]) {
  const sumField = (getValue: (response: EvalResponse) => number | undefined) =>
    sumIfComplete(responses.map(getValue)) ?? undefined
  return {
    calls: sumField(({ callCount }) => callCount),
    input_tokens: sumField(({ usage }) => usage?.input),
    output_tokens: sumField(({ usage }) => usage?.output),
    cost_usd: sumField(({ costUsd }) => costUsd),
    ms: sumField(({ latencyMs }) => Math.round(latencyMs)),
  }
}

async function computeOutcome(
  evalRequest: EvalRequest,
  grade: Grader,
  variant: Variant,
  suite: Suite,
): Promise<CaseOutcome> {
  let partialOutcome: Omit<CaseOutcome, 'status'> | undefined
  try {
    const { responses, checkError, ...validity } = await sampleResponses(evalRequest, variant, suite)
    const { output, outcome, confidence } = responses.at(-1) as EvalResponse
    partialOutcome = { ...validity, outcome, confidence, ...sumUsage(responses) }
    // A rejected response is a model failure (score 0), not an error.
    if ('failureReason' in output)
      return { status: 'failed', score: 0, reason: output.failureReason, ...partialOutcome }
    partialOutcome.answer = formatChoice(output)
    if (checkError) throw new Error(checkError)
    const { score, reason } = await grade(output, evalRequest)
    return { status: score >= suite.settings.pass_score ? 'passed' : 'failed', score, reason, ...partialOutcome }
  } catch (error) {
    const error_in = partialOutcome ? 'scorer' : 'target'
    return { status: 'error', error_in, reason: getErrorMessage(error), ...partialOutcome }
  }
}

export async function runCase(
  evalRequest: EvalRequest,
  grade: Grader,
  variant: Variant,
  suite: Suite,
): Promise<CaseOutcome> {
  const result = await computeOutcome(evalRequest, grade, variant, suite)
  const sanitizeText = (text: string | undefined, maxLength: number) =>
    text && truncateText(suite.redact(text), maxLength)
  return {
    ...result,
    answer: sanitizeText(result.answer, MAX_ANSWER_LENGTH),
    reason: sanitizeText(result.reason, MAX_REASON_LENGTH),
    violation: sanitizeText(result.violation, MAX_REASON_LENGTH),
  }
}
