// Reads and validates a YAML or JSON settings file, and reports each error with its line number.
import { dirname, resolve } from 'node:path'
import { closest } from 'fastest-levenshtein'
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml'
import { z } from 'zod'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { asArray, asObject } from '../../core/json/plain.js'
import { RawJson } from '../../core/json/raw.js'
import { isRounded } from '../../core/schema/numbers.js'
import { readTextFile } from './text-file.js'

export type SettingPath = readonly PropertyKey[]

/** The origin of a set of settings: a file or command-line flags. */
export interface ConfigSource {
  /** The base directory for relative paths in the settings. */
  directory: string
  /** Creates an error that names the setting at `path` and its line. */
  createConfigError(path: SettingPath, message: string): UsageError
  /** The setting at `path` as JSON, with lossless integers. */
  getRawJson(path: SettingPath): RawJson | undefined
}

const VARIABLE_PATTERN = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g
const INTEGER_PATTERN = /^([-+]?\d+|0x[\da-fA-F]+|0o[0-7]+)$/

const formatPath = (path: SettingPath) =>
  path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`)).join('')

/** Expands variables in parsed strings, so that a value can never change the file's structure. */
function expandVariables(document: Document, reportError: (offset: number, message: string) => void): void {
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== 'string') return
      node.value = node.value.replace(VARIABLE_PATTERN, (match, escaped: string, name: string, fallback?: string) => {
        if (escaped) return match.slice(1)
        const value = fallback === undefined ? process.env[name] : process.env[name] || fallback
        if (value === undefined) reportError(node.range?.[0] ?? 0, `the environment variable ${name} is not set`)
        return value ?? ''
      })
    },
  })
}

/** Integers that a double would round are taken from their source text. */
function toLosslessJson(document: Document): RawJson {
  const copy = document.clone()
  visit(copy, {
    Scalar(key, node) {
      if (key !== 'key' && isRounded(node.value) && INTEGER_PATTERN.test(node.source ?? ''))
        node.value = RawJson.fromText(String(BigInt(node.source ?? '')))
    },
  })
  return RawJson.of(copy.toJS())
}

const getMember = (json: RawJson | undefined, key: PropertyKey) =>
  typeof key === 'number' ? json?.items[key] : json?.fields[String(key)]

/** Used when there is no configuration file. */
function findOffset(document: Document, path: SettingPath): number {
  if (!path.length) return 0
  const parent = document.getIn(path.slice(0, -1), true)
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true)
  return (isNode(node) ? node.range?.[0] : undefined) ?? findOffset(document, path.slice(0, -1))
}

export const buildEditorSchema = (schema: z.ZodType): unknown =>
  z.toJSONSchema(schema, { io: 'input', target: 'draft-7' })

function getSchemaKeys(node: unknown, path: SettingPath): string[] {
  const { properties, additionalProperties, items, anyOf } = asObject(node)
  if (anyOf) return asArray(anyOf).flatMap((branch) => getSchemaKeys(branch, path))
  const [key, ...rest] = path
  if (key === undefined) return Object.keys(asObject(properties))
  return getSchemaKeys(
    typeof key === 'number' ? items : (asObject(properties)[String(key)] ?? additionalProperties),
    rest,
  )
}

function formatIssue(issue: z.core.$ZodIssue, schema: z.ZodType): [SettingPath, string][] {
  // Of a union's branches, the one that accepts the value's type has the relevant issues.
  const branch =
    issue.code === 'invalid_union' &&
    issue.errors.find((issues) => issues.some(({ path, code }) => path.length || code === 'unrecognized_keys'))
  if (branch) return branch.flatMap((inner) => formatIssue({ ...inner, path: [...issue.path, ...inner.path] }, schema))
  if (issue.code === 'invalid_key') return [[issue.path, issue.issues[0]?.message ?? issue.message]]
  if (issue.code !== 'unrecognized_keys') return [[issue.path, issue.message.replace(/^Invalid \w+: /, '')]]
  const schemaKeys = getSchemaKeys(buildEditorSchema(schema), issue.path)
  return issue.keys.map((key) => [
    [...issue.path, key],
    schemaKeys.length
      ? `unknown key. The nearest known key is "${closest(key.toLowerCase(), schemaKeys)}"`
      : 'unknown key',
  ])
}

/** Throws one UsageError that lists every schema issue. */
export function validateSettings<T>(schema: z.ZodType<T>, settings: unknown, source: ConfigSource): T {
  const result = schema.safeParse(settings, { error: ({ input }) => (input === undefined ? 'is required' : undefined) })
  if (result.success) return result.data
  const errors = result.error.issues.flatMap((issue) => formatIssue(issue, schema))
  throw new UsageError(errors.map(([path, message]) => source.createConfigError(path, message).message).join('\n'))
}

/** The source of settings that come from flags alone. */
export const FLAGS_SOURCE: ConfigSource = {
  directory: '.',
  createConfigError: (path, message) => new UsageError(`${formatPath(path)}: ${message}`),
  getRawJson: () => undefined,
}

/** Parses `file` without validating its settings. */
export function readSettings(file: string, { variables = true } = {}): { settings: unknown; source: ConfigSource } {
  const lineCounter = new LineCounter()
  const document = parseDocument(readTextFile(file), { lineCounter, prettyErrors: false, merge: true })
  const formatLineError = (offset: number, message: string) =>
    `${file}, line ${lineCounter.linePos(offset).line}: ${message}`

  const errors = document.errors.slice(0, 1).map(({ pos, message, code }) => {
    // In `{ key: ${NAME} }` the variable's own braces end the value.
    const hasUnquotedVariable = code !== 'DUPLICATE_KEY' && /[[{][^\n"']*\$\{/.test(readTextFile(file))
    return formatLineError(
      pos[0],
      hasUnquotedVariable ? `${message}. Within { } or [ ], put a variable in quotes` : message,
    )
  })
  if (variables && !errors.length)
    expandVariables(document, (offset, message) => errors.push(formatLineError(offset, message)))
  if (errors.length) throw new UsageError(errors.join('\n'))

  const createConfigError = (path: SettingPath, message: string) =>
    new UsageError(
      formatLineError(findOffset(document, path), path.length ? `${formatPath(path)}: ${message}` : message),
    )
  try {
    const settings: unknown = document.toJS() ?? {}
    const losslessJson = toLosslessJson(document)
    const getRawJson = (path: SettingPath) => path.reduce<RawJson | undefined>(getMember, losslessJson)
    return { settings, source: { directory: dirname(resolve(file)), createConfigError, getRawJson } }
  } catch (error) {
    throw new UsageError(`${file}: ${getErrorMessage(error)}`)
  }
}
