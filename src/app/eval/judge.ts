// The `judge` scorer: a model grades the response against `expected`, using a rubric and scored examples.
import { quoteValue } from '../../core/json/quote.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import { promptJudge, SCORE_FORMAT, wrapInTags } from '../../features/checks/judge.js'
import { formatConversation } from '../../features/checks/transcript.js'
import { createCallContext } from './call-context.js'
import { type EvalRequest, formatChoice } from './client.js'
import { getFieldText, readRecords } from './records.js'
import { RetryScheduler } from './retry-scheduler.js'
import type { Scorer } from './scorers.js'

const EXAMPLE_FIELDS = ['input', 'expected', 'answer', 'score', 'reason']
const TASK = 'Grade an answer from 0 to 10 against the answer that is known to be right.'

export const DEFAULT_RUBRIC = `10: it says what the known answer says, in any words, and adds nothing false.
7 to 9: it is mostly right, but omits or blurs something that the known answer has.
4 to 6: it is partly right and partly wrong.
0 to 3: it is wrong, contradicts the known answer, or does not answer.
Length, tone and confidence earn nothing.`

const formatGradingInput = (question: string | undefined, expected: string, answer: string) =>
  [question && wrapInTags('question', question), wrapInTags('known-answer', expected), wrapInTags('answer', answer)]
    .filter(Boolean)
    .join('\n')

/** Returns each example formatted for the judge prompt. */
export function readExamples(file: string): string[] {
  return readRecords(file, [['expected'], ['answer'], ['score']]).map(({ fields, createError }) => {
    const [input, expected = '', answer = '', scoreText = '', reason] = EXAMPLE_FIELDS.map((name) =>
      fields.get(name),
    ).map((field) => field && getFieldText(field))
    const score = Number(scoreText.replace(',', '.'))
    if (!(score >= 0 && score <= 10))
      throw createError(`"score" must be a number from 0 to 10, but is ${quoteValue(scoreText)}`)
    return `An example:\n${formatGradingInput(input, expected, answer)}\nIts grade: ${JSON.stringify({ reason, score })}`
  })
}

function formatQuestion({ testCase: { input }, request }: EvalRequest): string {
  const messages = request.getMessages()
  return input !== undefined && messages.length === 1 ? input : formatConversation(messages)
}

export function createJudgeScorer(
  target: ModelTarget,
  timeoutMs: number,
  rubric: string,
  examples: readonly string[],
): Scorer {
  // The constant part comes first, so that the provider's prompt cache applies.
  const promptPrefix = [TASK, `The rubric:\n${rubric.trim()}`, ...examples].join('\n\n')
  const scheduler = new RetryScheduler()
  return ({ expected }) =>
    (choice, evalRequest) => {
      const { signal } = evalRequest
      const prompt = `${promptPrefix}\n\nNow grade this:\n${formatGradingInput(formatQuestion(evalRequest), getFieldText(expected), formatChoice(choice))}`
      return scheduler.sendWithRetries(async () => {
        const result = await promptJudge(
          { target, callContext: createCallContext(signal), timeoutMs },
          SCORE_FORMAT,
          prompt,
        )
        if (result.ok) return { score: result.score, reason: result.reason }
        throw Object.assign(result.error ?? new Error(), { message: result.errorMessage })
      }, signal)
    }
}
