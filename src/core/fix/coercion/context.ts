import { type LosslessValue, serializeLosslessJson } from '../../json/lossless.js'
import type { SchemaNode } from '../../schema/schema-node.js'
import type { FixName } from '../names.js'

/** A coerced value and the fixes that produced it. An unchanged value keeps its identity. */
export interface CoercionResult {
  value: LosslessValue
  fixes: readonly FixName[]
}

/** `untyped` is a top-level member that came from untyped markup. */
export type ValuePosition = 'root' | 'member' | 'item' | 'untyped'

/** The traversal operations that the coercions use. A value must satisfy all of `nodes`. */
export interface CoercionContext {
  /** Top-level keys whose values are strings from untyped markup. */
  readonly untypedKeys?: ReadonlySet<string> | undefined
  coerceValue(nodes: readonly SchemaNode[], value: LosslessValue, position: ValuePosition): CoercionResult
  isValid(nodes: readonly SchemaNode[], value: LosslessValue): boolean
  /** The schema nodes that `nodes` apply to property `key`. */
  getMemberNodes(nodes: readonly SchemaNode[], key: string): SchemaNode[]
  spendSteps(steps: number): void
}

export const createUnchangedResult = (value: LosslessValue): CoercionResult => ({ value, fixes: [] })

export const prependFix = (fix: FixName, { value, fixes }: CoercionResult): CoercionResult => ({
  value,
  fixes: [fix, ...fixes],
})

/** The result that all `results` agree on, if any. `[5]` is discarded when `5` is also a result. */
export function findUniqueResult(results: readonly CoercionResult[]): CoercionResult | undefined {
  if (results.length < 2) return results[0]
  const resultsByJson = new Map(results.map((result) => [serializeLosslessJson(result.value), result]))
  for (const text of [...resultsByJson.keys()]) resultsByJson.delete(`[${text}]`)
  return resultsByJson.size === 1 ? resultsByJson.values().next().value : undefined
}
