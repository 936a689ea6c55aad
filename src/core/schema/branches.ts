import { isJsonObject, type JsonObject } from '../json/plain.js'
import { type Discriminator, getDiscriminators } from './discriminators.js'
import type { SchemaEvaluator } from './evaluator.js'
import { getAllowedTypes, getPropertyNames, getRequiredNames } from './introspection.js'
import { getValueType, type SchemaNode, type SchemaUnion } from './schema-node.js'

/** The branches closest to a value, or the discriminator if its property is missing or matches no branch. */
export type BranchMatch =
  { branches: readonly SchemaNode[]; discriminator?: undefined } | { discriminator: Discriminator }

/** Narrows a union that rejects `value`: by type, then by discriminator, then by property names. */
export function selectIntendedBranches(union: SchemaUnion, value: unknown, evaluator: SchemaEvaluator): BranchMatch {
  if (!isJsonObject(value))
    return { branches: union.branches.filter((branch) => getAllowedTypes(branch) & getValueType(value)) }
  const match = filterByDiscriminators(union, value, evaluator)
  if (match.discriminator || match.branches.length < 2) return match
  const scores = match.branches.map((branch) => scoreBranch(branch, value, evaluator))
  const maxScore = scores.reduce((a, b) => Math.max(a, b))
  return { branches: match.branches.filter((_, index) => scores[index] === maxScore) }
}

/** The object branches whose discriminators match `value`. */
function filterByDiscriminators(union: SchemaUnion, value: JsonObject, evaluator: SchemaEvaluator): BranchMatch {
  const { objectBranches, discriminators } = getDiscriminators(union)
  let indexes = objectBranches.map((_, index) => index)
  for (const { name, propertyNodes } of discriminators) {
    if (indexes.length === 1) break
    evaluator.budget.spendSteps(indexes.length)
    const getPropertyNode = (index: number) => propertyNodes[index] as SchemaNode
    const matchingIndexes = indexes.filter((index) =>
      Object.hasOwn(value, name)
        ? !evaluator.isRejected(getPropertyNode(index), value[name])
        : !getRequiredNames(objectBranches[index] as SchemaNode).includes(name),
    )
    if (matchingIndexes.length === 0) return { discriminator: { name, propertyNodes: indexes.map(getPropertyNode) } }
    indexes = matchingIndexes
  }
  return { branches: indexes.map((index) => objectBranches[index] as SchemaNode) }
}

/** The count of keys of `value` that `branch` declares. If it is not 0, fewer missing required keys break a tie. */
function scoreBranch(branch: SchemaNode, value: JsonObject, evaluator: SchemaEvaluator): number {
  const names = getPropertyNames(branch)
  evaluator.budget.spendSteps(names.size)
  let matchedCount = 0
  for (const name of names) if (Object.hasOwn(value, name)) matchedCount++
  const missingCount = getRequiredNames(branch).filter((name) => !Object.hasOwn(value, name)).length
  return matchedCount && matchedCount + 1 / (2 + missingCount)
}
