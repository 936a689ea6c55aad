import { MAX_DEPTH } from '../json/lossless.js'
import { isJsonObject, type JsonObject } from '../json/plain.js'
import { findFailedAssertion, isInRange } from './assertions.js'
import { getCandidateBranches } from './discriminators.js'
import { collectReachableNodes, type SchemaNode, type SchemaUnion } from './schema-node.js'
import { DepthLimitError, StepBudget } from './step-budget.js'

/**
 * Three-valued logic. A skipped keyword is `UNKNOWN`, also under `not`, `oneOf` and `if`, so skipping never fails a
 * valid value. AND is the minimum of two results, OR the maximum, and NOT is `PASS - result`.
 */
export const FAIL = 0
export const UNKNOWN = 1
export const PASS = 2

/** Below this step count, the result cache costs more than it saves. */
const MIN_STEPS_FOR_CACHE = 500

/** Evaluates values against schema nodes, within one step budget. */
export class SchemaEvaluator {
  readonly budget = new StepBudget()
  #resultCache?: Map<SchemaNode, Map<unknown, number>>
  #depth = 0

  reset(rootValue: unknown): this {
    this.budget.reset(rootValue)
    this.#resultCache = undefined
    this.#depth = 0
    return this
  }

  isRejected(node: SchemaNode, value: unknown): boolean {
    return this.evaluateNode(node, value) === FAIL
  }

  isAccepted(node: SchemaNode, value: unknown): boolean {
    return this.evaluateNode(node, value) === PASS
  }

  evaluateNode(node: SchemaNode, value: unknown): number {
    this.budget.spendSteps(1)
    if (!node.isShared || this.budget.stepCount < MIN_STEPS_FOR_CACHE) return this.#evaluateKeywords(node, value)
    this.budget.spendSteps(4)
    this.#resultCache ??= new Map()
    const resultsByValue = this.#resultCache.get(node) ?? new Map<unknown, number>()
    const result = resultsByValue.get(value) ?? this.#evaluateKeywords(node, value)
    this.#resultCache.set(node, resultsByValue.set(value, result))
    return result
  }

  /** The subschemas that `node`, excluding its combinators, applies to the property `key`. */
  getMemberNodes(node: SchemaNode, key: string): SchemaNode[] {
    const propertyNode = node.properties.get(key)
    const nodes = propertyNode ? [propertyNode] : []
    let isCovered = propertyNode !== undefined
    for (const [pattern, member] of node.patternProperties) {
      const isMatch = pattern.test(key, this.budget)
      if (isMatch) nodes.push(member)
      if (isMatch !== false) isCovered = true
    }
    return isCovered || !node.additionalProperties ? nodes : [node.additionalProperties]
  }

  /** The subschemas that `if` and `dependentSchemas` apply to `value`. */
  getConditionalNodes({ condition, dependentSchemas }: SchemaNode, value: unknown): SchemaNode[] {
    const nodes = dependentSchemas
      .filter(([key]) => isJsonObject(value) && Object.hasOwn(value, key))
      .map(([, subschema]) => subschema)
    const ifResult = condition ? this.evaluateNode(condition.ifNode, value) : UNKNOWN
    const branch = ifResult === PASS ? condition?.thenNode : ifResult === FAIL ? condition?.elseNode : undefined
    return branch ? [...nodes, branch] : nodes
  }

  /** The keys or indexes to which `unevaluatedProperties` or `unevaluatedItems` applies. */
  findUnevaluatedKeys(node: SchemaNode, value: JsonObject | unknown[]): { keys: string[]; isCertain: boolean } {
    let isCertain = true
    const canPass = (subschema: SchemaNode, instance: unknown) => {
      const result = this.evaluateNode(subschema, instance)
      if (result === UNKNOWN) isCertain = false
      return result !== FAIL
    }
    const appliedNodes = collectReachableNodes([node], (applied) => {
      const { ifNode, thenNode, elseNode } = applied.condition ?? {}
      const optionalNodes = [...applied.unions.flatMap((union) => union.branches), ...(ifNode ? [ifNode] : [])]
      const undecidedBranches =
        ifNode && this.evaluateNode(ifNode, value) === UNKNOWN
          ? [thenNode, elseNode].filter((subschema) => subschema !== undefined)
          : []
      return [
        ...applied.allOf,
        ...this.getConditionalNodes(applied, value),
        ...undecidedBranches,
        ...optionalNodes.filter((subschema) => canPass(subschema, value)),
      ]
    })
    if (appliedNodes.some((applied) => applied.isPartial)) return { keys: [], isCertain: false }
    const isEvaluatedBy = (applied: SchemaNode, key: string) => {
      this.budget.spendSteps(2)
      if (!Array.isArray(value))
        return this.getMemberNodes(applied, key).length > 0 || (applied !== node && applied.unevaluatedProperties)
      if (applied.items || Number(key) < applied.prefixItems.length || (applied !== node && applied.unevaluatedItems))
        return true
      return applied.contains && canPass(applied.contains, value[Number(key)])
    }
    const keys = Object.keys(value).filter((key) => !appliedNodes.some((applied) => isEvaluatedBy(applied, key)))
    // A pattern that reached the step limit may match any of the keys.
    return this.budget.undecidedPattern === undefined ? { keys, isCertain } : { keys: [], isCertain: false }
  }

  evaluateUnion(union: SchemaUnion, value: unknown): number {
    let passCount = 0
    let unknownCount = 0
    for (const branch of getCandidateBranches(union, value)) {
      const result = this.evaluateNode(branch, value)
      if (result === UNKNOWN) unknownCount++
      if (result !== PASS) continue
      if (union.keyword === 'anyOf') return PASS
      if (++passCount > 1) return FAIL
    }
    return unknownCount ? UNKNOWN : passCount ? PASS : FAIL
  }

  evaluateContains({ contains, minContains = 1, maxContains }: SchemaNode, items: readonly unknown[]): number {
    if (!contains) return PASS
    let minMatchCount = 0
    let maxMatchCount = 0
    for (const item of items) {
      const result = this.#evaluateChild(contains, item)
      if (result === PASS) minMatchCount++
      if (result !== FAIL) maxMatchCount++
    }
    if (maxMatchCount < minContains || !isInRange(minMatchCount, 0, maxContains)) return FAIL
    return minMatchCount >= minContains && isInRange(maxMatchCount, 0, maxContains) ? PASS : UNKNOWN
  }

  #evaluateKeywords(node: SchemaNode, value: unknown): number {
    if (value === null && node.nullable) return PASS
    if (findFailedAssertion(node, value, this.budget)) return FAIL
    let result = node.isPartial ? UNKNOWN : PASS
    if (typeof value === 'string' && node.pattern) {
      const isMatch = node.pattern.test(value, this.budget)
      if (!isMatch) result = isMatch === false ? FAIL : UNKNOWN
    } else if (Array.isArray(value)) result = Math.min(result, this.#evaluateItems(node, value))
    else if (isJsonObject(value)) result = Math.min(result, this.#evaluateMembers(node, value))

    for (const conjunct of node.allOf) result &&= Math.min(result, this.evaluateNode(conjunct, value))
    for (const union of node.unions) result &&= Math.min(result, this.evaluateUnion(union, value))
    if (node.not) result &&= Math.min(result, PASS - this.evaluateNode(node.not, value))
    if (result === FAIL || !node.condition) return result
    const { ifNode, thenNode, elseNode } = node.condition
    const ifResult = this.evaluateNode(ifNode, value)
    const thenResult = thenNode && ifResult !== FAIL ? this.evaluateNode(thenNode, value) : PASS
    const elseResult = elseNode && ifResult !== PASS ? this.evaluateNode(elseNode, value) : PASS
    if (ifResult === UNKNOWN && thenResult !== elseResult) return UNKNOWN
    return Math.min(result, thenResult, elseResult)
  }

  #evaluateChild(node: SchemaNode, value: unknown): number {
    if (++this.#depth > MAX_DEPTH) throw new DepthLimitError()
    const result = this.evaluateNode(node, value)
    this.#depth--
    return result
  }

  #evaluateItems(node: SchemaNode, items: unknown[]): number {
    let result = this.evaluateContains(node, items)
    for (let index = 0; result !== FAIL && index < items.length; index++) {
      const item = node.prefixItems[index] ?? node.items
      if (!item) break
      result = Math.min(result, this.#evaluateChild(item, items[index]))
    }
    return result && Math.min(result, this.#evaluateUnevaluated(node, node.unevaluatedItems, items))
  }

  #evaluateMembers(node: SchemaNode, value: JsonObject): number {
    this.budget.spendSteps(node.required.length + node.dependentRequired.length + node.dependentSchemas.length)
    for (const key of node.required) if (!Object.hasOwn(value, key)) return FAIL
    for (const [key, dependencies] of node.dependentRequired) {
      if (Object.hasOwn(value, key))
        for (const dependency of dependencies) if (!Object.hasOwn(value, dependency)) return FAIL
    }
    let result = PASS
    for (const key in value) {
      this.budget.spendSteps(1)
      result = Math.min(result, this.#evaluateMember(node, key, value[key]))
      if (result === FAIL) return FAIL
    }
    for (const [key, dependent] of node.dependentSchemas) {
      if (Object.hasOwn(value, key)) result &&= Math.min(result, this.evaluateNode(dependent, value))
    }
    return result && Math.min(result, this.#evaluateUnevaluated(node, node.unevaluatedProperties, value))
  }

  #evaluateMember(node: SchemaNode, key: string, value: unknown): number {
    let result = node.propertyNames ? this.evaluateNode(node.propertyNames, key) : PASS
    if (node.patternProperties.length === 0) {
      const member = node.properties.get(key) ?? node.additionalProperties
      return member ? Math.min(result, this.#evaluateChild(member, value)) : result
    }
    for (const member of this.getMemberNodes(node, key)) result = Math.min(result, this.#evaluateChild(member, value))
    // After a pattern reaches the step limit, `getMemberNodes` may omit a node that applies.
    return this.budget.undecidedPattern !== undefined ? Math.min(result, UNKNOWN) : result
  }

  #evaluateUnevaluated(node: SchemaNode, restNode: SchemaNode | undefined, value: JsonObject | unknown[]): number {
    if (!restNode) return PASS
    const { keys, isCertain } = this.findUnevaluatedKeys(node, value)
    let result = isCertain ? PASS : UNKNOWN
    for (const key of keys) result &&= Math.min(result, this.#evaluateChild(restNode, (value as JsonObject)[key]))
    return result
  }
}
