// Closed-loop and open-loop load generation.
import { setTimeout as sleep } from 'node:timers/promises'
import { buildArray } from './samples.mjs'

/** Resolves to the complete response. `onChunk` receives each chunk as it arrives. */
export function postRequest(pool, { path, headers, body }, onChunk) {
  return new Promise((resolve, reject) => {
    const response = { chunks: [] }
    pool.dispatch(
      { method: 'POST', path, headers: { 'content-type': 'application/json', ...headers }, body },
      {
        onRequestStart() {},
        onResponseStart: (_controller, status, headers) => Object.assign(response, { status, headers }),
        onResponseData(_controller, chunk) {
          response.chunks.push(chunk)
          onChunk?.(chunk)
        },
        onResponseEnd: () => resolve(response),
        onResponseError: (_controller, error) => reject(error),
      },
    )
  })
}

export const getBodyText = ({ chunks }) => Buffer.concat(chunks).toString()

/** Keeps `clientCount` requests in flight for `seconds`. Resolves to the number of completed requests. */
export async function runClosedLoop(sendRequest, clientCount, seconds) {
  const deadline = performance.now() + 1000 * seconds
  let count = 0
  const runClient = async () => {
    for (; performance.now() < deadline; count++) await sendRequest()
  }
  await Promise.all(buildArray(clientCount, runClient))
  return count
}

/** Requests do not wait for earlier ones, so a stall affects every sample that it delays. */
export async function runOpenLoop(sendRequest, requestsPerSecond, seconds) {
  const startTime = performance.now()
  const results = []
  for (let index = 0; index < requestsPerSecond * seconds; index++) {
    await sleep(Math.max(0, startTime + (1000 * index) / requestsPerSecond - performance.now()))
    results.push(sendRequest())
  }
  return Promise.all(results)
}
