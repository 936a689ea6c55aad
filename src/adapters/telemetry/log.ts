import { type Logger, pino } from 'pino'
import { truncateText } from '../../core/json/quote.js'
import { getViolations } from '../../core/repair/candidates.js'
import { getFixes } from '../../core/repair/final-response.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import { createStdoutSink } from './log-sink.js'
import { formatTerminalLine } from './terminal-log.js'

/** These messages are emend's own, quote no prompt or response, and name a remedy. */
const LOGGED_ERROR_CODES = new Set(['upstream_unreachable', 'upstream_path'])

/** Writes readable lines to a terminal, and JSON lines to anything else. */
export function createLogger(level: string): Logger {
  const sink = createStdoutSink()
  const terminalSink = { ...sink, write: (line: string) => sink.write(formatTerminalLine(line)) }
  return pino({ level, base: null }, process.stdout.isTTY ? terminalSink : sink)
}

/** Logs one line per request, with violation kinds and counts but no keys, prompt text or response text. */
export function logRequest(log: Logger, record: RequestRecord): void {
  const { id, route, api, request, outcome, status, attempts, error, durationMs, chain, finalResponse } = record
  const isPassed = outcome === 'passed'
  const line = {
    id,
    route: route?.name,
    api,
    upstream_api: attempts.findLast(({ upstreamApi }) => upstreamApi !== api)?.upstreamApi,
    model: request && truncateText(request.model, 100),
    stream: request?.isStream,
    outcome,
    status,
    attempts: attempts.length,
    ms: Math.round(durationMs),
    chain,
    key: record.keyName,
    answered_by: outcome === 'escalated' && finalResponse ? truncateText(finalResponse.source.model, 100) : undefined,
    fixes: isPassed || !finalResponse ? undefined : getFixes(finalResponse),
    violations: isPassed ? undefined : [...new Set(getViolations(...attempts).map(({ kind }) => kind))],
    constraint_status: attempts.find((attempt) => attempt.isConstrained && attempt.error?.code === 'upstream_error')
      ?.error?.status,
    error: error?.code,
    remedy: error && LOGGED_ERROR_CODES.has(error.code) ? error.message : undefined,
    upstream: error && attempts.at(-1)?.target.upstream.name,
  }
  log[outcome === 'failed' || outcome === 'error' ? 'warn' : 'info'](line, 'request')
}

/** Omits `error.message`, which may quote a response. */
export function logInternalError(log: Logger, error: unknown): void {
  const { name, stack = '' } = error instanceof Error ? error : new Error()
  log.error({ error: name, stack: stack.split('\n').filter((line) => /^\s+at /.test(line)) }, 'internal error')
}
