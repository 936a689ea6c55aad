import type { Cursor } from './cursor.js'

/** Bits that record how the strings of one response are written. */
export const ESCAPE_USAGE = {
  /** A quote is escaped. */
  escapedQuote: 1,
  /** Any other valid escape occurs, such as `\n` or `\\`. */
  escapedCharacter: 2,
  /** A line break or tab is not escaped. */
  rawControl: 4,
  /** A quote or backslash is not escaped. */
  rawDelimiter: 8,
} as const

const SIMPLE_ESCAPES: Readonly<Record<string, string>> = {
  '"': '"',
  '\\': '\\',
  '/': '/',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
}
const JSON_CODE_POINT = /^u[\da-fA-F]{4}/
const PYTHON_CODE_POINT = /^(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4})/
/** Escapes that are valid in only one of Python and JSON. */
const DIALECT_SPECIFIC_ESCAPE = /[av0-7/\n]/
/** Invalid in JSON, and either an escape of another language or part of source code. */
const FOREIGN_ESCAPE = /^(?:'|x[\da-fA-F]{2}|U[\da-fA-F]{8}|u\{)/
const CHARACTER_ESCAPE = /\\(?:[\\/bfnrt]|u[\da-fA-F]{4})/

/** The `ESCAPE_USAGE` bits of the valid JSON escapes in `text`. */
export function findEscapeUsage(text: string): number {
  const { escapedQuote, escapedCharacter } = ESCAPE_USAGE
  return (text.includes('\\"') ? escapedQuote : 0) | (CHARACTER_ESCAPE.test(text) ? escapedCharacter : 0)
}

/**
 * Adds `usage` to the cursor's, and fails if the response then has both raw and escaped text: its valid escapes may be
 * literal too. `\"` may accompany raw line breaks, because a string cannot hold the quote in any other way.
 */
export function recordEscapeUsage(cursor: Cursor, usage: number): boolean {
  const { escapedQuote, escapedCharacter, rawControl, rawDelimiter } = ESCAPE_USAGE
  cursor.escapeUsage |= usage
  const total = cursor.escapeUsage
  const conflicts =
    (total & escapedCharacter ? rawControl | rawDelimiter : 0) | (total & escapedQuote ? rawDelimiter : 0)
  return (total & conflicts) === 0 || (failAmbiguousEscape(cursor) ?? false)
}

/** Decodes `raw`, the text between a string's quotes. Returns undefined if its backslashes are ambiguous. */
export function unescapeString(cursor: Cursor, raw: string, isPython: boolean, isKey: boolean): string | undefined {
  let content = ''
  let startIndex = 0
  let usage = 0
  const escapedQuotes = new Set<string>()
  for (let index = raw.indexOf('\\'); index >= 0; index = raw.indexOf('\\', startIndex)) {
    const letter = raw.charAt(index + 1)
    const sequence = raw.slice(index + 1, index + 10)
    content += raw.slice(startIndex, index)
    startIndex = index + 2
    if (isPython ? DIALECT_SPECIFIC_ESCAPE.test(letter) : FOREIGN_ESCAPE.test(sequence))
      return failAmbiguousEscape(cursor)
    const simpleEscape = SIMPLE_ESCAPES[letter]
    const code = simpleEscape ? undefined : (isPython ? PYTHON_CODE_POINT : JSON_CODE_POINT).exec(sequence)?.[0]
    if (letter === '"' || letter === "'") {
      content += letter
      escapedQuotes.add(letter)
      usage |= ESCAPE_USAGE.escapedQuote
    } else if (simpleEscape) {
      content += simpleEscape
      usage |= ESCAPE_USAGE.escapedCharacter
    } else if (code) {
      content += String.fromCodePoint(Number.parseInt(code.slice(1), 16))
      startIndex = index + 1 + code.length
      usage |= ESCAPE_USAGE.escapedCharacter
    } else if (letter === '_' && isKey) {
      content += letter
      cursor.fixes.add('invalid_escapes')
    } else {
      content += `\\${letter}`
      cursor.fixes.add('invalid_escapes')
      usage |= ESCAPE_USAGE.rawDelimiter
    }
  }
  // In "print('it\'s')" one kind of quote is both raw and escaped, so the backslash may belong to the content.
  const unescaped = isPython && escapedQuotes.size > 0 ? raw.replace(/\\./gs, '') : ''
  if ([...escapedQuotes].some((quote) => unescaped.includes(quote))) return failAmbiguousEscape(cursor)
  return recordEscapeUsage(cursor, usage) ? content + raw.slice(startIndex) : undefined
}

const failAmbiguousEscape = (cursor: Cursor): undefined =>
  cursor.recordFailure(
    'ambiguous',
    'A string has unclear backslashes',
    'in every string, write each real backslash as \\\\, each line break as \\n and each double quote as \\"',
  )
