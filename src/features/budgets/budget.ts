import type { SpendPeriod, SpendStore } from '../../adapters/store/store.js'
import { GatewayError } from '../../core/errors.js'

export interface BudgetSettings {
  usd: number
  per: 'hour' | 'day' | 'month'
}

/** The length of an ISO timestamp's prefix that identifies a period. */
const ID_LENGTHS = { hour: 13, day: 10, month: 7 }

export function getSpendPeriod(name: string, per: BudgetSettings['per'], now = new Date()): SpendPeriod {
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()]
  const endsAt = {
    hour: Date.UTC(year, month, day, now.getUTCHours() + 1),
    day: Date.UTC(year, month, day + 1),
    month: Date.UTC(year, month + 1),
  }[per]
  return { name, id: now.toISOString().slice(0, ID_LENGTHS[per]), endsAt }
}

/** One key's budget, for the period in which each method is called. */
export class Budget {
  constructor(
    readonly name: string,
    readonly settings: BudgetSettings,
    readonly store: SpendStore,
  ) {}

  get spentUsd(): number {
    return this.store.getSpend(this.#period)
  }

  get isSpent(): boolean {
    return this.spentUsd >= this.settings.usd
  }

  get #period(): SpendPeriod {
    return getSpendPeriod(this.name, this.settings.per)
  }

  addSpend(usd: number): void {
    this.store.addSpend(this.#period, usd)
  }

  /** Reads the other replicas' spend. Never rejects, and takes at most 50 ms. */
  refreshSpend(): Promise<void> {
    return this.store.refreshSpend(this.#period)
  }

  createExceededError(): GatewayError {
    const { usd, per } = this.settings
    const resetsAt = new Date(this.#period.endsAt).toISOString()
    const message = `The key "${this.name}" has spent its budget of $${usd} per ${per}. It resets at ${resetsAt}.`
    return new GatewayError('budget_exceeded', message, { headers: { 'x-should-retry': 'false' } })
  }
}
