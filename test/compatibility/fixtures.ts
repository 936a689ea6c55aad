import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

export const getFixturePath = (name) => fileURLToPath(new URL(`./fixtures/${name}`, import.meta.url))
export const readFixture = (name) => JSON.parse(readFileSync(getFixturePath(name), 'utf8'))

/** Every key in `value` as a sorted list of paths, with `[]` for any array index. */
export function listKeyPaths(value, prefix = '') {
  if (typeof value !== 'object' || value === null) return []
  const paths = Array.isArray(value)
    ? value.flatMap((item) => listKeyPaths(item, `${prefix}[]`))
    : Object.entries(value).flatMap(([key, item]) => [`${prefix}.${key}`, ...listKeyPaths(item, `${prefix}.${key}`)])
  return [...new Set(paths)].sort()
}

/** Each name of the released version, such as "metric{label}", that `actual` lacks. Added names are allowed. */
export const findMissingNames = (actual, expected) => expected.filter((name) => !actual.includes(name))

/** The "name type" and "name{label}" entries of a Prometheus text exposition, for emend's own metrics. */
export function listMetricNames(exposition) {
  const types = [...exposition.matchAll(/^# TYPE (emend_.*)/gm)].map(([, declaration]) => declaration)
  const labels = [...exposition.matchAll(/^(emend_\w+)\{(.*)\}/gm)].flatMap(([, name, pairs]) =>
    [...pairs.matchAll(/(\w+)="/g)].map(([, label]) => `${name}{${label}}`),
  )
  return [...new Set([...types, ...labels])].sort()
}
