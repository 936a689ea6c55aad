// Reads a CSV or JSON Lines file as records. Values are raw JSON, so numbers keep their precision.
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { parseJson } from '../../core/json/plain.js'
import { RawJson } from '../../core/json/raw.js'
import { LINE_BREAK, readTextFile } from '../config/text-file.js'
import { normalizeFieldName, parseTable, type RequiredColumns } from './csv.js'

export interface FileRecord {
  /** For example "row 3" or "line 3". */
  location: string
  /** Null values and empty cells are omitted. Every CSV cell is a string. */
  fields: Map<string, RawJson>
  createError(cause: string): UsageError
}

const createErrorFactory = (file: string, location: string) => (cause: string) =>
  new UsageError(`${file}, ${location}: ${cause}.`)

function parseJsonLines(file: string, text: string): FileRecord[] {
  const isArray = Array.isArray(text.trimStart().startsWith('[') && parseJson(text))
  const lines = isArray ? RawJson.fromText(text).items.map((item) => item.text) : text.split(LINE_BREAK)
  return lines.flatMap((line, index) => {
    if (!line.trim()) return []
    const location = `${isArray ? 'item' : 'line'} ${index + 1}`
    const createError = createErrorFactory(file, location)
    try {
      JSON.parse(line)
    } catch (error) {
      throw createError(`each line must contain one complete JSON object: ${getErrorMessage(error)}`)
    }
    const record = RawJson.fromText(line)
    if (!record.isObject) throw createError('the record must be a JSON object')
    const entries = Object.entries(record.fields).filter(([, value]) => value.size !== 4 || value.text !== 'null')
    return [
      { location, createError, fields: new Map(entries.map(([name, value]) => [normalizeFieldName(name), value])) },
    ]
  })
}

function parseCsv(file: string, text: string, required: RequiredColumns): FileRecord[] {
  return parseTable(file, text, required).map(({ number, cells }) => {
    const location = `row ${number}`
    const fields = new Map([...cells].map(([name, cell]) => [name, RawJson.of(cell)]))
    return { location, fields, createError: createErrorFactory(file, location) }
  })
}

export function readRecords(file: string, required: RequiredColumns): FileRecord[] {
  const isJson = /\.(jsonl?|ndjson)$/i.test(file)
  const text = readTextFile(file)
  const records = isJson ? parseJsonLines(file, text) : parseCsv(file, text, required)
  if (!records.length) throw new UsageError(`${file} contains no records.`)
  for (const { fields, createError } of records) {
    const missingNames = required.find((names) => !names.some((name) => fields.has(name)))
    if (missingNames) throw createError(`"${missingNames[0]}" is missing or empty`)
  }
  return records
}

/** Returns the decoded value of a JSON string, or the JSON text of any other value. */
export function getFieldText(field: RawJson): string {
  const { text } = field
  return text.startsWith('"') ? (JSON.parse(text) as string) : text
}
