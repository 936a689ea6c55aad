import t from 'tap'
import { isLocalRequest } from '../../../src/app/inspector/access.js'
import { callGateway, INVALID_CALL, VALID_CALL, WEATHER_REQUEST } from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { buildBearerHeader, fetchInspectorApi, getRequestId, sendGet } from './support.js'

const model = await startModel(t, [VALID_CALL])
const startCapturingGateway = (t, server) => startRoute(t, { model }, { capture: true, learn: true }, { server })
const API_PATHS = ['requests', 'requests/any', 'faults', 'chains', 'lessons', 'cases'].map(
  (path) => `/inspect/api/${path}`,
)
const getApiStatuses = async (gateway, headers?) => [
  ...new Set(await Promise.all(API_PATHS.map(async (path) => (await sendGet(gateway, path, headers)).status))),
]
const AUTHORIZED_STATUSES = [200, 404]
const REMOTE_HEADERS = [
  { host: 'emend.example' },
  { 'x-forwarded-for': '203.0.113.9' },
  { forwarded: 'for=203.0.113.9' },
]

await t.test('without a configured key, only local requests are authorized', async (t) => {
  const gateway = await startCapturingGateway(t, {})
  t.same(await getApiStatuses(gateway), AUTHORIZED_STATUSES)
  for (const headers of REMOTE_HEADERS) {
    t.same(await getApiStatuses(gateway, headers), [403])
    t.match(await sendGet(gateway, '/inspect', headers), { status: 403, raw: /set server\.admin_key/ })
  }
  const isLocalAddress = (remoteAddress) =>
    isLocalRequest({ socket: { remoteAddress }, headers: { host: 'localhost:8787' } } as any)
  t.same(['::1', '::ffff:127.0.0.1', '172.17.0.1', undefined].map(isLocalAddress), [true, true, false, false])
})

await t.test('cross-origin navigation is allowed, and cross-origin API requests are rejected', async (t) => {
  const gateway = await startCapturingGateway(t, {
    admin_key: 'admin-secret',
    allowed_origins: ['http://localhost:3000'],
  })
  for (const originHeaders of [
    { origin: 'http://localhost:3000' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
  ])
    t.same(await getApiStatuses(gateway, { ...originHeaders, ...buildBearerHeader('admin-secret') }), [403])
  const page = await sendGet(gateway, '/inspect', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' })
  t.equal(page.status, 200)
  t.match(page.headers['content-security-policy'], /default-src 'none'.*frame-ancestors 'none'/)
  t.notMatch(page.headers['content-security-policy'], /unsafe|http/)
})

await t.test('a configured admin key is required for local and remote requests', async (t) => {
  const gateway = await startCapturingGateway(t, { admin_key: 'admin-secret' })
  for (const headers of [{}, ...REMOTE_HEADERS]) {
    t.same(await getApiStatuses(gateway, headers), [401])
    t.same(await getApiStatuses(gateway, { ...headers, ...buildBearerHeader('admin-secre') }), [401])
    t.same(await getApiStatuses(gateway, { ...headers, ...buildBearerHeader('admin-secret') }), AUTHORIZED_STATUSES)
  }
  t.match(
    await sendGet(gateway, '/inspect', REMOTE_HEADERS[0]),
    { status: 401, raw: /<!doctype html>/ },
    'the page prompts for the key',
  )
})

await t.test('a client key grants access only to its own requests and lessons', async (t) => {
  const gateway = await startCapturingGateway(t, { api_keys: ['first-key', 'second-key'], admin_key: 'admin-secret' })
  model.setScript([INVALID_CALL, VALID_CALL])
  const id = getRequestId(
    await callGateway(gateway, WEATHER_REQUEST, {
      headers: { ...buildBearerHeader('first-key'), 'x-emend-chain': 'run' },
    }),
  )
  await callGateway(gateway, WEATHER_REQUEST, { headers: buildBearerHeader('unknown-key') })
  const getVisibleData = async (key) => [
    ...(await Promise.all(
      ['requests', 'faults', 'chains', 'lessons'].map(
        async (list) => (await fetchInspectorApi(gateway, list, key))[list].length,
      ),
    )),
    (await sendGet(gateway, `/inspect/api/requests/${id}`, buildBearerHeader(key))).status,
    (await sendGet(gateway, '/inspect/api/cases', buildBearerHeader(key))).raw.includes(id),
  ]
  t.same(await getVisibleData('first-key'), [1, 1, 1, 1, 200, true])
  t.same(await getVisibleData('admin-secret'), [1, 1, 1, 1, 200, true], 'a rejected request is not recorded')
  t.same(await getVisibleData('second-key'), [0, 0, 0, 0, 404, false])
  t.same(
    await getApiStatuses(gateway, { ...REMOTE_HEADERS[1], ...buildBearerHeader('first-key') }),
    [401],
    'remote access requires the admin key',
  )
  t.same(
    await getApiStatuses(await startCapturingGateway(t, { api_keys: ['first-key'] })),
    [401],
    'loopback alone is not enough',
  )
})
