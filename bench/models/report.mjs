// Writes the tables and the plot of docs/real-models.md for the runs that have results.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { sum } from '../../dist/app/eval/stats/intervals.js'
import { CONFIDENCE, GRANITE, SMOL } from './arms.mjs'
import { MACBETH_RUNS } from './macbeth.mjs'
import { renderArmPlot } from './plot.mjs'
import { formatAucCells, formatMean, formatProportion, formatSignTest } from './statistics.mjs'
import { CALL_VARIANTS, MACBETH_VARIANTS } from './tuning.mjs'

const OUTCOMES = ['passed', 'fixed', 'reasked', 'escalated', 'failed']
const METHODS = ['same_context', 'new_context', 'consistency']

const isValid = (result) => result.isValid
const isCorrect = (result) => result.isCorrect

function formatTable(headers, rows) {
  const formatRow = (cells) => `| ${cells.join(' | ')} |`
  return [formatRow(headers), `|${'---|'.repeat(headers.length)}`, ...rows.map(formatRow)].join('\n')
}

function formatCostCells(results) {
  const formatTotal = (getValue, digits) =>
    formatMean(
      results.map(({ calls }) => sum(calls.map(getValue))),
      digits,
    )
  return [
    formatTotal(() => 1, 2),
    formatTotal(({ usage }) => usage.prompt_tokens, 0),
    formatTotal(({ usage }) => usage.completion_tokens, 0),
  ]
}

const formatArmTable = (arms) =>
  formatTable(
    ['Arm', 'Tasks', 'Valid', 'Correct', 'Calls', 'Tokens in', 'Tokens out'],
    arms.map(({ label, results }) => [
      label,
      results.length,
      formatProportion(results, isValid),
      formatProportion(results, isCorrect),
      ...formatCostCells(results),
    ]),
  )

function formatPairTable(arms) {
  const rows = arms
    .filter(({ key }) =>
      ['fixesAndResample', 'reasks', 'constrained', 'constrainedResample', 'escalation'].includes(key),
    )
    .flatMap((treatment) =>
      arms
        .filter((control) => ['resample', 'grammar'].includes(control.key))
        .map((control) => [
          treatment.label,
          control.label,
          ...[isValid, isCorrect].map((predicate) => formatSignTest(treatment.results, control.results, predicate)),
        ]),
    )
  return formatTable(['Arm', 'Against', 'Valid', 'Correct'], rows)
}

function formatMacbethTable(runs) {
  const buildRow = (name, formatCell) => [name, ...runs.map(({ results }) => formatCell(results))]
  const buildCountRow = (name, predicate) =>
    buildRow(name, (steps) => `${steps.filter(predicate).length}: ${formatProportion(steps, predicate)}`)
  return formatTable(
    ['', ...runs.map(({ label }) => label)],
    [
      buildRow('Requests', (steps) => steps.length),
      ...OUTCOMES.map((name) => buildCountRow(`\`${name}\``, ({ outcome }) => outcome === name)),
      buildCountRow('Followed its instruction', isCorrect),
      buildRow('Followed its instruction after a re-ask', (steps) => {
        const repaired = steps.filter(({ calls }) => calls.length > 1)
        return `${repaired.filter(isCorrect).length} of ${repaired.length}`
      }),
      buildCountRow('Invented a command', ({ violations }) =>
        violations.some(({ kind }) => kind === 'unknown_command'),
      ),
      ...['Calls', 'Tokens in', 'Tokens out'].map((name, index) =>
        buildRow(name, (steps) => formatCostCells(steps)[index]),
      ),
    ],
  )
}

function formatConfidenceTable(runs) {
  const rows = runs.flatMap(({ label, results }) =>
    METHODS.flatMap((method) => {
      const scored = results.filter(({ confidence }) => confidence?.[method] !== undefined)
      const scores = scored.map(({ confidence, isCorrect }) => ({ confidence: confidence[method], isCorrect }))
      const unscoredCount = results.filter(isValid).length - scored.length
      return scored.length ? [[`\`${method}\``, label, unscoredCount, ...formatAucCells(scores)]] : []
    }),
  )
  return formatTable(
    ['Method', 'Model', 'No score', 'Correct', 'Incorrect', 'Mean if correct', 'Mean if incorrect', 'AUC'],
    rows,
  )
}

export function writeReport({ directory, out }) {
  const loadResults = (stage, arms) =>
    Object.entries(arms).flatMap(([key, { label }]) => {
      const file = join(directory, 'runs', `${stage}-${key}`, 'results.json')
      return existsSync(file) ? [{ key, label, results: JSON.parse(readFileSync(file, 'utf8')) }] : []
    })
  const [granite, smol] = [loadResults('granite', GRANITE), loadResults('smol', SMOL)]
  const sections = [
    ['Pilot', formatArmTable, loadResults('pilot', { granite: { label: 'Granite' }, smol: { label: 'SmolLM2' } })],
    ['Tuning', formatArmTable, loadResults('tuning', { ...SMOL, ...CALL_VARIANTS })],
    ["Tuning on Macbeth's violations", formatArmTable, loadResults('replay', MACBETH_VARIANTS)],
    ['Granite', formatArmTable, granite],
    ['SmolLM2', formatArmTable, smol],
    ['SmolLM2, task by task', formatPairTable, smol],
    ['Macbeth', formatMacbethTable, loadResults('macbeth', MACBETH_RUNS)],
    ['Confidence', formatConfidenceTable, loadResults('confidence', CONFIDENCE)],
  ].flatMap(([title, formatSection, runs]) => (runs.length ? [`## ${title}\n\n${formatSection(runs)}\n`] : []))

  mkdirSync(out, { recursive: true })
  if (smol.length) writeFileSync(join(out, 'real-models.svg'), renderArmPlot(smol))
  const summary = join(out, 'summary.md')
  writeFileSync(summary, sections.join('\n'))
  return summary
}
