// Compiles a regular expression to the instruction graph that regexp-matcher.ts runs.
import { createRequire } from 'node:module'
import type { AST } from '@eslint-community/regexpp'

/** Tests one code point. The native engine decides, so classes and case folding mean what they do in a RegExp. */
export class CharacterSet {
  readonly #regExp: RegExp
  /** 0 for not tested yet, 1 for excluded, 2 for included. */
  readonly #asciiCache = new Uint8Array(128)

  constructor(source: string, flags: string) {
    this.#regExp = new RegExp(source, flags)
  }

  has(codePoint: number): boolean {
    if (codePoint >= 128) return this.#regExp.test(String.fromCodePoint(codePoint))
    this.#asciiCache[codePoint] ||= this.#regExp.test(String.fromCharCode(codePoint)) ? 2 : 1
    return this.#asciiCache[codePoint] === 2
  }
}

/** -1 inside a lookbehind, which reads the text backward. */
export type Direction = 1 | -1

/** A greedy repetition of one character set. A single character has `min` and `max` of 1. */
export interface Scan {
  op: 'scan'
  set: CharacterSet
  min: number
  max: number
  direction: Direction
  next: number
}

export interface Backreference {
  op: 'backreference'
  /** For each group of that name, the register of its start index. The next register has its end index. */
  registers: readonly number[]
  ignoresCase: boolean
  direction: Direction
  next: number
}

/** `next`, `body`, `alternative` and `head` are indexes of instructions. */
export type Instruction =
  | Scan
  | Backreference
  | { op: 'match' }
  | { op: 'split'; next: number; alternative: number }
  | { op: 'assert'; regExp: RegExp; next: number }
  | { op: 'lookaround'; body: number; isNegated: boolean; next: number }
  | { op: 'save'; register: number; next: number }
  | { op: 'reset'; from: number; to: number; value: number; next: number }
  | { op: 'loop'; counter: number; min: number; max: number; isGreedy: boolean; body: number; next: number }
  /** Ends an iteration. The register after `counter` has the text index at which it started. */
  | { op: 'repeat'; counter: number; min: number; max: number; head: number }

export interface Program {
  instructions: readonly Instruction[]
  entry: number
  registerCount: number
}

interface Mode {
  flags: string
  direction: Direction
}

const MATCH_INDEX = 0

/** Throws if `regExp` is nested too deeply for the call stack. */
export function compileProgram({ source, flags }: RegExp): Program {
  const regexpp = createRequire(import.meta.url)(
    '@eslint-community/regexpp',
  ) as typeof import('@eslint-community/regexpp')
  const pattern = new regexpp.RegExpParser().parsePattern(source, 0, source.length, { unicode: true })
  const groups: AST.CapturingGroup[] = []
  regexpp.visitRegExpAST(pattern, {
    onCapturingGroupEnter: (group) => void (group.references.length && groups.push(group)),
  })
  const compiler = new ProgramCompiler(groups)
  const entry = compiler.compileAlternatives(pattern, { flags, direction: 1 }, MATCH_INDEX)
  return { instructions: compiler.instructions, entry, registerCount: compiler.registerCount }
}

const isCharacterNode = ({ type }: AST.Element) => type.startsWith('Character')

function applyModifiers(flags: string, modifiers: AST.Modifiers | null): string {
  if (!modifiers) return flags
  return [...new Set(flags + modifiers.add.raw)].filter((flag) => !modifiers.remove?.raw.includes(flag)).join('')
}

/** Each method takes the index of the instruction that follows its node, and returns the index of the node's first. */
class ProgramCompiler {
  readonly instructions: Instruction[] = [{ op: 'match' }]
  registerCount: number
  /** The groups that a backreference reads, in source order. Group `i` has the registers `2i` and `2i + 1`. */
  readonly #groups: readonly AST.CapturingGroup[]
  readonly #sets = new Map<string, CharacterSet>()

  constructor(groups: readonly AST.CapturingGroup[]) {
    this.#groups = groups
    this.registerCount = 2 * groups.length
  }

  compileAlternatives({ alternatives }: { alternatives: AST.Alternative[] }, mode: Mode, next: number): number {
    const entries = alternatives.map(({ elements }) =>
      (mode.direction === 1 ? elements.toReversed() : elements).reduce(
        (following, element) => this.#compileElement(element, mode, following),
        next,
      ),
    )
    return entries.reduceRight((alternative, entry) => this.#addInstruction({ op: 'split', next: entry, alternative }))
  }

  #addInstruction(instruction: Instruction): number {
    return this.instructions.push(instruction) - 1
  }

  #compileElement(node: AST.Element, mode: Mode, next: number): number {
    const { flags, direction } = mode
    switch (node.type) {
      case 'Group':
        return this.compileAlternatives(node, { flags: applyModifiers(flags, node.modifiers), direction }, next)
      case 'CapturingGroup':
        return this.#compileCapture(node, mode, next)
      case 'Assertion':
        return this.#compileAssertion(node, mode, next)
      case 'Quantifier':
        if (node.greedy && isCharacterNode(node.element)) return this.#compileScan(node.element, node, mode, next)
        return this.#compileLoop(node, mode, next)
      case 'Backreference': {
        const registers = [node.resolved].flat().map((group) => 2 * this.#groups.indexOf(group))
        return this.#addInstruction({
          op: 'backreference',
          registers,
          ignoresCase: flags.includes('i'),
          direction,
          next,
        })
      }
      default:
        return this.#compileScan(node, { min: 1, max: 1 }, mode, next)
    }
  }

  #compileScan({ raw }: AST.Element, { min, max }: Pick<Scan, 'min' | 'max'>, mode: Mode, next: number): number {
    const key = `${mode.flags}/${raw}`
    const set = this.#sets.get(key) ?? new CharacterSet(raw, mode.flags)
    this.#sets.set(key, set)
    return this.#addInstruction({ op: 'scan', set, min, max, direction: mode.direction, next })
  }

  #compileCapture(group: AST.CapturingGroup, mode: Mode, next: number): number {
    if (!group.references.length) return this.compileAlternatives(group, mode, next)
    const start = 2 * this.#groups.indexOf(group)
    const [first, last] = mode.direction === 1 ? [start, start + 1] : [start + 1, start]
    const body = this.compileAlternatives(group, mode, this.#addInstruction({ op: 'save', register: last, next }))
    return this.#addInstruction({ op: 'save', register: first, next: body })
  }

  #compileAssertion(node: AST.Assertion, { flags }: Mode, next: number): number {
    if (!('alternatives' in node))
      return this.#addInstruction({ op: 'assert', regExp: new RegExp(node.raw, `${flags}y`), next })
    const body = this.compileAlternatives(node, { flags, direction: node.kind === 'lookahead' ? 1 : -1 }, MATCH_INDEX)
    return this.#addInstruction({ op: 'lookaround', body, isNegated: node.negate, next })
  }

  #compileLoop({ element, min, max, greedy }: AST.Quantifier, mode: Mode, next: number): number {
    const counter = this.registerCount
    this.registerCount += 2
    const loop = { op: 'loop' as const, counter, min, max, isGreedy: greedy, body: MATCH_INDEX, next }
    const head = this.#addInstruction(loop)
    let body = this.#compileElement(element, mode, this.#addInstruction({ op: 'repeat', counter, min, max, head }))
    // Each iteration starts with the groups inside it unset.
    const isInside = ({ start, end }: AST.CapturingGroup) => start >= element.start && end <= element.end
    const from = 2 * this.#groups.findIndex(isInside)
    const to = 2 * this.#groups.findLastIndex(isInside) + 2
    if (from >= 0) body = this.#addInstruction({ op: 'reset', from, to, value: -1, next: body })
    loop.body = this.#addInstruction({ op: 'save', register: counter + 1, next: body })
    return this.#addInstruction({ op: 'reset', from: counter, to: counter + 1, value: 0, next: head })
  }
}
