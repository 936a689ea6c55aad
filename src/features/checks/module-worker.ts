// The thread that runs one check module. See module.ts.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads'
import { getErrorMessage } from '../../core/errors.js'
import { asObject } from '../../core/json/plain.js'
import type { CheckResult } from '../../core/repair/state.js'
import { type CheckedMessage, type CheckInput, type CheckModule, parseCheckAnswer } from './check.js'

export interface WorkerSetup {
  url: string
  /** A conversation arrives here on request, and `readyFlag` is then set. */
  messagesPort: MessagePort
  readyFlag: Int32Array
}

export interface WorkerRequest extends Omit<CheckInput, 'messages'> {
  id: number
}

export type WorkerResponse =
  { kind: 'loaded' } | { kind: 'needsMessages'; id: number } | { kind: 'result'; id: number; result: CheckResult }

const { url, messagesPort, readyFlag } = workerData as WorkerSetup
const postResponse = (response: WorkerResponse) => parentPort?.postMessage(response)

/** Blocks, so that `messages` can be a plain property and still cost nothing until it is read. */
function fetchMessages(id: number): CheckedMessage[] {
  Atomics.store(readyFlag, 0, 0)
  postResponse({ kind: 'needsMessages', id })
  Atomics.wait(readyFlag, 0, 0)
  return receiveMessageOnPort(messagesPort)?.message
}

async function runCheck(check: CheckModule, { id, ...choiceFields }: WorkerRequest): Promise<CheckResult> {
  let messages: CheckedMessage[] | undefined
  const input = {
    ...choiceFields,
    get messages() {
      messages ??= fetchMessages(id)
      return messages
    },
  }
  try {
    return parseCheckAnswer(asObject(await check(input)))
  } catch (error) {
    return { result: 'error', errorMessage: `Its module threw: ${getErrorMessage(error)}` }
  }
}

const { default: check } = await import(url)
if (typeof check !== 'function') throw new Error('its default export must be a function')
parentPort?.on('message', async (request: WorkerRequest) =>
  postResponse({ kind: 'result', id: request.id, result: await runCheck(check, request) }),
)
postResponse({ kind: 'loaded' })
