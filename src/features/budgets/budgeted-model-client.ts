import type { Contract } from '../../core/contract/contract.js'
import { GatewayError } from '../../core/errors.js'
import type { GenerationOptions, GenerationResult, ModelClient, ModelTarget } from '../../core/model/model-client.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { computeCostUsd } from '../../core/model/usage.js'
import type { Budget } from './budget.js'

const isPriced = ({ price }: ModelTarget) => Boolean(price?.input || price?.output)

/** Counts every call of one request against `budget`, and skips priced models once it is spent. */
export class BudgetedModelClient implements ModelClient {
  #hasSkippedTarget = false

  constructor(
    readonly client: ModelClient,
    readonly budget: Budget,
  ) {}

  async generateResponse(
    request: ModelRequest,
    target: ModelTarget,
    options: GenerationOptions,
  ): Promise<GenerationResult> {
    const result = await this.client.generateResponse(request, target, options)
    const costUsd = computeCostUsd(result.usage, target.price)
    if (costUsd) this.budget.addSpend(costUsd)
    return result
  }

  hasCapacity(target: ModelTarget): boolean {
    if (!isPriced(target) || !this.budget.isSpent) return this.client.hasCapacity(target)
    this.#hasSkippedTarget = true
    return false
  }

  isAvailable(target: ModelTarget): boolean {
    return this.client.isAvailable(target)
  }

  findConstraint(request: ModelRequest, target: ModelTarget, contract: Contract) {
    return this.client.findConstraint(request, target, contract)
  }

  /** Returns `budget_exceeded` if the budget left no model or no judge to ask, and otherwise `error`. */
  explainError(error: unknown, targets: readonly ModelTarget[]): unknown {
    if (!this.#hasSkippedTarget || !(error instanceof GatewayError)) return error
    const isNoModelLeft = targets.every(isPriced) && ['models_at_capacity', 'repair_failed'].includes(error.code)
    const isJudgeSkipped = ['check_unavailable', 'low_confidence'].includes(error.code)
    return isNoModelLeft || isJudgeSkipped ? this.budget.createExceededError() : error
  }
}
