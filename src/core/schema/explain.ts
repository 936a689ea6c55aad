import { isJsonObject, type JsonObject } from '../json/plain.js'
import { findFailedAssertion } from './assertions.js'
import { selectIntendedBranches } from './branches.js'
import { FAIL, type SchemaEvaluator } from './evaluator.js'
import { getAllowedTypes, getEnumValues, getPropertyNames, getRequiredNames } from './introspection.js'
import { buildViolation, type KeywordFailure } from './messages.js'
import { getValueType, type SchemaNode, type SchemaUnion } from './schema-node.js'
import { StepLimitError } from './step-budget.js'
import { getChildLocation, type ValueLocation } from './value-location.js'
import type { Violation } from './violation.js'

const MAX_VIOLATIONS = 20
/** Collection stops at this count of failures, repeats included. */
const MAX_FAILURES = 1000

/** Returns the violations of a `value` that `root` rejects, by descending to the keywords that fail. */
export function explainViolations(root: SchemaNode, value: unknown, evaluator: SchemaEvaluator): Violation[] {
  const collector = new FailureCollector(evaluator)
  const location: ValueLocation = { value, path: '', pathPattern: '', node: root }
  try {
    collector.visitNode(root, location)
  } catch (error) {
    if (!(error instanceof StepLimitError)) throw error
  }
  if (collector.groups.size === 0) return [buildViolation({ reason: 'schema' }, [location], true)]
  return Array.from(collector.groups.values(), ({ failure, locations }) =>
    buildViolation(failure, [...locations.values()], !collector.isFull),
  )
}

class FailureCollector {
  /** One group per failure, with every location (such as each array item) at which it occurs. */
  readonly groups = new Map<string, { failure: KeywordFailure; locations: Map<string, ValueLocation> }>()
  readonly #visited = new Set<string>()
  #failureCount = 0

  constructor(readonly evaluator: SchemaEvaluator) {}

  get isFull(): boolean {
    return this.groups.size >= MAX_VIOLATIONS || this.#failureCount >= MAX_FAILURES
  }

  visitNode(node: SchemaNode, location: ValueLocation): void {
    const { evaluator } = this
    const { value } = location
    if (this.isFull || !evaluator.isRejected(node, value)) return
    const visitKey = `${node.id} ${location.path}`
    if (this.#visited.has(visitKey)) return
    this.#visited.add(visitKey)

    const failedKeyword = findFailedAssertion(node, value, evaluator.budget)
    if (failedKeyword === 'type' || failedKeyword === 'enum' || !(getAllowedTypes(node) & getValueType(value))) {
      this.#addFailure({ reason: 'mismatch', alternatives: [node] }, location)
      return
    }
    if (failedKeyword) this.#addFailure({ reason: failedKeyword, node }, location)
    if (typeof value === 'string' && node.pattern?.test(value, evaluator.budget) === false)
      this.#addFailure({ reason: 'pattern', node }, location)
    if (Array.isArray(value)) this.#visitItems(node, value, location)
    else if (isJsonObject(value)) this.#visitMembers(node, value, location)
    for (const child of [...node.allOf, ...evaluator.getConditionalNodes(node, value)]) this.visitNode(child, location)
    for (const union of node.unions)
      if (evaluator.evaluateUnion(union, value) === FAIL) this.#visitUnion(union, location)
    if (node.not && evaluator.isAccepted(node.not, value)) this.#addFailure({ reason: 'not', node: node.not }, location)
  }

  #visitItems(node: SchemaNode, items: unknown[], location: ValueLocation): void {
    if (this.evaluator.evaluateContains(node, items) === FAIL) this.#addFailure({ reason: 'contains', node }, location)
    const unevaluatedKeys = new Set(node.unevaluatedItems && this.evaluator.findUnevaluatedKeys(node, items).keys)
    for (let index = 0; index < items.length && !this.isFull; index++) {
      const item = node.prefixItems[index] ?? (unevaluatedKeys.has(String(index)) ? node.unevaluatedItems : node.items)
      if (!item || !this.evaluator.isRejected(item, items[index])) continue
      if (item.types !== 0) this.visitNode(item, getChildLocation(location, index, item))
      else {
        this.#addFailure({ reason: 'extraItems', maxItems: index }, location)
        break
      }
    }
  }

  #visitMembers(node: SchemaNode, value: JsonObject, location: ValueLocation): void {
    const { evaluator } = this
    const checkRequired = (key: string, requiredBy?: string) => {
      if (Object.hasOwn(value, key)) return
      this.#addFailure({ reason: 'missing', requiredBy }, getChildLocation(location, key, node))
    }
    for (const key of node.required) checkRequired(key)
    for (const [key, dependencies] of node.dependentRequired) {
      if (Object.hasOwn(value, key)) for (const dependency of dependencies) checkRequired(dependency, key)
    }
    const unevaluatedKeys = new Set(node.unevaluatedProperties && evaluator.findUnevaluatedKeys(node, value).keys)
    for (const key of Object.keys(value)) {
      if (this.isFull) return
      if (node.propertyNames && evaluator.isRejected(node.propertyNames, key)) {
        this.#addFailure({ reason: 'propertyNames', node: node.propertyNames }, getChildLocation(location, key, node))
      }
      const unevaluatedNode = unevaluatedKeys.has(key) && node.unevaluatedProperties
      for (const member of unevaluatedNode ? [unevaluatedNode] : evaluator.getMemberNodes(node, key)) {
        if (!evaluator.isRejected(member, value[key])) continue
        const child = getChildLocation(location, key, member)
        if (member.types !== 0) this.visitNode(member, child)
        else {
          const names = unevaluatedNode ? getPropertyNames(node) : node.properties
          this.#addFailure({ reason: 'forbidden', node, names }, child)
        }
      }
    }
  }

  #visitUnion(union: SchemaUnion, location: ValueLocation): void {
    const { value } = location
    const matchedBranches = union.branches.filter((branch) => !this.evaluator.isRejected(branch, value))
    if (matchedBranches.length > 1) {
      this.#addFailure({ reason: 'multipleMatches', alternatives: matchedBranches }, location)
      return
    }
    const match = selectIntendedBranches(union, value, this.evaluator)
    if (match.discriminator !== undefined) {
      const child = getChildLocation(location, match.discriminator.name, location.node)
      const reason = child.value === undefined ? 'missing' : 'mismatch'
      this.#addFailure({ reason, alternatives: match.discriminator.propertyNodes }, child)
      return
    }
    // Among equally scored branches, prefer one whose required keys are present: its failures are specific.
    const hasRequiredKeys = (branch: SchemaNode) =>
      isJsonObject(value) && getRequiredNames(branch).every((key) => Object.hasOwn(value, key))
    const branch = match.branches.length === 1 ? match.branches[0] : match.branches.find(hasRequiredKeys)
    const alternatives = isJsonObject(value) && match.branches[0] ? match.branches : union.branches
    if (branch && !getEnumValues(branch)) this.visitNode(branch, location)
    else this.#addFailure({ reason: 'mismatch', alternatives }, location)
  }

  #addFailure(failure: KeywordFailure, location: ValueLocation): void {
    if (this.isFull) return
    this.#failureCount++
    const propertyName = failure.reason === 'forbidden' || failure.reason === 'propertyNames' ? location.key : ''
    const nodes = 'node' in failure ? [failure.node] : failure.reason === 'mismatch' ? failure.alternatives : []
    const key = `${failure.reason} ${nodes?.[0]?.id} ${location.pathPattern} ${propertyName}`
    const group = this.groups.get(key) ?? { failure, locations: new Map() }
    this.groups.set(key, group)
    group.locations.set(location.path, location)
  }
}
