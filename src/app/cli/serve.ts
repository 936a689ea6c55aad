import { createLogger } from '../../adapters/telemetry/log.js'
import { getErrorMessage } from '../../core/errors.js'
import { type ConfigOverrides, loadConfig } from '../config/config.js'
import { Gateway } from '../gateway/gateway.js'
import { listen, type Server } from '../server/server.js'
import { assertSupportedRuntime } from './runtime-check.js'
import { logStartup } from './startup-messages.js'

/** The first signal drains; a second does not wait. */
export function exitOnSignal(server: Server): void {
  let isClosing = false
  const handleSignal = async () => {
    if (isClosing) process.exit(1)
    isClosing = true
    await server.close()
    process.exit(0)
  }
  process.on('SIGTERM', handleSignal).on('SIGINT', handleSignal)
}

async function reloadConfig(gateway: Gateway, overrides: ConfigOverrides): Promise<void> {
  const { log, metrics } = gateway
  try {
    // A reload keeps the listening socket, so the new file is validated against the address in use.
    const { host, port } = gateway.config.server
    gateway.setConfig(await loadConfig({ ...overrides, host, port }))
    log.level = gateway.config.server.log_level
    metrics.reloads.inc({ result: 'ok' })
    log.info('configuration reloaded')
  } catch (error) {
    metrics.reloads.inc({ result: 'error' })
    log.error(`configuration not reloaded; the old one stays: ${getErrorMessage(error)}`)
  }
}

const isTracingConfigured = (env: NodeJS.ProcessEnv) =>
  Boolean(env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) &&
  env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true' &&
  env.OTEL_TRACES_EXPORTER !== 'none'

export async function runServeCommand(overrides: ConfigOverrides): Promise<void> {
  assertSupportedRuntime()
  const config = await loadConfig(overrides)
  const gateway = new Gateway(config, createLogger(config.server.log_level))
  const tracing = isTracingConfigured(process.env)
    ? await (await import('../../adapters/telemetry/traces.js')).startTracing(gateway.log)
    : undefined
  if (tracing) gateway.observers.push(tracing.recordRequest)
  let pendingReload = Promise.resolve()
  process.on('SIGHUP', () => {
    pendingReload = pendingReload.then(() => reloadConfig(gateway, overrides))
  })
  const server = await listen(gateway)
  exitOnSignal({ ...server, close: () => server.close().then(() => tracing?.close()) })
  await logStartup(gateway, server.url)
}
