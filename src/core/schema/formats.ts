import { type FormatName, fullFormats } from 'ajv-formats/dist/formats.js'
import { toRegExp } from './regexp-dialects.js'

export interface StringFormat {
  /** Describes the format, as text that follows "must be". */
  description: string
  test(text: string): boolean
}

type FormatTest = StringFormat['test']

function createStandardTest(name: FormatName, maxLength = Number.POSITIVE_INFINITY): FormatTest {
  const format = fullFormats[name]
  const validator = (typeof format === 'object' && 'validate' in format ? format.validate : format) as
    | RegExp
    | FormatTest
  return (text) => text.length <= maxLength && (validator instanceof RegExp ? validator.test(text) : validator(text))
}

/** An international format allows a non-ASCII character wherever its ASCII format allows a letter. */
const allowInternationalCharacters =
  (test: FormatTest): FormatTest =>
  (text) =>
    test(text.replace(/[^\0-\x9f]/gu, 'x'))

/** A data URI can be megabytes long, which would overflow the stack of the format's regular expression. */
const shortenLongRuns =
  (test: FormatTest): FormatTest =>
  (text) =>
    test(text.length > 4096 ? text.replace(/([\w+/=-]{64})[\w+/=-]+/g, '$1') : text)

const isEmail = createStandardTest('email', 320)
const isHostname = createStandardTest('hostname', 254)
const isUri = shortenLongRuns(createStandardTest('uri'))
const isUriReference = shortenLongRuns(createStandardTest('uri-reference'))
const isIntegerDuration = createStandardTest('duration')
/** ISO 8601 allows a sign and fractional seconds, and pydantic emits both. */
const isDuration: FormatTest = (text) => isIntegerDuration(text.replace(/^-/, '').replace(/\.\d+S$/, 'S'))

const EMAIL_DESCRIPTION = 'an email address, like "name@example.com"'
const HOSTNAME_DESCRIPTION = 'a host name, like "example.com"'
const URI_DESCRIPTION = 'a full URI with its scheme and no spaces, like "https://example.com/page"'
const URI_REFERENCE_DESCRIPTION = 'a URI or a path with no spaces, like "/docs/page"'

const FORMAT_DEFINITIONS: Record<string, [string, FormatTest]> = {
  date: ['a real date written as YYYY-MM-DD', createStandardTest('date')],
  time: ['a time written as HH:MM:SS', createStandardTest('iso-time')],
  'date-time': ['a real date and time written as YYYY-MM-DDTHH:MM:SS', createStandardTest('iso-date-time', 100)],
  duration: ['an ISO 8601 duration, like "P3D" or "PT1H30M"', isDuration],
  email: [EMAIL_DESCRIPTION, isEmail],
  'idn-email': [EMAIL_DESCRIPTION, allowInternationalCharacters(isEmail)],
  hostname: [HOSTNAME_DESCRIPTION, isHostname],
  'idn-hostname': [HOSTNAME_DESCRIPTION, allowInternationalCharacters(isHostname)],
  ipv4: ['an IPv4 address, like "192.0.2.1"', createStandardTest('ipv4')],
  ipv6: ['an IPv6 address, like "2001:db8::1"', createStandardTest('ipv6')],
  uri: [URI_DESCRIPTION, isUri],
  iri: [URI_DESCRIPTION, allowInternationalCharacters(isUri)],
  'uri-reference': [URI_REFERENCE_DESCRIPTION, isUriReference],
  'iri-reference': [URI_REFERENCE_DESCRIPTION, allowInternationalCharacters(isUriReference)],
  'uri-template': ['a URI template, like "/users/{id}"', createStandardTest('uri-template')],
  uuid: ['a UUID: groups of 8-4-4-4-12 hexadecimal digits', createStandardTest('uuid')],
  'json-pointer': ['a JSON Pointer, like "/items/0"', createStandardTest('json-pointer')],
  'relative-json-pointer': ['a relative JSON Pointer, like "1/name"', createStandardTest('relative-json-pointer')],
  regex: ['a valid regular expression', (text) => toRegExp(text) !== undefined],
}

export const FORMATS: ReadonlyMap<string, StringFormat> = new Map(
  Object.entries(FORMAT_DEFINITIONS).map(([name, [description, test]]) => [name, { description, test }]),
)
