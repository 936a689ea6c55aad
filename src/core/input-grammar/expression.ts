// The syntax tree that Lark grammars and regular expressions share.
import { createRequire } from 'node:module'
import type { AST } from '@eslint-community/regexpp'
import { toRegExp } from '../schema/regexp-dialects.js'
import { CharacterSet } from '../schema/regexp-program.js'

export interface CharacterTest {
  has(codePoint: number): boolean
}

export type Expression =
  | { type: 'character'; set: CharacterTest }
  | { type: 'sequence' | 'choice'; items: Expression[] }
  | { type: 'repeat'; item: Expression; min: number; max: number }
  | { type: 'reference'; name: string }
  /** A literal or regular expression. Feedback shows its `source`. */
  | { type: 'token'; source: string; item: Expression }

export interface GrammarRules {
  definitions: Map<string, Expression>
  /** The terminals that may occur between the tokens of a rule. */
  ignored: Expression[]
}

/** The grammar is invalid, or uses syntax that is not supported. */
export class GrammarError extends Error {}

export function parseLiteralText(text: string): Expression {
  const items = Array.from(text, (character): Expression => {
    const expected = character.codePointAt(0)
    return { type: 'character', set: { has: (codePoint) => codePoint === expected } }
  })
  return { type: 'sequence', items }
}

/** Grammars use Rust's syntax, in which these classes cover all of Unicode. */
const UNICODE_CLASSES: Readonly<Record<string, string>> = {
  '\\d': '\\p{Nd}',
  '\\D': '\\P{Nd}',
  '\\w': '\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}',
}

function createCharacterTest({ raw, type }: AST.Element, flags: string): CharacterTest {
  if (raw === '.') return { has: (codePoint) => codePoint !== 10 || flags.includes('s') }
  if (type === 'CharacterClass' && /&&|--|~~/.test(raw)) throw new GrammarError(`set operation in ${raw}`)
  const source = type === 'CharacterSet' ? `[${raw}]` : raw
  return new CharacterSet(
    source.replace(/\\./g, (sequence) => UNICODE_CLASSES[sequence] ?? sequence),
    flags,
  )
}

function convertAlternatives(alternatives: AST.Alternative[], flags: string): Expression {
  const items = alternatives.map(
    ({ elements }): Expression => ({ type: 'sequence', items: elements.map((node) => convertElement(node, flags)) }),
  )
  return { type: 'choice', items }
}

function convertElement(node: AST.Element, flags: string): Expression {
  if (node.type === 'Quantifier')
    return { type: 'repeat', item: convertElement(node.element, flags), min: node.min, max: node.max }
  if (node.type === 'CapturingGroup' || (node.type === 'Group' && !node.modifiers))
    return convertAlternatives(node.alternatives, flags)
  if (node.type.startsWith('Character')) return { type: 'character', set: createCharacterTest(node, flags) }
  // A token always matches in full, so anchors at its ends have no effect.
  if (node.type === 'Assertion' && node.parent.type === 'Alternative' && node.parent.parent.type === 'Pattern') {
    const { elements } = node.parent
    if ((node.kind === 'start' && node === elements[0]) || (node.kind === 'end' && node === elements.at(-1)))
      return { type: 'sequence', items: [] }
  }
  throw new GrammarError(`unsupported regular expression syntax ${node.raw}`)
}

export function parseRegExp(pattern: string, flags = ''): Expression {
  const regExp = toRegExp(flags ? `(?${flags})${pattern}` : pattern)
  if (!regExp) throw new GrammarError(`invalid regular expression /${pattern}/`)
  const regexpp = createRequire(import.meta.url)(
    '@eslint-community/regexpp',
  ) as typeof import('@eslint-community/regexpp')
  const { alternatives } = regexpp.parseRegExpLiteral(regExp).pattern
  return convertAlternatives(alternatives, regExp.flags)
}
