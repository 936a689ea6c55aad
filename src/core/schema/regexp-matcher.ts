// A backtracking matcher that counts its steps. The native engine can only be stopped by a timer, which would make
// a result depend on the machine's load.
import type { Backreference, Direction, Instruction, Program, Scan } from './regexp-program.js'

/**
 * A stack frame is three integers. A choice point is an instruction index, a text index and `NONE`, or for a scan the
 * text index of its shortest match. An undo record is `NONE`, a register and its previous value.
 */
const FRAME_SIZE = 3
const NONE = -1
const MAX_STACK_SIZE = FRAME_SIZE * 2 ** 23
const INITIAL_STACK = new Int32Array(FRAME_SIZE * 256)

const STEPS_PER_ASCII_CHARACTER = 0.25
const STEPS_PER_NATIVE_TEST = 2
const EQUAL_IGNORING_CASE = /^(.)\1$/isu

/** Thrown at the step limit or the stack limit. Allocated once, because a stack trace costs more than a short match. */
const LIMIT_REACHED = new RangeError('The matcher reached its step limit or stack limit.')

export interface MatchResult {
  /** Undefined when the step limit or the stack limit was reached. */
  isMatch: boolean | undefined
  stepCount: number
}

export function matchProgram(program: Program, text: string, isAnchored: boolean, maxSteps: number): MatchResult {
  const matcher = new Matcher(program, text, maxSteps)
  try {
    return { isMatch: matcher.searchText(isAnchored), stepCount: matcher.stepCount }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
    return { isMatch: undefined, stepCount: matcher.stepCount }
  }
}

/** The code point that follows `index` in `direction`, or `NONE` at the end of `text`. */
function readCodePoint(text: string, index: number, direction: Direction): number {
  if (direction === 1) return index < text.length ? (text.codePointAt(index) as number) : NONE
  const pair = index > 1 ? (text.codePointAt(index - 2) as number) : 0
  return pair > 0xffff ? pair : index > 0 ? text.charCodeAt(index - 1) : NONE
}

const countCodeUnits = (codePoint: number) => (codePoint > 0xffff ? 2 : 1)

class Matcher {
  stepCount = 0
  readonly #program: Program
  readonly #text: string
  readonly #maxSteps: number
  readonly #registers: number[]
  #stack = INITIAL_STACK
  #stackSize = 0
  #textIndex = 0

  constructor(program: Program, text: string, maxSteps: number) {
    this.#program = program
    this.#text = text
    this.#maxSteps = maxSteps
    this.#registers = new Array<number>(program.registerCount).fill(NONE)
    this.stepCount = program.registerCount >> 3
  }

  searchText(isAnchored: boolean): boolean {
    const lastIndex = isAnchored ? 0 : this.#text.length
    for (let index = 0; index <= lastIndex; index += countCodeUnits(readCodePoint(this.#text, index, 1)))
      if (this.#matchAt(this.#program.entry, index)) return true
    return false
  }

  #matchAt(entry: number, textIndex: number): boolean {
    const stackBase = this.#stackSize
    this.#textIndex = textIndex
    for (let index = entry; index !== NONE; ) {
      this.#spendSteps(1)
      const instruction = this.#program.instructions[index] as Instruction
      if (instruction.op === 'match') return true
      index = this.#executeInstruction(instruction, index)
      if (index === NONE) index = this.#resumeChoicePoint(stackBase)
    }
    return false
  }

  /** Returns the index of the next instruction, or `NONE` to backtrack. */
  #executeInstruction(instruction: Exclude<Instruction, { op: 'match' }>, index: number): number {
    const textIndex = this.#textIndex
    switch (instruction.op) {
      case 'scan':
        return this.#scanCharacters(instruction, index)
      case 'split':
        this.#pushFrame(instruction.alternative, textIndex, NONE)
        return instruction.next
      case 'assert':
        this.#spendSteps(STEPS_PER_NATIVE_TEST)
        instruction.regExp.lastIndex = textIndex
        return instruction.regExp.test(this.#text) ? instruction.next : NONE
      case 'lookaround':
        return this.#matchLookaround(instruction.body) === instruction.isNegated ? NONE : instruction.next
      case 'backreference':
        return this.#matchBackreference(instruction) ? instruction.next : NONE
      case 'save':
        this.#setRegister(instruction.register, textIndex)
        return instruction.next
      case 'reset':
        this.#spendSteps(instruction.to - instruction.from)
        for (let register = instruction.from; register < instruction.to; register++)
          this.#setRegister(register, instruction.value)
        return instruction.next
      case 'loop': {
        const { counter, min, max, isGreedy, body, next } = instruction
        const count = this.#registers[counter] as number
        if (count < min) return body
        if (count >= max) return next
        this.#pushFrame(isGreedy ? next : body, textIndex, NONE)
        return isGreedy ? body : next
      }
      case 'repeat': {
        const { counter, min, max, head } = instruction
        const count = this.#registers[counter] as number
        // As in ECMAScript, an optional iteration must consume text.
        if (count >= min && this.#registers[counter + 1] === textIndex) return NONE
        if (count < min || Number.isFinite(max)) this.#setRegister(counter, count + 1)
        return head
      }
    }
  }

  #scanCharacters({ set, min, max, direction, next }: Scan, index: number): number {
    let textIndex = this.#textIndex
    let shortestEnd = min === 0 ? textIndex : NONE
    let stepCount = 0
    for (let count = 0; count < max; ) {
      const codePoint = readCodePoint(this.#text, textIndex, direction)
      stepCount += codePoint < 128 ? STEPS_PER_ASCII_CHARACTER : STEPS_PER_NATIVE_TEST
      if (codePoint === NONE || !set.has(codePoint)) break
      textIndex += direction * countCodeUnits(codePoint)
      if (++count === min) shortestEnd = textIndex
    }
    this.#spendSteps(stepCount)
    if (shortestEnd === NONE) return NONE
    if (textIndex !== shortestEnd) this.#pushFrame(index, textIndex, shortestEnd)
    this.#textIndex = textIndex
    return next
  }

  /** A lookaround is atomic: its choice points are dropped, and its undo records stay. */
  #matchLookaround(body: number): boolean {
    const textIndex = this.#textIndex
    const stackBase = this.#stackSize
    const isMatch = this.#matchAt(body, textIndex)
    const stackEnd = this.#stackSize
    const stack = this.#stack
    this.#spendSteps((stackEnd - stackBase) / FRAME_SIZE)
    this.#stackSize = stackBase
    for (let offset = stackBase; offset < stackEnd; offset += FRAME_SIZE)
      if (stack[offset] === NONE) this.#pushFrame(NONE, stack[offset + 1] as number, stack[offset + 2] as number)
    this.#textIndex = textIndex
    return isMatch
  }

  #matchBackreference({ registers, ignoresCase, direction }: Backreference): boolean {
    this.#spendSteps(registers.length)
    for (const register of registers) {
      const start = this.#registers[register] as number
      const end = this.#registers[register + 1] as number
      // A group that has not matched stands for the empty string.
      if (start === NONE || end === NONE) continue
      for (let index = direction === 1 ? start : end; direction === 1 ? index < end : index > start; ) {
        this.#spendSteps(ignoresCase ? 2 * STEPS_PER_NATIVE_TEST : 1)
        const expected = readCodePoint(this.#text, index, direction)
        const actual = readCodePoint(this.#text, this.#textIndex, direction)
        if (actual === NONE) return false
        if (actual !== expected && !(ignoresCase && EQUAL_IGNORING_CASE.test(String.fromCodePoint(expected, actual))))
          return false
        index += direction * countCodeUnits(expected)
        this.#textIndex += direction * countCodeUnits(actual)
      }
    }
    return true
  }

  /** Unwinds to the latest choice point above `stackBase`. Returns its instruction index, or `NONE`. */
  #resumeChoicePoint(stackBase: number): number {
    const stack = this.#stack
    while (this.#stackSize > stackBase) {
      this.#stackSize -= FRAME_SIZE
      const index = stack[this.#stackSize] as number
      const second = stack[this.#stackSize + 1] as number
      const third = stack[this.#stackSize + 2] as number
      if (index === NONE) this.#registers[second] = third
      else if (third !== NONE) return this.#shortenScan(index, second, third)
      else {
        this.#textIndex = second
        return index
      }
    }
    return NONE
  }

  #shortenScan(index: number, scanEnd: number, shortestEnd: number): number {
    const { direction, next } = this.#program.instructions[index] as Scan
    const lastCodePoint = readCodePoint(this.#text, scanEnd, direction === 1 ? -1 : 1)
    this.#textIndex = scanEnd - direction * countCodeUnits(lastCodePoint)
    if (this.#textIndex !== shortestEnd) this.#pushFrame(index, this.#textIndex, shortestEnd)
    return next
  }

  #setRegister(register: number, value: number): void {
    this.#pushFrame(NONE, register, this.#registers[register] as number)
    this.#registers[register] = value
  }

  #pushFrame(first: number, second: number, third: number): void {
    if (this.#stackSize === this.#stack.length) {
      if (this.#stackSize >= MAX_STACK_SIZE) throw LIMIT_REACHED
      const stack = new Int32Array(2 * this.#stackSize)
      stack.set(this.#stack)
      this.#stack = stack
    }
    this.#stack[this.#stackSize++] = first
    this.#stack[this.#stackSize++] = second
    this.#stack[this.#stackSize++] = third
  }

  #spendSteps(stepCount: number): void {
    this.stepCount += stepCount
    if (this.stepCount > this.#maxSteps) throw LIMIT_REACHED
  }
}
