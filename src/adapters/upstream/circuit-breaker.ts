const FAILURE_THRESHOLD = 5
const INITIAL_COOLDOWN_MS = 5000
const MAX_COOLDOWN_MS = 60_000

/** Opens after FAILURE_THRESHOLD consecutive failures. After each cooldown, one call tests the upstream. */
export class CircuitBreaker {
  #failureCount = 0
  #cooldownCount = 0
  #cooldownEndMs = 0

  constructor(readonly now: () => number = Date.now) {}

  get isOpen(): boolean {
    return this.#failureCount >= FAILURE_THRESHOLD
  }

  get isInCooldown(): boolean {
    return this.isOpen && this.now() < this.#cooldownEndMs
  }

  recordCall(): void {
    if (this.isOpen && !this.isInCooldown) this.#startCooldown()
  }

  recordResult(isAvailable: boolean): void {
    if (isAvailable) this.#failureCount = this.#cooldownCount = 0
    else if (++this.#failureCount === FAILURE_THRESHOLD) this.#startCooldown()
  }

  #startCooldown(): void {
    this.#cooldownEndMs = this.now() + Math.min(INITIAL_COOLDOWN_MS * 2 ** this.#cooldownCount++, MAX_COOLDOWN_MS)
  }
}
