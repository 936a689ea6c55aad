import { isJsonObject } from '../json/plain.js'
import { findPropertyNode, getAllowedTypes, getEnumValues, getPropertyNames } from './introspection.js'
import { memoize } from './memoize.js'
import { type SchemaNode, type SchemaUnion, TYPE } from './schema-node.js'

/** A property such as `"kind": "circle"` that identifies the branch of a union, and its node in each branch. */
export interface Discriminator {
  name: string
  propertyNodes: readonly SchemaNode[]
}

/** The branches that allow objects, and the discriminators that all of them declare. */
export const getDiscriminators = memoize(({ branches }: SchemaUnion) => {
  const objectBranches = branches.filter((branch) => getAllowedTypes(branch) & TYPE.object)
  const discriminators = [...(objectBranches[0] ? getPropertyNames(objectBranches[0]) : [])].flatMap(
    (name): Discriminator[] => {
      if (!objectBranches.every((branch) => findPropertyNode(branch, name))) return []
      const propertyNodes = objectBranches.flatMap((branch) => findPropertyNode(branch, name) ?? [])
      const firstValues = new Set(propertyNodes.map((propertyNode) => getEnumValues(propertyNode)?.[0]))
      return firstValues.size > 1 && !firstValues.has(undefined) ? [{ name, propertyNodes }] : []
    },
  )
  return { objectBranches, discriminators }
})

const getDiscriminatorIndex = memoize((union: SchemaUnion) => {
  const { objectBranches, discriminators } = getDiscriminators(union)
  const branchesByValue = new Map<unknown, SchemaNode[]>()
  for (const [branchIndex, propertyNode] of discriminators[0]?.propertyNodes.entries() ?? []) {
    for (const value of new Set(getEnumValues(propertyNode))) {
      const branches = branchesByValue.get(value) ?? []
      branchesByValue.set(value, branches)
      branches.push(objectBranches[branchIndex] as SchemaNode)
    }
  }
  return discriminators[0] && { name: discriminators[0].name, branchesByValue }
})

/** The branches that `value` may pass. With a discriminator, the cost does not depend on the branch count. */
export function getCandidateBranches(union: SchemaUnion, value: unknown): readonly SchemaNode[] {
  if (union.branches.length < 3 || !isJsonObject(value)) return union.branches
  const index = getDiscriminatorIndex(union)
  const discriminatorValue = index && value[index.name]
  const isExact = typeof discriminatorValue === 'string' || Number.isSafeInteger(discriminatorValue)
  return (isExact && index?.branchesByValue.get(discriminatorValue)) || union.branches
}
