// Builders for the dashboard's four panel types. `queries` maps a legend, which may contain {{labels}}, to PromQL.
import * as bargauge from '@grafana/grafana-foundation-sdk/bargauge'
import * as common from '@grafana/grafana-foundation-sdk/common'
import { FieldColorBuilder, ThresholdsConfigBuilder } from '@grafana/grafana-foundation-sdk/dashboard'
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus'
import * as stat from '@grafana/grafana-foundation-sdk/stat'
import * as tables from '@grafana/grafana-foundation-sdk/table'
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries'

export const DATASOURCE = { type: 'prometheus', uid: '$datasource' }

const SCALES = {
  count: { unit: 'short', min: 0, decimals: 0 },
  rate: { unit: 'short', min: 0 },
  ratio: { unit: 'percentunit', min: 0, max: 1, decimals: 1 },
  score: { unit: 'none', min: 0, max: 10, decimals: 1 },
  seconds: { unit: 's', min: 0 },
  dollars: { unit: 'currencyUSD', min: 0 },
  bytes: { unit: 'bytes', min: 0 },
}

function buildPanel(
  builder,
  { title, description, queries, scale = 'count', width = 8, height = 8, emptyText = 'None' },
  configureQuery,
) {
  const targets = Object.entries(queries).map(([legend, expr], index) =>
    configureQuery(new DataqueryBuilder().refId('ABCDEF'[index]).expr(expr).legendFormat(legend)),
  )
  for (const [option, value] of Object.entries(SCALES[scale])) builder[option](value)
  return builder
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .targets(targets)
    .noValue(emptyText)
    .span(width)
    .height(height)
}

/** `steps` is the base color, then [threshold, color] pairs. */
function buildInstantPanel(builder, { steps: [base, ...thresholdSteps] = ['blue'], ...options }) {
  const thresholds = [[null, base], ...thresholdSteps].map(([value, color]) => ({ value, color }))
  return buildPanel(builder, options, (query) => query.instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .colorScheme(new FieldColorBuilder().mode('thresholds'))
    .thresholds(new ThresholdsConfigBuilder().mode('absolute').steps(thresholds))
}

export const buildStat = (options) =>
  buildInstantPanel(new stat.PanelBuilder(), { width: 4, height: 4, ...options }).graphMode('none')

/** Without a display name, Grafana leaves a single bar unlabelled. */
export const buildBarGauge = (options) =>
  buildInstantPanel(new bargauge.PanelBuilder(), options)
    .displayName(Object.keys(options.queries)[0].replace(/\{\{(\w+)\}\}/g, (_, label) => `\${__field.labels.${label}}`))
    .orientation('horizontal')
    .displayMode('basic')
    .namePlacement('left')
    .sizing('manual')
    .maxVizHeight(32)

/** `columns` maps each label, and `Value`, to its heading. */
export const buildTable = ({ columns, ...options }) =>
  buildPanel(new tables.PanelBuilder(), options, (query) => query.instant().format('table')).withTransformation({
    id: 'organize',
    options: {
      excludeByName: { Time: true, Value: !columns.Value },
      indexByName: Object.fromEntries(Object.keys(columns).map((name, index) => [name, index])),
      renameByName: columns,
    },
  })

/** A 15 s interval gives rates a window of one minute, which contains enough model calls for a stable value. */
export function buildTimeSeries({ isStacked = false, colors = {}, ...options }) {
  const builder = buildPanel(new timeseries.PanelBuilder(), { scale: 'rate', ...options }, (query) =>
    query.range().interval('15s'),
  )
    .lineWidth(isStacked ? 1 : 2)
    .fillOpacity(isStacked ? 60 : 8)
    .stacking(new common.StackingConfigBuilder().mode(isStacked ? 'normal' : 'none'))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).displayMode('list').placement('bottom'))
    .tooltip(new common.VizTooltipOptionsBuilder().mode('multi').sort('desc'))
  for (const [name, fixedColor] of Object.entries(colors))
    builder.overrideByName(name, [{ id: 'color', value: { mode: 'fixed', fixedColor } }])
  return builder
}
