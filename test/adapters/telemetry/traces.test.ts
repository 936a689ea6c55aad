import { execFileSync } from 'node:child_process'
import t from 'tap'
import { callGateway, SEATS_REQUEST } from '../../support/client.js'
import { spawnEmend } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { PYTHON, requirePrograms } from '../../support/programs.js'

const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736'
const PARENT_ID = '00f067aa0ba902b7'
const model = await startModel(t)
const collector = await startModel(t)

/** Sends one re-asked request, and returns the exports that the shutdown flushes. */
async function collectExports(t, env, flags = '01') {
  model.setScript(['{"seats": 99, "private-key": 1}', '{"seats": 4}'])
  collector.setScript([{ body: '{}' }])
  const run = spawnEmend(t, ['serve', '--upstream', model.url, '--port', '0'], {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin, ...env },
  })
  const headers = { traceparent: `00-${TRACE_ID}-${PARENT_ID}-${flags}`, authorization: 'Bearer private-token' }
  const request = { ...SEATS_REQUEST, messages: [{ role: 'user', content: 'private-prompt' }] }
  await callGateway({ url: await run.waitUntilListening() }, request, { headers })
  run.child.kill('SIGTERM')
  await run.exited
  return collector.requests
}

const getAttributes = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

await t.test("a request span under the client's trace has one child per model call", async (t) => {
  const env = {
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_SERVICE_NAME: 'gateway',
    OTEL_EXPORTER_OTLP_HEADERS: 'team=a',
  }
  const [{ body, raw, url, headers }] = await collectExports(t, env)
  const [{ resource, scopeSpans }] = body.resourceSpans
  const [first, second, root] = scopeSpans[0].spans
  t.same([url, headers.team, getAttributes(resource)['service.name']], ['/v1/traces', 'a', 'gateway'])
  t.same([root.traceId, root.parentSpanId, getAttributes(root)['emend.outcome']], [TRACE_ID, PARENT_ID, 'reasked'])
  t.same([first.parentSpanId, second.parentSpanId, first.name], [root.spanId, root.spanId, 'chat small'])
  t.match(getAttributes(second), {
    'emend.stage': 'reask',
    'gen_ai.request.model': 'small',
    'gen_ai.usage.input_tokens': Number,
  })
  const times = [root.startTimeUnixNano, first.startTimeUnixNano, second.startTimeUnixNano, root.endTimeUnixNano].map(
    BigInt,
  )
  t.ok(
    times.slice(1).every((time, index) => time >= times[index]),
    'the children are in order within the root',
  )
  t.notMatch(raw, /private-|seats/)
})

await t.test('the default protocol is protobuf, and an unsampled or disabled trace is not exported', async (t) => {
  t.equal((await collectExports(t, {}))[0].headers['content-type'], 'application/x-protobuf')
  t.same(await collectExports(t, {}, '00'), [])
  t.same(await collectExports(t, { OTEL_SDK_DISABLED: 'true' }), [])
})

const DECODE_SCRIPT = `
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
print(MessageToJson(ExportTraceServiceRequest.FromString(sys.stdin.buffer.read())))`

await t.test('the official OTLP schema decodes the protobuf export', requirePrograms(PYTHON), async (t) => {
  const [{ bytes }] = await collectExports(t, {})
  const { resourceSpans } = JSON.parse(execFileSync(PYTHON, ['-c', DECODE_SCRIPT], { input: bytes, encoding: 'utf8' }))
  const spans = resourceSpans[0].scopeSpans[0].spans.map(({ name, kind, traceId }) => [
    name,
    kind,
    Buffer.from(traceId, 'base64').toString('hex'),
  ])
  const callSpan = ['chat small', 'SPAN_KIND_CLIENT', TRACE_ID]
  t.strictSame(spans, [callSpan, callSpan, ['emend chat', 'SPAN_KIND_SERVER', TRACE_ID]])
})
