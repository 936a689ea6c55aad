// Adds cost tracking to a parsed expression. This is the only file that depends on the CEL library's evaluation
// internals. It must, because the library has no cost limit and matches patterns by backtracking.
import { type ASTNode, EvaluationError, ParseError } from '@marcbachmann/cel-js'
import { Pattern } from '../../../core/schema/pattern.js'
import { tokenizeRegExp } from '../../../core/schema/regexp-cost.js'
import type { CostTracker } from './cost-tracker.js'

type Evaluate = (evaluator: unknown, node: unknown, context: unknown) => unknown

/** A type-checked node. `handle` applies an operator or a function to the values of its operands. */
interface RuntimeNode {
  meta: { evaluate: Evaluate; alternate?: RuntimeNode; macro?: { evaluate: Evaluate } }
  evaluate: Evaluate
  handle?: (first: unknown, second: unknown, third: unknown, fourth: unknown) => unknown
}

/** Mutable: `costTracker` is replaced for each evaluation. */
export interface EvaluationState {
  costTracker: CostTracker
}

const asRuntimeNode = (node: ASTNode) => node as unknown as RuntimeNode

function getChildren(node: ASTNode): readonly ASTNode[] {
  if (node.op === 'value' || node.op === 'id') return []
  if (node.op === '!_' || node.op === '-_') return [node.args]
  if (node.op === '.' || node.op === '.?') return [node.args[0]]
  if (node.op === 'call') return node.args[1]
  if (node.op === 'rcall') return [node.args[1], ...node.args[2]]
  return node.op === 'map' ? node.args.flat() : node.args
}

export function collectNodes(root: ASTNode): ASTNode[] {
  const nodes = [root]
  for (const node of nodes) nodes.push(...getChildren(node))
  return nodes
}

/** `all` and `exists` continue after an error, so each maps to the body value that short-circuits it. */
const LOOP_MACROS = new Map<string, boolean | undefined>([
  ['all', false],
  ['exists', true],
  ['exists_one', undefined],
  ['map', undefined],
  ['filter', undefined],
])
const SEARCH_FUNCTIONS = new Set(['contains', 'indexOf', 'lastIndexOf', 'split'])
const OPERATORS = new Set(['==', '!=', '<', '<=', '>', '>=', '+', 'in'])

/** These take a time zone, which the library resolves through `Intl` on each call. */
const DATE_ACCESSOR = /^get[A-Z]/
const TIME_ZONE_STEPS = 2000
/** These parse or format a value, at a cost well above that of its length. */
const CONVERSIONS = new Set(['timestamp', 'duration', 'string', 'bytes', 'json', 'hex', 'base64'])
const CONVERSION_STEPS = 16
/** An error captures a stack trace, and scans the source for its line and column. */
const ERROR_STEPS = 256

const getLength = (value: unknown) =>
  typeof value === 'string' || Array.isArray(value) ? value.length : value instanceof Map ? value.size : 0

function addFunctionCost(costTracker: CostTracker, name: string, values: unknown[]): void {
  const [first, second] = values
  if (name === 'size' && typeof first !== 'string') return
  for (const value of values) costTracker.addValueCost(value)
  const length = getLength(first)
  if (CONVERSIONS.has(name)) costTracker.spendSteps(CONVERSION_STEPS)
  if (second !== undefined && DATE_ACCESSOR.test(name)) costTracker.spendSteps(TIME_ZONE_STEPS)
  if (SEARCH_FUNCTIONS.has(name)) costTracker.spendSteps((length * getLength(second)) / 256)
  if (name === 'split') costTracker.spendSteps(length / 4)
  else if (name === 'join') costTracker.spendSteps((length * getLength(second)) / 16)
  // The library parses a duration with a backtracking pattern.
  else if (name === 'duration') costTracker.spendSteps(length ** 3 / 256)
}

function addOperatorCost(costTracker: CostTracker, operator: string, left: unknown, right: unknown): void {
  if (operator === '+') costTracker.addValueCost(left)
  // A comparison costs no more than either operand, and a map lookup takes constant time.
  if (operator !== 'in' || Array.isArray(right)) costTracker.addValueCost(right)
}

/** Charges `steps` for each evaluation of `operand`, and each error from it, since its parent may ignore errors. */
function chargeEvaluations(
  operand: ASTNode,
  steps: number,
  stopValue: boolean | undefined,
  state: EvaluationState,
): void {
  const node = asRuntimeNode(operand)
  const { alternate, macro, evaluate } = node.meta
  const inner = alternate ?? macro
  node.evaluate = (evaluator, self, context) => {
    if (state.costTracker.isExhausted && stopValue !== undefined) return stopValue
    state.costTracker.spendSteps(steps)
    try {
      return inner ? inner.evaluate(evaluator, inner, context) : evaluate(evaluator, self, context)
    } catch (error) {
      state.costTracker.spendSteps(ERROR_STEPS + operand.end / 8)
      throw error
    }
  }
}

function instrumentHandler(node: RuntimeNode | undefined, addCost: (first: unknown, second: unknown) => void): void {
  const handle = node?.handle
  if (!node || !handle) return
  node.handle = (first, second, third, fourth) => {
    addCost(first, second)
    return handle(first, second, third, fourth)
  }
}

/** The linear-time engine unrolls each counted repetition, and cannot be interrupted while it does. */
const MAX_UNROLLED_LENGTH = 10_000

function computeUnrolledLength(pattern: string): number {
  const outerSizes: number[] = []
  let size = 0
  let lastAtomSize = 0
  for (const token of tokenizeRegExp(pattern)) {
    const count = /^\{(?:\d+,)?(\d+)/.exec(token)?.[1]
    if (count) size += lastAtomSize * Number(count)
    else if (token[0] === '(') {
      outerSizes.push(size)
      size = 0
    } else {
      lastAtomSize = token === ')' ? size : 1
      size = lastAtomSize + (token === ')' ? (outerSizes.pop() ?? 0) : size)
    }
  }
  return size
}

function instrumentMatches(node: ASTNode, patternNode: ASTNode | undefined, state: EvaluationState): void {
  if (patternNode?.op !== 'value') throw new ParseError('The pattern must be a string literal', patternNode)
  const pattern = Pattern.compile(String(patternNode.args))
  if (!pattern) throw new ParseError('Invalid regular expression', patternNode)
  if (computeUnrolledLength(pattern.source) > MAX_UNROLLED_LENGTH)
    throw new ParseError(
      `The pattern's counted repetitions expand to more than ${MAX_UNROLLED_LENGTH} characters`,
      patternNode,
    )
  asRuntimeNode(node).handle = (values) => {
    const [text] = values as unknown[]
    if (typeof text !== 'string') throw new EvaluationError('matches() needs a string', node)
    return pattern.test(text, state.costTracker) ?? state.costTracker.markExhausted()
  }
}

/** Throws a ParseError for a pattern that cannot be compiled. */
export function instrumentNode(node: ASTNode, state: EvaluationState): void {
  const self = asRuntimeNode(node)
  if (OPERATORS.has(node.op))
    instrumentHandler(self, (left, right) => addOperatorCost(state.costTracker, node.op, left, right))
  else if (node.op === '||' || node.op === '&&')
    for (const operand of node.args) chargeEvaluations(operand, 0, undefined, state)
  else if (node.op === 'rcall' && node.args[0] === 'matches') instrumentMatches(node, node.args[2][0], state)
  else if (node.op === 'rcall' && LOOP_MACROS.has(node.args[0])) {
    // A loop over a map first lists its keys.
    instrumentHandler(self.meta.alternate, (range) =>
      state.costTracker.spendSteps(range instanceof Map ? range.size : 1),
    )
    for (const body of node.args[2].slice(1))
      chargeEvaluations(body, collectNodes(body).length, LOOP_MACROS.get(node.args[0]), state)
  } else if (node.op === 'call' || node.op === 'rcall')
    instrumentHandler(self, (values) => addFunctionCost(state.costTracker, node.args[0], values as unknown[]))
}
