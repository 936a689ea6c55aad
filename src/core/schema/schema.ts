import { LRUCache } from 'lru-cache'
import { MAX_DEPTH } from '../json/lossless.js'
import { truncateText } from '../json/quote.js'
import { FAIL, PASS, SchemaEvaluator } from './evaluator.js'
import { explainViolations } from './explain.js'
import { restoreDigits } from './numbers.js'
import { parseSchema } from './parser.js'
import type { SchemaNode } from './schema-node.js'
import { DepthLimitError, StepLimitError } from './step-budget.js'
import type { Violation } from './violation.js'

export interface Schema {
  readonly source: unknown
  /** The JSON text of `source`, if `SchemaOptions.text` was given. */
  readonly text?: string
  /** One short ASCII sentence for each part that was skipped because it cannot be compiled. */
  readonly warnings: readonly string[]
  /** The parsed schema, which also guides coercion. */
  readonly root: SchemaNode
  /** `value` is `JSON.parse(text)`. `text` is read only if a keyword applies to a number that parsing rounded. */
  validate(value: unknown, text?: string): SchemaResult
}

export interface SchemaResult {
  /** If validation reached a step limit, this has one violation of kind `unverifiable`. */
  violations: readonly Violation[]
}

export interface SchemaOptions {
  /** Ignores `additionalProperties: false` on a nested object schema that declares no properties. */
  openMaps?: boolean
  /** The JSON text of the schema, which keeps its 64-bit bounds and enum values exact. */
  text?: string
}

const MAX_SCHEMA_CHARACTERS = 2_000_000

const cache = new LRUCache<string, Schema>({ max: 1000, maxSize: 64 * 2 ** 20 })
/** Estimates of the memory that a cached schema retains. */
const BYTES_PER_CHARACTER = 6
const BYTES_PER_NODE = 500

/** Never throws and never fetches. A keyword that cannot be compiled is skipped with a warning. */
export function compileSchema(source: unknown, { openMaps = false, text }: SchemaOptions = {}): Schema {
  try {
    const content = text ?? JSON.stringify(source) ?? ''
    if (content.length > MAX_SCHEMA_CHARACTERS)
      return createSkippedSchema(source, `it is over ${MAX_SCHEMA_CHARACTERS} characters`)
    const key = `${Number(openMaps)}${content}`
    let schema = cache.get(key)
    if (!schema) {
      const { root, warnings, nodeCount } = parseSchema(text ? restoreDigits(source, text) : source, openMaps)
      schema = new CompiledSchema(source, root, warnings, text)
      cache.set(key, schema, { size: BYTES_PER_CHARACTER * key.length + BYTES_PER_NODE * nodeCount })
    }
    return schema
  } catch {
    return createSkippedSchema(source, 'it is nested too deeply, or is not JSON')
  }
}

function createSkippedSchema(source: unknown, reason: string): Schema {
  return new CompiledSchema(source, parseSchema(true, false).root, [`Skipped the whole schema: ${reason}.`])
}

const VALID_RESULT: SchemaResult = Object.freeze({ violations: Object.freeze([]) })
const MAX_DEPTH_RULE = `It must be nested at most ${MAX_DEPTH} levels deep.`
const TOO_DEEP_VIOLATION: Violation = {
  kind: 'too_deep',
  path: '',
  message: `The JSON value is nested too deeply. ${MAX_DEPTH_RULE}`,
  pathPattern: '',
  rule: MAX_DEPTH_RULE,
}

function buildUnverifiableResult(reason: string, rule: string): SchemaResult {
  const message = `The reply could not be checked: ${reason}. ${rule}`
  return { violations: [{ kind: 'unverifiable', path: '', message, pathPattern: '', rule }] }
}

/** Validation is synchronous, so all schemas share one evaluator. */
const evaluator = new SchemaEvaluator()

class CompiledSchema implements Schema {
  constructor(
    readonly source: unknown,
    readonly root: SchemaNode,
    readonly warnings: readonly string[],
    readonly text?: string,
  ) {}

  validate(value: unknown, text?: string): SchemaResult {
    try {
      return this.#validateValue(value, text)
    } catch (error) {
      if (error instanceof StepLimitError)
        return buildUnverifiableResult('it exceeds the step limit of validation', 'Use shorter values.')
      if (error instanceof DepthLimitError || error instanceof RangeError)
        return { violations: [{ ...TOO_DEEP_VIOLATION }] }
      throw error
    } finally {
      evaluator.reset(undefined)
    }
  }

  #validateValue(value: unknown, text?: string): SchemaResult {
    const { budget } = evaluator.reset(value)
    const result = evaluator.evaluateNode(this.root, value)
    if (budget.hasRoundedNumber && text) return this.#validateValue(restoreDigits(value, text))
    if (result === FAIL) {
      const violations = explainViolations(this.root, value, evaluator)
      // Evaluation stops at the first failure, so `explainViolations` may be the first to reach a rounded number.
      return budget.hasRoundedNumber && text ? this.#validateValue(restoreDigits(value, text)) : { violations }
    }
    if (result === PASS || budget.undecidedPattern === undefined) return VALID_RESULT
    return buildUnverifiableResult(
      `a string exceeds the step limit of the regular expression ${truncateText(budget.undecidedPattern, 200)}`,
      'Use shorter strings that match their patterns.',
    )
  }
}
