// A check that the route's judge decides.
import type { ModelTarget } from '../../core/model/model-client.js'
import { type AsyncEvaluator, PASS_RESULT } from './check.js'
import { createJudge, PASS_FORMAT, promptJudge, wrapInTags } from './judge.js'
import { formatChoice, formatConversation } from './transcript.js'

export function createJudgeEvaluator(assertion: string, target: ModelTarget, timeoutMs: number): AsyncEvaluator {
  return async ({ getMessages, choice, state }, signal) => {
    const prompt = [
      "Decide whether a statement is true of an assistant's reply. The conversation before it is only background.",
      wrapInTags('conversation', formatConversation(getMessages())),
      wrapInTags('reply', formatChoice(choice)),
      `The statement: ${assertion}`,
      'The reply passes only if the statement is true of it. If not, give as your reason what must change.',
    ].join('\n\n')
    const result = await promptJudge(createJudge(target, state, timeoutMs, signal), PASS_FORMAT, prompt)
    if (!result.ok) return { result: 'error', errorMessage: result.errorMessage }
    return result.pass ? PASS_RESULT : { result: 'fail', message: result.reason }
  }
}
