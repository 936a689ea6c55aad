// Parses CSV files, both spreadsheet exports and hand-written ones.
import { CsvError, type Options, parse } from 'csv-parse/sync'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { quoteValue } from '../../core/json/quote.js'

export interface Row {
  /** The spreadsheet row number: blank rows count, and line breaks inside a cell do not. */
  number: number
  cells: Map<string, string>
}

/** The header must contain at least one name from each entry. */
export type RequiredColumns = readonly (readonly string[])[]

const SEPARATORS = [',', ';', '\t', '|']
const MAX_HEADER_ROW = 30
const QUOTING_HINT = 'Enclose the cell in double quotes, and double each quote inside it'
const MESSAGES_BY_CODE: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: `a quoted cell has no closing quote. ${QUOTING_HINT}`,
  CSV_NON_TRIMABLE_CHAR_AFTER_CLOSING_QUOTE: `a quoted cell has text after its closing quote. ${QUOTING_HINT}`,
}

/** Converts "Tool Choice" and "tool-choice" to `tool_choice`. */
export const normalizeFieldName = (header: string): string =>
  header
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_')

const createParserOptions = (delimiter: string): Options => ({
  delimiter,
  trim: true,
  // Treat a quote in an unquoted cell (5" nail) as text. With `trim`, text after a closing quote is still an error.
  relax_quotes: true,
  relax_column_count: true,
  record_delimiter: ['\r\n', '\n', '\r'],
})

/** Finds the separator and the row that match the most `required` columns. */
function findHeader(text: string, required: RequiredColumns) {
  let best = { separator: ',', header: [] as string[], missing: required }
  for (const separator of SEPARATORS) {
    const rows = parse(text, { ...createParserOptions(separator), to: MAX_HEADER_ROW, skip_records_with_error: true })
    for (const header of rows) {
      const missing = required.filter((names) => !header.some((cell) => names.includes(normalizeFieldName(cell))))
      const isWider = missing.length === best.missing.length && header.length > best.header.length
      if (missing.length < best.missing.length || (missing.length && isWider)) best = { separator, header, missing }
    }
  }
  return best
}

/** Trims whitespace, but keeps the leading indentation of a multi-line cell, which may be code. */
function trimCell(cell: string): string {
  const text = cell.trimEnd().replace(/\r\n?/g, '\n')
  return text.trimStart().includes('\n') ? text : text.trimStart()
}

function parseRows(text: string, separator: string, createError: (row: number, cause: string) => UsageError) {
  const describeError = (error: unknown) =>
    (error instanceof CsvError && MESSAGES_BY_CODE[error.code]) || getErrorMessage(error)
  try {
    return parse(text, createParserOptions(separator)).map((record) => record.map(trimCell))
  } catch (error) {
    throw createError(Number((error as CsvError).records) + 1, describeError(error))
  }
}

export function parseTable(file: string, text: string, required: RequiredColumns): Row[] {
  const createError = (row: number, cause: string) => new UsageError(`${file}, row ${row}: ${cause}.`)
  const { separator, header, missing } = findHeader(text, required)
  const records = parseRows(text, separator, createError)
  const names = header.map(normalizeFieldName)
  const isHeader = (cells: string[]) =>
    names.every((name, columnIndex) => normalizeFieldName(cells[columnIndex] ?? '') === name)
  const headerIndex = records.findIndex(isHeader)
  if (!records.length) return []
  if (missing.length) {
    const missingNames = missing.map(([name]) => `"${name}"`).join(' and no ')
    throw createError(
      headerIndex + 1,
      `the header has no ${missingNames} column. Its columns are ${quoteValue(header, 200)}`,
    )
  }
  const duplicateName = names.find((name, columnIndex) => name && names.indexOf(name) !== columnIndex)
  if (duplicateName) throw createError(headerIndex + 1, `two columns are named "${duplicateName}"`)

  const columnCount = names.findLastIndex(Boolean) + 1
  return records.flatMap((cells, index) => {
    if (index < headerIndex || isHeader(cells) || !cells.some(Boolean)) return []
    if (cells.slice(columnCount).some(Boolean)) {
      const hint = `A cell that contains ${quoteValue(separator)} needs double quotes around it`
      throw createError(index + 1, `the row has more cells than the header has columns (${columnCount}). ${hint}`)
    }
    const entries = names.flatMap((name, columnIndex) =>
      name && cells[columnIndex] ? [[name, cells[columnIndex]] as const] : [],
    )
    return [{ number: index + 1, cells: new Map(entries) }]
  })
}
