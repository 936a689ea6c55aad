// The two ways of asking a model for a score: within the conversation, and without it.
import {
  CRITERIA_SCORE_FORMAT,
  type JudgeResult,
  promptJudge,
  SCORE_FORMAT,
  sendJudgeRequest,
  wrapInTags,
} from '../checks/judge.js'
import { formatChoice, getLastUserText } from '../checks/transcript.js'
import type { ScoreResult, ScoringMethod } from './scoring.js'

const SCALE_INSTRUCTION = 'Score from 0 (certainly wrong or useless) to 10 (certainly right and complete).'

const toScoreResult = (result: JudgeResult<ScoreResult>): ScoreResult =>
  result.ok ? result : { score: null, reason: result.errorMessage }

export const scoreInSameContext: ScoringMethod = async ({ state, candidate, choice }, { judge }) => {
  const question = [
    'Stop, and review your last reply against the whole conversation. Call no tool, and set aside any earlier format.',
    `How sure are you that the reply is right? ${SCALE_INSTRUCTION} ${SCORE_FORMAT.instruction}`,
  ].join('\n')
  const target = { ...candidate.attempt.target, reasks: judge.target.reasks, maxPerMinute: undefined }
  return toScoreResult(
    await sendJudgeRequest(
      { ...judge, target },
      SCORE_FORMAT,
      state.request.buildReviewRequest(formatChoice(choice), question),
    ),
  )
}

export const scoreInNewContext: ScoringMethod = async ({ getMessages, choice }, { judge, criteria }) => {
  const prompt = [
    'Judge how well an answer responds to a question. An answer may be a call to a tool, as a step on the way.',
    wrapInTags('question', getLastUserText(getMessages())),
    wrapInTags('answer', formatChoice(choice)),
    criteria
      ? `First write three to five criteria that a good answer to this question must meet. Then judge by them. ${SCALE_INSTRUCTION}`
      : SCALE_INSTRUCTION,
  ].join('\n\n')
  return toScoreResult(await promptJudge(judge, criteria ? CRITERIA_SCORE_FORMAT : SCORE_FORMAT, prompt))
}
