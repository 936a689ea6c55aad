// Runs checks on valid choices, and adds their results to each choice's result.
import { getAbortReason } from '../abort.js'
import { GatewayError } from '../errors.js'
import { truncateText } from '../json/quote.js'
import type { Choice } from '../model/choice.js'
import type { Message } from '../model/protocol.js'
import type { Candidate, Check, CheckContext, CheckedResult, CheckResult, CheckStages, RepairState } from './state.js'

const MAX_MESSAGE_LENGTH = 900

export const isValidResult = ({ violations, unavailable }: CheckedResult): boolean => !violations.length && !unavailable

const isEmptyRefusal = ({ finish, text, calls }: Choice) => finish === 'declined' && !calls.length && !/\S/.test(text)

export function createCheckContext(candidate: Candidate, state: RepairState): CheckContext {
  let messages: Message[] | undefined
  return { choice: candidate.choice, candidate, state, getMessages: () => (messages ??= state.request.getMessages()) }
}

/** `rule` is stored and displayed, so it contains only text from the configuration. */
function createCheckViolation(kind: string, { name, requirement, isFromRequest }: Check, message: string, path = '') {
  const rule = isFromRequest ? "Meet the request's own checks." : (requirement ?? `Meet the check "${name}".`)
  return { kind, path, pathPattern: '', rule, message, check: isFromRequest ? undefined : name }
}

function recordCheckResult(result: CheckedResult, check: Check, checkResult: CheckResult): void {
  if (checkResult.result === 'scored') {
    result.confidence = checkResult.confidence
    result.remedy = checkResult.remedy
    result.isUncertain = checkResult.isUncertain
    result.warnings.push(...checkResult.warnings)
    if (checkResult.violation) result.violations.push(checkResult.violation)
    return
  }
  const { name, level, isFromRequest, requirement } = check
  result.checks ??= []
  result.checks.push({ name, result: checkResult.result, isFromRequest })
  if (checkResult.result === 'pass') return
  if (level === 'suggest') result.warnings.push(name)

  if (checkResult.result === 'fail') {
    const detail = truncateText(checkResult.message ?? '', MAX_MESSAGE_LENGTH)
    const message = [`The check "${name}" is not met.`, detail, requirement].filter(Boolean).join(' ')
    const violations = level === 'assert' ? result.violations : result.softViolations
    violations.push(createCheckViolation('check_failed', check, message, checkResult.path))
  } else if (level === 'assert') {
    const message = `The check "${name}" could not run. ${truncateText(checkResult.errorMessage, MAX_MESSAGE_LENGTH)}`
    result.violations.push(createCheckViolation('check_unavailable', check, message))
    // A request's own expression would fail again on a retry, so its status is 400.
    result.unavailable ??= new GatewayError(isFromRequest ? 'invalid_request' : 'check_unavailable', message)
  }
}

async function checkCandidate(candidate: Candidate, stages: CheckStages, state: RepairState): Promise<void> {
  const { result, choice } = candidate
  if (isEmptyRefusal(choice) || choice.isCompaction) return
  const context = createCheckContext(candidate, state)
  for (const checks of stages) {
    if (!isValidResult(result)) return
    const outcomes = await Promise.all(checks.map((check) => check.evaluateChoice(context)))
    // A check that was aborted because the client disconnected has no meaningful result.
    result.unavailable = getAbortReason(state.callContext.signal)
    if (result.unavailable) return
    for (const [index, check] of checks.entries()) recordCheckResult(result, check, outcomes[index] as CheckResult)
  }
}

/** Resolves to the elapsed milliseconds. */
export async function runChecks(candidates: readonly Candidate[], stages: CheckStages, state: RepairState) {
  const startedAt = performance.now()
  await Promise.all(candidates.map((candidate) => checkCandidate(candidate, stages, state)))
  return performance.now() - startedAt
}

/** The checks of a repair attempt are part of that repair, so `deadline_ms` caps their timeout. */
export function computeCheckTimeoutMs(timeoutMs: number, { candidate, state }: CheckContext): number {
  const isRepair = state.attempts.find(({ response }) => response) !== candidate.attempt
  return isRepair ? Math.max(1, Math.min(timeoutMs, Math.ceil(state.deadline - performance.now()))) : timeoutMs
}
