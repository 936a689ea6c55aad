import { type Cursor, findNonSpace, isSpace, matchAt } from './cursor.js'
import { ESCAPE_USAGE, findEscapeUsage, recordEscapeUsage, unescapeString } from './escapes.js'

/** The position of a string. Only inside brackets can the text after a quote determine whether it ends the string. */
export type StringContext = 'key' | 'top_level' | 'in_json' | 'in_parentheses'

const SPACE = 32
const QUOTE = 34
const APOSTROPHE = 39
const BACKSLASH = 92

/** Matches the characters that need handling in a string: one of `quotes`, a backslash or a control character. */
const buildStopPattern = (quotes: string) => new RegExp(`[${quotes}\\\\\\x00-\\x1f]`, 'g')
const STOP_PATTERN_BY_QUOTE = new Map([
  [QUOTE, buildStopPattern('"')],
  [APOSTROPHE, buildStopPattern("'")],
  [0x201c, buildStopPattern('"“”')],
  [0x201d, buildStopPattern('"“”')],
  [0x2018, buildStopPattern("'‘’")],
  [0x2019, buildStopPattern("'‘’")],
])
/** Python's triple quote, unless it could be an ordinary string that contains one quote. */
const TRIPLE_QUOTE = /(["'])\1\1(?![,}\]]|\1)/y
const PLAIN_RUN = String.raw`[^"\\\x00-\x1f]*`
/** A string whose escapes mean the same in JSON and Python. `JSON.parse` decodes it much faster than the loop below. */
const UNAMBIGUOUS_STRING = new RegExp(String.raw`"${PLAIN_RUN}(?:\\["\\bfnrt]${PLAIN_RUN}){1,65536}"(?=[,}\]])`, 'y')
const NEXT_KEY = /[\p{L}_$][\p{L}\d_$-]{0,63}[ \t]{0,8}[:=]/uy
const WORD_CHARACTER = /[\p{L}\p{M}\p{N}]/u
const BEFORE_QUOTATION = /[\s(=]/
/** The characters on either side of a quote that opens a quotation. Any other may separate two strings. */
const QUOTATION_PREFIX = /[\s(=[{>："“]/
const QUOTATION_START = /[\p{L}\p{N}#$/<{(._@%*-]/u
const DIGIT = /\d/
const APOSTROPHES = /['’]/
const LETTER = /\p{L}/u

export const isQuote = (code: number): boolean => code === QUOTE || STOP_PATTERN_BY_QUOTE.has(code)

export function isStringStart(cursor: Cursor, code: number): boolean {
  return isQuote(code) || (cursor.rawQuote !== '' && cursor.text.startsWith(cursor.rawQuote, cursor.index))
}

/** Reads the string that opens at the cursor. */
export function readString(cursor: Cursor, context: StringContext): string | undefined {
  const unambiguousMatch = cursor.consumePattern(UNAMBIGUOUS_STRING)
  if (unambiguousMatch)
    return recordEscapeUsage(cursor, findEscapeUsage(unambiguousMatch[0]))
      ? (JSON.parse(unambiguousMatch[0]) as string)
      : undefined

  const { text } = cursor
  const quote = text.charCodeAt(cursor.index)
  const stopPattern = STOP_PATTERN_BY_QUOTE.get(quote)
  if (!stopPattern) return readRawString(cursor)
  const isTripleQuoted = text.charCodeAt(cursor.index + 1) === quote && cursor.isAtPattern(TRIPLE_QUOTE)
  const quoteLength = isTripleQuoted ? 3 : 1
  if (isTripleQuoted) cursor.fixes.add('python_literals')
  else if (quote !== QUOTE) cursor.fixes.add('quotes')

  const start = cursor.index + quoteLength
  let hasEscapes = false
  let isInQuotation = false
  let usage = 0
  stopPattern.lastIndex = start
  while (stopPattern.test(text)) {
    const index = stopPattern.lastIndex - 1
    const code = text.charCodeAt(index)
    if (code === BACKSLASH) {
      hasEscapes = true
      stopPattern.lastIndex++
      continue
    }
    if (code < SPACE) {
      if (!isTripleQuoted) cursor.fixes.add('control_characters')
      usage |= ESCAPE_USAGE.rawControl
      continue
    }
    if (isTripleQuoted && (text.charCodeAt(index + 1) !== quote || text.charCodeAt(index + 2) !== quote)) continue
    const role: QuoteRole =
      isTripleQuoted || context === 'key' || context === 'top_level'
        ? 'end'
        : classifyQuote(cursor, index, context, isInQuotation)
    cursor.index = index
    if (role === 'ambiguous' || (role !== 'end' && cursor.fixes.has('missing_comma'))) {
      return cursor.recordFailure(
        'ambiguous',
        'It is unclear where a string ends',
        'write each quote inside a string as \\"',
      )
    }
    if (role === 'end') {
      if (usage && !recordEscapeUsage(cursor, usage)) return undefined
      const raw = text.slice(start, index)
      const content = hasEscapes
        ? unescapeString(cursor, raw, cursor.isPython || isTripleQuoted || quote === APOSTROPHE, context === 'key')
        : raw
      cursor.index += quoteLength
      return content
    }
    cursor.fixes.add('inner_quotes')
    usage |= ESCAPE_USAGE.rawDelimiter
    if (role !== 'literal') isInQuotation = role === 'opens'
  }
  return cursor.failTruncated()
}

/** A quote ends its string, opens or closes an inner quotation, or is a literal apostrophe or inch sign. */
type QuoteRole = 'end' | 'opens' | 'closes' | 'literal' | 'ambiguous'

function classifyQuote(cursor: Cursor, index: number, context: StringContext, isInQuotation: boolean): QuoteRole {
  const { text } = cursor
  const nextIndex = findNonSpace(text, index + 1)
  const next = text.charAt(nextIndex)
  const hasSpaceAfter = nextIndex > index + 1
  const canEnd =
    next === ',' ||
    next === '}' ||
    next === ']' ||
    next === ':' ||
    (next === ')' && context === 'in_parentheses') ||
    cursor.isBoundary(nextIndex) ||
    (isQuote(text.charCodeAt(nextIndex)) && (hasSpaceAfter || !isInQuotation)) ||
    (hasSpaceAfter && (cursor.isCommentStart(nextIndex) || matchAt(NEXT_KEY, text, nextIndex) !== null))
  // At the end of the text, a quote after a space may open a truncated quotation.
  const canOpen = next === '' && BEFORE_QUOTATION.test(text.charAt(index - 1))
  if (canEnd) return isInQuotation || canOpen ? 'ambiguous' : 'end'

  const previous = text.charAt(index - 1)
  const isBeforeWord = !hasSpaceAfter && WORD_CHARACTER.test(next)
  const canBeLiteral = (APOSTROPHES.test(text.charAt(index)) ? WORD_CHARACTER : DIGIT).test(previous)
  if (canBeLiteral && isBeforeWord) return 'literal'
  if (isInQuotation) return isBeforeWord || isSpace(text.charCodeAt(index - 1)) ? 'ambiguous' : 'closes'
  if (!hasSpaceAfter && QUOTATION_PREFIX.test(previous) && QUOTATION_START.test(next)) return 'opens'
  return canBeLiteral && text[index + 1] === ' ' && nextIndex === index + 2 && LETTER.test(next) ? 'literal' : 'end'
}

function readRawString(cursor: Cursor): string | undefined {
  const { text, rawQuote } = cursor
  const start = cursor.index + rawQuote.length
  const end = text.indexOf(rawQuote, start)
  if (end < 0) return cursor.failTruncated()
  cursor.index = end + rawQuote.length
  return text.slice(start, end)
}
