// The page while traffic arrives and connections fail, in a narrow window, on Redis and behind a proxy.
import { readFileSync } from 'node:fs'
import { request as sendHttpRequest } from 'node:http'
import t from 'tap'
import { DEFAULT_STORE_LIMITS } from '../../../src/adapters/store/store.js'
import { callGateway, SEATS_REQUEST } from '../../support/client.js'
import { startRoute, waitUntil } from '../../support/gateway.js'
import { startHttpServer, startModel } from '../../support/mock-model.js'
import { requirePrograms } from '../../support/programs.js'
import { REQUIRES_REDIS, startRedis } from '../../support/redis.js'
import { fetchInspectorApi, getRequestId, getTextContents, startBrowser, waitForCount } from './support.js'

const VALID = ['{"seats": 1}']
const INVALID = ['{"seats": 12}']
const REASKED = [...INVALID, ...VALID]

async function downloadCaseIds(page, selector) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.click(selector)])
  const lines = readFileSync(await download.path(), 'utf8')
    .trimEnd()
    .split('\n')
  return lines.map((line) => JSON.parse(line).id)
}

await t.test('the page, in Chromium', requirePrograms('chromium'), async (t) => {
  const openPage = await startBrowser(t)
  const model = await startModel(t)
  const startCapturingGateway = (t, settings?) => startRoute(t, { model }, { capture: true }, settings)
  async function sendRequest(gateway, script, chain?) {
    model.setScript(script)
    return getRequestId(await callGateway(gateway, SEATS_REQUEST, { headers: chain && { 'x-emend-chain': chain } }))
  }

  await t.test('a chain whose first step was evicted is reported as incomplete', async (t) => {
    const gateway = await startCapturingGateway(t)
    await sendRequest(gateway, INVALID, 'long')
    // Entries of an unknown format version occupy the log and are not listed.
    for (let index = 0; index < DEFAULT_STORE_LIMITS.maxLogEntries; index++)
      gateway.gateway.store.requestLog.appendEntry({ id: `${index}`, summary: '[0]', detail: '[0]' })
    for (const chain of ['long', 'short', 'short']) await sendRequest(gateway, VALID, chain)
    const page = await openPage(t, `${gateway.url}/inspect#/chains/long`)
    t.match(await getTextContents(page, '.callout:not(.passed)'), [/^This chain is incomplete/])
    t.match(await getTextContents(page, '.row'), [/short.*2 steps/, /long.*incomplete, 1 stored step/])
    await page.click('.row:has-text("short")')
    t.same(await getTextContents(page, '.callout.passed'), ['No stored step failed or needed a repair.'])
  })

  await t.test('the Chains pane keeps its chain as traffic arrives', async (t) => {
    const gateway = await startCapturingGateway(t)
    await sendRequest(gateway, VALID, 'first')
    const page = await openPage(t, `${gateway.url}/inspect#/chains`)
    t.same(await getTextContents(page, '.pane h2'), ['first'])
    await sendRequest(gateway, VALID, 'second')
    await waitForCount(page, '.row', 2)
    t.same(await getTextContents(page, '.pane h2'), ['first'])
    t.same(await getTextContents(page, '.row[aria-current=true] b'), ['first'])
  })

  await t.test('a detail that failed to load appears when the network is back', async (t) => {
    const gateway = await startCapturingGateway(t)
    const id = await sendRequest(gateway, REASKED)
    const page = await openPage(t, `${gateway.url}/inspect`)
    await page.waitForSelector('.row')
    await page.context().setOffline(true)
    await page.click('.row')
    t.match(await getTextContents(page, '.pane .empty'), [/unreachable\. Retrying/])
    await page.context().setOffline(false)
    t.same(await getTextContents(page, '.id'), [id])
  })

  await t.test('while paused, a download holds only the listed requests', async (t) => {
    const gateway = await startCapturingGateway(t)
    const listedId = await sendRequest(gateway, REASKED, 'run')
    const page = await openPage(t, `${gateway.url}/inspect`)
    await page.waitForSelector('.row')
    await page.click('.polling-toggle')
    await page.waitForFunction(
      () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 0, true))),
    )
    await sendRequest(gateway, REASKED, 'run')
    t.same(await downloadCaseIds(page, '.filters .download button'), [listedId])
    await page.keyboard.press('3')
    t.same(await downloadCaseIds(page, '.pane .download button'), [listedId], 'for a chain')
  })

  await t.test('at 400 px every filter is usable, and the focus follows the detail', async (t) => {
    const gateway = await startCapturingGateway(t)
    const olderId = await sendRequest(gateway, REASKED)
    await sendRequest(gateway, REASKED)
    const viewport = { width: 400, height: 700 }
    const page = await openPage(t, `${gateway.url}/inspect#/requests?kind=out_of_range&place=/seats`, { viewport })
    await page.waitForSelector('.row')
    const controls = await page.locator('.controls :is(input, select, button, a)').all()
    t.equal(controls.length, 10)
    for (const control of controls) {
      const { x, width } = await control.boundingBox()
      t.ok(width >= 100 && x >= 0 && x + width <= 400, `${await control.textContent()}: ${width} px at ${x}`)
    }
    const pressKey = async (key, focusedSelector) => {
      await page.keyboard.press(key)
      await page.waitForSelector(`${focusedSelector}:focus-visible`)
      t.not(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), 'none', key)
    }
    await pressKey('/', 'input')
    await pressKey('Escape', '.row:first-child')
    await pressKey('j', `[data-row="${olderId}"]`)
    await pressKey('Enter', '.pane')
    await pressKey('Tab', '.back-link')
    await pressKey('Escape', `[data-row="${olderId}"]`)
    await pressKey('Shift+Tab', '.row:first-child')
  })

  await t.test('two replicas share a chain, and the page recovers from a Redis outage', REQUIRES_REDIS, async (t) => {
    const redis = await startRedis(t)
    const startReplica = () => startCapturingGateway(t, { redis: redis.url })
    const replicas = [await startReplica(), await startReplica()]
    const waitUntilConnected = (replica) =>
      waitUntil(async () => (await fetchInspectorApi(replica, 'requests')).requests, 'Redis')
    await Promise.all(replicas.map(waitUntilConnected))
    const page = await openPage(t, `${replicas[1].url}/inspect#/chains/run`)
    const firstId = await sendRequest(replicas[0], REASKED, 'run')
    await sendRequest(replicas[1], VALID, 'run')
    await waitForCount(page, '.step', 2)
    t.match(await getTextContents(page, '.callout'), [/^Step 1 is the first failure/])

    await redis.stop()
    t.match(await getTextContents(page, '.banner'), [/cannot reach Redis/])
    await page.click('.step')
    t.match(await getTextContents(page, '.pane .empty'), [/cannot reach Redis.*Retrying/])
    t.match(page.url(), firstId)

    // Redis restarts empty.
    await redis.start()
    await page.waitForSelector('.banner', { state: 'detached' })
    await page.waitForSelector('.pane .empty:has-text("No stored request has this id")')
    await waitUntilConnected(replicas[0])
    const lastId = await sendRequest(replicas[0], REASKED, 'run')
    await page.click(`[data-row="${lastId}"]`)
    t.same(await getTextContents(page, 'mark'), ['"seats": 12'])
    await page.click('.metadata a')
    t.match(await getTextContents(page, '.callout[role=status]'), [/^This chain is incomplete/])
  })

  await t.test('the page works behind a reverse proxy under a path prefix', async (t) => {
    const prefix = '/tools/emend'
    const gateway = await startCapturingGateway(t, { server: { admin_key: 'admin-secret' } })
    const unprefixedPaths = []
    const { origin } = await startHttpServer(t, (request, response) => {
      if (!request.url.startsWith(`${prefix}/`)) {
        unprefixedPaths.push(request.url)
        return response.writeHead(404).end()
      }
      const headers = { ...request.headers, host: new URL(gateway.url).host, 'x-forwarded-for': '203.0.113.9' }
      const url = gateway.url + request.url.slice(prefix.length)
      const forwarded = sendHttpRequest(url, { method: request.method, headers }, (upstreamResponse) =>
        upstreamResponse.pipe(response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers)),
      )
      request.pipe(forwarded.on('error', () => response.destroy()))
    })
    const page = await openPage(t, `${origin}${prefix}/inspect/`)
    t.equal(page.url(), `${origin}${prefix}/inspect`)
    await page.fill('#key', 'admin-secret')
    await page.keyboard.press('Enter')
    t.match(await getTextContents(page, '.empty'), [`${origin}${prefix}/v1`])
    const id = await sendRequest({ url: origin + prefix }, REASKED)
    await page.click('.row')
    t.same(await getTextContents(page, 'mark'), ['"seats": 12'])
    t.same(await downloadCaseIds(page, '.pane .download button'), [id])
    await page.keyboard.press('4')
    t.match(await getTextContents(page, '.page .empty'), [/No route has learning enabled/])
    t.same(unprefixedPaths, [])
  })
})
