import type { LosslessObject } from '../../json/lossless.js'
import { addMember } from '../syntax/value.js'
import { buildTokenPattern } from '../text/reasoning.js'
import { compileSticky, type ParserState } from './parser-state.js'
import { stripTemplateNewlines } from './tagged-arguments.js'

/** Reads `<host>a</host>` elements up to `endTag`, as untyped strings. `prefix` precedes each tag. */
export function readElementArguments({ cursor }: ParserState, endTag: string, prefix = ''): LosslessObject | undefined {
  const { text } = cursor
  const openingTag = compileSticky(String.raw`${buildTokenPattern([prefix])}<([\w.-]{1,200})>`)
  const values: LosslessObject = new Map()
  for (;;) {
    cursor.skipSpace()
    if (text.startsWith(prefix + endTag, cursor.index)) break
    const key = cursor.consumePattern(openingTag)?.[1]
    if (key === undefined) return cursor.failExpected(`an argument, or ${endTag},`)
    const closingTag = `${prefix}</${key}>`
    const endIndex = text.indexOf(closingTag, cursor.index)
    if (endIndex < 0) return cursor.failTruncated()
    const raw = text.slice(cursor.index, endIndex)
    // Without a prefix, child elements and entities may be either XML syntax or part of a string.
    if (prefix ? raw.includes(prefix) : /^\s*<|&#?\w{2,6};/.test(raw) || raw.includes(endTag))
      return cursor.recordFailure('ambiguous', 'An argument can be read in two ways', 'write the call as JSON')
    if (!addMember(cursor, values, key, prefix ? raw : stripTemplateNewlines(raw))) return undefined
    cursor.index = endIndex + closingTag.length
  }
  cursor.index += prefix.length + endTag.length
  return values
}
