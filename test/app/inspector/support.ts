import { execFileSync } from 'node:child_process'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { waitUntil } from '../../support/gateway.js'

/** Sends a GET with arbitrary headers, including Host, which `fetch` does not allow. */
export const sendGet = ({ url }, path, headers: any = {}) =>
  new Promise<any>((resolve, reject) => {
    request(`${url}${path}`, { headers }, async (response) => {
      const raw = await text(response)
      const isJson = response.headers['content-type']?.startsWith('application/json;')
      resolve({ status: response.statusCode, headers: response.headers, raw, body: isJson && JSON.parse(raw) })
    })
      .on('error', reject)
      .end()
  })

export const buildBearerHeader = (key) => ({ authorization: `Bearer ${key}` })
export const fetchInspectorApi = async (gateway, path, key?) =>
  (await sendGet(gateway, `/inspect/api/${path}`, key && buildBearerHeader(key))).body
export const getRequestId = ({ headers }) => headers['x-emend-request-id']

export async function launchChromium() {
  const { chromium } = await import('playwright-core')
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim()
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
}

/** Returns a function that opens a page, and fails its test on a script error or a policy violation. */
export async function startBrowser(t) {
  const browser = await launchChromium()
  t.teardown(() => browser.close())
  return async (t, url, options?) => {
    const page = await browser.newPage(options)
    t.teardown(() => page.close())
    page.on('pageerror', (error) => t.error(error))
    page.on('console', (message) => /Content.Security|Trusted/.test(message.text()) && t.fail(message.text()))
    await page.goto(url)
    return page
  }
}

export async function getTextContents(page, selector) {
  await page.waitForSelector(selector)
  return page.locator(selector).allTextContents()
}

export const waitForCount = (page, selector, count) =>
  waitUntil(async () => (await page.locator(selector).count()) === count, `${count} of ${selector}`)
