// Validates the responses of both variants against the same contract and checks, with no fixes.
import { Contract } from '../../core/contract/contract.js'
import type { Choice } from '../../core/model/choice.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import { createUnstreamedState } from '../../core/repair/auxiliary-request.js'
import { runChecks } from '../../core/repair/check.js'
import { createAttempt } from '../../core/repair/loop.js'
import type { CheckedResult } from '../../core/repair/state.js'
import { loadRequestChecks } from '../config/checks.js'
import { loadConfig } from '../config/config.js'
import type { Route } from '../config/routes.js'
import { createCallContext } from './call-context.js'
import type { CaseResult } from './case-result.js'
import type { EvalRequest } from './client.js'

/** `checkError` names a check that could not run. The response is then neither valid nor invalid. */
export type Validity = Pick<CaseResult, 'valid' | 'violation' | 'checks'> & { checkError?: string }

export interface Rules {
  checkNames: readonly string[]
  secrets: readonly string[]
  validateChoice(choice: Choice, evalRequest: EvalRequest): Promise<Validity>
}

/** All checks run as one stage, unlike in the gateway, so that the pass rate of each is independent of the others. */
async function validateChoice(route: Route | undefined, choice: Choice, evalRequest: EvalRequest): Promise<Validity> {
  const { request, signal, chainId } = evalRequest
  const contract = new Contract(request.constraints, route?.rules)
  const stage = [
    ...(route?.checks.expressions ?? []),
    ...(request.options ? await loadRequestChecks(request.options) : []),
    ...(route?.checks.asyncStages.flat().filter((check) => check !== route.checks.confidence) ?? []),
  ]
  if (contract.isEmpty && !stage.length) return {}

  const result: CheckedResult = contract.validateChoice(choice, 'none')
  // Checks take a candidate of the repair loop. Only confidence, which does not run here, reads its target.
  const response = {
    body: request.protocol.buildTextResponse(choice.text, request.model),
    choices: [choice],
    usage: undefined,
  }
  const attempt = { ...createAttempt({ target: route?.modelTargets[0] as ModelTarget, stage: 'first' }), response }
  const state = createUnstreamedState(request, contract, [], createCallContext(signal, chainId))
  await runChecks([{ attempt, result, response, index: 0, choice }], [stage], state)
  const { violations, checks, unavailable } = result
  const erroredCheck = checks?.find(({ result }) => result === 'error')
  if (erroredCheck) return { checkError: unavailable?.message ?? `The check "${erroredCheck.name}" could not run.` }
  return {
    valid: !violations.length,
    violation: violations[0]?.message,
    checks: checks && Object.fromEntries(checks.map(({ name, result }) => [name, result === 'pass'])),
  }
}

export async function loadRules(reference: { config: string; route: string } | undefined): Promise<Rules> {
  const config = reference && (await loadConfig({ config: reference.config, host: '127.0.0.1' }))
  const route = config?.routes.find(({ name }) => name === reference?.route)
  if (config && !route)
    throw new Error(
      `"${reference.route}" is not one of the routes: ${config.routes.map(({ name }) => name).join(', ')}`,
    )
  return {
    checkNames: route?.settings.checks.map(({ name }) => name) ?? [],
    secrets: config?.secrets ?? [],
    validateChoice: (choice, evalRequest) => validateChoice(route, choice, evalRequest),
  }
}
