// Parses the Lark dialect of llguidance: https://github.com/guidance-ai/llguidance/blob/main/docs/syntax.md
import { parseJson } from '../json/plain.js'
import { type Expression, GrammarError, type GrammarRules, parseLiteralText, parseRegExp } from './expression.js'

const INTEGER = '[0-9]+'
const DECIMAL = String.raw`(?:[0-9]+\.[0-9]*|\.[0-9]+)`
const FLOAT = `(?:${INTEGER}[eE][+-]?${INTEGER}|${DECIMAL}(?:[eE][+-]?${INTEGER})?)`
const COMMON_TERMINALS = new Map(
  Object.entries({
    DIGIT: '[0-9]',
    HEXDIGIT: '[0-9a-fA-F]',
    INT: INTEGER,
    SIGNED_INT: `[+-]?${INTEGER}`,
    DECIMAL,
    FLOAT,
    SIGNED_FLOAT: `[+-]?${FLOAT}`,
    NUMBER: `${FLOAT}|${INTEGER}`,
    SIGNED_NUMBER: `[+-]?(?:${FLOAT}|${INTEGER})`,
    ESCAPED_STRING: String.raw`"(?:[^"\\]|\\.)*"`,
    LCASE_LETTER: '[a-z]',
    UCASE_LETTER: '[A-Z]',
    LETTER: '[A-Za-z]',
    WORD: '[A-Za-z]+',
    CNAME: '[_A-Za-z][_A-Za-z0-9]*',
    WS_INLINE: String.raw`[ \t]+`,
    WS: String.raw`[ \t\f\r\n]+`,
    CR: String.raw`\r`,
    LF: String.raw`\n`,
    NEWLINE: String.raw`(?:\r?\n)+`,
    SH_COMMENT: String.raw`#[^\n]*`,
    CPP_COMMENT: String.raw`//[^\n]*`,
    SQL_COMMENT: String.raw`--[^\n]*`,
  }),
)

/** Spaces and comments, or a captured token: a string, a regular expression, a word or an operator. */
const TOKEN =
  /[ \t\r]+|(?:\/\/|#).*|("(?:[^"\\\n]|\\.)*"i?|\/(?:[^/\\\n]|\\.)+\/[imsux]*|%?\w+(?:-\w+)*|->|\.\.|[\s\S])/gy
const NAME = /^[_a-z]/i
const SEQUENCE_END = new Set(['\n', '|', ')', ']', '->'])
const QUANTIFIERS = new Map<string, [number, number]>([
  ['?', [0, 1]],
  ['*', [0, Infinity]],
  ['+', [1, Infinity]],
])

function decodeString(token: string): string {
  const json = token.replace(/i$/, '').replace(/\\(.)/g, (sequence, letter) => (letter === 'x' ? '\\u00' : sequence))
  const text = parseJson(json)
  if (typeof text !== 'string') throw new GrammarError(`invalid string ${token}`)
  return text
}

const escapeText = (text: string) =>
  Array.from(text, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join('')

class LarkParser {
  readonly #rules: GrammarRules = { definitions: new Map(), ignored: [] }
  readonly #tokens: string[] = []
  #index = 0

  constructor(definition: string) {
    for (const [, token] of definition.matchAll(TOKEN)) {
      // A line that starts with `|` continues the previous one.
      while (token === '|' && this.#tokens.at(-1) === '\n') this.#tokens.pop()
      if (token) this.#tokens.push(token)
    }
  }

  parseRules(): GrammarRules {
    while (this.#index < this.#tokens.length) {
      if (this.#consumeToken('\n')) continue
      if (this.#consumeToken('%import')) this.#parseImport()
      else if (this.#consumeToken('%ignore')) this.#rules.ignored.push(this.#parseChoice())
      else this.#parseDefinition()
      this.#expectToken('\n')
    }
    return this.#rules
  }

  #peekToken(): string {
    return this.#tokens[this.#index] ?? '\n'
  }

  #consumeToken(expected: string): boolean {
    if (this.#peekToken() !== expected) return false
    this.#index++
    return true
  }

  #expectToken(expected: string | RegExp): string {
    const token = this.#peekToken()
    if (typeof expected === 'string' ? token !== expected : !expected.test(token))
      throw new GrammarError(`unexpected or unsupported ${JSON.stringify(token)}`)
    this.#index++
    return token
  }

  #addDefinition(name: string, expression: Expression): void {
    if (this.#rules.definitions.has(name)) throw new GrammarError(`${name} is defined twice`)
    this.#rules.definitions.set(name, expression)
  }

  #parseImport(): void {
    this.#expectToken('common')
    const isList = this.#consumeToken('(')
    if (!isList) this.#expectToken('.')
    do {
      const name = this.#expectToken(NAME)
      const pattern = COMMON_TERMINALS.get(name)
      if (!pattern) throw new GrammarError(`unsupported import common.${name}`)
      const alias = this.#consumeToken('->') ? this.#expectToken(NAME) : name
      this.#addDefinition(alias, { type: 'token', source: alias, item: parseRegExp(pattern) })
    } while (isList && this.#consumeToken(','))
    if (isList) this.#expectToken(')')
  }

  /** The prefixes `?` and `!`, priorities and aliases shape the parse tree, and do not change the language. */
  #parseDefinition(): void {
    this.#consumeToken('!')
    this.#consumeToken('?')
    const name = this.#expectToken(NAME)
    if (this.#consumeToken('.')) this.#parseCount()
    this.#expectToken(':')
    this.#addDefinition(name, this.#parseChoice())
  }

  #parseCount(): number {
    return Number(this.#expectToken(/^\d+$/))
  }

  #parseChoice(): Expression {
    const alternatives: Expression[] = []
    do {
      const items: Expression[] = []
      while (!SEQUENCE_END.has(this.#peekToken())) items.push(this.#parseRepetition())
      if (this.#consumeToken('->')) this.#expectToken(NAME)
      alternatives.push({ type: 'sequence', items })
    } while (this.#consumeToken('|'))
    return { type: 'choice', items: alternatives }
  }

  #parseRepetition(): Expression {
    const item = this.#parseAtom()
    const bounds = this.#parseBounds()
    return bounds ? { type: 'repeat', item, min: bounds[0], max: bounds[1] } : item
  }

  #parseBounds(): [number, number] | undefined {
    if (this.#consumeToken('~')) {
      const min = this.#parseCount()
      return [min, this.#consumeToken('..') ? this.#parseCount() : min]
    }
    if (this.#consumeToken('{')) {
      const min = this.#peekToken() === ',' ? 0 : this.#parseCount()
      const max = !this.#consumeToken(',') ? min : this.#peekToken() === '}' ? Infinity : this.#parseCount()
      this.#expectToken('}')
      return [min, max]
    }
    const bounds = QUANTIFIERS.get(this.#peekToken())
    if (bounds) this.#index++
    return bounds
  }

  #parseAtom(): Expression {
    const source = this.#expectToken(/^(?:[_a-z([]|["/].)/i)
    if (NAME.test(source)) return { type: 'reference', name: source }
    if (source === '(' || source === '[') {
      const item = this.#parseChoice()
      this.#expectToken(source === '(' ? ')' : ']')
      return source === '(' ? item : { type: 'repeat', item, min: 0, max: 1 }
    }
    if (source.startsWith('/')) {
      const end = source.lastIndexOf('/')
      return { type: 'token', source, item: parseRegExp(source.slice(1, end), source.slice(end + 1)) }
    }
    const text = decodeString(source)
    if (this.#consumeToken('..')) {
      const last = this.#expectToken(/^"./)
      const item = parseRegExp(`[${escapeText(text)}-${escapeText(decodeString(last))}]`)
      return { type: 'token', source: `${source}..${last}`, item }
    }
    const item = source.endsWith('i') ? parseRegExp(escapeText(text), 'i') : parseLiteralText(text)
    return { type: 'token', source, item }
  }
}

export const parseLark = (definition: string): GrammarRules => new LarkParser(definition).parseRules()
