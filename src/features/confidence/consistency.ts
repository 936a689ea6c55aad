// Samples the answering model again, and scores a response by the share of all samples that agree with it.
import { isDeepStrictEqual } from 'node:util'
import { runAuxiliaryRequest } from '../../core/repair/auxiliary-request.js'
import { createCheckContext } from '../../core/repair/check.js'
import type { Attempt, CheckContext, RepairResult } from '../../core/repair/state.js'
import { parseContent, parseLosslessly, parseToolCalls } from '../checks/check-input.js'
import { type Judge, type JudgeResult, PASS_FORMAT, promptJudge, wrapInTags } from '../checks/judge.js'
import { getLastUserText } from '../checks/transcript.js'
import type { ScoringMethod, ScoringOptions } from './scoring.js'

/** The choices of one response share their samples. */
const samplesByAttempt = new WeakMap<Attempt, Promise<RepairResult>[]>()

function getSamples(
  { state, candidate: { attempt } }: CheckContext,
  { judge, samples }: ScoringOptions,
): Promise<RepairResult>[] {
  const cachedSamples = samplesByAttempt.get(attempt)
  if (cachedSamples) return cachedSamples
  const request = state.request.buildSampleRequest()
  const deadline = performance.now() + judge.timeoutMs
  const newSamples = Array.from({ length: samples - 1 }, () =>
    runAuxiliaryRequest(request, state.contract, attempt.target, judge.callContext, deadline),
  )
  samplesByAttempt.set(attempt, newSamples)
  return newSamples
}

/** The same calls with the same values, in any order. */
function hasSameToolCalls(context: CheckContext, other: CheckContext): boolean {
  const unmatched = parseToolCalls(other, parseLosslessly)
  const isMatched = parseToolCalls(context, parseLosslessly).every((call) => {
    const index = unmatched.findIndex((candidate) => isDeepStrictEqual(call, candidate))
    return index >= 0 && unmatched.splice(index, 1)
  })
  return isMatched && !unmatched.length
}

/** Undefined for free text, which only a judge can compare. */
function isSameByValue(context: CheckContext, other: CheckContext): boolean | undefined {
  if (context.choice.calls.length || other.choice.calls.length) return hasSameToolCalls(context, other)
  const [text, otherText] = [context.choice.text.trim(), other.choice.text.trim()]
  if (text === otherText || !text || !otherText) return text === otherText
  const [json, otherJson] = [parseContent(context, parseLosslessly), parseContent(other, parseLosslessly)]
  return json === null || otherJson === null ? undefined : isDeepStrictEqual(json, otherJson)
}

async function compareSample(
  context: CheckContext,
  sample: CheckContext,
  judge: Judge,
): Promise<JudgeResult<{ pass: boolean }>> {
  const isSame = isSameByValue(context, sample)
  if (isSame !== undefined) return { ok: true, pass: isSame }
  const prompt = [
    'Decide whether two answers to one question agree.',
    wrapInTags('question', getLastUserText(context.getMessages())),
    wrapInTags('first', context.choice.text),
    wrapInTags('second', sample.choice.text),
    'They pass if they reach the same conclusion and contradict each other in nothing, whatever their wording.',
  ].join('\n\n')
  return promptJudge(judge, PASS_FORMAT, prompt)
}

async function evaluateAgreement(
  context: CheckContext,
  sampleResult: RepairResult,
  judge: Judge,
): Promise<JudgeResult<{ pass: boolean }>> {
  if (sampleResult.kind === 'error')
    return { ok: false, errorMessage: `A sample failed: ${sampleResult.error.message}` }
  const sample = sampleResult.kind === 'deliver' ? sampleResult.choices[0] : undefined
  // A sample that never met the contract counts as disagreeing.
  return sample ? compareSample(context, createCheckContext(sample, context.state), judge) : { ok: true, pass: false }
}

export const scoreByConsistency: ScoringMethod = async (context, options) => {
  const { choice, state } = context
  if (choice.ranHostedTool) return { score: null, reason: 'Hosted tools have run, and are not run again for samples.' }
  if (state.request.isUnrepeatable) return { score: null, reason: 'A reply within a conversation cannot be sampled.' }

  const results = await Promise.all(
    getSamples(context, options).map(async (sample) => evaluateAgreement(context, await sample, options.judge)),
  )
  let agreeingCount = 1
  for (const result of results) {
    if (!result.ok) return { score: null, reason: result.errorMessage }
    if (result.pass) agreeingCount++
  }
  return {
    score: (10 * agreeingCount) / options.samples,
    reason: `${agreeingCount} of ${options.samples} samples agree.`,
  }
}
