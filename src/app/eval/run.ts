// Runs every case on every variant with bounded concurrency, and appends each result to the history.
import { randomBytes } from 'node:crypto'
import { UsageError } from '../../core/errors.js'
import { type CaseResult, getResultKey, isScored } from './case-result.js'
import { buildCaseRequest } from './cases.js'
import type { History } from './history.js'
import { runCase } from './run-case.js'
import type { Suite } from './suite.js'
import { type Summary, summarizeRun } from './summary.js'

export interface RunOptions {
  repeat: number
  concurrency: number
  /** Reuse the scored results of the latest run. */
  resume: boolean
  signal: AbortSignal
  onResult?(result: CaseResult): void
}

export interface Run {
  summary: Summary
  /** In the order of the case file. */
  results: CaseResult[]
}

/** Orders tasks by repeat, case, then variant, so that an interruption or a slow period affects variants equally. */
function* planTasks({ cases, variants }: Suite, repeatCount: number) {
  let resultIndex = 0
  for (let repeat = 1; repeat <= repeatCount; repeat++)
    for (const [index, testCase] of cases.entries())
      for (const variant of variants) yield { testCase, index, variant, repeat, resultIndex: resultIndex++ }
}

function getResumableResults({ latestRun }: History, { fingerprints }: Suite): Map<string, CaseResult> {
  if (latestRun && (latestRun.start.scoring !== fingerprints.scoring || latestRun.start.sides !== fingerprints.sides))
    throw new UsageError('The latest run cannot be resumed: its target, baseline or scorer differs from the suite.')
  return new Map(latestRun?.results.filter(isScored).map((result) => [getResultKey(result), result]))
}

export async function runSuite(suite: Suite, history: History, options: RunOptions): Promise<Run> {
  const { repeat: repeatCount, concurrency, resume, signal, onResult } = options
  const resumedResults = resume ? getResumableResults(history, suite) : undefined
  const run = randomBytes(5).toString('hex')
  const time = new Date().toISOString()
  const resumes = resume ? history.latestRun?.start.run : undefined
  history.appendEntry({ type: 'start', run, time, suite: suite.name, ...suite.fingerprints, resumes })

  const plannedCount = suite.cases.length * suite.variants.length * repeatCount
  const results: CaseResult[] = []
  const recordResult = (result: CaseResult, resultIndex: number) => {
    history.appendEntry({ type: 'trial', ...result, run })
    results[resultIndex] = result
    onResult?.(result)
  }
  // Store all resumed results first, so that a second interruption loses none of them.
  for (const { testCase, variant, repeat, resultIndex } of resumedResults ? planTasks(suite, repeatCount) : []) {
    const result = resumedResults?.get(getResultKey({ side: variant.name, key: testCase.key, repeat }))
    if (result) recordResult({ ...result, id: testCase.id }, resultIndex)
  }

  const queue = planTasks(suite, repeatCount)
  const runWorker = async () => {
    for (let next = queue.next(); !next.done && !signal.aborted; next = queue.next()) {
      const { testCase, index, variant, repeat, resultIndex } = next.value
      if (results[resultIndex]) continue
      const chain = `eval-${run}-${index + 1}-${repeat}${variant.name === 'baseline' ? '-baseline' : ''}`
      const evalRequest = {
        testCase,
        request: buildCaseRequest(testCase, variant.template),
        chainId: chain,
        signal,
      }
      const outcome = await runCase(evalRequest, testCase.grade, variant, suite)
      // A trial that the signal aborted is unfinished, and is not recorded as an error.
      if (!signal.aborted)
        recordResult({ side: variant.name, id: testCase.id, key: testCase.key, repeat, chain, ...outcome }, resultIndex)
    }
  }
  await Promise.all(Array.from({ length: concurrency }, runWorker))

  const finishedResults = results.filter(Boolean)
  const pastRuns = history.runs.filter(({ scoring }) => scoring === suite.fingerprints.scoring)
  const metadata = { run, time, repeat: repeatCount, complete: finishedResults.length === plannedCount }
  const summary = summarizeRun(suite, finishedResults, pastRuns, metadata)
  const { complete, errors, pass_rate, mean_score, target_met, streak, regression, baseline } = summary
  const statistics = { trials: summary.trials, errors, pass_rate, mean_score, baseline_pass_rate: baseline?.pass_rate }
  history.appendEntry({ type: 'end', run, complete, ...statistics, target_met, streak, regression })
  return { summary, results: finishedResults }
}
