import { MAX_DEPTH } from '../json/lossless.js'
import { isJsonObject } from '../json/plain.js'
import { isRounded } from './numbers.js'
import { type EnumValues, getValueType } from './schema-node.js'
import { DepthLimitError, type StepBudget } from './step-budget.js'

/** Two values have the same fingerprint if and only if JSON Schema defines them as equal. */
function computeFingerprint(value: unknown, budget: StepBudget | undefined, isLossless: boolean, depth = 0): string {
  if (depth > MAX_DEPTH) throw new DepthLimitError()
  budget?.spendSteps(typeof value === 'string' ? 4 + (value.length >> 5) : 4)
  if (typeof value === 'string') return JSON.stringify(value)
  if (typeof value !== 'object' || value === null) {
    budget?.recordIfRounded(value)
    return String(typeof value === 'bigint' && !isLossless ? Number(value) : value)
  }
  const computeChildFingerprint = (item: unknown) => computeFingerprint(item, budget, isLossless, depth + 1)
  if (!isJsonObject(value)) return `[${(value as unknown[]).map(computeChildFingerprint).join()}]`
  const keys = Object.keys(value).sort()
  return `{${keys.map((key) => `${JSON.stringify(key)}:${computeChildFingerprint(value[key])}`).join()}}`
}

/** The values of an `enum`, with constant-time lookup. */
export class ValueSet implements EnumValues {
  readonly types: number = 0
  readonly #primitives = new Set<unknown>()
  readonly #compoundFingerprints = new Set<string>()
  /** The bigint values as doubles, for comparison with a number that parsing rounded. */
  readonly #roundedIntegers = new Set<number>()

  constructor(readonly values: readonly unknown[]) {
    for (const value of values) {
      this.types |= getValueType(value)
      if (typeof value === 'object' && value !== null)
        this.#compoundFingerprints.add(computeFingerprint(value, undefined, false))
      else this.#primitives.add(value)
      if (typeof value === 'bigint') this.#roundedIntegers.add(Number(value))
    }
  }

  has(value: unknown, budget?: StepBudget): boolean {
    if (this.#primitives.has(value)) return true
    if (typeof value === 'bigint') return this.#primitives.has(Number(value))
    if (isRounded(value)) return this.#roundedIntegers.has(value)
    if (typeof value !== 'object' || !(this.types & getValueType(value))) return false
    return this.#compoundFingerprints.has(computeFingerprint(value, budget, false))
  }
}

/** The indexes of the first pair of equal items. */
export function findDuplicateIndexes(
  items: readonly unknown[],
  budget: StepBudget,
): [first: number, second: number] | undefined {
  const indexByFingerprint = new Map<string, number>()
  for (let index = 0; index < items.length; index++) {
    const key = computeFingerprint(items[index], budget, true)
    const first = indexByFingerprint.get(key)
    if (first !== undefined) return [first, index]
    indexByFingerprint.set(key, index)
  }
  return undefined
}
