// Redacts API keys from text, including keys that are truncated or JSON-escaped.

export type Redactor = (text: string) => string

/** Shorter keys are placeholders such as "ollama", and would match ordinary words. */
const MIN_KEY_LENGTH = 8
/** A prefix of this length distinguishes a key from others of the same provider. */
const IDENTIFYING_PREFIX_LENGTH = 20
/** Limits the pattern's size. The remainder of a longer key is matched by length only. */
const MAX_LITERAL_LENGTH = 512
const ESCAPED_CHARACTER_PATTERN = String.raw`\\*/|\\+u00[\da-f]{2}`
const TRUNCATED_SUFFIX_PATTERN = String.raw`(?:[\w+=-]|${ESCAPED_CHARACTER_PATTERN}){0,${MAX_LITERAL_LENGTH}}`

function buildLiteralPattern(text: string): string {
  return text.replace(/[^a-z\d]/gi, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(4, '0')
    return String.raw`(?:\\{0,3}\u${code}|\\{1,2}u${code})`
  })
}

function buildKeyPattern(key: string): string {
  if (key.length <= IDENTIFYING_PREFIX_LENGTH) return buildLiteralPattern(key)
  const tail =
    key.length > MAX_LITERAL_LENGTH
      ? String.raw`(?:[^"\\/]|${ESCAPED_CHARACTER_PATTERN}){0,${key.length - MAX_LITERAL_LENGTH}}`
      : ''
  const prefix = buildLiteralPattern(key.slice(0, IDENTIFYING_PREFIX_LENGTH))
  const middle = buildLiteralPattern(key.slice(IDENTIFYING_PREFIX_LENGTH, MAX_LITERAL_LENGTH))
  return `${prefix}(?:${middle}${tail}|${TRUNCATED_SUFFIX_PATTERN})`
}

export function createRedactor(keys: readonly string[]): Redactor {
  const secretKeys = keys.filter((key) => key.length >= MIN_KEY_LENGTH).sort((a, b) => b.length - a.length)
  if (!secretKeys.length) return (text) => text
  const pattern = new RegExp(secretKeys.map(buildKeyPattern).join('|'), 'gi')
  return (text) => text.replace(pattern, '[key]')
}

/** Redacts the secrets of a configuration or an upstream, and `clientKey`. */
export const createRequestRedactor = (secretSource: { secrets: readonly string[] }, clientKey = ''): Redactor =>
  createRedactor([...secretSource.secrets, clientKey])
