// Queries on a schema node that follow its references and combinators.
import { memoize } from './memoize.js'
import { ANY_TYPE, collectReachableNodes, type SchemaNode, TYPE } from './schema-node.js'

/** `node` and every node that always applies with it, through `allOf` and `$ref`. */
export const getConjuncts = memoize((node: SchemaNode): readonly SchemaNode[] =>
  collectReachableNodes([node], (subschema) => subschema.allOf),
)

/** `node` and every node that may apply with it, union and conditional branches included. */
export const getApplicableNodes = memoize((node: SchemaNode): readonly SchemaNode[] =>
  collectReachableNodes([node], ({ allOf, unions, dependentSchemas, condition }) => [
    ...allOf,
    ...unions.flatMap((union) => union.branches),
    ...dependentSchemas.map(([, dependent]) => dependent),
    ...[condition?.thenNode, condition?.elseNode].filter((subschema) => subschema !== undefined),
  ]),
)

function createTypeMaskGetter(getDirectTypes: (node: SchemaNode) => number): (node: SchemaNode) => number {
  const getTypeMask = memoize((node: SchemaNode): number => {
    let types = getDirectTypes(node)
    for (const subschema of node.allOf) types &= getTypeMask(subschema)
    for (const { branches } of node.unions)
      types &= branches.reduce((combined, branch) => combined | getTypeMask(branch), 0)
    return node.nullable ? types | TYPE.null : types
  })
  return getTypeMask
}

/** The mask of types for which some value may pass. */
export const getAllowedTypes = createTypeMaskGetter((node) => node.types & (node.enumValues?.types ?? ANY_TYPE))

/** The mask of types that are allowed without an `enum` or `const` restriction. */
export const getNonEnumTypes = createTypeMaskGetter((node) => (node.enumValues ? 0 : node.types))

/** Every value that may pass, or undefined if the schema does not enumerate them. */
export const getEnumValues = memoize((node: SchemaNode): readonly unknown[] | undefined => {
  let values = node.types === TYPE.null ? [null] : node.enumValues?.values
  for (const subschema of node.allOf) values ??= getEnumValues(subschema)
  for (const { branches } of node.unions) {
    if (branches.every((branch) => getEnumValues(branch)))
      values ??= [...new Set(branches.flatMap((branch) => getEnumValues(branch)))]
  }
  return values && node.nullable && !values.includes(null) ? [...values, null] : values
})

/** Every property name that the applicable nodes of `node` mention. */
export const getPropertyNames = memoize(
  (node: SchemaNode): ReadonlySet<string> =>
    new Set(
      getApplicableNodes(node).flatMap((subschema) => [
        ...subschema.properties.keys(),
        ...subschema.required,
        ...subschema.dependentRequired.flat(2),
        ...((subschema.propertyNames && getEnumValues(subschema.propertyNames)) ?? []).filter(
          (name) => typeof name === 'string',
        ),
      ]),
    ),
)

export const getRequiredNames = memoize((node: SchemaNode): readonly string[] => [
  ...new Set(getConjuncts(node).flatMap((subschema) => subschema.required)),
])

export function findPropertyNode(node: SchemaNode, key: string): SchemaNode | undefined {
  return getConjuncts(node)
    .find((subschema) => subschema.properties.has(key))
    ?.properties.get(key)
}
