import type { SpendPeriod, SpendStore } from '../store.js'

/** This process's spend. Only the current period of each key is kept. */
export class MemorySpendStore implements SpendStore {
  readonly #totals = new Map<string, { id: string; usd: number }>()

  getSpend({ name, id }: SpendPeriod): number {
    const total = this.#totals.get(name)
    return total?.id === id ? total.usd : 0
  }

  addSpend(period: SpendPeriod, usd: number): void {
    this.#totals.set(period.name, { id: period.id, usd: this.getSpend(period) + usd })
  }

  async refreshSpend(): Promise<void> {}
}
