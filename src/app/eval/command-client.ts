// Runs a command for each case, with the input on stdin and the response on stdout.

import { spawn } from 'node:child_process'
import { addAbortListener } from '../../core/abort.js'
import { getErrorMessage } from '../../core/errors.js'
import { encodeJsonLine } from '../../core/json/raw.js'
import type { EvalClient, EvalRequest, EvalResponse } from './client.js'
import { MAX_RESPONSE_BYTES } from './client.js'

const MAX_ERROR_OUTPUT_LENGTH = 64 * 1024
const MAX_ERROR_LINES = 8
const HAS_PROCESS_GROUPS = process.platform !== 'win32'

interface CommandOptions {
  /** A shell command line, or an argument array. It comes only from the suite file and never contains case text. */
  command: string | readonly string[]
  directory: string
  timeoutMs: number
}

function runCommand(
  { command, directory, timeoutMs }: CommandOptions,
  evalRequest: EvalRequest,
): Promise<EvalResponse> {
  const { chainId, signal, request } = evalRequest
  const [file = '', ...args] = [command].flat()
  const startedAt = performance.now()
  const child = spawn(file, args, {
    cwd: directory,
    env: { ...process.env, EMEND_CHAIN: chainId },
    shell: typeof command === 'string',
    detached: HAS_PROCESS_GROUPS,
  })

  return new Promise((resolve, reject) => {
    const output: Buffer[] = []
    let outputBytes = 0
    let stderr = ''
    const removeListeners = () => {
      clearTimeout(timer)
      unsubscribe()
    }
    const rejectWithError = (cause: string) => {
      removeListeners()
      const errorOutput = stderr.trim() || Buffer.concat(output).subarray(-MAX_ERROR_OUTPUT_LENGTH).toString().trim()
      const lastLines = errorOutput.split('\n').slice(-MAX_ERROR_LINES).join('\n')
      reject(new Error(`The command ${cause}${lastLines ? `: ${lastLines}` : '.'}`))
    }
    const killProcess = (cause: string) => {
      try {
        // Kill the process group, so that the command's child processes exit too.
        if (child.pid) process.kill(HAS_PROCESS_GROUPS ? -child.pid : child.pid, 'SIGKILL')
      } catch {
        // The process has already exited.
      }
      for (const stream of child.stdio) stream?.destroy()
      rejectWithError(cause)
    }
    const timer = setTimeout(() => killProcess(`exceeded timeout_ms (${timeoutMs})`), timeoutMs)
    const unsubscribe = addAbortListener(signal, () => killProcess('was interrupted'))

    child.on('error', (error) => rejectWithError(`could not start (${getErrorMessage(error)})`))
    child.stdout.on('data', (chunk: Buffer) => {
      outputBytes += chunk.length
      if (outputBytes > MAX_RESPONSE_BYTES) killProcess('wrote more than 64 MiB to stdout')
      else output.push(chunk)
    })
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-MAX_ERROR_OUTPUT_LENGTH)
    })
    child.on('close', (code, signal) => {
      if (code !== 0) return rejectWithError(signal ? `was terminated by ${signal}` : `exited with code ${code}`)
      removeListeners()
      const text = Buffer.concat(output).toString().trimEnd()
      resolve({ output: { text, calls: [], finish: 'stop' }, latencyMs: performance.now() - startedAt })
    })
    // Ignore EPIPE: the command may exit without reading stdin.
    child.stdin.on('error', () => {}).end(`${evalRequest.testCase.input ?? encodeJsonLine(request.body)}\n`)
  })
}

export const createCommandClient =
  (options: CommandOptions): EvalClient =>
  (evalRequest) =>
    runCommand(options, evalRequest)
