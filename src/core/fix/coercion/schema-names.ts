import { getApplicableNodes, getPropertyNames } from '../../schema/introspection.js'
import { memoize } from '../../schema/memoize.js'
import type { SchemaNode } from '../../schema/schema-node.js'
import { buildNameIndex, findUniqueName } from '../name-matching.js'

/** Creates a function that finds the unique name in `nodes` that matches `rawName`. Each node is indexed once. */
function createNodeMatcher(listNames: (node: SchemaNode) => Iterable<string>) {
  const getNameIndex = memoize((node: SchemaNode) => buildNameIndex(listNames(node)))
  return (nodes: readonly SchemaNode[], rawName: string): string | undefined =>
    findUniqueName(rawName, [...new Set(nodes.flatMap((node) => getNameIndex(node)(rawName)))])
}

export const matchKey = createNodeMatcher(getPropertyNames)

export const matchEnumValue = createNodeMatcher((node) =>
  getApplicableNodes(node).flatMap(
    (part) => part.enumValues?.values.filter((value) => typeof value === 'string') ?? [],
  ),
)
