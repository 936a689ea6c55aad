import { listArgumentWrapperKeys } from '../fix/coercion/wrapper.js'
import { matchToolName } from '../fix/name-matching.js'
import type { FixName } from '../fix/names.js'
import { cloneLosslessValue, hasLongNumber, type LosslessValue } from '../json/lossless.js'
import { quoteValue } from '../json/quote.js'
import { RawJson } from '../json/raw.js'
import { formatPointer, type PathSegments, parsePointer } from '../schema/pointer.js'
import type { Schema } from '../schema/schema.js'
import type { Violation } from '../schema/violation.js'
import { createSchemaRule, type FixResult, type JsonRule } from './json.js'
import { expandPattern, fixKeyNames, getValueAtPath, setValueAtPath } from './paths.js'
import { createUnknownNameViolation, createViolation, formatAllowedNames, formatNames } from './violations.js'

const MAX_VIOLATIONS = 20

/** A route's `commands` setting. It always applies to tool calls, and to JSON content if `name_at` is set. */
export class CommandAllowlist implements JsonRule {
  readonly namePattern: PathSegments | undefined
  readonly inputPattern: PathSegments | undefined
  readonly #inputRules: ReadonlyMap<string, JsonRule>

  constructor(
    readonly allowedNames: readonly string[],
    readonly inputSchemas: ReadonlyMap<string, Schema>,
    namePattern: string | undefined,
    inputPattern: string | undefined,
    /** Feedback for an unknown command name. It replaces the list of allowed names. */
    readonly feedback?: string,
  ) {
    this.namePattern = namePattern === undefined ? undefined : parsePointer(namePattern)
    this.inputPattern = inputPattern === undefined ? undefined : parsePointer(inputPattern)
    this.#inputRules = new Map([...inputSchemas].map(([name, schema]) => [name, createSchemaRule(schema, 'route')]))
  }

  findInputRule(name: string): JsonRule | undefined {
    return this.#inputRules.get(name)
  }

  /** Returns the allowed name that matches `rawName`, exactly or after a name fix. */
  resolveName(rawName: string): string | undefined {
    return this.allowedNames.includes(rawName) ? rawName : matchToolName(rawName, this.allowedNames)
  }

  createUnknownCommandViolation(name: string, path = this.namePattern ?? []): Violation {
    const instruction = this.feedback ?? formatAllowedNames(this.allowedNames, name)
    const pathPattern = formatPointer(this.namePattern ?? [])
    return createUnknownNameViolation('command', name, instruction, formatPointer(path), pathPattern)
  }

  validate(value: unknown, text: string | undefined, warnings: string[]): Violation[] {
    const raw = text && hasLongNumber(text) ? RawJson.fromText(text) : undefined
    const violations: Violation[] = []
    for (const path of expandPattern(value, this.namePattern ?? [])) {
      if (violations.length >= MAX_VIOLATIONS) break
      const name = path.includes('*') ? undefined : getValueAtPath(value, path)
      if (typeof name !== 'string') violations.push(this.#createMissingCommandViolation(name, path))
      else if (!this.allowedNames.includes(name)) violations.push(this.createUnknownCommandViolation(name, path))
      else violations.push(...this.#validateInput(name, value, raw, this.#resolveInputPath(path), warnings))
    }
    return violations
  }

  coerce(value: LosslessValue): FixResult {
    const root = cloneLosslessValue(value)
    const fixes: FixName[] = []
    for (const path of expandPattern(root, this.namePattern ?? [])) {
      if (fixKeyNames(root, path)) fixes.push('key_name')
      const rawName = getValueAtPath(root, path)
      const name = typeof rawName === 'string' ? this.resolveName(rawName) : undefined
      if (name === undefined) continue
      if (name !== rawName) fixes.push('command_name')
      setValueAtPath(root, path, name)

      const inputPath = this.#resolveInputPath(path)
      const rule = this.findInputRule(name)
      if (rule && fixKeyNames(root, inputPath)) fixes.push('key_name')
      const input = getValueAtPath(root, inputPath) as LosslessValue | undefined
      if (!rule || input === undefined) continue
      const coerced = rule.coerce(input, { wrapperKeys: listArgumentWrapperKeys(name) })
      setValueAtPath(root, inputPath, coerced.value)
      fixes.push(...coerced.fixes)
    }
    return { value: root, fixes: [...new Set(fixes)] }
  }

  /** Replaces each `*` in `inputPattern` with the corresponding array index of `namePath`. */
  #resolveInputPath(namePath: PathSegments): PathSegments {
    const arrayIndexes = namePath.filter((_, index) => this.namePattern?.[index] === '*')
    return (this.inputPattern ?? []).map((segment) => (segment === '*' ? (arrayIndexes.shift() ?? segment) : segment))
  }

  #validateInput(
    name: string,
    root: unknown,
    raw: RawJson | undefined,
    path: PathSegments,
    warnings: string[],
  ): Violation[] {
    const input = getValueAtPath(root, path)
    const text = (getValueAtPath(raw, path) as RawJson | undefined)?.text
    const violations = this.findInputRule(name)?.validate(input === undefined ? {} : input, text, warnings) ?? []
    return violations.map((inputViolation) => ({
      ...inputViolation,
      path: formatPointer(path) + inputViolation.path,
      pathPattern: formatPointer(this.inputPattern ?? []) + inputViolation.pathPattern,
      message: `In ${formatPointer(path)}, the input of ${quoteValue(name)}: ${inputViolation.message}`,
      tool: name,
    }))
  }

  #createMissingCommandViolation(actualValue: unknown, path: PathSegments): Violation {
    const pathPattern = formatPointer(this.namePattern ?? [])
    const description =
      actualValue === undefined ? 'The reply names no command.' : `${quoteValue(actualValue)} is not a command's name.`
    const wildcardHint = path.includes('*') ? ' (* is each item of an array)' : ''
    const rule = `Set ${pathPattern}${wildcardHint} to one of: ${formatNames(this.allowedNames)}.`
    return createViolation('missing_command', description, rule, formatPointer(path), pathPattern)
  }
}
