// Parses the records of a case file into test cases, and builds their requests.
import { createHash } from 'node:crypto'
import { chatProtocol } from '../../adapters/protocols/chat/protocol.js'
import { getErrorMessage } from '../../core/errors.js'
import { asArray, asObject, type JsonObject, parseJson } from '../../core/json/plain.js'
import { quoteValue } from '../../core/json/quote.js'
import { encodeJson, RawJson } from '../../core/json/raw.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { type FileRecord, getFieldText, readRecords } from './records.js'

export interface TestCase {
  readonly id: string
  /** A hash of the content, so that a case matches across runs after it is moved or renamed. */
  readonly key: string
  /** Undefined when the case has `messages` instead. */
  readonly input: string | undefined
  /** The request body fields. */
  readonly fields: JsonObject
  readonly expected: RawJson
  createError(cause: string): Error
}

const TEXT_FIELDS = ['model', 'reasoning_effort', 'verbosity']
/** Fields whose value is either a plain string or JSON. */
const MIXED_FIELDS = ['tool_choice', 'function_call', 'stop']
const JSON_FIELDS = [
  ...['messages', 'tools', 'functions', 'parallel_tool_calls', 'response_format', 'emend', 'request'],
  ...['temperature', 'top_p', 'seed', 'max_tokens', 'max_completion_tokens', 'frequency_penalty', 'presence_penalty'],
]
const REQUEST_FIELDS = [...TEXT_FIELDS, ...MIXED_FIELDS, ...JSON_FIELDS]
const KNOWN_FIELDS = new Set(['id', 'input', 'system', 'expected', ...REQUEST_FIELDS])

export const computeFingerprint = (value: unknown): string =>
  createHash('sha256').update(encodeJson(value)).digest('hex').slice(0, 16)

/** Parses string values as JSON, because every CSV cell is a string. */
function parseRequestField(name: string, field: RawJson, { createError }: FileRecord): RawJson {
  if (TEXT_FIELDS.includes(name) || field.isArray || field.isObject) return field
  const text = getFieldText(field).replace(/^(true|false)$/i, (literal) => literal.toLowerCase())
  if (MIXED_FIELDS.includes(name) && !/^[[{]/.test(text)) return field
  if (parseJson(text) === undefined) throw createError(`"${name}" must be JSON, but is ${quoteValue(text)}`)
  return RawJson.fromText(text)
}

function parseCase(record: FileRecord): Omit<TestCase, 'key'> {
  const { fields: columns, createError, location } = record
  const getText = (name: string) => {
    const field = columns.get(name)
    return field && getFieldText(field)
  }
  const requestColumns = [...columns].filter(([name]) => REQUEST_FIELDS.includes(name))
  const { request, ...namedFields } = Object.fromEntries(
    requestColumns.map(([name, field]) => [name, parseRequestField(name, field, record)]),
  )
  if (request && !request.isObject) throw createError('"request" must be a JSON object')
  const fields: Record<string, RawJson | undefined> = { ...request?.fields, ...namedFields }

  const input = getText('input')
  const system = getText('system')
  if (input !== undefined && fields.messages) throw createError('"input" and "messages" are mutually exclusive')
  if (columns.get('input')?.isArray) throw createError('"input" must be a string. Use "messages" for a conversation')
  const caseMessages = input?.trim() ? [RawJson.of({ role: 'user', content: input })] : (fields.messages?.items ?? [])
  if (!caseMessages.length) throw createError('"input" or a non-empty "messages" array is required')
  if (!caseMessages.every((message) => message.fields.role))
    throw createError('every item of "messages" requires a "role"')
  const messages = RawJson.of(system ? [{ role: 'system', content: system }, ...caseMessages] : caseMessages)
  const expected = columns.get('expected') as RawJson
  return { id: getText('id') || location, input, fields: { ...fields, messages }, expected, createError }
}

export function readCases(file: string): { cases: TestCase[]; ignoredColumns: string[] } {
  const records = readRecords(file, [['input', 'messages', 'request'], ['expected']])
  const locationsById = new Map<string, string>()
  const duplicateCounts = new Map<string, number>()
  const ignoredColumns = new Set<string>()
  const cases = records.map((record) => {
    const testCase = parseCase(record)
    if (locationsById.has(testCase.id))
      throw record.createError(`${locationsById.get(testCase.id)} already has the id ${quoteValue(testCase.id)}`)
    locationsById.set(testCase.id, record.location)
    for (const name of record.fields.keys()) if (!KNOWN_FIELDS.has(name)) ignoredColumns.add(name)
    const contentHash = computeFingerprint([
      Object.entries(testCase.fields).sort(([a], [b]) => (a < b ? -1 : 1)),
      testCase.expected,
    ])
    const duplicateIndex = duplicateCounts.get(contentHash) ?? 0
    duplicateCounts.set(contentHash, duplicateIndex + 1)
    return { ...testCase, key: duplicateIndex ? `${contentHash}-${duplicateIndex}` : contentHash }
  })
  return { cases, ignoredColumns: [...ignoredColumns] }
}

/** Suite-level request fields. Precedence: `overrides`, then the case's fields, then `defaults`. */
export interface RequestTemplate {
  system: string | undefined
  defaults: JsonObject
  overrides: JsonObject
}

/** Removes `stream`, `stream_options` and `n`, because exactly one complete response is scored. */
export function buildCaseRequest(
  { fields, createError }: TestCase,
  { system, defaults, overrides }: RequestTemplate,
): ModelRequest {
  const caseMessages = fields.messages as RawJson
  const messages = system ? [{ role: 'system', content: system }, ...caseMessages.items] : caseMessages
  const singleResponseFields = { stream: undefined, stream_options: undefined, n: undefined }
  try {
    return chatProtocol.parseRequest(
      RawJson.of({ ...defaults, ...fields, ...overrides, ...singleResponseFields, messages }),
    )
  } catch (error) {
    throw createError(getErrorMessage(error).replace(/\.$/, ''))
  }
}

/** Returns `input`, or the content of the last message, for display. */
export function getInputText({ input, fields }: TestCase): string {
  if (input !== undefined) return input
  const { content } = asObject(asArray(parseJson((fields.messages as RawJson).text)).at(-1))
  return typeof content === 'string' ? content : JSON.stringify(content ?? '')
}
