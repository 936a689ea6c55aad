import type { LosslessValue } from '../../json/lossless.js'
import { asObject } from '../../json/plain.js'
import type { Schema } from '../../schema/schema.js'
import { DepthLimitError, StepLimitError } from '../../schema/step-budget.js'
import type { FixName } from '../names.js'
import { ValueCoercer } from './value-coercer.js'
import { unwrapValue } from './wrapper.js'

export interface CoercionOptions {
  /** Top-level keys whose values are strings from untyped markup. Converting their type is not reported as a fix. */
  untypedKeys?: ReadonlySet<string> | undefined
  /** Keys that may wrap the whole value, besides the schema's `title`. */
  wrapperKeys?: readonly string[] | undefined
}

/** One fix can enable another, for example when a fixed discriminator selects an `if` branch. */
const MAX_ROUNDS = 4

/**
 * Coerces the types, names and wrapper keys that `schema` rejects, where the result is unambiguous.
 * Other violations remain, so the result must be validated again.
 */
export function coerceValue(
  value: LosslessValue,
  schema: Schema,
  options: CoercionOptions = {},
): { value: LosslessValue; fixes: FixName[] } {
  try {
    const coercer = new ValueCoercer(value, options.untypedKeys)
    const nodes = [schema.root]
    const { title } = asObject(schema.source)
    const wrapperKeys = [...(options.wrapperKeys ?? []), ...(typeof title === 'string' ? [title] : [])]
    const fixes = new Set<FixName>()
    let current = value
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const directResult = coercer.coerceValue(nodes, current, 'root')
      const next = fixes.has('wrapper_key')
        ? directResult
        : unwrapValue(schema.root, current, directResult, coercer, wrapperKeys)
      if (next.value === current) return { value: current, fixes: [...fixes] }
      current = next.value
      for (const fix of next.fixes) fixes.add(fix)
    }
  } catch (error) {
    if (!(error instanceof StepLimitError || error instanceof DepthLimitError || error instanceof RangeError))
      throw error
  }
  return { value, fixes: [] }
}
