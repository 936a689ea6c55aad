// Reads a user-edited text file. Invalid UTF-8 is an error, never replaced by U+FFFD.
import { isUtf8 } from 'node:buffer'
import { readFileSync } from 'node:fs'
import { getErrorMessage, UsageError } from '../../core/errors.js'

export const LINE_BREAK = /\r\n?|\n/

function readBytes(file: string): Buffer {
  try {
    return readFileSync(file)
  } catch (error) {
    throw new UsageError(`cannot read ${file}: ${getErrorMessage(error)}`)
  }
}

export function readTextFile(file: string): string {
  const bytes = readBytes(file)
  if (bytes.toString('latin1', 0, 4) === 'PK\x03\x04')
    throw new UsageError(`${file} is a workbook. Save its sheet as "CSV UTF-8".`)
  // Excel's "Unicode text" and PowerShell's ">" write UTF-16LE with this byte order mark.
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe
  const text = new TextDecoder(isUtf16 ? 'utf-16' : 'utf-8').decode(bytes)
  if (isUtf16 || isUtf8(bytes)) return text
  const lineNumber = text.slice(0, text.indexOf('\ufffd')).split(LINE_BREAK).length
  throw new UsageError(
    `${file}, line ${lineNumber}: the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").`,
  )
}
