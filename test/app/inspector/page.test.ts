import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import {
  buildObjectSchema,
  buildSchemaRequest,
  buildUserRequest,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { createTempDirectory, startRoute } from '../../support/gateway.js'
import { startHttpServer, startModel } from '../../support/mock-model.js'
import { requirePrograms } from '../../support/programs.js'
import { getRequestId, getTextContents, startBrowser } from './support.js'

await t.test('the page, in Chromium', requirePrograms('chromium'), async (t) => {
  const openPage = await startBrowser(t)
  const model = await startModel(t)
  const startCapturingGateway = (t, route?, server?) =>
    startRoute(t, { model }, { capture: true, ...route }, { server })

  await t.test('a repair appears live, and opens by keyboard', async (t) => {
    const gateway = await startCapturingGateway(t, { learn: true })
    const page = await openPage(t, `${gateway.url}/inspect`)
    t.match(await getTextContents(page, '.empty'), [`${gateway.url}/v1`])
    model.setScript(['{"seats": 12}', '```json\n{"seats": "9"}\n```'])
    const id = getRequestId(await callGateway(gateway, SEATS_REQUEST))
    t.match(await getTextContents(page, '.row'), [/reasked.*out of range.*\/seats/])

    await page.keyboard.press('j')
    t.same(await getTextContents(page, 'mark'), ['"seats": 12'])
    t.equal(page.url(), `${gateway.url}/inspect#/requests/${id}`)
    t.match(await getTextContents(page, '.instruction'), [/Feedback sent.*at most 9/s])
    t.same(await getTextContents(page, 'del'), ['```json', '"', '"', '```'])

    const [download] = await Promise.all([page.waitForEvent('download'), page.click('.pane .download button')])
    t.match(JSON.parse(readFileSync(await download.path(), 'utf8')), { id, expected: { seats: 9 } })
    await page.keyboard.press('4')
    t.match(await getTextContents(page, '.lesson'), [/seats/])
    await page.keyboard.press('2')
    await page.click('.violation:has-text("out of range")')
    t.match(await getTextContents(page, '.chip'), [/out of range/])
    t.equal(await page.locator('.row').count(), 1)
  })

  await t.test('filters narrow the list, and an id finds its request', async (t) => {
    const gateway = await startCapturingGateway(t, { capture: false })
    model.setScript([VALID_CALL, INVALID_CALL, VALID_CALL])
    const id = getRequestId(await callGateway(gateway, WEATHER_REQUEST))
    await callGateway(gateway, { ...WEATHER_REQUEST, model: 'other' })
    const page = await openPage(t, `${gateway.url}/inspect`, { viewport: { width: 360, height: 700 } })
    await page.selectOption('[aria-label=model]', 'other')
    await page.waitForSelector('.row .passed', { state: 'detached' })
    t.same(await getTextContents(page, '.row .badge'), ['reasked'])
    await page.click('.outcomes .passed')
    await page.click('text=Clear the filters')
    await page.waitForSelector('.row .passed')
    await page.keyboard.press('/')
    await page.keyboard.insertText(` ${id} `)
    await page.waitForSelector('.row .reasked', { state: 'detached' })
    await page.keyboard.press('Enter')
    t.same(await getTextContents(page, '.id'), [id])
    t.match(await getTextContents(page, '.hint'), [/name: default\s+capture: true/])
    t.equal(await page.evaluate(() => document.querySelector('main').scrollWidth), 360, 'it fits a narrow window')
  })

  await t.test('a violation is highlighted in malformed JSON, and at a missing property', async (t) => {
    const gateway = await startCapturingGateway(t)
    const request = buildSchemaRequest(
      buildObjectSchema({ rows: { type: 'array', items: buildObjectSchema({ 'a/b': { maximum: 1 } }) } }),
    )
    model.setScript(["{'rows': [{'a/b': 1}, {'a/b': 7}]}", '{"rows": [{}]}', '{"rows": []}'])
    const page = await openPage(
      t,
      `${gateway.url}/inspect#/requests/${getRequestId(await callGateway(gateway, request))}`,
    )
    t.same(await getTextContents(page, 'mark'), ['"a/b": 7', '}'])
  })

  await t.test('a deeply nested response is shown unformatted, and a lost connection is reported', async (t) => {
    const gateway = await startCapturingGateway(t)
    const responses = ['['.repeat(30_000) + ']'.repeat(30_000), '['.repeat(60_000), '{"seats":1}']
    model.setScript(responses)
    const page = await openPage(
      t,
      `${gateway.url}/inspect#/requests/${getRequestId(await callGateway(gateway, SEATS_REQUEST))}`,
    )
    t.ok((await getTextContents(page, '.attempts .response')).join().startsWith(responses.slice(0, 2).join()))
    await page.context().setOffline(true)
    t.match(await getTextContents(page, '.banner'), [/is unreachable/])
    await page.context().setOffline(false)
    await page.waitForSelector('.banner', { state: 'detached' })
  })

  await t.test('HTML from a model or a client is rendered as text', async (t) => {
    const gateway = await startCapturingGateway(t)
    const html = '</pre><img src=x onerror=document.title=1><script>document.title=1</script><h5>big</h5>'
    model.setScript([{ text: html, calls: [{ name: html, args: { [html]: html } }] }, html])
    const headers = { 'x-emend-chain': html, 'x-emend-step': html }
    const id = getRequestId(
      await callGateway(gateway, { ...WEATHER_REQUEST, ...buildUserRequest(html), model: html }, { headers }),
    )
    const page = await openPage(t, `${gateway.url}/inspect#/requests/${id}`)
    t.equal((await getTextContents(page, '.attempts .response')).at(-1), html)
    const countInjectedElements = () => page.locator('main :is(img, script, h5)').count()
    t.equal(await countInjectedElements(), 0)
    await page.click('.metadata a')
    t.match(await getTextContents(page, '.step'), [html])
    t.equal(await countInjectedElements(), 0)
    await page.click('nav >> text=violations')
    t.match(await getTextContents(page, '.violation'), [html])
    t.equal(await countInjectedElements(), 0)
  })

  await t.test('the page prompts for the key, and no URL contains it', async (t) => {
    const gateway = await startCapturingGateway(t, {}, { admin_key: 'admin-secret' })
    model.setScript([VALID_CALL])
    const id = getRequestId(await callGateway(gateway, WEATHER_REQUEST))
    const extraHTTPHeaders = { 'x-forwarded-for': '203.0.113.9' }
    const page = await openPage(t, `${gateway.url}/inspect#/requests/${id}`, { extraHTTPHeaders })
    const urls = []
    page.on('request', (request) => urls.push(request.url()))
    const submitKey = (key) => page.fill('#key', key).then(() => page.keyboard.press('Enter'))
    await submitKey('wrong')
    t.match(await getTextContents(page, '.error-message'), [/invalid.*server\.admin_key/])
    await submitKey('admin-secret')
    t.same(await getTextContents(page, '.id'), [id])
    await page.reload()
    t.same(await getTextContents(page, '.id'), [id], 'the key persists after a reload')
    t.notMatch([...urls, page.url()].join(), 'admin-secret')
  })

  await t.test('a link in a report opens a three-step chain, with step 2 as the first failure', async (t) => {
    const gateway = await startCapturingGateway(t)
    for (const [step, seats] of Object.entries({ plan: 1, book: 12, confirm: 13 })) {
      model.setScript([`{"seats": ${seats}}`])
      await callGateway(gateway, SEATS_REQUEST, { headers: { 'x-emend-chain': 'trip/7?', 'x-emend-step': step } })
    }
    const link = `<a href="${gateway.url}/inspect#/chains/${encodeURIComponent('trip/7?')}">chain</a>`
    const page = await openPage(
      t,
      pathToFileURL(join(createTempDirectory(t, { 'report.html': link }), 'report.html')).href,
    )
    await page.click('a')
    t.match(await getTextContents(page, '.callout'), [/^Step 2 \(book\) is the first failure/])
    t.same(await getTextContents(page, '.step .badge'), ['passed', 'failed', 'failed'])
    t.match(await getTextContents(page, '.first-failure'), [/book.*out of range.*\/seats/])
  })

  await t.test('a page on another origin cannot read it', async (t) => {
    const gateway = await startCapturingGateway(t)
    const { origin } = await startHttpServer(t, (_request, response) => response.end('Another site'))
    const page = await openPage(t, origin)
    const fetchStatus = (url) =>
      fetch(url).then(
        ({ status }) => status,
        ({ name }) => name,
      )
    t.equal(await page.evaluate(fetchStatus, `${gateway.url}/inspect/api/requests`), 'TypeError')
  })
})
