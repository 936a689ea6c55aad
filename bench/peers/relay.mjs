// The baseline: fastify and undici forwarding bytes, with no parsing, validation, logs or metrics.
import Fastify from 'fastify'
import { Pool } from 'undici'

const [port, origin] = process.argv.slice(2)
const upstream = new Pool(origin)
const app = Fastify({ bodyLimit: 2 ** 26 })

app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, bytes, done) => done(null, bytes))
app.post('/*', async (request, reply) => {
  const outgoing = { method: 'POST', path: request.url, headers: { 'content-type': 'application/json' } }
  const { headers, body } = await upstream.request({ ...outgoing, body: request.body })
  reply.type(headers['content-type'])
  return reply.send(headers['content-length'] ? await body.bytes() : body)
})
await app.listen({ host: '127.0.0.1', port: Number(port) })
