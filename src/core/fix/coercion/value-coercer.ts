import { LosslessNumber, type LosslessValue } from '../../json/lossless.js'
import { selectIntendedBranches } from '../../schema/branches.js'
import { getCandidateBranches } from '../../schema/discriminators.js'
import { FAIL, SchemaEvaluator } from '../../schema/evaluator.js'
import { getConjuncts, getNonEnumTypes } from '../../schema/introspection.js'
import { parseNumeric } from '../../schema/numbers.js'
import { collectReachableNodes, type SchemaNode, type SchemaUnion } from '../../schema/schema-node.js'
import { StepLimitError } from '../../schema/step-budget.js'
import type { FixName } from '../names.js'
import { isContainer } from '../syntax/closers.js'
import { coerceMembers } from './coerce-members.js'
import { allowsType, coerceType, getLosslessType } from './coerce-type.js'
import {
  type CoercionContext,
  type CoercionResult,
  createUnchangedResult,
  findUniqueResult,
  type ValuePosition,
} from './context.js'
import { unflattenKeys } from './flattened-keys.js'

/** Bounds the time for which coercion blocks the event loop. A response above the limit is re-asked. */
const MAX_ATTEMPTS = 100_000

/** Traverses a value with its schema, and descends only into invalid members and items. */
export class ValueCoercer implements CoercionContext {
  readonly #evaluation = new SchemaEvaluator()
  readonly #plainValues = new Map<LosslessValue, unknown>()
  /** With unions, several branches reach the same value with the same schema nodes. */
  readonly #results = new Map<LosslessValue, Map<string, CoercionResult>>()
  #attemptCount = 0

  constructor(
    rootValue: LosslessValue,
    readonly untypedKeys?: ReadonlySet<string>,
  ) {
    this.#evaluation.reset(this.#toPlainValue(rootValue))
  }

  spendSteps(steps: number): void {
    this.#evaluation.budget.spendSteps(steps)
  }

  isValid(nodes: readonly SchemaNode[], value: LosslessValue): boolean {
    const plain = this.#toPlainValue(value)
    return !nodes.some((node) => this.#evaluation.isRejected(node, plain))
  }

  getMemberNodes(nodes: readonly SchemaNode[], key: string): SchemaNode[] {
    this.spendSteps(nodes.length)
    return nodes.flatMap((node) => this.#evaluation.getMemberNodes(node, key))
  }

  coerceValue(nodes: readonly SchemaNode[], value: LosslessValue, position: ValuePosition): CoercionResult {
    const hasUntypedKeys = position === 'root' && this.untypedKeys?.size && value instanceof Map
    if (!hasUntypedKeys && this.isValid(nodes, value)) return createUnchangedResult(value)
    if (!isContainer(value)) return this.#coerceRejectedValue(nodes, value, position, [])
    const cachedResults = this.#results.get(value) ?? new Map<string, CoercionResult>()
    const key = `${position} ${nodes.map((node) => node.id)}`
    const result = cachedResults.get(key) ?? this.#coerceRejectedValue(nodes, value, position, [])
    this.#results.set(value, cachedResults.set(key, result))
    return result
  }

  /** `resolvedUnions` are the unions that already have a branch in `nodes`. */
  #coerceRejectedValue(
    nodes: readonly SchemaNode[],
    value: LosslessValue,
    position: ValuePosition,
    resolvedUnions: readonly SchemaUnion[],
  ): CoercionResult {
    const plain = this.#toPlainValue(value)
    const unconditionalParts = nodes.flatMap(getConjuncts)
    this.spendSteps(12 + unconditionalParts.length)
    if (++this.#attemptCount > MAX_ATTEMPTS) throw new StepLimitError()
    const union = unconditionalParts
      .flatMap((part) => part.unions)
      .find(
        (candidate) => !resolvedUnions.includes(candidate) && this.#evaluation.evaluateUnion(candidate, plain) === FAIL,
      )
    if (union) return this.#coerceUnion(union, nodes, value, position, resolvedUnions)

    const parts = collectReachableNodes(unconditionalParts, (part) => [
      ...part.allOf,
      ...this.#evaluation.getConditionalNodes(part, plain),
    ])
    if (!allowsType(parts, value) || !isContainer(value)) {
      return coerceType(parts, value, position, this)
    }
    if (Array.isArray(value)) return this.#coerceItems(parts, value)
    return unflattenKeys(parts, value, position, this) ?? coerceMembers(parts, value, position === 'root', this)
  }

  #coerceUnion(
    union: SchemaUnion,
    nodes: readonly SchemaNode[],
    value: LosslessValue,
    position: ValuePosition,
    resolvedUnions: readonly SchemaUnion[],
  ): CoercionResult {
    const branches = this.#selectBranches(union, value)
    const results = branches.map((branch) =>
      this.#coerceRejectedValue([...nodes, branch], value, position, [...resolvedUnions, union]),
    )
    const validResults = results.filter((result) => result.value !== value && this.isValid(nodes, result.value))
    if (validResults.length > 0) return findUniqueResult(validResults) ?? createUnchangedResult(value)

    // No branch becomes valid. Coerce under the matching branch, so that the feedback lists only the remaining
    // violations.
    const matchingResults = results.filter((result, index) => {
      if (result.value === value) return false
      const match = selectIntendedBranches(union, this.#toPlainValue(result.value), this.#evaluation)
      return match.discriminator === undefined && match.branches.length === 1 && match.branches[0] === branches[index]
    })
    return findUniqueResult(matchingResults) ?? createUnchangedResult(value)
  }

  #selectBranches(union: SchemaUnion, value: LosslessValue): readonly SchemaNode[] {
    // For "an integer of at least 10, or a string", 5 is out of range. Coercing it to "5" would hide that violation.
    if (!union.branches.some((branch) => getNonEnumTypes(branch) & getLosslessType(value))) return union.branches
    return getCandidateBranches(union, this.#toPlainValue(value)).filter((branch) => allowsType([branch], value))
  }

  #coerceItems(parts: readonly SchemaNode[], items: LosslessValue[]): CoercionResult {
    const fixes = new Set<FixName>()
    const coerced = items.map((item, index) => {
      const result = this.coerceValue(
        parts.flatMap((part) => part.prefixItems[index] ?? part.items ?? []),
        item,
        'item',
      )
      for (const fix of result.fixes) fixes.add(fix)
      return result.value
    })
    return fixes.size > 0 ? { value: coerced, fixes: [...fixes] } : createUnchangedResult(items)
  }

  /** Converts `value` to the validator's representation. Containers are cached, so each is converted once. */
  #toPlainValue(value: LosslessValue): unknown {
    if (value instanceof LosslessNumber) return parseNumeric(value.text)
    if (typeof value !== 'object' || value === null) return value
    let plain = this.#plainValues.get(value)
    if (!plain) {
      plain = Array.isArray(value)
        ? value.map((item) => this.#toPlainValue(item))
        : Object.fromEntries(Array.from(value, ([key, item]) => [key, this.#toPlainValue(item)]))
      this.#plainValues.set(value, plain)
    }
    return plain
  }
}
