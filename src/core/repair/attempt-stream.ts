import { isSoftViolation } from '../contract/soft-violations.js'
import { StreamValidator } from '../contract/stream-validator.js'
import type { StreamListener, StreamSource } from '../model/model-client.js'
import type { StreamPart } from '../model/protocol.js'
import { getViolations } from './candidates.js'
import { findFallbackChoices } from './fallback.js'
import { canFollowAttempt } from './policy.js'
import type { Attempt, RepairState } from './state.js'

/** Valid calls with an unmet suggestion, a soft violation, or a fallback. A later attempt's text would rule it out. */
function isDeliverable(attempt: Attempt, state: RepairState): boolean {
  const [result] = attempt.results
  if (result?.violations.length) return findFallbackChoices(attempt, state) !== undefined
  return Boolean(result?.choice.calls.length || result?.isUncertain || result?.softViolations.some(isSoftViolation))
}

/** A model is cancelled for repetition once, so that a long repetitive value that it intends is still delivered. */
const canCancelRepetition = ({ target }: Attempt, state: RepairState): boolean =>
  canFollowAttempt(state, performance.now()) &&
  !getViolations(...state.attempts.filter((attempt) => attempt.target === target)).some(
    ({ kind }) => kind === 'runaway_repetition',
  )

/** Passes one attempt's stream to the sink, and cancels it at the first violation that no fix can repair. */
export class AttemptStream implements StreamListener {
  validator: StreamValidator | undefined
  hasCall = false

  constructor(
    readonly attempt: Attempt,
    readonly state: RepairState,
  ) {}

  get shouldCancel(): boolean {
    return this.validator?.fatalViolation !== undefined
  }

  onOpen(source: StreamSource): void {
    const { state } = this
    const { request, contract, onFailure, isPassthrough, attempts } = state
    // A response that may become the fallback must be read to its end.
    const canCancel = () =>
      onFailure !== 'auto' ||
      (canFollowAttempt(state, performance.now()) && !source.reader.getResponse().choices[0]?.ranHostedTool)
    if (!isPassthrough && request.choiceCount === 1)
      this.validator = new StreamValidator(
        onFailure === 'return_last' ? contract.createRouteContract() : contract,
        canCancel,
        {
          canCancel: () => canCancelRepetition(this.attempt, state),
          getText: () => source.reader.getResponse().choices[0]?.text ?? '',
        },
      )
    state.sink.beginAttempt(
      this.attempt,
      source,
      attempts.some((attempt) => isDeliverable(attempt, state)),
    )
  }

  onPart(part: StreamPart): void {
    if (part.call) {
      this.hasCall = true
      this.validator?.pushCallArguments(part.itemIndex, part.call, part.text)
    } else if (part.kind === 'text') this.validator?.pushText(part.text)
    this.state.sink.writePart(part)
  }

  onChunk(chunk: Buffer): void {
    this.state.sink.flush(chunk)
  }
}
