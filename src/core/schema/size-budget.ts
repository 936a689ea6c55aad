// Inlining references and merging unions both multiply a schema's size, so they share one limit.

const MAX_CHARACTERS = 1_000_000

class SizeLimitError extends Error {}

export class SizeBudget {
  #remainingCharacters = MAX_CHARACTERS

  /** Returns the result of `build`, or undefined if it spends more than `MAX_CHARACTERS`. */
  static runWithLimit<T>(build: (budget: SizeBudget) => T): T | undefined {
    try {
      return build(new SizeBudget())
    } catch (error) {
      if (error instanceof SizeLimitError) return undefined
      throw error
    }
  }

  spendCharacters(characterCount: number): void {
    this.#remainingCharacters -= characterCount
    if (this.#remainingCharacters < 0) throw new SizeLimitError()
  }
}
