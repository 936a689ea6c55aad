// Detects a call that continues a loop in the request's history.
import { isDeepStrictEqual } from 'node:util'
import { quoteValue } from '../json/quote.js'
import type { PastCall, RequestConstraints, ToolCall } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import { parseStrictJson } from './json.js'
import { createViolation } from './violations.js'

const MAX_CYCLE_LENGTH = 5
const REPEAT_COUNT = 3
const RULE =
  'It was not run this time. If you are waiting for the result to change, make the same call again. Otherwise try a different approach, or tell the user what is blocking you.'

/** `JSON.parse` rounds these, so that different identifiers would compare as equal. */
const listLongIntegers = (text: string) => text.match(/\d{16,}/g)?.sort()

/** Compares by value: key order, whitespace and escapes are insignificant. */
export function hasSameArguments(first: string, second: string): boolean {
  if (first === second) return true
  const value = parseStrictJson(first || '{}')
  return (
    value !== undefined &&
    isDeepStrictEqual(value, parseStrictJson(second || '{}')) &&
    isDeepStrictEqual(listLongIntegers(first), listLongIntegers(second))
  )
}

function isSameStep(first: PastCall | undefined, second: PastCall | undefined): boolean {
  if (!first || first.name !== second?.name) return false
  if (!hasSameArguments(first.getArguments(), second.getArguments())) return false
  const result = first.getResult()
  return result !== undefined && result === second.getResult()
}

export function findRepeatedCall(calls: readonly ToolCall[], constraints: RequestConstraints): Violation | undefined {
  const iterator = constraints.iterateRecentCalls?.()
  if (!iterator) return undefined
  const history: (PastCall | undefined)[] = []
  /** Index 0 is the latest call. */
  const getPastCall = (index: number) => {
    while (history.length <= index) history.push(iterator.next().value)
    return history[index]
  }
  const isCycle = (length: number) => {
    for (let index = 0; index < length * (REPEAT_COUNT - 1); index++)
      if (!isSameStep(getPastCall(index), getPastCall(index + length))) return false
    return true
  }
  for (let length = 1; length <= MAX_CYCLE_LENGTH; length++) {
    const cycleStart = getPastCall(length - 1)
    if (!cycleStart) return undefined
    if (!calls.some(({ name }) => name === cycleStart.name)) continue
    const pastArguments = cycleStart.getArguments()
    const call = calls.find((item) => item.name === cycleStart.name && hasSameArguments(item.arguments, pastArguments))
    if (!call || !isCycle(length)) continue
    const description = `This call to ${quoteValue(call.name)} has already returned the same result ${REPEAT_COUNT} times.`
    return { ...createViolation('repeated_call', description, RULE), tool: call.name, call: calls.indexOf(call) }
  }
  return undefined
}
