import type { LosslessObject } from '../../json/lossless.js'
import type { FixName } from '../names.js'
import type { Cursor } from '../syntax/cursor.js'
import { readValue, skipSurplusClosers } from '../syntax/value.js'

export interface ToolLookup {
  /** The request's tool that matches `name` (exactly, or by a name fix), with its JSON Schema parameters. */
  findTool(name: string): { name: string; parameters: unknown } | undefined
  /** All tool names. If provided, the first word of a stream is buffered only while it can become one of them. */
  listToolNames?(): Iterable<string>
}

export interface TextToolCall {
  /** The name as the model wrote it, before any name fix. */
  name: string
  arguments: LosslessObject
  /** Top-level keys whose values are strings from untyped markup. The schema determines their types. */
  untypedKeys?: ReadonlySet<string>
}

/** State shared by the parsers of one markup segment. */
export interface ParserState {
  readonly cursor: Cursor
  readonly tools: ToolLookup
  /** No wrapper token marks the text as calls, so only its structure identifies them. */
  readonly isUnwrapped: boolean
  /** Sticky: the closer of any wrapper. */
  readonly wrapperCloser: RegExp
  readonly calls: TextToolCall[]
  /** The text of each body that held a call, without its wrapper. */
  readonly callTexts: string[]
  /** User-visible text inside and between markup segments. */
  readonly textSegments: string[]
}

/** An opener, then its closers. */
export type Wrapper = readonly [string, ...string[]]

export const buildTagPair = (name: string): Wrapper => [`<${name}>`, `</${name}>`]

/** In a `header`, the name of an offered tool. */
export const TOOL_NAME = Symbol('tool name')

/** The syntax of a call body, independent of its wrapper. */
export interface CallFormat {
  /** The family's tokens around calls. Any wrapper may hold any body. */
  readonly wrappers?: readonly Wrapper[]
  /** Tokens that start this body anywhere in a line, without a wrapper. */
  readonly openers?: readonly string[]
  /** Identifies this body at the start of a line, without a wrapper. Whitespace may separate the parts. */
  readonly header?: readonly (string | typeof TOOL_NAME)[]
  /** The body is read only after its `header`, and never in a wrapper. */
  readonly requiresHeader?: boolean
  /** Sticky: matches the start of the body. The match is consumed. */
  readonly start: RegExp
  /** Parses the rest of the body into `state`. Any result but true leaves a failure on the cursor. */
  readCalls(state: ParserState, start: RegExpExecArray): boolean | undefined
}

export const TOOL_NAME_PATTERN = String.raw`[A-Za-z_][\w.:/-]{0,199}`

/** Llama writes `ping.call` for `ping`. The suffix stays if a tool has that name. */
export const stripCallSuffix = (name: string, tools: ToolLookup): string =>
  name.endsWith('.call') && !tools.findTool(name) ? name.slice(0, -'.call'.length) : name

export const compileSticky = (source: string): RegExp => new RegExp(source, 'y')

export const OPENING_FENCE = /`{3,16}(?:[\w-]{1,20}(?=[\s{[<]))?/y
export const CLOSING_FENCE = /\s*`{3,16}/y

/** A higher count indicates a repetition loop. */
export const MAX_CALLS = 1000

export function addCall(
  { calls, cursor }: ParserState,
  name: string,
  values: LosslessObject,
  untypedKeys?: ReadonlySet<string>,
): true | undefined {
  if (calls.length >= MAX_CALLS)
    return cursor.recordFailure('invalid_json', `The reply passes ${MAX_CALLS} tool calls`, 'make fewer')
  calls.push(untypedKeys?.size ? { name, arguments: values, untypedKeys } : { name, arguments: values })
  return true
}

/** Runs `read` without recording `nativeFixes`, which are valid syntax in the current format. */
export function readWithNativeSyntax<T>({ fixes }: Cursor, nativeFixes: readonly FixName[], read: () => T): T {
  const unappliedFixes = nativeFixes.filter((fix) => !fixes.has(fix))
  const result = read()
  for (const fix of unappliedFixes) fixes.delete(fix)
  return result
}

/** Reads the arguments of tool `name` as one JSON object, optionally in a code fence. */
export function readJsonArguments(state: ParserState, name: string): true | undefined {
  const { cursor } = state
  cursor.skipSpace()
  const openingFence = cursor.consumePattern(OPENING_FENCE)
  cursor.skipSpace()
  if (!cursor.isAtEnd && cursor.isBoundary(cursor.index)) return addCall(state, name, new Map())
  const values = readValue(cursor)
  if (values === undefined) return undefined
  if (!(values instanceof Map))
    return cursor.recordFailure('invalid_json', 'The arguments are not an object', 'write them in { }')
  skipSurplusClosers(cursor)
  if (openingFence) cursor.consumePattern(CLOSING_FENCE)
  return addCall(state, name, values)
}
