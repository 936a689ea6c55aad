import { isRounded } from './numbers.js'

/** A step is roughly one keyword applied to one value. */
const BASE_STEPS = 2_000_000
const STEPS_PER_VALUE = 64
/** A pattern step is roughly one instruction of the matcher. */
const BASE_PATTERN_STEPS = 5_000_000
const MAX_GRANTED_PATTERN_STEPS = 20_000_000

export class StepLimitError extends Error {}
export class DepthLimitError extends Error {}

/** Keeps the work on one value linear in its size, and records inputs that could not be decided exactly. */
export class StepBudget {
  stepCount = 0
  remainingPatternSteps = BASE_PATTERN_STEPS
  patternTestCount = 0
  /** The source of the first pattern that reached the step limit. */
  undecidedPattern?: string
  /** Whether a keyword was applied to a number that lost digits in parsing. */
  hasRoundedNumber = false
  #maxSteps = BASE_STEPS
  #rootValue: unknown
  #grantedPatternSteps = 0

  /** An instance is reused so that validating a valid value allocates nothing. */
  reset(rootValue: unknown): void {
    this.stepCount = 0
    this.remainingPatternSteps = BASE_PATTERN_STEPS
    this.#grantedPatternSteps = 0
    this.patternTestCount = 0
    this.undecidedPattern = undefined
    this.hasRoundedNumber = false
    this.#maxSteps = BASE_STEPS
    this.#rootValue = rootValue
  }

  spendSteps(stepCount: number): void {
    this.stepCount += stepCount
    if (this.stepCount <= this.#maxSteps) return
    // Measuring traverses `rootValue`, so it is deferred until `BASE_STEPS` is exceeded.
    if (this.#maxSteps === BASE_STEPS) this.#maxSteps += STEPS_PER_VALUE * measureValue(this.#rootValue)
    if (this.stepCount > this.#maxSteps) throw new StepLimitError()
  }

  /** Adds up to `stepCount` to `remainingPatternSteps`. Returns how many of `stepCount` steps are then available. */
  grantPatternSteps(stepCount: number): number {
    const granted = Math.min(stepCount, MAX_GRANTED_PATTERN_STEPS - this.#grantedPatternSteps)
    this.#grantedPatternSteps += granted
    this.remainingPatternSteps = Math.max(0, this.remainingPatternSteps) + granted
    return Math.min(stepCount, this.remainingPatternSteps)
  }

  recordIfRounded(value: unknown): void {
    if (isRounded(value)) this.hasRoundedNumber = true
  }
}

/** The count of values in `rootValue`, plus one for every 16 characters of a string. */
function measureValue(rootValue: unknown): number {
  let size = 0
  for (const pending = [rootValue]; pending.length > 0; size++) {
    const value = pending.pop()
    if (typeof value === 'string') size += value.length >> 4
    else if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) pending.push(item)
  }
  return size
}
