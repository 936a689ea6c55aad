// The overview's cost sections.
import type { BudgetSummary, RequestSummary } from '../../shared/api-types.js'
import { compareCosts, sumSpendByKey } from '../../shared/spend.js'
import { usePolledApiResponse } from '../api.js'
import { formatCount, formatPercent, formatUsd } from '../formatting.js'
import { RangeBar } from './components.js'

const BUDGET_WARNING_RATIO = 0.8

type SpendProps = { requests: readonly RequestSummary[] }

export function CostComparison({ requests }: SpendProps) {
  const { requestCount, totalUsd, repairUsd, strongestModelUsd } = compareCosts(requests)
  if (!strongestModelUsd) return null
  const maxUsd = Math.max(totalUsd, strongestModelUsd)
  return (
    <div class="cost-comparison">
      <h3>Cost of {formatCount(requestCount, 'request')}</h3>
      <p>
        <span>With emend</span> <RangeBar start={0} size={totalUsd} total={maxUsd} colorClass="fixed" />{' '}
        <span>
          <b>{formatUsd(totalUsd)}</b> <span class="muted">of which repairs {formatUsd(repairUsd)}</span>
        </span>
      </p>
      <p>
        <span>Always the strongest model</span>{' '}
        <RangeBar start={0} size={strongestModelUsd} total={maxUsd} colorClass="neutral" />{' '}
        <span>
          <b>{formatUsd(strongestModelUsd)}</b> <span class="muted">estimated</span>
        </span>
      </p>
      <small class="muted small">
        The estimate is one call per request, at the price of the last model in the route's ladder. Models without a
        price count as free.
      </small>
    </div>
  )
}

function BudgetUse({ budget: { usd, per, spentUsd } }: { budget: BudgetSummary }) {
  const colorClass = spentUsd >= usd ? 'failed' : spentUsd >= usd * BUDGET_WARNING_RATIO ? 'reasked' : 'neutral'
  return (
    <>
      <span class={`badge ${colorClass}`}>
        {spentUsd >= usd ? 'spent' : spentUsd ? formatPercent(spentUsd, usd) : '0%'}
      </span>{' '}
      {formatUsd(spentUsd)} of {formatUsd(usd)} per {per}
    </>
  )
}

export function SpendByKey({ requests }: SpendProps) {
  const budgets = usePolledApiResponse<{ budgets: BudgetSummary[] }>('budgets').value?.budgets ?? []
  const spends = sumSpendByKey(requests)
  const keyNames = new Set([...spends, ...budgets].map(({ keyName }) => keyName))
  if (!budgets.length && !spends[0]?.totalUsd) return null
  return (
    <table class="spend">
      <caption>
        <h3>Spend by key</h3>
      </caption>
      <thead>
        <tr>
          {['Key', 'Listed requests', 'Their cost', 'Of which repairs', 'Budget, this period'].map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {[...keyNames].map((name) => {
          const spend = spends.find(({ keyName }) => keyName === name)
          const budget = budgets.find(({ keyName }) => keyName === name)
          return (
            <tr key={name}>
              <td>{name}</td>
              <td>{(spend?.requestCount ?? 0).toLocaleString()}</td>
              <td>{formatUsd(spend?.totalUsd ?? 0)}</td>
              <td>{formatUsd(spend?.repairUsd ?? 0)}</td>
              <td>{budget && <BudgetUse budget={budget} />}</td>
            </tr>
          )
        })}
      </tbody>
    </table>
  )
}
