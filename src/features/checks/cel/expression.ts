// Checks written in CEL. This module loads the CEL library, so it is imported only when there is an expression.
import {
  type ASTNode,
  TypeError as CelTypeError,
  Environment,
  EvaluationError,
  ParseError,
  type ParseResult,
} from '@marcbachmann/cel-js'
import { getErrorMessage, UsageError } from '../../../core/errors.js'
import { truncateText } from '../../../core/json/quote.js'
import type { Check, CheckContext, CheckResult } from '../../../core/repair/state.js'
import { memoize } from '../../../core/schema/memoize.js'
import { escapePointerSegment } from '../../../core/schema/pointer.js'
import { PASS_RESULT } from '../check.js'
import { VARIABLES, type VariableName } from './bindings.js'
import { CostTracker } from './cost-tracker.js'
import { collectNodes, type EvaluationState, instrumentNode } from './instrument.js'

/** The limit for each route expression, on each choice. */
const MAX_ROUTE_STEPS = 20_000_000
/** The limit for all expressions of a request together, across all choices of one response. */
const MAX_REQUEST_STEPS = 1_000_000
/** An environment caches every type that it encounters, so it is replaced periodically to bound memory. */
const EXPRESSIONS_PER_ENVIRONMENT = 2000

const ARITHMETIC_OPERATORS: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
}

function createEnvironment(): Environment {
  const environment = new Environment({
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
    limits: { maxDepth: 64 },
  })
  for (const [name, { type }] of Object.entries(VARIABLES)) environment.registerVariable(name, type)
  // JSON has one number type, so 10 must support the same arithmetic as 10.5.
  for (const [operator, apply] of Object.entries(ARITHMETIC_OPERATORS))
    for (const operands of [`int ${operator} double`, `double ${operator} int`])
      environment.registerOperator(`${operands}: double`, (a, b) => apply(Number(a), Number(b)))
  return environment.registerOperator('int == double', (a, b) => Number(a) === b)
}

let environment: Environment
let parsedCount = 0

function parseExpression(source: string): ParseResult {
  if (parsedCount++ % EXPRESSIONS_PER_ENVIRONMENT === 0) environment = createEnvironment()
  return environment.parse(source)
}

/** A computed key can be a map, which would double the size of the inferred type at each level. */
function rejectComputedKeys(node: ASTNode): void {
  const key = node.op === 'map' && node.args.find(([keyNode]) => keyNode.op !== 'value')?.[0]
  if (key) throw new ParseError('A map key must be a literal', key)
}

function buildProgram(source: string, state: EvaluationState): { program: ParseResult; nodes: ASTNode[] } {
  try {
    const program = parseExpression(source)
    const nodes = collectNodes(program.ast)
    nodes.forEach(rejectComputedKeys)
    const { error, type } = program.check()
    if (error) throw error
    if (type !== 'bool' && type !== 'dyn')
      throw new ParseError(`The result must be true or false, not ${type}`, program.ast)
    for (const node of nodes) instrumentNode(node, state)
    return { program, nodes }
  } catch (error) {
    if (!(error instanceof ParseError || error instanceof CelTypeError)) throw new UsageError(getErrorMessage(error))
    const hint = error.code === 'unknown_variable' ? `. Available variables: ${Object.keys(VARIABLES).join(', ')}` : ''
    throw new UsageError(`at character ${(error.range?.start ?? source.length) + 1}: ${error.summary}${hint}`)
  }
}

/** The JSON Pointer of a chain such as `json.a[0].b`. */
function findJsonPointer(node: ASTNode): string | undefined {
  if (node.op === 'id') return node.args === 'json' ? '' : undefined
  if (node.op !== '.' && node.op !== '[]') return undefined
  const [parent, accessor] = node.args
  const key = typeof accessor === 'string' ? accessor : accessor.op === 'value' ? String(accessor.args) : undefined
  const parentPointer = findJsonPointer(parent)
  if (key === undefined || parentPointer === undefined) return undefined
  return `${parentPointer}/${escapePointerSegment(key)}`
}

function explainEvaluationError(error: unknown, source: string, isJsonAbsent: boolean): CheckResult {
  if (!(error instanceof EvaluationError && error.node))
    return {
      result: 'fail',
      message: `It cannot be applied to this reply: ${truncateText(getErrorMessage(error), 200)}.`,
    }
  const { node, code, summary } = error
  const subexpression = truncateText(source.slice(node.start, node.end), 200)
  const isMissing = code === 'no_such_key' || code === 'index_out_of_bounds'
  const message = isMissing
    ? `${subexpression} is missing.`
    : `${subexpression} cannot be worked out: ${truncateText(summary, 200)}.`
  const readsJson = collectNodes(node).some(({ op, args }) => op === 'id' && args === 'json')
  const cause = isJsonAbsent && readsJson ? ' The reply must be JSON, with nothing around it.' : ''
  return { result: 'fail', message: message + cause, path: findJsonPointer(node) }
}

const getRequestCostTracker = memoize(
  ({ candidate }: CheckContext) => new CostTracker(MAX_REQUEST_STEPS / candidate.response.choices.length),
)

/** Throws a UsageError with the character position when `source` is invalid. */
export function compileExpression(source: string, metadata: Omit<Check, 'readsContent' | 'evaluateChoice'>): Check {
  const state: EvaluationState = { costTracker: new CostTracker(MAX_ROUTE_STEPS) }
  const { program, nodes } = buildProgram(source, state)
  const names = (Object.keys(VARIABLES) as VariableName[]).filter((name) =>
    nodes.some(({ op, args }) => op === 'id' && args === name),
  )
  const maxSteps = metadata.isFromRequest ? MAX_REQUEST_STEPS : MAX_ROUTE_STEPS
  const costLimitResult: CheckResult = {
    result: 'error',
    errorMessage: `It exceeded the cost limit of ${maxSteps} steps.`,
  }

  function runProgram(context: CheckContext): CheckResult {
    const bindings = new Map<string, unknown>()
    try {
      state.costTracker.spendSteps(nodes.length)
      for (const name of names) bindings.set(name, VARIABLES[name].getValue(context))
      const value: unknown = program(bindings)
      if (value === true) return PASS_RESULT
      return { result: 'fail', message: value === false ? undefined : `${source} must be true or false.` }
    } catch (error) {
      return explainEvaluationError(error, source, bindings.get('json') === null)
    } finally {
      // A compiled expression keeps a reference to the variables of its last run.
      bindings.clear()
    }
  }
  return {
    ...metadata,
    requirement: metadata.requirement ?? `This must be true: ${source}`,
    readsContent: names.includes('text') || names.includes('json'),
    evaluateChoice(context) {
      state.costTracker = metadata.isFromRequest ? getRequestCostTracker(context) : new CostTracker(MAX_ROUTE_STEPS)
      const result = runProgram(context)
      // The result is meaningless when the cost limit stopped a loop early.
      return state.costTracker.isExhausted ? costLimitResult : result
    },
  }
}
