// CPU per request when a Messages or Responses client calls a Chat upstream, beside a bare relay and other translators.
//   node bench/peers/translation.mjs [--gateways relay,emend] [--scale 2]
import { parseArgs } from 'node:util'
import { Pool } from 'undici'
import { getBodyText, postRequest } from '../support/load-generator.mjs'
import { renderResponse, startMockModel } from '../support/mock-model.mjs'
import { formatMarkdownTable, formatNumber, selectEntries } from '../support/report.mjs'
import { buildRequest, buildTicketTools, getApiPath, TICKET } from '../support/samples.mjs'
import { CLAUDE_CODE_ROUTER, GATEWAYS } from './gateways.mjs'
import { measureThroughput } from './measure.mjs'
import { reserveCore, startServer } from './server.mjs'
import { WORKLOADS } from './workloads.mjs'

const { findFreePort } = await import('../../test/support/ports.js')

/** `store: false` is what Codex sends. */
const API_FIELDS = { messages: {}, responses: { store: false } }
const REQUEST_OPTIONS = {
  agent: { steps: 28, tools: buildTicketTools(30) },
  stream: { tools: buildTicketTools(3), stream: true },
}

const { values } = parseArgs({ options: { gateways: { type: 'string' }, scale: { type: 'string', default: '1' } } })
const { relay, emend, litellm } = GATEWAYS
const gateways = selectEntries({ relay, emend, router: CLAUDE_CODE_ROUTER, litellm }, values.gateways, 'gateways')
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))
for (const [, { install }] of gateways) install?.()
const [core, model] = [reserveCore(), await startMockModel()]

async function measureCpuMs(gateway, api, request) {
  const port = await findFreePort()
  const setup = gateway.buildCommand({ port, origin: model.origin, isTranslated: true })
  const server = await startServer(setup, port, core)
  const pool = new Pool(`http://127.0.0.1:${port}`)
  const outgoing = { path: getApiPath(api), headers: setup.headers, body: Buffer.from(JSON.stringify(request)) }
  const callType = gateway === relay ? 'tool_calls' : { messages: 'tool_use', responses: 'function_call' }[api]
  async function timeRequest() {
    const text = getBodyText(await postRequest(pool, outgoing))
    if (!text.includes(`"${callType}"`)) throw new Error(`${gateway.title} delivered no call: ${text.slice(-500)}`)
  }
  const { cpuMs } = await measureThroughput(server, { timeRequest }, Number(values.scale))
  await pool.destroy()
  await server.stop()
  return cpuMs
}

const rows = [['CPU ms per request', ...gateways.map(([, { title }]) => title)]]
for (const [name, options] of Object.entries(REQUEST_OPTIONS))
  for (const [api, fields] of Object.entries(API_FIELDS)) {
    const { title, buildTurn } = WORKLOADS[name]
    const response = renderResponse('chat', buildTurn(TICKET), { stream: options.stream, deltaDelayMs: 1 })
    model.respond = () => response
    const request = buildRequest(api, { ...options, ...fields })
    const row = [`${title}, ${formatNumber(JSON.stringify(request).length / 1024)} KiB, ${api}`]
    for (const [, gateway] of gateways)
      row.push(gateway.apis?.includes(api) === false ? '' : formatNumber(await measureCpuMs(gateway, api, request)))
    console.error(row.join(' | '))
    rows.push(row)
  }
console.log(formatMarkdownTable(rows))
