// Requests and spend by the name of the client's key.
import { Gauge } from 'prom-client'
import { computeAttemptCostUsd, type RequestRecord } from '../../core/repair/request-record.js'
import type { Metrics } from './metrics.js'

export interface BudgetStatus {
  readonly name: string
  readonly settings: { usd: number }
  readonly spentUsd: number
  refreshSpend(): Promise<void>
}

export class KeyMetrics {
  readonly #requests
  readonly #cost

  constructor(metrics: Metrics, getBudgets: () => readonly BudgetStatus[]) {
    this.#requests = metrics.createCounter('key_requests', 'Requests, by key name.', ['key', 'outcome'])
    this.#cost = metrics.createCounter('key_cost_usd', 'Cost in USD, by key name.', ['key'])
    const createGauge = (name: string, help: string, getValue: (budget: BudgetStatus) => Promise<number>) =>
      new Gauge({
        name: `emend_key_${name}_usd`,
        help,
        labelNames: ['key'],
        registers: [metrics.registry],
        async collect() {
          const samples = await Promise.all(
            getBudgets().map(async (budget) => [budget.name, await getValue(budget)] as const),
          )
          this.reset()
          for (const [key, value] of samples) this.set({ key }, value)
        },
      })
    createGauge('budget', "A key's budget for one period.", async ({ settings }) => settings.usd)
    createGauge('spend', "A key's spend in the current period of its budget, on all replicas.", async (budget) => {
      await budget.refreshSpend()
      return budget.spentUsd
    })
  }

  recordRequest({ keyName: key, outcome, attempts, auxiliaryAttempts }: RequestRecord): void {
    if (!key) return
    this.#requests.inc({ key, outcome })
    for (const attempt of [...attempts, ...auxiliaryAttempts]) {
      const costUsd = computeAttemptCostUsd(attempt)
      if (costUsd !== undefined) this.#cost.inc({ key }, costUsd)
    }
  }
}
