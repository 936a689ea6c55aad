import { createRequire } from 'node:module'
import { computeMaxSafeLength, getDepthChange, isAnchored, tokenizeRegExp } from './regexp-cost.js'
import { toRegExp } from './regexp-dialects.js'
import { matchProgram } from './regexp-matcher.js'
import { compileProgram, type Program } from './regexp-program.js'
import type { StepBudget } from './step-budget.js'

type TextTest = (text: string) => boolean

/** The native engine cannot be interrupted. The first tests on a value may take more steps on it than later ones. */
const INITIAL_TEST_COUNT = 32
const MAX_INITIAL_NATIVE_STEPS = 200_000
const MAX_NATIVE_STEPS = 5000

/** Each test adds this many steps to the budget, so a pattern that runs in linear time does not exhaust it. */
const STEPS_PER_TEST = 256
const STEPS_PER_CHARACTER = 32

/** RE2 cannot be interrupted either, so its worst case is charged in advance, for each of its instructions. */
const RE2_COMPILE_STEPS = 50
const RE2_STEPS_PER_CHARACTER = 2

/**
 * A `pattern` with bounded run time, whose result depends only on its input. Texts too short for heavy backtracking
 * use the native engine, and others the step-counted matcher. If that exceeds linear time, RE2 runs if it supports the
 * pattern. Otherwise the matcher runs again with the remaining budget.
 */
export class Pattern {
  readonly #regExp: RegExp
  #nativeLengths?: { initial: number; later: number }
  #compiled?: { program: Program; isAnchored: boolean } | null
  #re2Matcher?: Re2Matcher | null

  private constructor(
    readonly source: string,
    regExp: RegExp,
  ) {
    this.#regExp = regExp
  }

  static compile(source: string): Pattern | undefined {
    const regExp = toRegExp(source)
    return regExp && new Pattern(source, regExp)
  }

  /** Undefined when the step limit was reached. */
  test(text: string, budget: StepBudget): boolean | undefined {
    budget.spendSteps(4 + (text.length >> 3))
    const isMatch = this.#testNatively(text, budget) ?? this.#testWithStepLimit(text, budget)
    if (isMatch === undefined) budget.undecidedPattern ??= this.source
    return isMatch
  }

  #testNatively(text: string, budget: StepBudget): boolean | undefined {
    try {
      this.#nativeLengths ??= {
        initial: computeMaxSafeLength(this.#regExp, MAX_INITIAL_NATIVE_STEPS),
        later: computeMaxSafeLength(this.#regExp, MAX_NATIVE_STEPS),
      }
      const { initial, later } = this.#nativeLengths
      const maxLength = budget.patternTestCount++ < INITIAL_TEST_COUNT ? initial : later
      return text.length <= maxLength ? this.#regExp.test(text) : undefined
    } catch {
      // The expression exceeds the call stack or the native engine's size limit.
      return undefined
    }
  }

  #testWithStepLimit(text: string, budget: StepBudget): boolean | undefined {
    const linearSteps = budget.grantPatternSteps(STEPS_PER_TEST + STEPS_PER_CHARACTER * text.length)
    const isMatch = this.#runMatcher(text, budget, linearSteps)
    if (isMatch !== undefined || budget.remainingPatternSteps <= 0) return isMatch
    return this.#runRe2(text, budget) ?? this.#runMatcher(text, budget, budget.remainingPatternSteps)
  }

  #runMatcher(text: string, budget: StepBudget, maxSteps: number): boolean | undefined {
    if (this.#compiled === undefined) this.#compiled = compileForMatcher(this.#regExp)
    if (!this.#compiled || maxSteps <= 0) return undefined
    const { isMatch, stepCount } = matchProgram(this.#compiled.program, text, this.#compiled.isAnchored, maxSteps)
    budget.remainingPatternSteps -= stepCount
    return isMatch
  }

  #runRe2(text: string, budget: StepBudget): boolean | undefined {
    if (this.#re2Matcher === undefined)
      this.#re2Matcher = compileForRe2(this.#regExp, createRequire(import.meta.url)('re2js'))
    if (!this.#re2Matcher) return undefined
    // Compilation is charged on every use, so the result does not depend on what is cached.
    budget.remainingPatternSteps -= RE2_COMPILE_STEPS * this.#re2Matcher.instructionCount
    const stepCount = RE2_STEPS_PER_CHARACTER * this.#re2Matcher.instructionCount * text.length
    if (stepCount > budget.remainingPatternSteps) return undefined
    budget.remainingPatternSteps -= stepCount
    return this.#re2Matcher.test(text)
  }
}

function compileForMatcher(regExp: RegExp): { program: Program; isAnchored: boolean } | null {
  try {
    return { program: compileProgram(regExp), isAnchored: isAnchored(regExp, tokenizeRegExp(regExp.source)) }
  } catch {
    // The groups are nested too deeply for the call stack.
    return null
  }
}

type Re2 = typeof import('re2js')

interface Re2Matcher {
  test: TextTest
  instructionCount: number
}

/** RE2 has no lookahead, so each lookahead directly after `^` (the usual form) is compiled as a separate pattern. */
function compileForRe2(regExp: RegExp, { RE2JS }: Re2): Re2Matcher | null {
  let instructionCount = 0
  const compileTest = (source: string, expected: boolean): TextTest => {
    const engine = RE2JS.compile(RE2JS.translateRegExp(new RegExp(source, regExp.flags)))
    instructionCount += engine.programSize()
    return (text) => engine.test(text) === expected
  }
  const tokens = tokenizeRegExp(regExp.source)
  const tests: TextTest[] = []
  try {
    while ((tokens[1] === '(?=' || tokens[1] === '(?!') && isAnchored(regExp, tokens)) {
      let depth = 0
      const end = tokens.findIndex((token, index) => {
        depth += getDepthChange(token)
        return index > 0 && depth === 0
      })
      const [opener, ...body] = tokens.splice(1, end)
      tests.push(compileTest(`^(?:${body.join('')}`, opener === '(?='))
    }
    tests.push(compileTest(tokens.join(''), true))
  } catch {
    return null
  }
  return { instructionCount, test: (text) => tests.every((test) => test(text)) }
}
