// A check written in JavaScript. It runs in a worker thread, so it receives copies, a reload imports it again, and
// neither an infinite loop nor a crash affects the gateway.
import { pathToFileURL } from 'node:url'
import { MessageChannel, Worker } from 'node:worker_threads'
import { addAbortListener } from '../../core/abort.js'
import { parseStrictJson } from '../../core/contract/json.js'
import { getErrorMessage } from '../../core/errors.js'
import type { CheckContext, CheckResult } from '../../core/repair/state.js'
import { parseContent, parseMessages, parseToolCalls } from './check-input.js'
import type { WorkerRequest, WorkerResponse, WorkerSetup } from './module-worker.js'

const LOAD_TIMEOUT_MS = 30_000

interface PendingCall {
  context: CheckContext
  resolveResult(result: CheckResult): void
}

class ModuleWorker {
  readonly loaded: Promise<void>
  /** It accepts no new calls, and terminates when the pending ones have ended. */
  isDraining = false
  readonly #worker: Worker
  readonly #messagesChannel = new MessageChannel()
  readonly #readyFlag = new Int32Array(new SharedArrayBuffer(4))
  readonly #pendingCalls = new Map<number, PendingCall>()
  #lastId = 0
  #isLoaded = false

  constructor(url: string) {
    const workerData: WorkerSetup = { url, messagesPort: this.#messagesChannel.port2, readyFlag: this.#readyFlag }
    const options = { workerData, transferList: [workerData.messagesPort], execArgv: [] }
    const worker = new Worker(new URL('./module-worker.js', import.meta.url), options)
    this.#worker = worker
    this.loaded = new Promise((resolve, reject) => {
      const handleFailure = (error: unknown) => {
        reject(error)
        this.isDraining = true
        for (const { resolveResult } of this.#pendingCalls.values())
          resolveResult({ result: 'error', errorMessage: `Its module stopped: ${getErrorMessage(error)}` })
      }
      const timer = setTimeout(
        () => handleFailure(new Error(`it did not load within ${LOAD_TIMEOUT_MS} ms`)),
        LOAD_TIMEOUT_MS,
      )
      worker.on('error', handleFailure).on('exit', (code) => handleFailure(new Error(`it exited with code ${code}`)))
      worker.once('exit', () => clearTimeout(timer))
      worker.on('message', (response: WorkerResponse) => {
        if (response.kind !== 'loaded') return this.#handleResponse(response)
        this.#isLoaded = true
        clearTimeout(timer)
        resolve()
      })
      worker.unref()
    })
    this.loaded.catch(() => this.terminateWhenIdle())
  }

  async evaluateChoice(context: CheckContext, signal: AbortSignal): Promise<CheckResult> {
    const id = ++this.#lastId
    const { text } = context.choice
    const request: WorkerRequest = {
      id,
      text,
      json: parseContent(context, parseStrictJson),
      tool_calls: parseToolCalls(context, parseStrictJson),
    }
    try {
      return await new Promise<CheckResult>((resolveResult) => {
        this.#pendingCalls.set(id, { context, resolveResult })
        addAbortListener(signal, ({ message }) => {
          // A module that timed out may be in an infinite loop.
          this.isDraining ||= this.#isLoaded
          resolveResult({ result: 'error', errorMessage: message })
        })
        this.#worker.postMessage(request)
      })
    } finally {
      this.#pendingCalls.delete(id)
      if (this.isDraining) this.terminateWhenIdle()
    }
  }

  terminateWhenIdle(): void {
    this.isDraining = true
    if (!this.#pendingCalls.size) void this.#worker.terminate()
  }

  #handleResponse(response: Exclude<WorkerResponse, { kind: 'loaded' }>): void {
    const pendingCall = this.#pendingCalls.get(response.id)
    if (response.kind === 'result') pendingCall?.resolveResult(response.result)
    else this.#sendMessages(pendingCall)
  }

  #sendMessages(pendingCall: PendingCall | undefined): void {
    const { port1 } = this.#messagesChannel
    try {
      port1.postMessage(pendingCall ? parseMessages(pendingCall.context, parseStrictJson) : [])
    } catch (error) {
      pendingCall?.resolveResult({
        result: 'error',
        errorMessage: `The conversation cannot be read: ${getErrorMessage(error)}`,
      })
    }
    Atomics.store(this.#readyFlag, 0, 1)
    Atomics.notify(this.#readyFlag, 0)
  }
}

/** Requests keep the configuration that they started with, so a worker ends only when its module is unreachable. */
const finalizationRegistry = new FinalizationRegistry<{ thread: ModuleWorker }>(({ thread }) =>
  thread.terminateWhenIdle(),
)

export class ModuleCheck {
  readonly #url: string
  readonly #current: { thread: ModuleWorker }

  private constructor(file: string) {
    this.#url = pathToFileURL(file).href
    this.#current = { thread: new ModuleWorker(this.#url) }
    finalizationRegistry.register(this, this.#current)
  }

  /** Rejects when the file is not a check module. */
  static async load(file: string): Promise<ModuleCheck> {
    const module = new ModuleCheck(file)
    await module.#current.thread.loaded
    return module
  }

  evaluateChoice(context: CheckContext, signal: AbortSignal): Promise<CheckResult> {
    if (this.#current.thread.isDraining) this.#current.thread = new ModuleWorker(this.#url)
    return this.#current.thread.evaluateChoice(context, signal)
  }
}
