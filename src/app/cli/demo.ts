import { randomBytes } from 'node:crypto'
import { isLoopback } from '../../adapters/http/hosts.js'
import { createLogger } from '../../adapters/telemetry/log.js'
import { type ConfigOverrides, compileConfig } from '../config/config.js'
import { FLAGS_SOURCE } from '../config/document.js'
import { Gateway } from '../gateway/gateway.js'
import { listen } from '../server/server.js'
import { startScriptedModel } from './demo/model.js'
import { buildMacbethRequest } from './demo/requests.js'
import { applyStyle, runScenarios } from './demo/scenarios.js'
import { buildDemoSettings } from './demo/settings.js'
import { startBackgroundTraffic } from './demo/traffic.js'
import { assertSupportedRuntime } from './runtime-check.js'
import { exitOnSignal } from './serve.js'

export async function runDemoCommand({ host, port, traffic }: ConfigOverrides & { traffic?: boolean }): Promise<void> {
  assertSupportedRuntime()
  const configuredKey = process.env.EMEND_ADMIN_KEY
  const generatedKey = configuredKey || !host || isLoopback(host) ? undefined : randomBytes(18).toString('base64url')
  const settings = buildDemoSettings(await startScriptedModel(), configuredKey ?? generatedKey)
  const gateway = new Gateway(await compileConfig(settings, FLAGS_SOURCE, { host, port }), createLogger('error'))
  const server = await listen(gateway)
  exitOnSignal(server)

  const { url } = server
  const chainId = await runScenarios(gateway, url)
  const { route, body } = buildMacbethRequest('Ross enters.')
  console.log(`
${applyStyle('bold', `Still serving at ${url}/v1`)} (Ctrl-C stops it). Try it:

  curl -i ${url}/routes/${route}/v1/chat/completions -H 'content-type: application/json' -d '${JSON.stringify(body)}'

Every repair:                        ${url}/inspect${generatedKey ? `  (admin key: ${generatedKey})` : ''}
A three-step chain with a failure:   ${url}/inspect#/chains/${chainId}
In front of your own model:          npm start -- --upstream http://localhost:11434/v1
`)
  // With `--traffic`, request log lines would scroll the instructions off the screen.
  if (traffic) startBackgroundTraffic(url)
  else gateway.log.level = 'info'
}
