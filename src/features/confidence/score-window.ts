const WINDOW_SIZE = 200

/** The recent scores of one model, which decide whether a new score is among the lowest. */
export class ScoreWindow {
  readonly #entries: { score: number; isSelected: boolean }[] = []

  /** Records `score`, and returns whether it is in the lowest `share` of the window. */
  recordScore(score: number, share: number): boolean {
    const entries = this.#entries
    const entry = { score, isSelected: false }
    if (entries.push(entry) > WINDOW_SIZE) entries.shift()
    const quota = share * entries.length
    const lowerCount = entries.filter((other) => other.score < score).length
    const notHigherCount = entries.filter((other) => other.score <= score).length
    const selectedCount = entries.filter(({ isSelected }) => isSelected).length
    // Equal scores at the boundary share the rest of the quota, unless no score is higher.
    const isTieSelected = lowerCount < quota && notHigherCount < entries.length && selectedCount + 1 <= quota
    entry.isSelected = notHigherCount <= quota || isTieSelected
    return entry.isSelected
  }
}
