// Formats the JSON log as readable lines, for a terminal.
import { styleText } from 'node:util'

const OUTCOME_COLORS: Record<string, Parameters<typeof styleText>[0]> = {
  passed: 'green',
  fixed: 'cyan',
  reasked: 'yellow',
  escalated: 'magenta',
  failed: 'red',
  error: 'red',
}
const WARN_LEVEL = 40

/** A model name comes from the client, and must not move the cursor or reorder the line. */
const escapeControls = (text: string) =>
  text.replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`)

const formatDuration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`)

const formatList = (label: string, items: unknown) =>
  Array.isArray(items) && items.length > 0 && `${label} ${items.join(', ')}`

function formatRequest(line: Record<string, unknown>): string {
  const { outcome, model, route, api, attempts, ms, status, error, remedy, key } = line
  const details = [
    line.answered_by || model || api,
    formatDuration(Number(ms)),
    Number(attempts) > 1 && `${attempts} attempts`,
    formatList('found:', line.violations),
    formatList('fixed:', line.fixes),
    route && route !== 'default' && `route ${route}`,
    key && `key ${key}`,
    error && `${status} ${error}`,
    remedy,
  ]
  const label = styleText(OUTCOME_COLORS[String(outcome)] ?? 'dim', String(outcome).padEnd(9))
  return `${label} ${escapeControls(details.filter(Boolean).join('  '))}`
}

export function formatTerminalLine(json: string): string {
  const { level, time, msg, ...fields } = JSON.parse(json) as Record<string, unknown>
  const clock = styleText('dim', new Date(Number(time)).toTimeString().slice(0, 8))
  if (msg === 'request') return `${clock} ${formatRequest(fields)}\n`
  const isWarning = Number(level) >= WARN_LEVEL
  const details = isWarning && Object.keys(fields).length ? ` ${JSON.stringify(fields)}` : ''
  const text = `${msg}${details}`.split('\n').map(escapeControls).join('\n')
  return `${clock} ${isWarning ? styleText('red', text) : text}\n`
}
