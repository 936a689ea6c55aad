import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'

export const resolveProjectPath = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url))
export const readProjectFile = (file) => readFileSync(resolveProjectPath(file), 'utf8')
export const readYaml = (file) => parse(readProjectFile(file), { merge: true })

export const committedDashboard = JSON.parse(readProjectFile('docker/grafana/dashboards/emend.json'))
export const panels = committedDashboard.panels.filter(({ type }) => type !== 'row')
export const findPanel = (name) => panels.find(({ title }) => title === name)

/** A query as Grafana would send it. */
export function interpolateQuery(expr, filters?) {
  const values = { route: '.*', model: '.*', __range: '900s', __rate_interval: '1m', ...filters }
  return expr.replace(/\$(\w+)/g, (placeholder, name) => values[name] ?? placeholder)
}
