import { LosslessNumber, type LosslessObject, type LosslessValue, MAX_DEPTH } from '../../json/lossless.js'
import { quoteValue } from '../../json/quote.js'
import { recordAppendedCloser } from './closers.js'
import { skipAnnotation } from './comments.js'
import { type Cursor, findNonSpace, isSpace } from './cursor.js'
import { isEqualValue } from './equality.js'
import { isQuote, isStringStart, readString, type StringContext } from './string.js'

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w.])/y
const BARE_FRACTION = /(-?)(\.\d+(?:[eE][+-]?\d+)?)(?![\w.])/y
const KEYWORD = /(?:true|false|null|True|False|None)(?!\w)/y
const WORD_AT_END = /[\w.+-]{1,400}$/y
const BARE_KEY = /[\p{L}\d_$@](?:[\p{L}\d_$.-]|\\_){0,255}/uy
const WORD_CHARACTER = /[\p{L}\d]/u
const SURPLUS_CLOSERS = /(?:[ \t\r\n]{0,64}[)\]}]){1,256}/y
const REST_OF_LINE = /[ \t]*[\r\n]/y
const KEYWORD_VALUES: Readonly<Record<string, LosslessValue>> = {
  true: true,
  false: false,
  null: null,
  True: true,
  False: false,
  None: null,
}
const COMMA = 44
const COLON = 58
const OPEN_PARENTHESIS = 40
const OPEN_BRACKET = 91
export const OPEN_BRACE = 123
export const CLOSE_PARENTHESIS = 41
export const CLOSE_BRACKET = 93
const CLOSE_BRACE = 125

/** Reads one JSON value or Python literal, and fixes its syntax where that is unambiguous. */
export function readValue(cursor: Cursor, depth = 0, context: StringContext = 'top_level'): LosslessValue | undefined {
  if (!cursor.checkLength()) return undefined
  const code = cursor.peekNonSpace()
  if (code === OPEN_BRACE || code === OPEN_BRACKET || code === OPEN_PARENTHESIS) {
    if (depth >= MAX_DEPTH) {
      return cursor.recordFailure(
        'too_deep',
        `The JSON is nested more than ${MAX_DEPTH} levels deep`,
        'write a flatter value',
      )
    }
    cursor.index++
    if (code === OPEN_BRACE) return readObject(cursor, depth + 1)
    return code === OPEN_BRACKET ? readList(cursor, depth + 1, CLOSE_BRACKET) : readTuple(cursor, depth + 1)
  }
  return isStringStart(cursor, code) ? readString(cursor, context) : readScalar(cursor)
}

function readScalar(cursor: Cursor): LosslessValue | undefined {
  const number = cursor.consumePattern(NUMBER)
  if (number) return new LosslessNumber(number[0])
  const keyword = cursor.consumePattern(KEYWORD)?.[0]
  if (keyword) {
    if (keyword < 'a') cursor.fixes.add('python_literals')
    return KEYWORD_VALUES[keyword]
  }
  const fraction = cursor.consumePattern(BARE_FRACTION)
  if (fraction) {
    cursor.fixes.add('python_literals')
    return new LosslessNumber(`${fraction[1]}0${fraction[2]}`)
  }
  cursor.consumePattern(WORD_AT_END)
  return cursor.failExpected('a plain value (a string in double quotes, a number, true, false or null)')
}

function readObject(cursor: Cursor, depth: number): LosslessObject | undefined {
  const object: LosslessObject = new Map()
  let hasMore: boolean | undefined = !consumeCloser(cursor, CLOSE_BRACE)
  while (hasMore) {
    const key = readKey(cursor)
    if (key === undefined) return undefined
    if (cursor.peekNonSpace() !== COLON) return cursor.failExpected('a key in double quotes and then a colon')
    cursor.index++
    const value = readValue(cursor, depth, 'in_json')
    if (value === undefined || !addMember(cursor, object, key, value)) return undefined
    hasMore = readItemDelimiter(cursor, CLOSE_BRACE, value, object, key)
  }
  return hasMore === undefined ? undefined : object
}

function readKey(cursor: Cursor): string | undefined {
  if (isStringStart(cursor, cursor.peekNonSpace())) return readString(cursor, 'key')
  const key = cursor.consumePattern(BARE_KEY)?.[0]
  if (key === undefined) return cursor.failExpected('a key in double quotes')
  cursor.fixes.add('bare_keys')
  return key.replaceAll('\\_', '_')
}

/** Adds a member, unless its key already has another value. */
export function addMember(cursor: Cursor, object: LosslessObject, key: string, value: LosslessValue): boolean {
  if (!cursor.checkLength()) return false
  const existingValue = object.get(key)
  if (existingValue === undefined) object.set(key, value)
  else if (isEqualValue(value, existingValue)) cursor.fixes.add('repeated_key')
  else {
    cursor.recordFailure('ambiguous', `The key ${quoteValue(key, 40)} has two different values`, 'give it once')
    return false
  }
  return true
}

function readList(cursor: Cursor, depth: number, closer: number): LosslessValue[] | undefined {
  const items: LosslessValue[] = []
  let hasMore: boolean | undefined = !consumeCloser(cursor, closer)
  while (hasMore) {
    const item = readValue(cursor, depth, closer === CLOSE_BRACKET ? 'in_json' : 'in_parentheses')
    if (item === undefined) return undefined
    items.push(item)
    // Without a comma, parentheses only group.
    if (closer === CLOSE_PARENTHESIS && items.length === 1 && cursor.peekNonSpace() !== COMMA) {
      return cursor.failExpected('a plain value with no parentheses')
    }
    hasMore = readItemDelimiter(cursor, closer, item, items)
  }
  return hasMore === undefined ? undefined : items
}

function readTuple(cursor: Cursor, depth: number): LosslessValue[] | undefined {
  cursor.fixes.add('python_literals')
  return readList(cursor, depth, CLOSE_PARENTHESIS)
}

/** Advances past `closer` if it is the next non-whitespace character. */
export function consumeCloser(cursor: Cursor, closer: number): boolean {
  if (cursor.peekNonSpace() !== closer) return false
  cursor.index++
  return true
}

/** Reads the delimiter after `item`. Returns true if another item follows, and false if the container is closed. */
export function readItemDelimiter(
  cursor: Cursor,
  closer: number,
  item: LosslessValue,
  container?: LosslessObject | LosslessValue[],
  key = '',
): boolean | undefined {
  const itemEnd = cursor.index
  if (closer === CLOSE_BRACE) skipAnnotation(cursor, key, item, false)
  const code = cursor.peekNonSpace()
  if (code === closer) {
    cursor.index++
    return false
  }
  if (code === COMMA) {
    cursor.index++
    if (closer === CLOSE_BRACE) skipAnnotation(cursor, key, item, true)
    if (!consumeCloser(cursor, closer)) return true
    cursor.fixes.add('trailing_comma')
    return false
  }
  if (cursor.hasOnlyClosersLeft()) {
    // A number at the end of the text may be truncated, and a skipped comment may have replaced content.
    const isItemComplete =
      cursor.index === findNonSpace(cursor.text, itemEnd) &&
      !(item instanceof LosslessNumber && itemEnd === cursor.text.length)
    // A repeated key may belong to the parent of an object whose closer is missing.
    if (cursor.isComplete && isItemComplete && !cursor.fixes.has('repeated_key')) {
      if (container) recordAppendedCloser(container)
      cursor.fixes.add('missing_closers')
      return false
    }
  } else if (!cursor.isCommentStart(cursor.index) && isCommaMissing(cursor, itemEnd, closer, item)) {
    cursor.fixes.add('missing_comma')
    return true
  }
  return cursor.failExpected(`a comma or ${String.fromCharCode(closer)}`)
}

function isCommaMissing(cursor: Cursor, itemEnd: number, closer: number, item: LosslessValue): boolean {
  const { text, index } = cursor
  const code = text.charCodeAt(index)
  // After an `inner_quotes` fix, the gap between two strings may be the content of one string.
  if (cursor.fixes.has('inner_quotes')) return false
  const isOnNewLine = text.slice(itemEnd, index).includes('\n')
  if (closer === CLOSE_BRACE) {
    return isQuote(code) || ((typeof item === 'string' ? isOnNewLine : index > itemEnd) && cursor.isAtPattern(BARE_KEY))
  }
  if (index === itemEnd) return item instanceof Map && code === OPEN_BRACE
  // 12 500 may be one number, Python joins neighbouring strings, and `" "` may be a quoted space.
  if (item instanceof LosslessNumber) return isOnNewLine
  if (typeof item !== 'string' || !isQuote(code)) return isSpace(text.charCodeAt(itemEnd))
  const isBetweenWords = WORD_CHARACTER.test(item.slice(-1)) && WORD_CHARACTER.test(text.charAt(index + 1))
  return !cursor.isPython && text[itemEnd - 1] === '"' && (isOnNewLine || isBetweenWords)
}

/** Skips extra closing brackets between a complete value and the end of its line. */
export function skipSurplusClosers(cursor: Cursor): void {
  const itemEnd = cursor.index
  if (!cursor.isComplete || !cursor.consumePattern(SURPLUS_CLOSERS)) return
  if (cursor.isBoundary(findNonSpace(cursor.text, cursor.index)) || cursor.isAtPattern(REST_OF_LINE)) {
    cursor.fixes.add('surplus_closers')
  } else cursor.index = itemEnd
}
