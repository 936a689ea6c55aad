// Checks one gateway response against its scenario. Uses ajv directly and no code from src/.
import { isDeepStrictEqual } from 'node:util'
import Ajv from 'ajv'
import { parseResponse } from './response-parser.mjs'
import { buildSchema, COMMANDS, MARKER_PATTERN, REJECTED_SEATS } from './scenarios.mjs'

const MAX_CACHED_VALIDATORS = 500
let ajv
const validators = new Map()

/** ajv retains every compiled schema, so the instance is replaced after MAX_CACHED_VALIDATORS. */
function getValidator(schemaVariant) {
  if (!ajv || validators.size >= MAX_CACHED_VALIDATORS) {
    ajv = new Ajv({ meta: false, validateSchema: false, code: { optimize: false } })
    validators.clear()
  }
  if (!validators.has(schemaVariant)) validators.set(schemaVariant, ajv.compile(buildSchema(schemaVariant)))
  return validators.get(schemaVariant)
}

/** Returns undefined if the output has no booking of the requested `outputType`. */
function findBooking({ outputType }, { text, calls }) {
  if (calls.length !== (outputType === 'call' ? 1 : 0)) return undefined
  try {
    if (outputType === 'call') return calls[0].name === 'book_ferry' ? JSON.parse(calls[0].arguments) : undefined
    const value = JSON.parse(text)
    if (outputType === 'json') return value
    return COMMANDS.includes(value.command.name) ? value.command.input : undefined
  } catch {
    return undefined
  }
}

function findOutputFailure(scenario, output) {
  if (scenario.expectedText)
    return output.text === scenario.expectedText && !output.calls.length ? undefined : 'truncation hidden'
  const booking = findBooking(scenario, output)
  if (!getValidator(scenario.schemaVariant)(booking) || REJECTED_SEATS[scenario.route]?.includes(booking.seats))
    return 'invalid'
  // After a failover in mid-stream, the text may be only a prefix of `preamble`.
  const isTextPreserved = scenario.outputType !== 'call' || (scenario.preamble ?? '').startsWith(output.text)
  return isDeepStrictEqual(booking, scenario.booking) && isTextPreserved ? undefined : 'altered'
}

/** With `on_failure: auto`, only a call to a non-strict tool may arrive unrepaired, and route checks still apply. */
function findFallbackFailure({ outputType, route }, { calls }) {
  const isDeliverable = outputType === 'call' && calls.length === 1
  return isDeliverable && !REJECTED_SEATS[route]?.includes(findBooking({ outputType }, { calls })?.seats)
    ? undefined
    : 'invalid'
}

/** The gateway may skip the small model if its circuit breaker is open, or if learning predicts a failure. */
const isSmallModelSkipped = ({ route, calls }) => !calls.small && (route === 'commands' || route === 'learning')

function isExpectedOutcome(scenario, outcome) {
  if (isSmallModelSkipped(scenario)) return outcome === (scenario.behavior === 'unrepairable' ? 'failed' : 'escalated')
  if (scenario.behavior === 'cancelledAtEnd') return outcome === 'passed' || outcome === 'unchecked'
  return outcome === scenario.outcome
}

function getOutcome({ isComplete, error, report }, headers) {
  if (!isComplete) return error?.code === 'repair_failed' ? 'failed' : 'error'
  return headers['x-emend-outcome'] ?? report?.outcome ?? 'passed'
}

function findFailure(scenario, response, output, outcome) {
  const { error, isComplete, calls, text, report } = output
  if (error?.code === 'internal_error') return 'internal error'
  if (isComplete && error) return 'truncation hidden'
  if (isComplete) {
    const failure = outcome === 'failed' ? findFallbackFailure(scenario, output) : findOutputFailure(scenario, output)
    if (failure) return failure
    const isRelayed = outcome === 'unchecked' || (outcome === 'passed' && !scenario.isStream && !report)
    if (
      isRelayed &&
      (scenario.upstreamApi ?? scenario.api) === scenario.api &&
      response.body !== scenario.lastUpstreamBody
    )
      return 'altered'
    const attempts = Number(response.headers['x-emend-attempts'] ?? report?.attempts ?? 1)
    const isAttemptCountCorrect =
      scenario.turns.small.includes('reset') || attempts === scenario.calls.small + scenario.calls.large
    if (!isAttemptCountCorrect) return 'wrong attempt count'
  } else {
    // A relayed stream has no error event: its connection breaks instead.
    if (!error && !(response.isConnectionBroken && scenario.outputType === 'unconstrained' && response.status === 200))
      return 'ended with no error'
    if (calls.length || (text && (scenario.outputType === 'json' || scenario.outputType === 'command')))
      return 'invalid'
  }
  return isExpectedOutcome(scenario, outcome) ? undefined : 'wrong outcome'
}

/** `response` is the result of `sendScenario`. Returns `{ outcome, failure }`. */
export function checkResponse(scenario, response) {
  if (response.isTimedOut) return { outcome: 'cancelled', failure: 'timeout' }
  const isLeaked = response.body.match(MARKER_PATTERN)?.some((marker) => marker !== scenario.marker)
  if (response.isCancelled) return { outcome: 'cancelled', failure: isLeaked ? 'leaked' : undefined }
  let output
  try {
    output = parseResponse(scenario, response)
  } catch (error) {
    return { outcome: 'error', failure: isLeaked ? 'leaked' : 'unparsable', cause: error.message }
  }
  const outcome = getOutcome(output, response.headers)
  return { outcome, failure: isLeaked ? 'leaked' : findFailure(scenario, response, output, outcome) }
}
