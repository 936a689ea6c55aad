// Every AbortSignal in emend is aborted with a GatewayError as its reason.
import { setMaxListeners } from 'node:events'
import { GatewayError } from './errors.js'

export const getAbortReason = (signal: AbortSignal): GatewayError | undefined => signal.reason

/** Returns a function that removes `listener`. It is not called if `signal` is already aborted. */
export function addAbortListener(signal: AbortSignal, listener: (reason: GatewayError) => void): () => void {
  const handleAbort = () => listener(signal.reason)
  signal.addEventListener('abort', handleAbort)
  return () => signal.removeEventListener('abort', handleAbort)
}

/** Runs `callback` with a signal that aborts with `parent`, or after `timeoutMs`. */
export async function runWithTimeout<T>(
  timeoutMs: number,
  parent: AbortSignal | undefined,
  callback: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController()
  // Checks and samples run in parallel, so Node's warning at 10 listeners would be a false alarm.
  setMaxListeners(0, controller.signal, parent ?? controller.signal)
  if (parent?.aborted) controller.abort(parent.reason)
  const removeListener = parent && addAbortListener(parent, (reason) => controller.abort(reason))
  const timer = setTimeout(
    () => controller.abort(new GatewayError('upstream_timeout', `No answer came within ${timeoutMs} ms.`)),
    timeoutMs,
  )
  try {
    return await callback(controller.signal)
  } finally {
    clearTimeout(timer)
    removeListener?.()
  }
}
