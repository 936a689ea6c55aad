import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createTempDirectory, waitUntil } from '../support/gateway.js'
import { readYaml, resolveProjectPath } from './project.js'

/** Starts Prometheus with the committed configuration, 500 ms intervals, and each job's target taken from `urls`. */
export async function startPrometheus(t, urls) {
  const committedConfig = readYaml('docker/prometheus/prometheus.yml')
  const config = {
    global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
    rule_files: committedConfig.rule_files.map((file) => resolveProjectPath(`docker/prometheus/${file}`)),
    scrape_configs: committedConfig.scrape_configs.map((job) => ({
      ...job,
      static_configs: [{ targets: [new URL(urls[job.job_name]).host] }],
    })),
  }
  const directory = createTempDirectory(t, { 'prometheus.yml': config })
  const child = spawn('prometheus', [
    `--config.file=${join(directory, 'prometheus.yml')}`,
    `--storage.tsdb.path=${join(directory, 'data')}`,
    '--web.listen-address=127.0.0.1:0',
  ])
  const closed = once(child, 'close')
  t.teardown(() => child.kill('SIGKILL') && closed)
  let log = ''
  child.stderr.on('data', (chunk) => {
    log += chunk
  })
  await waitUntil(() => log.includes('Server is ready'), 'Prometheus to be ready')
  const [address] = /127\.0\.0\.1:[1-9]\d*/.exec(log.slice(log.indexOf('Listening on')))

  /** Runs an instant query and returns its series as { labels, value }. */
  return async (query) => {
    const body = new URLSearchParams({ query })
    const { data, error } = await (await fetch(`http://${address}/api/v1/query`, { method: 'POST', body })).json()
    if (error) throw new Error(`${error}: ${query}`)
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }))
  }
}
