// Detects a parameter that a server's call parser left inside the string value of the previous parameter.
import { joinPatterns } from '../fix/text/sentences.js'
import type { JsonObject } from '../json/plain.js'
import { quoteValue } from '../json/quote.js'
import type { Violation } from '../schema/violation.js'
import { createViolation } from './violations.js'

const MAX_TAIL_LENGTH = 2000
/** The opening markup of a parameter. Each alternative has one group for the parameter's name. */
const PARAMETER_TAG = new RegExp(
  joinPatterns(
    /<[\w:｜|]{0,20} ?(?:param(?:eter)?|arg)(?:=| name=)["']?(?<attributeName>[\w.-]{1,200})(?![\w.-])[^<>]{0,40}(?:>|$)/,
    /<(?:\w{1,20}_)?arg_key>(?<keyName>[\w.-]{1,200})(?:<\/\w{0,21}arg_key>\s{0,8}(?:<\w{0,21}arg_value>)?|$)/,
    /<(?:\|"\||escape)>,\s?(?<gemmaName>[\w.-]{1,200}):(?:<(?:\|"\||escape)>)?/,
    /<\/(?<closer>[\w.-]{1,200})>\s{0,40}(?:\]<\]minimax\[>\[)?<(?!\w{0,21}arg_key>)(?<tagName>[\w.-]{1,200})>/,
  ),
  'g',
)
/** A value in which a parameter's tag is opened before it is closed is a document, such as a test fixture. */
const OPENING_TAG = /<[\w:｜|]{0,20} ?(?:parameter|arg_value)[ =>]/
/** The end of the current value, directly before the next parameter. */
const VALUE_CLOSER = /<\/[\w:｜|]{0,20} ?(?:parameter|arg_value)>\s{0,40}$/
/** The parameter's value, followed only by closing tags. */
const TRAILING_VALUE = /^[^<]*(?:<\/[^<>]{1,40}>\s*)*$/
/** Bounds the cost, which is otherwise quadratic in the number of tags. */
const MAX_TAG_COUNT = 20
const RULE =
  'Nothing was run. Make the call again with each parameter as its own argument. If the markup belongs in the value, make the same call again.'

export function findLeakedArgument(args: JsonObject, parameterNames: ReadonlySet<string>): Violation | undefined {
  for (const [key, value] of Object.entries(args)) {
    if (typeof value !== 'string' || !value.includes('<')) continue
    // A long value is searched in full only if it has a closing tag of call markup.
    const isSearchedInFull = value.includes('parameter>') || value.includes('arg_value>')
    const text = isSearchedInFull ? value : value.slice(-MAX_TAIL_LENGTH)
    let tagCount = 0
    for (const match of text.matchAll(PARAMETER_TAG)) {
      const { attributeName, keyName, gemmaName, tagName, closer } = match.groups ?? {}
      const name = attributeName ?? keyName ?? gemmaName ?? tagName ?? key
      if (name === key || !parameterNames.has(name) || (closer && closer !== key && closer !== 'parameter')) continue
      if (++tagCount > MAX_TAG_COUNT) break
      // In an XML document, the closing tag has an opening tag in the same value.
      if (closer && value.includes(`<${closer}>`)) continue
      const precedingText = text.slice(0, match.index)
      const isAfterValue = VALUE_CLOSER.test(precedingText.slice(-80)) && !OPENING_TAG.test(precedingText)
      if (!isAfterValue && !TRAILING_VALUE.test(text.slice(match.index + match[0].length))) continue
      const description = `The value of ${quoteValue(key)} ends in call markup for the parameter ${quoteValue(name)}.`
      return createViolation('leaked_markup', description, RULE)
    }
  }
  return undefined
}
