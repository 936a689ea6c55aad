import type { LosslessObject, LosslessValue } from '../../json/lossless.js'
import { asObject } from '../../json/plain.js'
import { parseLiteral } from '../extract-json.js'
import { readValue, skipSurplusClosers } from '../syntax/value.js'
import { addCall, type CallFormat, MAX_CALLS, type ParserState } from './parser-state.js'

export const NAME_KEYS = ['function_name', 'tool_name', 'name', 'tool', 'function']
export const ARGUMENT_KEYS = ['arguments', 'parameters', 'params', 'args']
/** Keys under which the OpenAI API nests a call or an array of calls. */
export const ENVELOPE_KEYS = ['function', 'function_call', 'tool_call', 'tool_calls']

/** `{"name": "ping", "arguments": {…}}`, alone or in a list: Hermes, Qwen, Llama 3, old Mistral, Granite, Phi. */
export const JSON_FORMAT: CallFormat = {
  start: /(?=\{|\[\s{0,400}[{\]])/y,
  readCalls(state) {
    const { cursor } = state
    const value = readValue(cursor)
    if (value === undefined) return undefined
    skipSurplusClosers(cursor)
    const advice = 'write it as {"name": "…", "arguments": {…}}'
    if (addCalls(state, value)) {
      // A call that ends the text directly after its name, with no closing brace, is truncated.
      const isBareName = state.calls.at(-1)?.arguments.size === 0 && /["']\s*$/.test(cursor.text.slice(-80))
      return cursor.isAtEnd && isBareName ? cursor.failTruncated() : true
    }
    if (state.calls.length >= MAX_CALLS) return false
    return cursor.recordFailure('invalid_json', 'The tool call has the wrong shape', advice)
  },
}

function addCalls(state: ParserState, value: LosslessValue | undefined): boolean | undefined {
  if (Array.isArray(value)) return value.every((item) => item instanceof Map && addCalls(state, item))
  if (!(value instanceof Map)) return false
  const keys = [...value.keys()].filter((key) => !isEnvelopeMetadata(key, value.get(key)))
  const nameKey = NAME_KEYS.find((key) => typeof value.get(key) === 'string')
  if (nameKey === undefined) {
    const [envelopeKey = ''] = keys
    return keys.length === 1 && ENVELOPE_KEYS.includes(envelopeKey) && addCalls(state, value.get(envelopeKey))
  }
  const name = String(value.get(nameKey))
  const argumentKey = ARGUMENT_KEYS.find((key) => value.has(key))
  if (argumentKey === undefined) return !state.isUnwrapped && addFlatCall(state, name, value, nameKey)
  const values = parseArguments(state, value.get(argumentKey))
  if (keys.length !== 2 || values === undefined) return false
  const declared = getDeclaredParameters(state, name)
  const canBeArgument = (key: string) => value.has(key) && Object.hasOwn(declared, key) && !values.has(key)
  // A sibling `id` may be a misplaced argument, and `args` may be a parameter of the tool.
  if (canBeArgument('id') && !String(value.get('id')).startsWith('call')) return false
  if (canBeArgument(argumentKey) && [...values.keys()].some((key) => !Object.hasOwn(declared, key))) return false
  return addCall(state, name, values)
}

export const getDeclaredParameters = ({ tools }: ParserState, name: string) =>
  asObject(asObject(tools.findTool(name)?.parameters).properties)

/** Whether the member is the `type` or `id` of the OpenAI call envelope, which holds no call data. */
const isEnvelopeMetadata = (key: string, value: LosslessValue | undefined): boolean =>
  key === 'type' ? value === 'function' : (key === 'id' || key === 'tool_call_id') && typeof value === 'string'

function parseArguments({ cursor }: ParserState, rawArguments: LosslessValue | undefined): LosslessObject | undefined {
  if (rawArguments === null || rawArguments === '') {
    cursor.fixes.add('empty_arguments')
    return new Map()
  }
  const values = typeof rawArguments === 'string' ? parseLiteral(rawArguments) : rawArguments
  return values instanceof Map ? values : undefined
}

/** Siblings of `nameKey` are its arguments if the tool declares all of them and does not declare `nameKey`. */
function addFlatCall(state: ParserState, name: string, members: LosslessObject, nameKey: string): boolean | undefined {
  const declared = getDeclaredParameters(state, name)
  const values = new Map(members)
  values.delete(nameKey)
  if (values.size > 0 && Object.hasOwn(declared, nameKey)) return false
  return [...values.keys()].every((key) => Object.hasOwn(declared, key)) && addCall(state, name, values)
}
