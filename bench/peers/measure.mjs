// Measures one workload on every gateway.
import { Pool } from 'undici'
import { getBodyText, postRequest, runClosedLoop, runOpenLoop } from '../support/load-generator.mjs'
import { renderResponse } from '../support/mock-model.mjs'
import { computeQuantile } from '../support/report.mjs'
import { getApiPath, invalidateTicket, TICKET } from '../support/samples.mjs'
import { startServer } from './server.mjs'
import '../../test/register.mjs'

const { findFreePort } = await import('../../test/support/ports.js')

export const CLIENT_COUNT = 32
const SECONDS = { warmup: 6, throughput: 4, latency: 18 }
/** Latency is measured at this fraction of the slowest gateway's throughput, to avoid queueing. */
const RATE_FRACTION = 0.4
/** Below this CPU utilization, the clients or the model are the bottleneck. */
const MIN_SATURATED_UTILIZATION = 0.9

function createClient(origin, headers, { request, firstToken }) {
  const pool = new Pool(origin)
  const outgoing = { path: getApiPath('chat'), headers, body: Buffer.from(JSON.stringify(request)) }
  const sendRequest = (onChunk) => postRequest(pool, outgoing, onChunk)
  const timeRequest = async () => {
    const startTime = performance.now()
    let firstTokenTime
    const response = await sendRequest((chunk) => {
      if (firstToken && !firstTokenTime && chunk.includes(firstToken)) firstTokenTime = performance.now()
    })
    if (!isDelivered(response))
      throw new Error(`A valid response was not delivered: ${response.status} ${getBodyText(response).slice(-500)}`)
    return (firstToken ? firstTokenTime : performance.now()) - startTime
  }
  return { sendRequest, timeRequest, close: () => pool.destroy() }
}

const isDelivered = (response) =>
  response.status === 200 && /"finish_reason": ?"(stop|tool_calls)"/.test(getBodyText(response))

function renderWorkloadResponse({ buildTurn, request }, ticket) {
  return renderResponse('chat', buildTurn(ticket), { stream: request.stream, deltaDelayMs: 1 })
}

/** Reports what a gateway does when every model response violates the schema. */
async function probeInvalidResponse(client, model, workload) {
  const invalidResponse = renderWorkloadResponse(workload, invalidateTicket(TICKET))
  const bodies = []
  model.respond = (body) => {
    bodies.push(body)
    return invalidResponse
  }
  const response = await client.sendRequest()
  if (isDelivered(response)) return { isBlocked: false, invalidResponseResult: 'delivered' }
  const hasFeedback = bodies.some((body) => body.includes(invalidateTicket(TICKET).priority))
  const retries = bodies.length > 1 ? `${hasFeedback ? 're-asked' : 'resent'} ${bodies.length - 1}×, ` : ''
  return {
    isBlocked: true,
    invalidResponseResult: `${retries}${response.status === 200 ? 'error event' : `HTTP ${response.status}`}`,
  }
}

export async function measureThroughput(server, client, scale) {
  await runClosedLoop(client.timeRequest, CLIENT_COUNT, SECONDS.warmup * scale)
  const [cpuBefore, startTime] = [server.readCpuSeconds(), performance.now()]
  const count = await runClosedLoop(client.timeRequest, CLIENT_COUNT, SECONDS.throughput * scale)
  const [cpu, seconds] = [server.readCpuSeconds() - cpuBefore, (performance.now() - startTime) / 1000]
  return {
    cpuMs: (1000 * cpu) / count,
    requestsPerSecond: count / seconds,
    isSaturated: cpu / seconds >= MIN_SATURATED_UTILIZATION,
  }
}

async function measureLatency(client, rate, scale) {
  const latencies = await runOpenLoop(client.timeRequest, rate, SECONDS.latency * scale)
  return { p50: computeQuantile(latencies, 0.5), p99: computeQuantile(latencies, 0.99), sampleCount: latencies.length }
}

export async function measureWorkload(name, workload, gateways, { model, core, scale }) {
  const validResponse = renderWorkloadResponse(workload, TICKET)
  const runs = []
  for (const [id, { title, buildCommand, blockingWorkloads }] of gateways) {
    console.error(`${name}: ${title}`)
    const port = await findFreePort()
    const setup = buildCommand({ port, origin: model.origin, request: workload.request })
    const server = await startServer(setup, port, core)
    const startMib = server.readResidentMib()
    const client = createClient(`http://127.0.0.1:${port}`, setup.headers, workload)
    model.respond = () => validResponse
    const row = {
      id,
      title,
      startMib,
      ...(await measureThroughput(server, client, scale)),
      peakMib: server.readPeakMib(),
    }
    runs.push({ server, client, row, mustBlock: blockingWorkloads.includes(name) })
  }

  const rate = Math.ceil(RATE_FRACTION * Math.min(...runs.map(({ row }) => row.requestsPerSecond)))
  console.error(`${name}: latency at ${rate} requests per second`)
  const directClient = createClient(model.origin, {}, workload)
  await runClosedLoop(directClient.timeRequest, CLIENT_COUNT, scale)
  const direct = await measureLatency(directClient, rate, scale)
  await directClient.close()
  for (const { client, row } of runs) {
    const { p50, p99 } = await measureLatency(client, rate, scale)
    Object.assign(row, { p50: p50 - direct.p50, p99: p99 - direct.p99 })
  }

  // Runs last, because a failure may change how a gateway treats its upstream.
  for (const { server, client, row, mustBlock } of runs) {
    const { isBlocked, invalidResponseResult } = await probeInvalidResponse(client, model, workload)
    if (mustBlock && !isBlocked)
      throw new Error(`${row.title} delivered an invalid response on workload ${name}: its validation is off.`)
    Object.assign(row, { isBlocked, invalidResponseResult })
    await client.close()
    await server.stop()
  }
  const requestKib = Buffer.byteLength(JSON.stringify(workload.request)) / 1024
  return { ...workload, requestKib, rate, sampleCount: direct.sampleCount, rows: runs.map(({ row }) => row) }
}
