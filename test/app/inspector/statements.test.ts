// What the page states about a request is compared with what the client and the model received.
import t from 'tap'
import {
  API_MODES,
  buildTool,
  callGateway,
  INVALID_CALL,
  SEATS_REQUEST,
  VALID_CALL,
  WEATHER_REQUEST,
} from '../../support/client.js'
import { startRoute } from '../../support/gateway.js'
import { startModel } from '../../support/mock-model.js'
import { requirePrograms } from '../../support/programs.js'
import { buildBearerHeader, fetchInspectorApi, getRequestId, getTextContents, startBrowser } from './support.js'

const model = await startModel(t)
const ANNOUNCEMENT = "I'll look up the forecast now:"
const INVALID_ARGUMENTS = { calls: [{ name: 'forecast', args: {} }] }

await t.test('`received` equals the text that the client received', async (t) => {
  const gateway = await startRoute(t, { model }, { capture: true })
  const scripts = {
    'a retry with calls': [
      { text: 'Checking the weather. ', ...INVALID_CALL },
      { text: 'Sorry about that.', ...VALID_CALL },
    ],
    'a retry with only text': [{ text: 'Checking the weather. ', ...INVALID_CALL }, 'It is raining.'],
    'an announcement': [ANNOUNCEMENT, { text: 'Sorry about that.', ...VALID_CALL }],
  }
  for (const mode of API_MODES)
    for (const [name, script] of Object.entries(scripts)) {
      model.setScript(script)
      const result = await callGateway(gateway, WEATHER_REQUEST, mode)
      const { received, attempts } = await fetchInspectorApi(gateway, `requests/${getRequestId(result)}`)
      const [shown] = received ?? [attempts[1].choices[0].written]
      t.same([shown.text, shown.calls.length], [result.text, result.calls.length], `${name}: ${mode.name}`)
    }
})

await t.test('the page, in Chromium', requirePrograms('chromium'), async (t) => {
  const openPage = await startBrowser(t)
  async function openRequest(t, gateway, script, request, mode?) {
    model.setScript(script)
    const result = await callGateway(gateway, request, mode)
    const page = await openPage(t, `${gateway.url}/inspect#/requests/${getRequestId(result)}`)
    const [headline] = await getTextContents(page, '.pane .heading h2')
    const badges = await getTextContents(page, '.attempts header .badge')
    return { result, page, headline, badges }
  }

  await t.test('without capture, a re-ask shows the tool, the path, the rule and how to see more', async (t) => {
    const gateway = await startRoute(t, { model })
    const request = {
      ...WEATHER_REQUEST,
      tools: [...WEATHER_REQUEST.tools, buildTool('book', { properties: { seats: { maximum: 9 } } })],
    }
    const script = [INVALID_CALL, { calls: [{ name: 'book', args: { seats: 12 } }] }, VALID_CALL]
    const { page } = await openRequest(t, gateway, script, request)
    t.match(await getTextContents(page, '.violation-list li'), [
      /unknown tool.*a tool that the request does not offer/,
      /out of range book \/seats.*It must be at most 9/,
    ])
    t.same(await getTextContents(page, '.tool-names'), ["The request's tools: forecast, book"])
    t.match(await getTextContents(page, '.instruction p'), [/stored only with capture/, /stored only with capture/])
    t.match(await getTextContents(page, '.hint'), [/--capture/])
  })

  await t.test('mode: observe reports no applied fix', async (t) => {
    for (const capture of [true, false]) {
      const gateway = await startRoute(t, { model }, { mode: 'observe', capture })
      const { page, result, headline, badges } = await openRequest(t, gateway, ["{'seats': 1}"], SEATS_REQUEST)
      t.equal(result.text, "{'seats': 1}")
      t.match(headline, 'had a violation, and was relayed unchanged (mode: observe)')
      t.same(badges, ['fixable', 'relayed unchanged'])
      t.match(await getTextContents(page, '.choice .tags'), ['fix not applied: quotes'])
      t.notMatch(await page.innerText('.pane'), /\bfixed\b|After local fixes|✓/)
    }
  })

  await t.test('a violation group quotes a rule only if all its members have it', async (t) => {
    const gateway = await startRoute(t, { model }, { capture: true })
    for (const name of ['horoscope', 'tarot']) {
      model.setScript([{ calls: [{ name, args: {} }] }, VALID_CALL, '{"seats": 12}', '{"seats": 1}'])
      await callGateway(gateway, WEATHER_REQUEST)
      await callGateway(gateway, SEATS_REQUEST)
    }
    const page = await openPage(t, `${gateway.url}/inspect#/faults`)
    t.match(await getTextContents(page, '.violation:has-text("unknown tool")'), [/^2.*the request does not offer/])
    t.match(await getTextContents(page, '.violation:has-text("out of range")'), [/^2.*at most 9/])
    t.notMatch(await page.innerText('main'), /horoscope|tarot/)
  })

  await t.test('the headline and the strategy say whether the model was shown feedback', async (t) => {
    const ladders = [
      [[{ feedback: false, constrain: false }], 're-asked, without feedback.', 'resample'],
      [[{ feedback: true, constrain: false }], 're-asked, with feedback.', 'feedback'],
      [
        [{ reasks: 0 }, { model: 'large', feedback: false, constrain: false }],
        'responded, without feedback.',
        'resample',
      ],
      [[{ reasks: 0 }, { model: 'large', feedback: true, constrain: false }], 'responded, with feedback.', 'feedback'],
    ]
    for (const [ladder, expectedHeadline, strategy] of ladders) {
      const gateway = await startRoute(t, { model }, { ladder })
      const { page, headline } = await openRequest(t, gateway, [INVALID_CALL, VALID_CALL], WEATHER_REQUEST)
      t.match(headline, expectedHeadline)
      t.same(await getTextContents(page, '.strategy code'), [strategy])
      t.equal(await page.locator('.instruction').count(), Number(model.requests[1].raw.includes('was rejected')))
    }
  })

  await t.test('a re-asked stream shows the text of the first attempt with the calls of the second', async (t) => {
    const script = [
      { text: 'Checking the weather.', ...INVALID_CALL },
      { text: 'Sorry about that.', ...VALID_CALL },
    ]
    for (const capture of [false, true]) {
      const gateway = await startRoute(t, { model }, { capture })
      const { page, result, badges } = await openRequest(t, gateway, script, WEATHER_REQUEST, { stream: true })
      t.equal(result.text, 'Checking the weather.')
      t.same(badges, ['invalid', 'only its text returned', 'valid', 'only its calls returned'])
      if (capture)
        t.same(await getTextContents(page, '.received pre'), [
          'Checking the weather.\n\nforecast({ "city": "Bergen" })',
        ])
    }
  })

  await t.test('a stream that ends in an error shows the text that was sent', async (t) => {
    const gateway = await startRoute(t, { model }, { capture: true, on_failure: 'error' })
    const script = [{ text: 'Checking the weather.', ...INVALID_CALL }]
    const { page, headline } = await openRequest(t, gateway, script, WEATHER_REQUEST, { stream: true })
    t.match(headline, 'The client received an error.')
    t.same(await getTextContents(page, '.received pre'), ['Checking the weather.'])
  })

  await t.test('an attempt with only a soft violation is shown as valid', async (t) => {
    const gateway = await startRoute(t, { model })
    const { page, result, headline, badges } = await openRequest(t, gateway, [ANNOUNCEMENT, 'Done.'], WEATHER_REQUEST)
    t.equal(result.text, ANNOUNCEMENT)
    t.match(headline, 'The first response was valid, with a soft violation. A re-ask did not replace it.')
    t.same(badges, ['valid, with a soft violation', 'returned', 'valid'])
    t.equal(await page.locator('.pane :is(.invalid, .failed)').count(), 0)
    t.match(await getTextContents(page, '.row'), [/missing call.*\(soft\)/])
  })

  await t.test('a fallback is shown as invalid and returned', async (t) => {
    const gateway = await startRoute(t, { model })
    const { page, result, headline, badges } = await openRequest(t, gateway, [INVALID_ARGUMENTS], WEATHER_REQUEST)
    t.match(result, { status: 200, outcome: 'failed' })
    t.match(headline, 'The client received an invalid one as the fallback')
    t.same(badges.slice(0, 3), ['invalid', 'returned as the fallback', 'invalid'])
    t.same(await getTextContents(page, '.row .badge'), ['failed', 'fallback'])
  })

  await t.test('return_last reports its fixes as not applied', async (t) => {
    const gateway = await startRoute(t, { model }, { on_failure: 'return_last', ladder: [{ reasks: 0 }] })
    const calls = [{ name: 'Forecast', args: { city: 'Bergen' } }, ...INVALID_ARGUMENTS.calls]
    const { page, result } = await openRequest(t, gateway, [{ calls }], WEATHER_REQUEST)
    t.equal(result.calls[0].name, 'Forecast')
    t.match(await getTextContents(page, '.choice .tags'), [/^fix not applied: /])
  })

  await t.test('a translated Messages request shows both APIs, its tool turns and its response', async (t) => {
    const gateway = await startRoute(t, { local: { ...model, settings: { api: 'chat' } } }, { capture: true })
    const toolCall = { id: 'a', function: { name: 'forecast', arguments: '{"city":"Oslo"}' } }
    const messages = [
      { role: 'system', content: 'Be brief.' },
      ...WEATHER_REQUEST.messages,
      { role: 'assistant', tool_calls: [toolCall] },
      { role: 'tool', tool_call_id: 'a', content: 'Snow' },
    ]
    const { page } = await openRequest(t, gateway, [VALID_CALL], { ...WEATHER_REQUEST, messages }, { api: 'messages' })
    t.equal(model.requests[0].url, '/v1/chat/completions')
    t.match(await getTextContents(page, '.metadata'), [/Client APIMessages/])
    t.match(await getTextContents(page, '.attempts header'), [/translated from Messages to Chat Completions/])
    await page.click('.prompt summary')
    t.same(await getTextContents(page, '.prompt pre'), [
      'Be brief.',
      'Weather in Bergen?',
      'forecast({ "city": "Oslo" })',
      'Snow',
    ])
    t.same(await getTextContents(page, '.attempts .response'), ['forecast({ "city": "Bergen" })'])
  })

  await t.test('the overview shows spend by key, budgets, and the cost of the strongest model', async (t) => {
    const api_keys = [
      { name: 'ci', key: 'secret-of-ci', budget: { usd: 0.1, per: 'month' } },
      { name: 'web', key: 'secret-of-web' },
    ]
    const ladder = [{ reasks: 0 }, { model: 'large', price: { input: 3000, output: 0 } }]
    const server = { api_keys, admin_key: 'secret-of-admin' }
    const gateway = await startRoute(t, { model }, { ladder, capture: true }, { server })
    model.setScript([INVALID_CALL, VALID_CALL])
    for (const key of ['secret-of-ci', 'secret-of-web', 'secret-of-web'])
      await callGateway(gateway, WEATHER_REQUEST, { headers: buildBearerHeader(key) })

    const page = await openPage(t, `${gateway.url}/inspect`)
    await page.fill('#key', 'secret-of-admin')
    await page.keyboard.press('Enter')
    // The mock model reports 30 input tokens per call, so a call to `large` costs $0.09.
    t.same(await getTextContents(page, '.cost-comparison p'), [
      'With emend  $0.09 of which repairs $0.09',
      'Always the strongest model  $0.27 estimated',
    ])
    t.same(await getTextContents(page, '.spend .badge.reasked'), ['90%'])
    t.same(await getTextContents(page, '.spend td'), [
      ...['ci', '1', '$0.09', '$0.09', '90% $0.09 of $0.10 per month'],
      ...['web', '2', '$0.00', '$0.00', ''],
    ])
    t.notMatch(JSON.stringify(await fetchInspectorApi(gateway, 'requests', 'secret-of-admin')), 'secret-of')
    t.same(await fetchInspectorApi(gateway, 'budgets', 'secret-of-web'), { budgets: [] }, "another key's is hidden")
  })
})
