import type { LosslessValue } from '../json/lossless.js'
import type { FixName } from './names.js'
import { Cursor, MAX_FIXABLE_LENGTH, TOO_LARGE } from './syntax/cursor.js'
import { readValue } from './syntax/value.js'
import { type ParseResult, ValueSearch } from './value-search.js'

interface ExtractionOptions {
  /** Generation ended normally, not at a token limit. */
  isComplete: boolean
  /** The `ESCAPE_USAGE` bits of the response's other calls. */
  escapeUsage?: number | undefined
}

/** Extracts the only JSON value from a response's content or a call's arguments. */
export function extractJsonValue(text: string, { isComplete, escapeUsage = 0 }: ExtractionOptions): ParseResult {
  if (text.length > MAX_FIXABLE_LENGTH) return { ok: false, ...TOO_LARGE }
  return new ValueSearch(text, isComplete, escapeUsage).findValue()
}

/** Text that needs one of these fixes may be a plain string and not a literal. */
const NON_LITERAL_FIXES: readonly FixName[] = [
  'missing_comma',
  'comments',
  'bare_keys',
  'inner_quotes',
  'invalid_escapes',
]

/** The value of `text` when all of it is one complete JSON or Python literal. */
export function parseLiteral(text: string, maxLength = MAX_FIXABLE_LENGTH): LosslessValue | undefined {
  const cursor = new Cursor(text)
  cursor.maxLength = maxLength
  const value = readValue(cursor)
  if (value === undefined) return undefined
  cursor.peekNonSpace()
  return cursor.isAtEnd && !NON_LITERAL_FIXES.some((fix) => cursor.fixes.has(fix)) ? value : undefined
}
