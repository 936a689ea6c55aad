// Formats prompt hints. Reads only the violation fields that contain no value from a response.
import { quoteValue, truncateText } from '../../core/json/quote.js'
import type { Violation } from '../../core/schema/violation.js'

const MAX_HINT_LENGTH = 360
const MAX_PATH_LENGTH = 80
const PROMPT_PREFIX = 'Reminder (do not reply to it): avoid these mistakes, which earlier replies made.'
const ALLOWED_NAMES_PATTERN = /(?<=There is no \w+ named "[^"]*"\.) .*/

/** Truncates a list between names, because a model would read a partial name as a complete one. */
function truncateHint(text: string): string {
  return text.length > MAX_HINT_LENGTH ? truncateText(text, MAX_HINT_LENGTH).replace(/, "[^",]*"?,? ?…$/, ', …') : text
}

type HintSource = Pick<Violation, 'kind' | 'pathPattern' | 'rule' | 'tool'>

export function formatHint({ kind, pathPattern, rule, tool }: HintSource): string {
  const pathClause = pathPattern && ` at ${truncateText(pathPattern, MAX_PATH_LENGTH)}`
  const toolClause = tool === undefined ? '' : ` in the input of ${quoteValue(tool, 64)}`
  const text = `${kind.replaceAll('_', ' ')}${pathClause}${toolClause}: ${rule}`
  return truncateHint(text.replace(/[\s\p{Cc}\p{Cf}]+/gu, ' ').trim())
}

/** Returns one line. A list of allowed names that several hints share appears only once. */
export function buildHintPrompt(hintTexts: readonly string[]): string {
  const seenLists = new Set<string>()
  const omitRepeatedList = (allowedNames: string) =>
    seenLists.size < seenLists.add(allowedNames).size ? allowedNames : ''
  const items = hintTexts.map(
    (text, index) => `(${index + 1}) ${text.replace(ALLOWED_NAMES_PATTERN, omitRepeatedList)}`,
  )
  return [PROMPT_PREFIX, ...items].join(' ')
}
