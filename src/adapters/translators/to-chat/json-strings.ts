// Reads and joins JSON string literals without decoding them.
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'

/** A JSON string literal of the request, or a string of emend's own. */
export type Text = RawJson | string

export type Fields = RawJson['fields']

const NULL_SIZE = 'null'.length
const EMPTY_LITERAL_SIZE = '""'.length

export const isEmptyText = (text: Text): boolean => (typeof text === 'string' ? !text : text.size <= EMPTY_LITERAL_SIZE)

/** Returns undefined for JSON `null`, which both APIs treat as an absent field. */
export const omitNull = (raw: RawJson | undefined): RawJson | undefined =>
  raw?.size === NULL_SIZE && raw.value === null ? undefined : raw

export function requireString(raw: RawJson | undefined, param: string): RawJson {
  if (!raw?.isString) throw createFieldError(param, 'must be a string')
  return raw
}

export function requireItems(raw: RawJson | undefined, param: string, expected = 'an array'): readonly RawJson[] {
  if (!raw?.isArray) throw createFieldError(param, `must be ${expected}`)
  return raw.items
}

export function joinTexts(texts: readonly Text[], separator = '\n\n'): Text {
  if (texts.length <= 1) return texts[0] ?? ''
  const chunks: Buffer[] = []
  const escapedSeparator = JSON.stringify(separator).slice(1, -1)
  let pending = '"'
  for (const [index, text] of texts.entries()) {
    if (index) pending += escapedSeparator
    if (typeof text === 'string') pending += JSON.stringify(text).slice(1, -1)
    else {
      chunks.push(Buffer.from(pending), text.bytes.subarray(1, -1))
      pending = ''
    }
  }
  chunks.push(Buffer.from(`${pending}"`))
  return new RawJson(Buffer.concat(chunks))
}

export const concatTexts = (...texts: Text[]): Text => joinTexts(texts, '')
