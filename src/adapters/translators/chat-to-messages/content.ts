// Converts Chat content parts to Messages blocks.
import { asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import type { ContentPart } from '../from-chat/history.js'

const MAX_DATA_URL_HEADER_BYTES = 256
/** Some JSON encoders escape `/`. */
const DATA_URL_HEADER = /^"data:([^;,"]*)(?:;[^;,"]*)*?;base64,/i
const PDF_BASE64_PREFIX = '"JVBERi'
const QUOTE = Buffer.from('"')

/** Decodes `text` only if its first bytes do not show a visible character. */
function isBlank(text: RawJson): boolean {
  const prefix = text.bytes.toString('latin1', 1, Math.min(text.size - 1, 32))
  return !/^(?: |\\[nrt])*[!-[\]-~]/.test(prefix) && !asString(text.value).trim()
}

function parseDataUrl({ bytes }: RawJson): { mediaType: string; data: RawJson } | undefined {
  const [header, mediaType = ''] = DATA_URL_HEADER.exec(bytes.toString('latin1', 0, MAX_DATA_URL_HEADER_BYTES)) ?? []
  if (!header) return undefined
  return {
    mediaType: mediaType.replaceAll('\\', '').toLowerCase().replace('image/jpg', 'image/jpeg'),
    data: new RawJson(Buffer.concat([QUOTE, bytes.subarray(header.length)])),
  }
}

const startsWith = ({ bytes }: RawJson, prefix: string) => bytes.toString('latin1', 0, prefix.length) === prefix

function translateImage(url: RawJson, param: string): JsonObject {
  const inline = parseDataUrl(url)
  if (inline) return { type: 'image', source: { type: 'base64', media_type: inline.mediaType, data: inline.data } }
  if (startsWith(url, '"data:')) throw createFieldError(`${param}.image_url.url`, 'must be base64 if it is a data URL')
  return { type: 'image', source: { type: 'url', url } }
}

function translateFile(file: RawJson, title: RawJson | undefined, param: string): JsonObject {
  const { mediaType = '', data = file } = parseDataUrl(file) ?? {}
  if (mediaType.startsWith('image/')) return translateImage(file, param)
  if (mediaType.startsWith('text/')) {
    const text = Buffer.from(asString(data.value), 'base64').toString()
    return { type: 'document', source: { type: 'text', media_type: 'text/plain', data: text }, title }
  }
  if (mediaType !== 'application/pdf' && !startsWith(data, PDF_BASE64_PREFIX))
    throw createFieldError(`${param}.file.file_data`, 'must be a base64 PDF, image or text file on a Messages upstream')
  return { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data }, title }
}

function translatePart(part: ContentPart): JsonObject {
  if (part.type === 'text') return { type: 'text', text: part.text }
  return part.type === 'image'
    ? translateImage(part.url, part.param)
    : translateFile(part.data, part.filename, part.param)
}

/** Omits blank text, which Messages rejects. */
export const translateParts = (parts: readonly ContentPart[]): JsonObject[] =>
  parts
    .filter((part) => part.type !== 'text' || !isBlank(part.text))
    .map((part) => Object.assign(translatePart(part), { cache_control: part.cacheControl }))
