// Sends the demo's requests through the gateway, and prints the request record of each.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { styleText } from 'node:util'
import { truncateText } from '../../../core/json/quote.js'
import type { Choice } from '../../../core/model/choice.js'
import type { RequestRecord } from '../../../core/repair/request-record.js'
import type { Gateway } from '../../gateway/gateway.js'
import { buildBookingRequest, buildMacbethRequest, buildWeatherRequest, type DemoRequest } from './requests.js'
import { sendRequest } from './traffic.js'

type Style = Parameters<typeof styleText>[0]

const SCENARIOS: [title: string, request: DemoRequest][] = [
  ['A tool call written as text, with invalid JSON: fixed locally', buildWeatherRequest('Oslo')],
  ['A command that does not exist: re-asked with feedback', buildMacbethRequest('Ross enters.')],
  ['The next request: a learned reminder prevents the violation', buildMacbethRequest('Duncan asks whence he came.')],
  ['A model that fails every re-ask: escalated to a stronger one', buildBookingRequest('2 seats in first')],
]

const CHAIN_STEPS: [step: string, request: DemoRequest][] = [
  ['weather', buildWeatherRequest('Paris')],
  ['seats', buildBookingRequest('0 seats in standard')],
  ['onward weather', buildWeatherRequest('Tokyo')],
]

const LABEL_WIDTH = 16
const SCENARIO_DELAY_MS = 500

export const applyStyle = (style: Style, text: string): string =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text

function printRow(label: string, style: Style, text: string): void {
  const lines = text.split('\n').map((line) => truncateText(line, 200))
  console.log(`  ${applyStyle(style, label.padEnd(LABEL_WIDTH))}${lines.join(`\n  ${' '.repeat(LABEL_WIDTH)}`)}`)
}

const formatChoice = ({ text, calls }: Choice) =>
  text + calls.map((call) => `${call.name}(${call.arguments})`).join(' ')

function printRecord({ request, attempts, finalResponse, outcome, error }: RequestRecord): void {
  printRow('request', 'gray', request?.getMessages().at(-1)?.content ?? '')
  let previousInstruction: string | undefined
  for (const { instruction, stage, model, response, results } of attempts) {
    if (instruction)
      printRow(
        stage === 'first' ? 'reminder' : 'feedback',
        'yellow',
        instruction === previousInstruction ? '(the same)' : instruction,
      )
    previousInstruction = instruction
    const isValid = results.every(({ violations, fixes }) => !violations.length && !fixes.length)
    for (const choice of response?.choices ?? []) printRow(model, isValid ? 'green' : 'red', formatChoice(choice))
  }
  const [selected] = finalResponse?.choices ?? []
  const fixes = [...new Set(selected?.result.fixes)]
  if (selected && fixes.length) printRow('fixed to', 'green', formatChoice(selected.choice))
  const calls = `${attempts.length} model call${attempts.length === 1 ? '' : 's'}`
  printRow(
    'outcome',
    'bold',
    [`${outcome}, after ${calls}`, fixes.join(', '), error?.message].filter(Boolean).join(': '),
  )
}

/** Resolves to the id of the example chain that it creates for the inspector. */
export async function runScenarios(gateway: Gateway, url: string): Promise<string> {
  // Use a unique key, so that hints learned in an earlier demo run do not change the outcomes.
  const key = `demo-${randomUUID()}`
  const headers = { authorization: `Bearer ${key}` }
  let onRecord: (record: RequestRecord) => void
  gateway.observers.push((record) => record.clientKey === key && onRecord(record))

  console.log(
    `${applyStyle('bold', 'emend')} is running in front of a scripted model, which reproduces the errors of small models.`,
  )
  for (const [index, [title, request]] of SCENARIOS.entries()) {
    console.log(`\n${applyStyle('bold', `${index + 1}. ${title}`)}`)
    const recorded = new Promise<RequestRecord>((resolve) => {
      onRecord = resolve
    })
    await sendRequest(url, request, headers)
    printRecord(await recorded)
    await sleep(process.stdout.isTTY ? SCENARIO_DELAY_MS : 50)
  }
  gateway.observers.pop()

  const chainId = `trip-${randomUUID().slice(0, 4)}`
  for (const [step, request] of CHAIN_STEPS)
    await sendRequest(url, request, { ...headers, 'x-emend-chain': chainId, 'x-emend-step': step })
  return chainId
}
