// Scores a response by the probabilities of its own tokens, with no further call.
import type { CheckContext } from '../../core/repair/state.js'
import type { ScoringMethod } from './scoring.js'

/** One wrong token makes a call or a JSON value wrong. Prose has many right wordings. */
export const isStructured = ({ choice, state }: CheckContext): boolean =>
  choice.calls.length > 0 || state.contract.hasContentRules

export const scoreByLogprobs: ScoringMethod = async (context) => {
  const { response, index } = context.candidate
  const sum = response.choices[index]?.logprobSum
  if (!sum) return { score: null, reason: 'The server returned no log probabilities.' }
  const [logprob, subject] = isStructured(context) ? [sum.total, 'sum'] : [sum.total / sum.tokenCount, 'mean']
  return {
    score: 10 * Math.exp(logprob),
    reason: `The ${subject} of ${sum.tokenCount} tokens' log probabilities is ${logprob.toFixed(2)}.`,
  }
}
