// Detects call text that the model may have copied from the request, such as an instruction injected into a tool result.

const UNICODE_ESCAPE = /\\u([\da-f]{4})/gi
const FORMATTING = /\\[nrt]|[\s"'\\]/g

/** Removes whitespace, quotes and escapes, which differ when a message contains the call inside a JSON string. */
const normalizeText = (text: string): string =>
  text
    .replace(/\\{2,}/g, '\\')
    .replace(UNICODE_ESCAPE, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(FORMATTING, '')

/** Whether any of `callTexts` occurs in any of `messageTexts`. */
export function isEchoed(callTexts: readonly string[], messageTexts: readonly string[]): boolean {
  const history = messageTexts.map(normalizeText).join('\n')
  return [...new Set(callTexts.map(normalizeText))].some((callText) => callText !== '' && history.includes(callText))
}
