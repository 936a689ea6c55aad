// The only repair loop: for every API, whole and streamed, for answers and for judges.
import { applySoftChecks } from '../contract/soft-checks.js'
import type { GenerationOptions } from '../model/model-client.js'
import { AttemptStream } from './attempt-stream.js'
import { getCandidates } from './candidates.js'
import { runChecks } from './check.js'
import { buildFeedback } from './feedback.js'
import { selectNextStep } from './policy.js'
import type { Attempt, AttemptPlan, RepairResult, RepairState } from './state.js'

export async function runRepairLoop(state: RepairState): Promise<RepairResult> {
  const { request, contract, callContext, checkStages, sink } = state
  for (;;) {
    const step = selectNextStep(state, performance.now())
    if ('kind' in step) return step

    const { failure, sendsFeedback, omitsFailedTurn = false } = step
    const feedback = failure && sendsFeedback ? buildFeedback(failure, contract, omitsFailedTurn) : undefined
    const attempt = createAttempt(step, feedback ?? state.hintPrompt)
    attempt.isPromptRevised =
      attempt.instruction !== undefined || step.constrains || step.target.upstream !== state.modelTargets[0]?.upstream
    const stream = new AttemptStream(attempt, state)
    state.attempts.push(attempt)
    Object.assign(attempt, await callContext.modelClient.generateResponse(request, step.target, buildOptions(stream)))

    // Interrupted text that has reached the client cannot be resumed. Any other partial response can be re-asked.
    const { fatalViolation, isBinding = false } = stream.validator ?? {}
    if (
      attempt.interruption &&
      attempt.isStreamed &&
      sink.textAttempt === attempt &&
      !stream.hasCall &&
      !state.isPassthrough
    ) {
      attempt.error = attempt.interruption
      attempt.response = undefined
    }
    if (attempt.response && attempt.isPromptRevised) attempt.response.isPromptRevised = true
    const fixScope = sink.isContentSent ? 'calls' : 'all'
    attempt.results =
      attempt.response?.choices.map((choice) => applySoftChecks(contract.validateChoice(choice, fixScope), contract)) ??
      []
    attempt.isForbidden = isBinding
    if (fatalViolation && attempt.isCancelled)
      for (const result of attempt.results) result.violations = [fatalViolation]
    if (checkStages.length) attempt.checkMs = await runChecks(getCandidates(attempt), checkStages, state)
  }
}

/** Every attempt starts from the client's request, and adds only the latest failure. */
function buildOptions(stream: AttemptStream): GenerationOptions {
  const { attempt, state } = stream
  const { failure, sendsFeedback, omitsFailedTurn, constrains, sampling, stage } = attempt.plan
  return {
    signal: state.callContext.signal,
    kind: stage === 'reask' ? 'repeat' : state.attempts.length === 1 && !state.isAuxiliary ? 'first' : 'other',
    instruction: attempt.instruction,
    isHint: !sendsFeedback,
    isPromptRevised: attempt.isPromptRevised,
    failedTurn:
      failure && sendsFeedback && !omitsFailedTurn
        ? { ...failure, upstream: failure.attempt.target.upstream }
        : undefined,
    sampling,
    enforcedContract: constrains ? state.contract : undefined,
    isPassthrough: state.isPassthrough,
    needsLogprobs: state.needsLogprobs,
    deadline: state.attempts.some(({ response }) => response) ? state.deadline : undefined,
    listener: stream,
  }
}

export const createAttempt = (plan: AttemptPlan, instruction?: string): Attempt => ({
  plan,
  target: plan.target,
  stage: plan.stage,
  instruction,
  isPromptRevised: false,
  startedAt: performance.now(),
  checkMs: 0,
  results: [],
  isForbidden: false,
  model: '',
  upstreamApi: undefined,
  warnings: [],
  isConstrained: false,
  headers: {},
  allHeaders: {},
  error: undefined,
  response: undefined,
  interruption: undefined,
  usage: undefined,
  isStreamed: false,
  isCancelled: false,
  upstreamMs: 0,
})
