// Validates a custom tool's input against its `lark` or `regex` grammar. Grammars are compiled at the first call.
import { LRUCache } from 'lru-cache'
import type { InputGrammar } from '../model/choice.js'
import { type Automaton, compileAutomaton, MAX_AUTOMATON_SIZE } from './automaton.js'
import { type Expression, GrammarError, type GrammarRules, parseRegExp } from './expression.js'
import { parseLark } from './lark.js'
import { type Recognition, recognizeText } from './recognizer.js'

export type GrammarResult = Recognition | { status: 'unsupported'; reason: string }

const MAX_DEFINITION_LENGTH = 50_000

/** Holds the reason for a grammar that cannot be compiled. */
const automata = new LRUCache<string, Automaton | string>({
  max: 100,
  maxSize: 10 * MAX_AUTOMATON_SIZE,
  sizeCalculation: (automaton, key) => key.length + (typeof automaton === 'string' ? 0 : automaton.size),
})

function parseRules({ syntax, definition }: InputGrammar): GrammarRules {
  if (syntax === 'lark') return parseLark(definition)
  if (syntax !== 'regex') throw new GrammarError('`syntax` is neither "lark" nor "regex"')
  const start: Expression = { type: 'token', source: `/${definition}/`, item: parseRegExp(definition) }
  return { definitions: new Map([['start', start]]), ignored: [] }
}

function compileGrammar(grammar: InputGrammar): Automaton | string {
  try {
    return compileAutomaton(parseRules(grammar))
  } catch (error) {
    if (error instanceof RangeError) return 'nested too deeply'
    if (error instanceof GrammarError || error instanceof SyntaxError) return error.message.slice(0, 200)
    throw error
  }
}

export function matchGrammar(grammar: InputGrammar, text: string): GrammarResult {
  if (grammar.definition.length > MAX_DEFINITION_LENGTH)
    return { status: 'unsupported', reason: `longer than ${MAX_DEFINITION_LENGTH} characters` }
  const key = `${grammar.syntax}:${grammar.definition}`
  let automaton = automata.get(key)
  if (automaton === undefined) {
    automaton = compileGrammar(grammar)
    automata.set(key, automaton)
  }
  return typeof automaton === 'string' ? { status: 'unsupported', reason: automaton } : recognizeText(automaton, text)
}
