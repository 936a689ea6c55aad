import { randomInt } from 'node:crypto'
import {
  buildBookingRequest,
  buildMacbethRequest,
  buildQuestionRequest,
  buildWeatherRequest,
  type DemoRequest,
} from './requests.js'

const REQUEST_INTERVAL_MS = 1000

/** Most of these requests succeed, as in production traffic. */
const REQUESTS = [
  ...['Paris', 'Tokyo', 'Accra', 'Quito', 'Perth', 'Delhi', 'Oslo', 'Lima', 'Cairo', 'Hanoi'].map(buildWeatherRequest),
  ...['1 seat in standard', '2 seats in standard', '3 seats in standard', '2 seats in first'].map(buildBookingRequest),
  ...['Norway', 'Peru', 'Australia'].map((country) => buildQuestionRequest(`What is the capital of ${country}?`)),
  buildQuestionRequest('Who wrote Macbeth?'),
  buildMacbethRequest('Ross enters.'),
  buildBookingRequest('0 seats in standard'),
]

export async function sendRequest(
  url: string,
  { route, body }: DemoRequest,
  headers: Record<string, string> = {},
): Promise<void> {
  const response = await fetch(`${url}/routes/${route}/v1/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  })
  await response.arrayBuffer()
}

/** Cycles through REQUESTS until the process exits, to provide data for dashboards. */
export function startBackgroundTraffic(url: string): void {
  let requestCount = 0
  setInterval(() => {
    // The stride 7 is coprime with REQUESTS.length, so every request is sent.
    const request = REQUESTS[(requestCount++ * 7) % REQUESTS.length] as DemoRequest
    // Ignore connection errors, which occur during shutdown.
    sendRequest(url, request, { authorization: `Bearer demo-agent-${randomInt(3)}` }).catch(() => undefined)
  }, REQUEST_INTERVAL_MS).unref()
}
