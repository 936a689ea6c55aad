import type { LosslessObject, LosslessValue } from '../../json/lossless.js'
import { findNonSpace, matchAt } from '../syntax/cursor.js'
import { addMember } from '../syntax/value.js'
import { addCall, type ParserState, readJsonArguments } from './parser-state.js'

/** The tags that a model family puts around each argument. */
export interface ArgumentTags {
  /** Sticky: the tag before a value. Its first group is the key. */
  open: RegExp
  /** The literal prefix of `open`. Inside a value, it indicates a missing closing tag. */
  openPrefix: string
  close: string
  /** Sticky: the tag that ends the call. A wrapper's closer also ends it. */
  end?: RegExp
  /** Parses the text between the tags. The schema types a plain string result; undefined means ambiguous. */
  parseValue(raw: string, open: RegExpExecArray): string | { typed: LosslessValue } | undefined
}

const TAG_AT_END = /<[^>]{0,300}$/y

export function readTaggedArguments(state: ParserState, name: string, tags: ArgumentTags): true | undefined {
  const { cursor } = state
  const values: LosslessObject = new Map()
  const untypedKeys = new Set<string>()
  for (;;) {
    cursor.skipSpace()
    if ((tags.end && cursor.consumePattern(tags.end)) || cursor.isAtPattern(state.wrapperCloser))
      return addCall(state, name, values, untypedKeys)
    const open = cursor.consumePattern(tags.open)
    if (!open) {
      cursor.consumePattern(TAG_AT_END)
      return cursor.failExpected(`${tags.openPrefix.trim()}…, or the tag that ends the call,`)
    }
    const end = findValueEnd(cursor.text, cursor.index, tags)
    if (end < 0) return cursor.failTruncated()
    const raw = cursor.text.slice(cursor.index, end)
    if (hasArgumentBoundary(raw, tags))
      return cursor.recordFailure('ambiguous', 'An argument is not closed', `end it with ${tags.close}`)
    const value = tags.parseValue(raw, open)
    if (value === undefined)
      return cursor.recordFailure('ambiguous', 'An argument can be read in two ways', 'write the call as JSON')
    const key = open[1]?.trim() ?? ''
    if (typeof value === 'string') untypedKeys.add(key)
    if (!addMember(cursor, values, key, typeof value === 'string' ? value : value.typed)) return undefined
    cursor.index = end + tags.close.length
  }
}

/** As `readTaggedArguments`, for families whose tags may hold one JSON object instead. */
export function readTaggedOrJsonArguments(
  state: ParserState,
  name: string,
  tags: Required<ArgumentTags>,
): true | undefined {
  const { cursor } = state
  if (cursor.text[cursor.index] !== '{') return readTaggedArguments(state, name, tags)
  if (!readJsonArguments(state, name)) return undefined
  cursor.consumePattern(tags.end)
  return true
}

/** Whether `rawValue` may span two arguments, because a tag between them is missing or malformed. */
function hasArgumentBoundary(rawValue: string, { openPrefix, close }: ArgumentTags): boolean {
  const tagStart = `<${close.slice('</'.length, -1)}`
  const boundaries = [openPrefix, `${tagStart} name=`, `${tagStart}=`, `${close}\n`, `${close}\r\n`, `\n${close}`]
  return boundaries.some((boundary) => rawValue.includes(boundary))
}

/** The index of the closing tag, or -1. A closing tag that is followed by plain text is part of the value. */
function findValueEnd(text: string, startIndex: number, { close }: ArgumentTags): number {
  let end = text.indexOf(close, startIndex)
  while (end >= 0 && !matchAt(/<|$/y, text, findNonSpace(text, end + close.length))) end = text.indexOf(close, end + 1)
  return end
}

/** Removes the one line break that a chat template adds at each end. Other whitespace belongs to the value. */
export const stripTemplateNewlines = (raw: string): string => raw.replace(/^\r?\n/, '').replace(/\r?\n$/, '')
