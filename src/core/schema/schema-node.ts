import type { StringFormat } from './formats.js'
import type { Numeric } from './numbers.js'
import type { Pattern } from './pattern.js'
import type { StepBudget } from './step-budget.js'

/** A parsed schema or subschema, with references resolved and draft differences normalized. */
export class SchemaNode {
  /** Whether a keyword was skipped, so that passing the others gives `UNKNOWN`. */
  isPartial = false
  /** Whether the node has several parents or is a reference target, so one value may be evaluated repeatedly. */
  isShared = false
  description = ''

  /** A mask of `TYPE` bits. The schema `false` has none. */
  types = ANY_TYPE
  /** OpenAPI's `nullable`: null passes regardless of the other keywords. */
  nullable = false
  /** `enum` and `const`. */
  enumValues?: EnumValues

  minimum?: Numeric
  maximum?: Numeric
  exclusiveMinimum?: Numeric
  exclusiveMaximum?: Numeric
  multipleOf?: Numeric

  minLength?: number
  maxLength?: number
  pattern?: Pattern
  format?: StringFormat

  prefixItems: readonly SchemaNode[] = EMPTY_LIST
  items?: SchemaNode
  unevaluatedItems?: SchemaNode
  contains?: SchemaNode
  minContains?: number
  maxContains?: number
  minItems?: number
  maxItems?: number
  uniqueItems = false

  properties: ReadonlyMap<string, SchemaNode> = NO_PROPERTIES
  patternProperties: readonly (readonly [Pattern, SchemaNode])[] = EMPTY_LIST
  additionalProperties?: SchemaNode
  unevaluatedProperties?: SchemaNode
  propertyNames?: SchemaNode
  required: readonly string[] = EMPTY_LIST
  dependentRequired: readonly (readonly [string, readonly string[]])[] = EMPTY_LIST
  dependentSchemas: readonly (readonly [string, SchemaNode])[] = EMPTY_LIST
  minProperties?: number
  maxProperties?: number

  /** `allOf`, and the target of `$ref`. */
  allOf: readonly SchemaNode[] = EMPTY_LIST
  unions: readonly SchemaUnion[] = EMPTY_LIST
  not?: SchemaNode
  condition?: Condition

  constructor(readonly id: number) {}
}

export interface EnumValues {
  readonly values: readonly unknown[]
  /** The mask of the types of `values`. */
  readonly types: number
  has(value: unknown, budget?: StepBudget): boolean
}

export interface SchemaUnion {
  keyword: 'anyOf' | 'oneOf'
  branches: readonly SchemaNode[]
}

interface Condition {
  ifNode: SchemaNode
  thenNode?: SchemaNode
  elseNode?: SchemaNode
}

const EMPTY_LIST: readonly never[] = []
const NO_PROPERTIES: ReadonlyMap<string, SchemaNode> = new Map()

/** `number` includes `integer`. */
export const TYPE = { string: 1, integer: 2, number: 6, boolean: 8, array: 16, object: 32, null: 64 } as const
export const ANY_TYPE = 127
const FRACTION_TYPE = TYPE.number & ~TYPE.integer

export function getValueType(value: unknown): number {
  if (typeof value === 'string') return TYPE.string
  if (typeof value === 'number') return value % 1 ? FRACTION_TYPE : TYPE.integer
  if (typeof value === 'boolean') return TYPE.boolean
  if (typeof value === 'bigint') return TYPE.integer
  if (value === null) return TYPE.null
  return Array.isArray(value) ? TYPE.array : TYPE.object
}

export function getTypeNames(types: number): (keyof typeof TYPE)[] {
  const names = Object.keys(TYPE) as (keyof typeof TYPE)[]
  return names.filter((name) => {
    if (name === 'number') return types & FRACTION_TYPE
    return types & TYPE[name] && !(name === 'integer' && types & FRACTION_TYPE)
  })
}

/** The subschemas that apply to the same value as `node` ("in-place applicators" in JSON Schema). */
export function getInPlaceNodes(node: SchemaNode): SchemaNode[] {
  const { ifNode, thenNode, elseNode } = node.condition ?? {}
  return [
    ...node.allOf,
    ...node.unions.flatMap((union) => union.branches),
    ...node.dependentSchemas.map(([, dependent]) => dependent),
    ...[node.not, ifNode, thenNode, elseNode].filter((subschema) => subschema !== undefined),
  ]
}

/** The transitive closure of `startNodes` under `getSuccessors`. */
export function collectReachableNodes(
  startNodes: Iterable<SchemaNode>,
  getSuccessors: (node: SchemaNode) => Iterable<SchemaNode>,
): SchemaNode[] {
  const visited = new Set(startNodes)
  for (const node of visited) for (const successor of getSuccessors(node)) visited.add(successor)
  return [...visited]
}
