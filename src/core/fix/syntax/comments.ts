import { LosslessNumber, type LosslessValue } from '../../json/lossless.js'
import { isContainer } from './closers.js'
import { type Cursor, findNonSpace, matchAt } from './cursor.js'

const WORDS = String.raw`[ \t]{0,8}([A-Za-z]+(?:(?:,? |-|')[A-Za-z]+){0,30})\.?[ \t]{0,8}`
/** A comment of plain words on the current line. Digits, quotes, operators and other scripts may be content. */
const ANNOTATION = new RegExp(String.raw`[ \t]{0,80}(?:(?:\/\/|# )${WORDS}(?=[\r\n])|\/\*${WORDS}\*\/)`, 'y')
/** Words that cannot qualify a value. */
const NEUTRAL_WORD = /^(?:the|an?|of|is|this|field|value|required|optional|string|integer|number|boolean)$/
const MAX_COMPARED_LENGTH = 200

const splitWords = (text: string): string[] =>
  text
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .match(/[a-z]+/g) ?? []

/** Whether `comment` only restates its member. Any other word may give a unit, a doubt or an omission. */
function isRedundantComment(comment: string, key: string, value: LosslessValue): boolean {
  const valueText = typeof value === 'string' ? value.slice(0, MAX_COMPARED_LENGTH) : ''
  const memberWords = new Set(splitWords(`${key.slice(0, MAX_COMPARED_LENGTH)} ${valueText}`))
  return splitWords(comment).every((word) => memberWords.has(word) || NEUTRAL_WORD.test(word))
}

/**
 * Skips a comment that follows the scalar member `key: value` on the same line.
 * A comment in any other position may replace items or members, so it remains a syntax error.
 */
export function skipAnnotation(cursor: Cursor, key: string, value: LosslessValue, isAfterComma: boolean): void {
  if (isContainer(value)) return
  const match = matchAt(ANNOTATION, cursor.text, cursor.index)
  const words = match?.[1] ?? match?.[2]
  if (!match || words === undefined || !isRedundantComment(words, key, value)) return
  const start = findNonSpace(cursor.text, cursor.index)
  const end = cursor.index + match[0].length
  if (!cursor.isCommentStart(start)) return
  const isDivision = value instanceof LosslessNumber && cursor.text.startsWith('//', start) && !/^\w+ \w/.test(words)
  // A comment between a comma and the closing brace may replace a member.
  if (isAfterComma ? cursor.text[findNonSpace(cursor.text, end)] === '}' : isDivision) return
  cursor.fixes.add('comments')
  cursor.index = end
}
