// Measures emend on real models: see docs/real-models.md. An interrupted run resumes from its cache.
import { join } from 'node:path'
import { Command } from 'commander'
import { CONFIDENCE, GRANITE, SMOL } from './arms.mjs'
import { evaluateArm } from './evaluate.mjs'
import { MACBETH_RUNS, replayViolations, runMacbeth } from './macbeth.mjs'
import { CACHE_DIRECTORY } from './processes.mjs'
import { writeReport } from './report.mjs'
import { readTasks } from './tasks.mjs'
import { CALL_VARIANTS, MACBETH_VARIANTS } from './tuning.mjs'

const program = new Command('node bench/models/run.mjs')
  .argument('<tasks>', 'a JSON Lines file of tasks')
  .argument(
    '[runs...]',
    'stages (pilot, tuning, replay, granite, smol, macbeth, confidence) or single runs (smol-forge); default: all',
  )
  .option('--tuning <count>', 'tasks to tune on', Number, 60)
  .option('--confidence <count>', 'held-out tasks to score confidence on', Number, 80)
  .option('--scenes <count>', 'scenes of Macbeth, at 8 calls each', Number, 28)
  .option('--pause-while <file>', 'start no model call while this file exists')
  .option('--out <directory>', 'output directory for summary.md and the plot', join(CACHE_DIRECTORY, 'models'))
  .parse()
const [tasksPath, ...selectors] = program.args
const options = { ...program.opts(), directory: join(CACHE_DIRECTORY, 'models') }
const { pilot, full, simple } = readTasks(tasksPath)

const buildStage = (prefix, arms, cases) =>
  Object.entries(arms).map(([key, arm]) => [
    `${prefix}-${key}`,
    (name) => evaluateArm(name, arm, cases.slice(0, arm.maxTaskCount), options),
  ])

const { alone, fixes, fixesAndResample, reasks, constrained, constrainedResample, defaults, enforcedDefaults } = SMOL
const variants = Object.entries(CALL_VARIANTS).map(([key, variant]) => [key, { ...reasks, ...variant }])
const runs = [
  ...buildStage('pilot', { granite: GRANITE.alone, smol: alone }, pilot),
  ...buildStage(
    'tuning',
    {
      fixes,
      fixesAndResample,
      constrained,
      constrainedResample,
      defaults,
      enforcedDefaults,
      ...Object.fromEntries(variants),
    },
    simple.tuning.slice(0, options.tuning),
  ),
  ...Object.entries(MACBETH_VARIANTS).map(([key, variant]) => [
    `replay-${key}`,
    async (name) =>
      replayViolations(name, await runMacbeth('macbeth-defaults', MACBETH_RUNS.defaults, options), variant, options),
  ]),
  ...buildStage('granite', GRANITE, full.heldOut),
  ...buildStage('smol', SMOL, simple.heldOut),
  ...Object.entries(MACBETH_RUNS).map(([key, macbethRun]) => [
    `macbeth-${key}`,
    (name) => runMacbeth(name, macbethRun, options),
  ]),
  ...buildStage('confidence', CONFIDENCE, full.heldOut.slice(0, options.confidence)),
]

const findRuns = (selector) => runs.filter(([name]) => name === selector || name.startsWith(`${selector}-`))
const unknownSelector = selectors.find((selector) => !findRuns(selector).length)
if (unknownSelector)
  program.error(`Unknown run "${unknownSelector}". Valid runs: ${runs.map(([name]) => name).join(', ')}`)

for (const [name, run] of selectors.length ? selectors.flatMap(findRuns) : runs) {
  const results = await run(name)
  console.error(
    `${name}: ${results.length} responses, from ${results.flatMap(({ calls }) => calls).length} model calls`,
  )
}
console.log(`The summary is in ${writeReport(options)}`)
process.exit()
