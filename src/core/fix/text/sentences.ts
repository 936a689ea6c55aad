const SENTENCE_BOUNDARY = /(?<=[.!?…])(?<!\be\.g\.)\s+|(?<=[。！？])|\n/

/** Splits `text` into trimmed sentences, with ASCII apostrophes and without Markdown bold markers. */
export function splitSentences(text: string): string[] {
  return text
    .replaceAll('’', "'")
    .replaceAll('**', '')
    .split(SENTENCE_BOUNDARY)
    .map((sentence) => sentence.trim())
    .filter((sentence) => sentence !== '')
}

/** Joins the sources of `patterns` into one non-capturing alternation. */
export const joinPatterns = (...patterns: RegExp[]): string => `(?:${patterns.map(({ source }) => source).join('|')})`
