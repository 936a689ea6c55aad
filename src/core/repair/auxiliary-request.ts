// Runs a request of emend's own, for a judge or a sample, through the repair loop.
import type { Contract } from '../contract/contract.js'
import type { ModelTarget } from '../model/model-client.js'
import type { ModelRequest } from '../model/protocol.js'
import { runRepairLoop } from './loop.js'
import type { Attempt, ModelCallContext, RepairResult, RepairState, ResponseSink } from './state.js'

export const NULL_SINK: ResponseSink = {
  commitState: 'none',
  textAttempt: undefined,
  isContentSent: false,
  beginAttempt() {},
  writePart() {},
  flush() {},
}

/** The state for a request whose response is not streamed to a client. */
export const createUnstreamedState = (
  request: ModelRequest,
  contract: Contract,
  modelTargets: readonly ModelTarget[],
  callContext: ModelCallContext,
): RepairState => ({
  request,
  contract,
  modelTargets,
  callContext,
  sink: NULL_SINK,
  checkStages: [],
  onFailure: 'error',
  isPassthrough: false,
  deadline: Number.POSITIVE_INFINITY,
  attempts: [],
})

/** Its attempts are added to `callContext.auxiliaryAttempts`. Re-asks end at `deadline`. */
export async function runAuxiliaryRequest(
  request: ModelRequest,
  contract: Contract,
  target: ModelTarget,
  callContext: ModelCallContext,
  deadline: number,
): Promise<RepairResult> {
  const attempts: Attempt[] = []
  const state = createUnstreamedState(request, contract, [target], callContext)
  try {
    return await runRepairLoop({ ...state, deadline, attempts, isAuxiliary: true })
  } finally {
    callContext.auxiliaryAttempts.push(...attempts)
  }
}
