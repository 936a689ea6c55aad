// Limits evaluation cost. CEL always terminates, but nested loops and doubling values can take exponential time.
import { StepBudget, StepLimitError } from '../../../core/schema/step-budget.js'

const CHARACTERS_PER_STEP = 16
const PATTERN_STEPS_PER_STEP = 5
const STEP_LIMIT_ERROR = new StepLimitError()

/** A step is about one operator, one item of a collection, or 16 characters. */
export class CostTracker extends StepBudget {
  isExhausted = false

  constructor(readonly maxSteps: number) {
    super()
    this.remainingPatternSteps = Math.min(this.remainingPatternSteps, PATTERN_STEPS_PER_STEP * maxSteps)
  }

  override spendSteps(steps: number): void {
    this.stepCount += steps
    if (this.isExhausted || this.stepCount > this.maxSteps) this.markExhausted()
  }

  markExhausted(): never {
    this.isExhausted = true
    throw STEP_LIMIT_ERROR
  }

  /** Adds the cost of traversing `value`. */
  addValueCost(value: unknown): void {
    if (typeof value === 'string' || value instanceof Uint8Array)
      this.spendSteps(1 + value.length / CHARACTERS_PER_STEP)
    else if (typeof value === 'object' && value !== null) {
      const items = Array.isArray(value) ? value : value instanceof Map ? value.values() : Object.values(value)
      for (const item of items) this.addValueCost(item)
      this.spendSteps(1)
    } else this.spendSteps(1)
  }
}
