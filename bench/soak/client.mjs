import { buildRequest } from './scenarios.mjs'

/** Far above the sum of the upstream timeouts in any scenario. */
const RESPONSE_TIMEOUT_MS = 60_000

/** Sends the request of `scenario` through an undici dispatcher. `scenario.cancel()` aborts it. */
export function sendScenario(dispatcher, scenario) {
  return new Promise((resolve) => {
    const chunks = []
    const response = { status: 0, headers: {} }
    let controller
    let isSettled = false
    const settle = (interruption) => {
      if (isSettled) return
      isSettled = true
      clearTimeout(timer)
      resolve({ ...response, ...interruption, body: Buffer.concat(chunks).toString() })
      if (interruption) controller?.abort(new Error('The client cancelled the request.'))
    }
    const timer = setTimeout(settle, RESPONSE_TIMEOUT_MS, { isTimedOut: true })
    scenario.cancel = () => settle({ isCancelled: true })
    dispatcher.dispatch(buildRequest(scenario), {
      onRequestStart(requestController) {
        controller = requestController
      },
      onResponseStart: (_controller, status, headers) => Object.assign(response, { status, headers }),
      onResponseData: (_controller, chunk) => chunks.push(chunk),
      onResponseEnd: () => settle(),
      onResponseError: () => settle({ isConnectionBroken: true }),
    })
  })
}
