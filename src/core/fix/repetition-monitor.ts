/** Output that repeats one unit for more characters than this counts as unbounded. */
export const MAX_REPETITION_LENGTH = 8000
const MAX_UNIT_LENGTH = 256
/** How many characters arrive between two checks, which keeps the total time linear. */
const CHECK_INTERVAL = 1000

function isPeriodic(text: string): boolean {
  // By the theorem of Fine and Wilf, a prefix of MAX_UNIT_LENGTH first recurs at the shortest period, if there is one.
  const period = text.slice(0, 2 * MAX_UNIT_LENGTH).indexOf(text.slice(0, MAX_UNIT_LENGTH), 1)
  return period > 0 && text.endsWith(text.slice(0, -period))
}

/** Detects streamed text whose end repeats one short unit. */
export class RepetitionMonitor {
  #tail = ''
  #hasReported = false

  /** Returns true once, at the first `chunk` after which the repetition is detected. */
  push(chunk: string): boolean {
    if (this.#hasReported) return false
    this.#tail += chunk
    if (this.#tail.length <= MAX_REPETITION_LENGTH) return false
    this.#hasReported = isPeriodic(this.#tail.slice(-MAX_REPETITION_LENGTH - 1))
    this.#tail = this.#tail.slice(CHECK_INTERVAL - MAX_REPETITION_LENGTH)
    return this.#hasReported
  }
}
