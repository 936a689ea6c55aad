// The dashboard's definition. After a change, run generate.mjs.
import {
  DashboardBuilder,
  DashboardCursorSync,
  DatasourceVariableBuilder,
  QueryVariableBuilder,
  RowBuilder,
  VariableRefresh,
  VariableSort,
} from '@grafana/grafana-foundation-sdk/dashboard'
import { buildBarGauge, buildStat, buildTable, buildTimeSeries, DATASOURCE } from './panels.mjs'

const selectSeries = (name, ...matchers) => `emend_${name}{${['route=~"$route"', ...matchers].join(', ')}}`
const selectModelSeries = (name, ...matchers) => selectSeries(name, 'model=~"$model"', ...matchers)
const buildSum = (by, expr) => (by ? `sum by (${by}) (${expr})` : `sum(${expr})`)

const buildRate = (series, by) => buildSum(by, `rate(${series}[$__rate_interval])`)
const buildRatePerMinute = (series, by) => `60 * ${buildRate(series, by)}`

/** The count over the time range. `increase` alone omits the first sample of a new series. */
function buildTotal(series, by) {
  const increase = `increase(${series}[$__range])`
  return buildSum(
    by,
    `(max_over_time(${series}[$__range]) unless ${series} offset $__range) > ${increase} or ${increase}`,
  )
}

const buildRanking = (series, by) => `sort_desc(${buildTotal(series, by)} > 0)`
const defaultToZero = (expr) => `${expr} or vector(0)`

/** The fraction of `select()` that matches `matcher`: 0 if nothing matches, and absent without traffic. */
function buildRatio(count, select, matcher, by) {
  const all = count(select(), by)
  return `(${count(select(matcher), by)} or 0 * ${all}) / (${all} > 0)`
}

const buildQuantile = (q, name) => `histogram_quantile(${q}, ${buildRate(selectSeries(`${name}_bucket`), 'le')})`
const buildPercentiles = (name) => ({
  median: buildQuantile(0.5, name),
  p95: buildQuantile(0.95, name),
  p99: buildQuantile(0.99, name),
})

const selectContracts = (...matchers) => selectModelSeries('contracts_total', ...matchers)
const selectChecks = (...matchers) => selectSeries('checks_total', ...matchers)
const VALID_FIRST = 'result="met"'
const VALID_FINAL = 'result!="broken"'
const REPAIR_STAGES = 'stage=~"reask|escalation"'
const EXTRA_STAGES = 'stage!="first"'

const VALIDITY_STEPS = ['red', [0.7, 'orange'], [0.9, 'green']]
const NO_CONTRACTS = 'No requests under contract'
const NO_MODEL_FILTER = 'The model filter does not apply.'

const summaryPanels = [
  buildStat({
    title: 'Valid at first attempt',
    description: 'Requests under contract whose first response was valid: what clients would get without emend.',
    queries: { valid: buildRatio(buildTotal, selectContracts, VALID_FIRST) },
    scale: 'ratio',
    steps: VALIDITY_STEPS,
    emptyText: NO_CONTRACTS,
  }),
  buildStat({
    title: 'Valid as delivered',
    description: 'Requests under contract that ended with a valid response. The rest failed, or were only observed.',
    queries: { valid: buildRatio(buildTotal, selectContracts, VALID_FINAL) },
    scale: 'ratio',
    steps: ['red', [0.95, 'orange'], [0.99, 'green']],
    emptyText: NO_CONTRACTS,
  }),
  buildStat({
    title: 'Repaired',
    description: 'Requests repaired by a local fix, a re-ask or an escalation.',
    queries: { repaired: defaultToZero(buildTotal(selectContracts('result="repaired"'))) },
  }),
  buildStat({
    title: 'Not repaired',
    description: 'Requests that failed, and violations on routes that only observe.',
    queries: { broken: defaultToZero(buildTotal(selectContracts('result="broken"'))) },
    steps: ['green', [0.5, 'red']],
  }),
  buildStat({
    title: 'Tokens spent on repair',
    description: 'Input and output of re-asks and escalations.',
    queries: { tokens: defaultToZero(buildTotal(selectModelSeries('tokens_total', REPAIR_STAGES))) },
  }),
  buildStat({
    title: 'Cost of repair',
    description: 'Re-asks and escalations on models that have a price on the ladder.',
    queries: { cost: buildTotal(selectModelSeries('cost_usd_total', REPAIR_STAGES)) },
    scale: 'dollars',
    emptyText: 'No priced repairs',
  }),
  buildTimeSeries({
    title: 'Validity',
    description: 'The gap between the lines is what emend repairs.',
    queries: {
      'first attempt': buildRatio(buildRate, selectContracts, VALID_FIRST),
      delivered: buildRatio(buildRate, selectContracts, VALID_FINAL),
    },
    colors: { 'first attempt': 'orange', delivered: 'green' },
    scale: 'ratio',
    width: 12,
    emptyText: NO_CONTRACTS,
  }),
  buildTimeSeries({
    title: 'Outcomes per minute',
    description: `Every request, by how it ended. ${NO_MODEL_FILTER}`,
    queries: { '{{outcome}}': buildRatePerMinute(selectSeries('requests_total'), 'outcome') },
    colors: {
      passed: 'green',
      fixed: 'blue',
      reasked: 'yellow',
      escalated: 'orange',
      failed: 'red',
      error: 'purple',
      cancelled: '#5a5f66',
      unchecked: '#9aa0a6',
    },
    isStacked: true,
    width: 12,
  }),
]

const violationPanels = [
  buildTable({
    title: 'Violations',
    description:
      'Violations in any attempt, including fixed ones. A response can have several. /inspect shows the paths.',
    queries: { violations: buildRanking(selectModelSeries('violations_total'), 'route, model, kind') },
    columns: { model: 'Model', route: 'Route', kind: 'Kind', Value: 'Count' },
    width: 12,
  }),
  buildBarGauge({
    title: 'Valid at first attempt, by model',
    description: 'Lowest first.',
    queries: {
      '{{model}} on {{route}}': `sort(${buildRatio(buildTotal, selectContracts, VALID_FIRST, 'route, model')})`,
    },
    scale: 'ratio',
    steps: VALIDITY_STEPS,
    width: 12,
    emptyText: NO_CONTRACTS,
  }),
  buildTimeSeries({
    title: 'Violations per minute',
    description: 'A new series after a release indicates a changed prompt or schema.',
    queries: { '{{model}}: {{kind}}': buildRatePerMinute(selectModelSeries('violations_total'), 'model, kind') },
    isStacked: true,
  }),
  buildBarGauge({
    title: 'Local fixes',
    description: `Fixes that made a response valid with no further call. ${NO_MODEL_FILTER}`,
    queries: { '{{fix}}': buildRanking(selectSeries('fixes_total'), 'fix') },
  }),
  buildBarGauge({
    title: 'Checks met',
    description: `Runs of each route's own checks that passed. ${NO_MODEL_FILTER}`,
    queries: {
      '{{check}} on {{route}}': `sort(${buildRatio(buildTotal, selectChecks, 'result="pass"', 'route, check')})`,
    },
    scale: 'ratio',
    steps: VALIDITY_STEPS,
    emptyText: 'No checks have run',
  }),
]

const STRONG_MODEL_COST = selectSeries('strong_model_cost_usd_total')
const buildComparableCost = (...matchers) =>
  `sum((${buildTotal(selectSeries('cost_usd_total', ...matchers), 'route')}) and on (route) ${STRONG_MODEL_COST})`

const costPanels = [
  buildTimeSeries({
    title: 'Repair latency',
    description: `Time added by attempts after the first, in requests that had any. ${NO_MODEL_FILTER}`,
    queries: buildPercentiles('repair_duration_seconds'),
    scale: 'seconds',
  }),
  buildTimeSeries({
    title: 'Extra tokens per minute',
    description: 'Tokens beyond first attempts: re-asks, escalations and judges.',
    queries: {
      '{{model}}: {{stage}}': buildRatePerMinute(selectModelSeries('tokens_total', EXTRA_STAGES), 'model, stage'),
    },
    isStacked: true,
  }),
  buildTimeSeries({
    title: 'Cost per hour',
    description: 'Models that have a price on the ladder. Every stage but "first" is extra.',
    queries: { '{{model}}: {{stage}}': `3600 * ${buildRate(selectModelSeries('cost_usd_total'), 'model, stage')}` },
    scale: 'dollars',
    isStacked: true,
    emptyText: 'No model has a price',
  }),
  buildBarGauge({
    title: 'Cost against the strong model',
    description: `On routes whose last model has a price: the cost, and the same first responses at that price. ${NO_MODEL_FILTER}`,
    queries: {
      'repairs alone': buildComparableCost(REPAIR_STAGES),
      'with emend': buildComparableCost(),
      'always the strong model': buildTotal(STRONG_MODEL_COST),
    },
    scale: 'dollars',
    emptyText: 'No stronger model has a price',
  }),
  buildBarGauge({
    title: 'Spend by key',
    description: 'Named keys in server.api_keys. The filters do not apply.',
    queries: { '{{key}}': buildRanking('emend_key_cost_usd_total', 'key') },
    scale: 'dollars',
    emptyText: 'No named key has spent anything',
  }),
  buildBarGauge({
    title: 'Budget used',
    description: "Each key's spend in the current period. The filters do not apply.",
    queries: { '{{key}}': 'max by (key) (emend_key_spend_usd / emend_key_budget_usd)' },
    scale: 'ratio',
    steps: ['green', [0.8, 'orange'], [1, 'red']],
    emptyText: 'No key has a budget',
  }),
]

const buildConfidenceRate = (part) => buildRate(selectSeries(`confidence_${part}`), 'route')

const qualityPanels = [
  buildTimeSeries({
    title: 'Confidence',
    description: `The mean score of the responses that were scored. ${NO_MODEL_FILTER}`,
    queries: { '{{route}}': `${buildConfidenceRate('sum')} / (${buildConfidenceRate('count')} > 0)` },
    scale: 'score',
    emptyText: 'No route scores confidence',
  }),
  buildTimeSeries({
    title: 'Canary score',
    description: 'The mean score of each suite that `emend eval --every` repeats. The filters do not apply.',
    queries: { '{{suite}}': 'avg by (suite) (emend_canary_score)' },
    scale: 'score',
    emptyText: 'No canary runs',
  }),
  buildTimeSeries({
    title: 'Learning per minute',
    description: 'On routes that learn: requests that included a prompt hint, and models that were skipped.',
    queries: {
      'hints on {{route}}': buildRatePerMinute(selectSeries('reminders_total'), 'route'),
      '{{model}} skipped': buildRatePerMinute(selectModelSeries('models_skipped_total'), 'model'),
    },
    emptyText: 'Nothing is learned',
  }),
]

const UP_OR_DOWN = { type: 'value', options: { 0: { text: 'down', index: 0 }, 1: { text: 'up', index: 1 } } }
const buildStatusPanel = (options) =>
  buildBarGauge({ steps: ['red', [1, 'green']], height: 5, width: 6, ...options })
    .max(1)
    .mappings([UP_OR_DOWN])

const gatewayPanels = [
  buildTable({
    title: 'Alerts',
    description: 'Firing and pending alerts. Prometheus has their details.',
    queries: { alerts: 'count by (alertname, alertstate, severity) (ALERTS{alertname=~"Emend.+"})' },
    columns: { alertname: 'Alert', alertstate: 'State', severity: 'Severity' },
    width: 12,
    height: 5,
  }),
  buildStatusPanel({
    title: 'Upstreams',
    description: "Down while any replica's circuit breaker is open.",
    queries: { '{{upstream}}': 'min by (upstream) (emend_upstream_up)' },
  }),
  buildStatusPanel({
    title: 'Canaries',
    description: 'Down when the target left half of the last run unanswered.',
    queries: { '{{suite}}': 'min by (suite) (emend_canary_up)' },
    emptyText: 'No canary runs',
  }),
  buildTimeSeries({
    title: 'Overhead',
    description: `The time of a request that is emend's own: not spent waiting for a model or a check. ${NO_MODEL_FILTER}`,
    queries: buildPercentiles('overhead_seconds'),
    scale: 'seconds',
    width: 6,
  }),
  buildTimeSeries({
    title: 'Request duration',
    description: `From the end of a request to the end of its response. ${NO_MODEL_FILTER}`,
    queries: buildPercentiles('request_duration_seconds'),
    scale: 'seconds',
    width: 6,
  }),
  buildTimeSeries({
    title: 'Running requests',
    description: 'By replica. Beyond server.max_requests, clients get 503.',
    queries: { '{{instance}}': 'emend_running_requests' },
    width: 6,
  }),
  buildTimeSeries({
    title: 'Memory',
    description: 'By replica. Beyond server.max_buffered_bytes of requests and responses, clients get 503.',
    queries: {
      '{{instance}} resident': 'process_resident_memory_bytes and on (job, instance) emend_buffered_bytes',
      '{{instance}} buffered': 'emend_buffered_bytes',
    },
    scale: 'bytes',
    width: 6,
  }),
]

const buildFilterVariable = (label, title, series) =>
  new QueryVariableBuilder(label)
    .label(title)
    .datasource(DATASOURCE)
    .query(`label_values(${series}, ${label})`)
    .refresh(VariableRefresh.OnTimeRangeChanged)
    .sort(VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue('.*')
    .current({ text: 'All', value: '$__all' })

const ROWS = {
  Validity: summaryPanels,
  'Violations by model': violationPanels,
  'Cost and budgets': costPanels,
  'Confidence, canaries and learning': qualityPanels,
  Gateway: gatewayPanels,
}

const builder = new DashboardBuilder('emend')
  .uid('emend')
  .description('Response validity, violations by model, and repair cost.')
  .tags(['emend'])
  .time({ from: 'now-15m', to: 'now' })
  .refresh('10s')
  .tooltip(DashboardCursorSync.Crosshair)
  .withVariable(new DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
  .withVariable(buildFilterVariable('route', 'Route', 'emend_requests_total'))
  .withVariable(buildFilterVariable('model', 'Model', selectSeries('attempts_total')))

let id = 0
for (const [title, panels] of Object.entries(ROWS)) {
  builder.withRow(new RowBuilder(title).id(++id))
  for (const panel of panels) builder.withPanel(panel.id(++id))
}

export const dashboard = builder.build()
