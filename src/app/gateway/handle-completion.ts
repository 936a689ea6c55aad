// The phases of a validated request: read, parse, route, build the contract, repair, send.
import { hasStoredIds } from '../../adapters/translators/stored-items/stored-items.js'
import { HttpModelClient } from '../../adapters/upstream/http-model-client.js'
import { Contract, NO_CONSTRAINTS, NO_CONTRACT } from '../../core/contract/contract.js'
import { GatewayError } from '../../core/errors.js'
import type { ModelRequest, Protocol } from '../../core/model/protocol.js'
import { getViolations } from '../../core/repair/candidates.js'
import { selectFallback } from '../../core/repair/fallback.js'
import { createFinalResponse, type FinalResponse } from '../../core/repair/final-response.js'
import { runRepairLoop } from '../../core/repair/loop.js'
import type { Attempt, ModelCallContext, RepairResult, RepairState } from '../../core/repair/state.js'
import type { Budget } from '../../features/budgets/budget.js'
import { BudgetedModelClient } from '../../features/budgets/budgeted-model-client.js'
import { isMinimumEnforced } from '../../features/confidence/confidence-check.js'
import { loadRequestChecks } from '../config/checks.js'
import type { Route } from '../config/routes.js'
import { waitForBatch } from '../server/batch.js'
import { readBody, scanJsonBody } from '../server/read-body.js'
import type { ClientSink } from '../server/sinks/client-sink.js'
import { StreamSink } from '../server/sinks/stream-sink.js'
import { WholeResponseSink } from '../server/sinks/whole-response-sink.js'
import { type CheckPlan, EMPTY_CHECK_PLAN, planChecks, runDeferredChecks } from './check-plan.js'
import type { Gateway } from './gateway.js'
import type { RequestContext } from './request-context.js'
import { authorizeRequestIds, recordOwnership, tracksOwnership } from './response-ownership.js'
import { createResponseSaver, resolveStoredItems } from './stored-responses.js'

export async function handleCompletion(context: RequestContext, protocol: Protocol, gateway: Gateway): Promise<void> {
  const { record } = context
  record.api = protocol.name
  const bytes = await readBody(context)
  record.startedAt = performance.now()
  let request = protocol.parseRequest(scanJsonBody(bytes))
  record.request = request
  const route = context.selectRoute(request.model)
  const checksOwnership = protocol.name === 'responses' && tracksOwnership(context)
  if (checksOwnership) await authorizeRequestIds(request.body, context, gateway)
  if (protocol.name === 'responses' && hasStoredIds(request)) {
    request = await resolveStoredItems(request, context, gateway)
    record.request = request
  }
  const { mode, on_failure, deadline_ms, learn } = route.settings

  const requestChecks = request.options ? await loadRequestChecks(request.options) : []
  const hasRules = (route.hasRules || requestChecks.length > 0) && mode === 'enforce'
  // A background response is fetched later, by a request that emend only relays.
  if (request.isBackground && hasRules)
    throw new GatewayError('cannot_check', `The route "${route.name}" cannot check a background response.`)
  const budget = context.apiKey && gateway.findBudget(context.apiKey)
  if (request.isBackground && budget)
    throw new GatewayError('forbidden_path', 'A key with a budget cannot use `background`, whose cost is not counted.')
  if (budget) await budget.refreshSpend()
  const isUnchecked = request.isBackground || (request.isCompaction && !hasRules)
  const constraints = request.isCompaction ? NO_CONSTRAINTS : request.constraints
  const contract = isUnchecked ? NO_CONTRACT : new Contract(constraints, route.rules)
  const checkPlan = isUnchecked ? EMPTY_CHECK_PLAN : planChecks(route, requestChecks)
  record.contract = contract

  const isPassthrough = mode === 'observe' || (contract.isEmpty && checkPlan === EMPTY_CHECK_PLAN)
  const sink =
    request.isStream && !isPassthrough
      ? createStreamSink(context, request, contract, route, checkPlan)
      : new WholeResponseSink(context, request.isStream)
  context.sink = sink
  const learnedPlan = learn && !isPassthrough ? await gateway.getLearnedPlan(context) : undefined
  const state: RepairState = {
    request,
    contract,
    modelTargets: route.modelTargets,
    callContext: createCallContext(context, route, gateway, budget),
    sink,
    checkStages: checkPlan.stages,
    needsLogprobs: route.checks.confidence?.needsLogprobs,
    onFailure: on_failure,
    isPassthrough,
    deadline: record.startedAt + deadline_ms,
    hintPrompt: learnedPlan?.hintPrompt,
    skippedTargets: learnedPlan?.skippedTargets,
    strategyStatistics: gateway.strategyStatistics,
    attempts: record.attempts,
  }
  await waitForBatch()
  let finalResponse: FinalResponse
  try {
    finalResponse = await resolveResult(await runRepairLoop(state), state, route, checkPlan)
  } catch (error) {
    const { modelClient } = state.callContext
    throw modelClient instanceof BudgetedModelClient ? modelClient.explainError(error, route.modelTargets) : error
  }
  if (checksOwnership) await recordOwnership(context, gateway)
  record.finalResponse = finalResponse
  record.outcome = finalResponse.outcome
  if (!request.isStream) await waitForBatch()
  const saveResponse = createResponseSaver(state, context, gateway)
  const written = sink.writeResponse(finalResponse, state, route.settings.usage === 'total', saveResponse)
  if (written) await written
  if (!checkPlan.deferredStages.length) return

  record.durationMs = performance.now() - record.startedAt
  if (!(await runDeferredChecks(finalResponse.source, checkPlan.deferredStages, state))) return
  record.finalResponse = createRelayedResponse(finalResponse.source, true)
  record.outcome = record.finalResponse.outcome
}

function createStreamSink(
  context: RequestContext,
  request: ModelRequest,
  contract: Contract,
  { settings }: Route,
  { stages }: CheckPlan,
): ClientSink {
  if (isMinimumEnforced(settings.confidence)) return new StreamSink(context, request, contract, 'everything', false)
  const hasContentRules = contract.hasContentRules || stages.flat().some(({ readsContent }) => readsContent)
  const isLive = settings.stream === 'live' && hasContentRules
  return new StreamSink(context, request, contract, hasContentRules && !isLive ? 'content' : 'calls', isLive)
}

function createCallContext(
  context: RequestContext,
  route: Route,
  { upstreams, store }: Gateway,
  budget: Budget | undefined,
): ModelCallContext {
  const { reservation, signal, record } = context
  const reserveBytes = (bytes: number, totalBytes: number) => reservation.reserveResponseBytes(bytes, totalBytes)
  const httpClient = new HttpModelClient(upstreams, store.rateLimiter, context.getClientInfo(route), reserveBytes)
  const modelClient = budget ? new BudgetedModelClient(httpClient, budget) : httpClient
  return { modelClient, signal, auxiliaryAttempts: record.auxiliaryAttempts }
}

function resolveResult(result: RepairResult, state: RepairState, route: Route, { stages, deferredStages }: CheckPlan) {
  if (result.kind === 'deliver') return createFinalResponse(result.choices, state)
  if (result.kind === 'error') throw result.error
  if (result.kind === 'fail') return selectFallback(result, state, planChecks(route, []).stages)
  const hasRules =
    state.contract !== NO_CONTRACT && (!state.contract.isEmpty || stages.length + deferredStages.length > 0)
  return createRelayedResponse(result.attempt, hasRules, deferredStages.length > 0)
}

/** `mode: observe` changes no byte, so its violations become warnings. With checks pending, nothing has passed yet. */
function createRelayedResponse(attempt: Attempt, isObserved: boolean, hasPendingChecks = false): FinalResponse {
  const { results } = attempt
  const warnings = isObserved ? [...new Set(getViolations(attempt).map(({ kind }) => `observed ${kind}`))] : []
  const outcome = isObserved && !warnings.length && results.length && !hasPendingChecks ? 'passed' : 'unchecked'
  return {
    outcome,
    choices: [],
    source: attempt,
    warnings: [...attempt.warnings, ...warnings],
    confidence: results[0]?.confidence,
  }
}
