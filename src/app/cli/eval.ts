import { setMaxListeners } from 'node:events'
import { closeSync, openSync, writeFileSync } from 'node:fs'
import { GatewayError, getErrorMessage, UsageError } from '../../core/errors.js'
import { quoteValue } from '../../core/json/quote.js'
import { History } from '../eval/history.js'
import { renderReport } from '../eval/report/page.js'
import { sleepUnlessAborted } from '../eval/retry-scheduler.js'
import { runSuite } from '../eval/run.js'
import { loadSuite, type Suite } from '../eval/suite.js'
import { isSuccess, type Summary } from '../eval/summary.js'
import { formatErrorLines, formatRunSummary, ProgressBar } from '../eval/terminal.js'

export interface EvalOptions {
  repeat?: number
  concurrency?: number
  json?: boolean
  report?: string
  history?: string | false
  resume?: boolean
  every?: number
  host: string
  port: number
}

interface EvalContext {
  suite: Suite
  history: History
  options: EvalOptions
  signal: AbortSignal
}

const printNotice = (text: string) => console.error(`emend: ${text}`)

/** Resolves when `text` is flushed, so that process.exit cannot truncate it. */
const printLine = (text: string) => new Promise((resolve) => process.stdout.write(`${text}\n`, resolve))

/** The first SIGINT or SIGTERM cancels the run; the second exits immediately. */
function abortOnSignals(): AbortSignal {
  const controller = new AbortController()
  // Each concurrent case adds a listener.
  setMaxListeners(0, controller.signal)
  const handleSignal = () => {
    if (controller.signal.aborted) process.exit(1)
    controller.abort(new GatewayError('cancelled', 'The run was interrupted.'))
  }
  process.on('SIGINT', handleSignal).on('SIGTERM', handleSignal)
  return controller.signal
}

function assertWritable(file: string): void {
  try {
    closeSync(openSync(file, 'a'))
  } catch (error) {
    throw new UsageError(`cannot write the report: ${getErrorMessage(error)}`)
  }
}

async function runOnce({ suite, history, options, signal }: EvalContext, resume: boolean): Promise<Summary> {
  const { repeat = suite.settings.repeat, concurrency = suite.settings.concurrency, report, json } = options
  const plannedCount = suite.cases.length * suite.variants.length * repeat
  const progressBar = process.stderr.isTTY ? new ProgressBar(process.stderr, plannedCount) : undefined
  const onResult = progressBar?.recordResult.bind(progressBar)
  const run = await runSuite(suite, history, { repeat, concurrency, resume, signal, onResult }).finally(() =>
    progressBar?.clearLine(),
  )
  const { summary } = run
  await printLine(json ? JSON.stringify(summary) : formatRunSummary(summary))
  const [firstError] = json ? formatErrorLines(summary.failures) : []
  if (firstError) printNotice(`error in ${firstError.trim()}`)
  if (report) {
    writeFileSync(report, renderReport(run, suite, history.runs))
    printNotice(`the report is in ${report}`)
  }
  return summary
}

/** Runs never overlap: if one takes longer than `periodMs`, the next starts when it ends. */
async function runCanary(context: EvalContext, periodMs: number): Promise<void> {
  const { options, signal } = context
  const canary = await (await import('../eval/canary.js')).startCanaryServer(options.host, options.port)
  printNotice(`the canary's metrics are at ${canary.url}`)
  for (let resume = options.resume ?? false; !signal.aborted; resume = false) {
    const startedAt = performance.now()
    const summary = await runOnce(context, resume)
    if (summary.complete) canary.recordSummary(summary)
    if (!options.json) await printLine('')
    await sleepUnlessAborted(startedAt + periodMs - performance.now(), signal)
  }
  canary.close()
}

/** Without `--history` or `--resume`, falls back to memory if the file is not writable, as in a container. */
async function openHistory(suiteFile: string, { history: historyOption, resume }: EvalOptions): Promise<History> {
  if (resume && historyOption === false) throw new UsageError('--resume cannot be combined with --no-history.')
  const file = historyOption ?? `${suiteFile.replace(/\.(ya?ml|json)$/i, '')}.history.jsonl`
  const history = await History.open(file || undefined).catch((error: unknown) => {
    if (historyOption || resume) throw error
    printNotice(`${getErrorMessage(error)}. Runs will not be stored; use --history to select another file.`)
    return History.open(undefined)
  })
  if (history.unknownLineCount) printNotice(`ignoring runs in ${file} that a later release of emend wrote`)
  return history
}

export async function runEvalCommand(file: string, options: EvalOptions): Promise<never> {
  const { report, every, resume } = options
  // Redirect console output of scorer modules to stderr, so that stdout contains only the JSON.
  if (options.json) globalThis.console = new console.Console(process.stderr)
  const suite = await loadSuite(file)
  if (report) assertWritable(report)
  const history = await openHistory(file, options)
  if (suite.ignoredColumns.length)
    printNotice(`ignoring ${suite.ignoredColumns.map((name) => quoteValue(name)).join(', ')} in the cases`)

  const context = { suite, history, options, signal: abortOnSignals() }
  if (every) await runCanary(context, every)
  // Exit explicitly, because a scorer or check module may keep the event loop alive.
  process.exit(every || isSuccess(await runOnce(context, resume ?? false)) ? 0 : 1)
}
