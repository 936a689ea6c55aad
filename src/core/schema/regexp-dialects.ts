const MAX_PATTERN_LENGTH = 20_000

/** Compiles `pattern` as JavaScript syntax, else as Python, Rust or Go syntax. Returns undefined if both fail. */
export function toRegExp(pattern: string): RegExp | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return undefined
  return tryCompileRegExp(pattern, '') ?? translatePattern(pattern)
}

function tryCompileRegExp(source: string, flags: string): RegExp | undefined {
  try {
    return new RegExp(source, `${flags}u`)
  } catch {
    return undefined
  }
}

const LEADING_FLAGS = /^(\^?)\(\?([aimsux]+)\)/
const ESCAPE = String.raw`\\(?:[pPxu]\{[\w=]+\}|[pP][A-Z]|U[\da-fA-F]{8}|[^])`
const TOKEN = new RegExp(
  [
    ESCAPE,
    String.raw`\[\^?\]?(?:\[:[a-z]+:\]|\\[^]|[^\]\\])*\]?`,
    String.raw`\(\?(?:P<|P=\w+\)|#[^)]*\)?|>)`,
    String.raw`(?:[*+?]|\{(?:\d+,?\d*|,\d+)\})\+?`,
    '[^]',
  ].join('|'),
  'gu',
)
const CLASS_TOKEN = new RegExp(String.raw`\[:[a-z]+:\]|${ESCAPE}|[^]`, 'gu')

function translatePattern(pattern: string): RegExp | undefined {
  const flags = LEADING_FLAGS.exec(pattern)?.[2] ?? ''
  let source = ''
  let isInComment = false
  for (const token of pattern.replace(LEADING_FLAGS, '$1').match(TOKEN) ?? []) {
    if (flags.includes('x')) {
      isInComment = token === '#' || (isInComment && token !== '\n')
      if (isInComment || !token.trim()) continue
    }
    source += translateToken(token, flags.includes('m'))
  }
  return tryCompileRegExp(source, [...'ims'].filter((flag) => flags.includes(flag)).join(''))
}

function translateToken(token: string, isMultiline: boolean): string {
  if (token === '\\A') return isMultiline ? '(?<![^])' : '^'
  if (token === '\\Z' || token === '\\z') return isMultiline ? '(?![^])' : '$'
  if (token.length === 1) return '{}]'.includes(token) ? `\\${token}` : token
  if (token[0] === '\\') return translateEscape(token)
  if (token[0] === '[') return token.endsWith(']') ? translateClass(token) : token
  if (token === '(?P<') return '(?<'
  if (token.startsWith('(?P=')) return `\\k<${token.slice(4, -1)}>`
  if (token.startsWith('(?#')) return token.endsWith(')') ? '' : token
  // Atomic groups and possessive quantifiers are optimizations: their plain forms match a superset.
  if (token === '(?>') return '(?:'
  return token.replace('{,', '{0,').replace(/\+$/, '')
}

function translateEscape(token: string): string {
  const rest = token.slice(1)
  if (/^(?:x\{|U.)/.test(rest)) return `\\u{${rest.replace(/[xU{}]/g, '')}}`
  if (/^[pP][A-Z]$/.test(rest)) return `\\${rest[0]}{${rest[1]}}`
  if (/^[pP]\{/.test(rest)) return tryCompileRegExp(token, '') ? token : token.replace('{', '{Script=')
  return /^[a-zA-Z\d]/.test(rest) ? token : `\\u{${rest.codePointAt(0)?.toString(16)}}`
}

const POSIX_CLASSES = new Map([
  ['[:alpha:]', 'a-zA-Z'],
  ['[:alnum:]', 'a-zA-Z\\d'],
  ['[:digit:]', '\\d'],
  ['[:xdigit:]', 'a-fA-F\\d'],
  ['[:lower:]', 'a-z'],
  ['[:upper:]', 'A-Z'],
  ['[:space:]', '\\s'],
  ['[:blank:]', ' \\t'],
  ['[:word:]', '\\w'],
  ['[:punct:]', '!-/:-@\\[-`{-~'],
  ['[:print:]', ' -~'],
  ['[:graph:]', '!-~'],
  ['[:ascii:]', '\\x00-\\x7f'],
  ['[:cntrl:]', '\\x00-\\x1f\\x7f'],
])
const isClassShorthand = (token = '') => /^(?:\\[dswp]|\[:)/i.test(token)

function translateClass(text: string): string {
  const members = (text.slice(1, -1).match(CLASS_TOKEN) ?? []).map((token, index, tokens) => {
    if (
      token === ']' ||
      (token === '-' && (isClassShorthand(tokens[index - 1]) || isClassShorthand(tokens[index + 1])))
    )
      return `\\${token}`
    return token[0] === '\\' ? translateEscape(token) : (POSIX_CLASSES.get(token) ?? token)
  })
  return `[${members.join('')}]`
}
