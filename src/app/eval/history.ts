// Stores a suite's runs in an append-only JSON Lines file. docs/evaluation.md describes the format.
import { appendFileSync, createReadStream, statSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { asObject, parseJson } from '../../core/json/plain.js'
import { type CaseResult, countPasses, filterByVariant, isScored, type PassCounts } from './case-result.js'

const VERSION = 1
/** These limits bound memory use for any file size and canary uptime. */
const MAX_RUNS = 200
const MAX_RUNS_WITH_PASS_COUNTS = 10
const MAX_OPEN_RUNS = 4

export interface RunStart {
  run: string
  time: string
  suite: string
  /** Fingerprints. Comparing runs requires equal `scoring`; resuming also requires equal `sides`. */
  scoring: string
  sides: string
  /** The id of the run that this run resumes and replaces. */
  resumes?: string | undefined
}

export interface RunEnd {
  complete: boolean
  trials: number
  errors: number
  pass_rate: number
  mean_score: number | null
  baseline_pass_rate?: number | undefined
  /** Null when the suite sets no `min_pass_rate`. */
  target_met: boolean | null
  streak: number
  regression: boolean
}

export type PastRun = RunStart & RunEnd & { passCounts?: PassCounts | undefined }

type HistoryEntry = { run: string } & (
  | ({ type: 'start' } & RunStart)
  | ({ type: 'trial' } & CaseResult)
  | ({ type: 'end' } & RunEnd)
)

export class History {
  /** Complete runs, oldest first. Only the latest MAX_RUNS_WITH_PASS_COUNTS have `passCounts`. */
  readonly runs: PastRun[] = []
  /** The most recently started run, complete or not. */
  latestRun: { start: RunStart; results: CaseResult[] } | undefined
  /** The number of lines whose format version is not VERSION. */
  unknownLineCount = 0
  readonly #openRuns = new Map<string, NonNullable<History['latestRun']>>()

  /** If `file` is undefined, runs are stored in memory only. */
  private constructor(readonly file: string | undefined) {}

  static async open(file: string | undefined): Promise<History> {
    const history = new History(file)
    if (!file) return history
    try {
      appendFileSync(file, '')
      if (!statSync(file).size) return history
      let hasPartialLine = false
      const input = createReadStream(file, 'utf8').on('data', (text) => {
        hasPartialLine = text.at(-1) !== '\n'
      })
      for await (const line of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })) history.#parseLine(line)
      // Terminate a partial line from a killed run, so that it does not corrupt the next entry.
      if (hasPartialLine) appendFileSync(file, '\n')
    } catch (error) {
      throw new UsageError(`cannot open the history file ${file}: ${getErrorMessage(error)}`)
    }
    return history
  }

  /** Writes synchronously, so that the entry is not lost if the process is killed. */
  appendEntry(entry: HistoryEntry): void {
    if (this.file) appendFileSync(this.file, `${JSON.stringify({ v: VERSION, ...entry })}\n`)
    this.#applyEntry(entry)
  }

  #parseLine(line: string): void {
    const { v, ...entry } = asObject(parseJson(line))
    if (v === VERSION) this.#applyEntry(entry as unknown as HistoryEntry)
    else if (v !== undefined) this.unknownLineCount++
  }

  #applyEntry(entry: HistoryEntry): void {
    const openRun = this.#openRuns.get(entry.run)
    if (entry.type === 'start') {
      if (entry.resumes && this.runs.at(-1)?.run === entry.resumes) this.runs.pop()
      this.latestRun = { start: entry, results: [] }
      this.#openRuns.set(entry.run, this.latestRun)
      if (this.#openRuns.size > MAX_OPEN_RUNS) this.#openRuns.delete(this.#openRuns.keys().next().value as string)
    } else if (entry.type === 'trial') openRun?.results.push(entry)
    else if (entry.type === 'end' && openRun) {
      this.#openRuns.delete(entry.run)
      if (entry.complete) this.#addCompletedRun({ ...openRun.start, ...entry }, openRun.results)
    }
  }

  #addCompletedRun(run: PastRun, results: readonly CaseResult[]): void {
    const passCounts = countPasses(filterByVariant(results, 'target').filter(isScored))
    // A run with only errors gets no `passCounts`, so that an outage does not evict those of earlier runs.
    this.runs.push({ ...run, passCounts: passCounts.size ? passCounts : undefined })
    const expiredRun = this.runs.filter((pastRun) => pastRun.passCounts).at(-MAX_RUNS_WITH_PASS_COUNTS - 1)
    if (expiredRun) expiredRun.passCounts = undefined
    if (this.runs.length > MAX_RUNS) this.runs.shift()
  }
}
