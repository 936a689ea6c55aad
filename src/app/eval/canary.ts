// Prometheus gauges for `--every`. An outage sets `up` to 0 and removes `score`; drift lowers `score` only.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { Gauge, Registry } from 'prom-client'
import { formatUrlHost } from '../../adapters/http/hosts.js'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import type { Summary } from './summary.js'

const computeErrorRatio = ({ failures, trials }: Summary, source: 'target' | 'scorer') =>
  failures.filter(({ side, error_in }) => side === 'target' && error_in === source).length / trials

/** A gauge whose value is null is omitted, because 0 would be read as a bad result. */
const GAUGES: Record<string, [help: string, getValue: (summary: Summary) => number | null]> = {
  up: ['1 when more than half of the cases got a score.', (summary) => Number(summary.errors < summary.trials / 2)],
  score: ['The mean score, 0 to 10, of the cases that were answered.', (summary) => summary.mean_score],
  pass_rate: ['The fraction of cases that passed. Errors count as failures.', (summary) => summary.pass_rate],
  target_error_ratio: [
    'The fraction of cases that the target did not answer.',
    (summary) => computeErrorRatio(summary, 'target'),
  ],
  scorer_error_ratio: [
    'The fraction of answers that could not be scored.',
    (summary) => computeErrorRatio(summary, 'scorer'),
  ],
  regression: ['1 when the pass rate dropped significantly.', (summary) => Number(summary.regression)],
  last_run_timestamp_seconds: ['The end time of the latest run.', () => Date.now() / 1000],
}

export interface CanaryServer {
  url: string
  recordSummary(summary: Summary): void
  close(): void
}

export async function startCanaryServer(host: string, port: number): Promise<CanaryServer> {
  const registry = new Registry()
  const gauges = Object.entries(GAUGES).map(([name, [help, getValue]]) => {
    const gauge = new Gauge({ name: `emend_canary_${name}`, help, labelNames: ['suite'], registers: [registry] })
    return { gauge, getValue }
  })
  const server = createServer(async ({ url = '' }, response) => {
    if (url.split('?')[0] !== '/metrics') response.writeHead(404).end('The metrics are at /metrics.\n')
    else response.writeHead(200, { 'content-type': registry.contentType }).end(await registry.metrics())
  })
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new UsageError(
      `cannot serve metrics on ${host}:${port}: ${getErrorMessage(error)}. Choose another address with --host or --port.`,
    )
  })

  return {
    url: `http://${formatUrlHost(host)}:${(server.address() as AddressInfo).port}/metrics`,
    recordSummary(summary) {
      for (const { gauge, getValue } of gauges) {
        const value = getValue(summary)
        if (value === null) gauge.reset()
        else gauge.set({ suite: summary.suite }, value)
      }
    },
    close: () => server.close().closeAllConnections(),
  }
}
