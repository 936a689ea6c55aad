// The variables available to CEL expressions.
import { MAX_DEPTH } from '../../../core/json/lossless.js'
import type { CheckContext } from '../../../core/repair/state.js'
import { memoize } from '../../../core/schema/memoize.js'
import { parseContent, parseLosslessly, parseMessages, parseToolCalls } from '../check-input.js'

/** Safe integers become CEL `int`. Objects become maps, so that a key such as `constructor` is ordinary. */
function toCelValue(value: unknown, depth = 0): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value
  if (typeof value !== 'object' || value === null) return value
  // The 4 extra levels are the tool call or message that contains the value.
  if (depth > MAX_DEPTH + 4) throw new RangeError(`JSON is nested over ${MAX_DEPTH} levels deep`)
  if (Array.isArray(value)) return value.map((item) => toCelValue(item, depth + 1))
  const map = new Map<string, unknown>()
  for (const key in value) map.set(key, toCelValue(value[key as keyof typeof value], depth + 1))
  return map
}

/** A variable is converted at most once for each choice. */
const defineVariable = (type: string, parse: typeof parseContent) => ({
  type,
  getValue: memoize((context: CheckContext) => toCelValue(parse(context, parseLosslessly))),
})

export const VARIABLES = {
  text: defineVariable('string', ({ choice }) => choice.text),
  json: defineVariable('dyn', parseContent),
  tool_calls: defineVariable('list<dyn>', parseToolCalls),
  messages: defineVariable('list<dyn>', parseMessages),
}

export type VariableName = keyof typeof VARIABLES
