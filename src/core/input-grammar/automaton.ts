// Compiles grammar rules to a recursive transition network: one automaton per rule, which may call the others.
import { type CharacterTest, type Expression, GrammarError, type GrammarRules } from './expression.js'

export interface CharacterState {
  op: 'character'
  set: CharacterTest
  /** The source of the enclosing token. */
  token: string
  next: State
}

export interface SplitState {
  op: 'split'
  targets: State[]
}

export type State = CharacterState | SplitState | { op: 'call'; entry: SplitState; next: State } | { op: 'return' }

export interface Automaton {
  entry: State
  size: number
}

/** Counted repetitions are unrolled, so a short definition can expand to many states. */
export const MAX_AUTOMATON_SIZE = 50_000
const RETURN: State = { op: 'return' }

const isTerminalName = (name: string) => /^_*[A-Z]/.test(name)

class AutomatonCompiler {
  size = 0
  readonly #entries = new Map<string, SplitState>()

  constructor(readonly rules: GrammarRules) {}

  /** Returns the first state of `expression`. `token` is undefined in a rule, where ignored text may occur. */
  compileExpression(expression: Expression, next: State, token?: string): State {
    if (++this.size > MAX_AUTOMATON_SIZE) throw new GrammarError(`more than ${MAX_AUTOMATON_SIZE} states`)
    switch (expression.type) {
      case 'character':
        return { op: 'character', set: expression.set, token: token ?? '', next }
      case 'sequence':
        return expression.items.reduceRight((following, item) => this.compileExpression(item, following, token), next)
      case 'choice':
        return { op: 'split', targets: expression.items.map((item) => this.compileExpression(item, next, token)) }
      case 'repeat':
        return this.#compileRepeat(expression, next, token)
      case 'token': {
        const first = this.compileExpression(expression.item, next, expression.source)
        return token === undefined ? this.prependIgnored(first) : first
      }
      case 'reference': {
        const call: State = { op: 'call', entry: this.#compileRule(expression.name), next }
        return token === undefined && isTerminalName(expression.name) ? this.prependIgnored(call) : call
      }
    }
  }

  prependIgnored(next: State): State {
    const { ignored: items } = this.rules
    if (!items.length) return next
    return this.#compileRepeat({ item: { type: 'choice', items }, min: 0, max: Infinity }, next, '')
  }

  #compileRule(name: string): SplitState {
    let entry = this.#entries.get(name)
    if (entry) return entry
    const definition = this.rules.definitions.get(name)
    if (!definition) throw new GrammarError(`${name} is not defined`)
    entry = { op: 'split', targets: [] }
    this.#entries.set(name, entry)
    entry.targets.push(this.compileExpression(definition, RETURN, isTerminalName(name) ? name : undefined))
    return entry
  }

  #compileRepeat({ item, min, max }: { item: Expression; min: number; max: number }, next: State, token?: string) {
    let first = next
    if (max === Infinity) {
      const loop: SplitState = { op: 'split', targets: [next] }
      loop.targets.push(this.compileExpression(item, loop, token))
      first = loop
    } else
      for (let count = min; count < max; count++)
        first = { op: 'split', targets: [next, this.compileExpression(item, first, token)] }
    for (let count = 0; count < min; count++) first = this.compileExpression(item, first, token)
    return first
  }
}

export function compileAutomaton(rules: GrammarRules): Automaton {
  const compiler = new AutomatonCompiler(rules)
  const entry = compiler.compileExpression({ type: 'reference', name: 'start' }, compiler.prependIgnored(RETURN))
  return { entry, size: compiler.size }
}
