import { serializeLosslessJson } from '../../json/lossless.js'
import { asObject, isJsonObject } from '../../json/plain.js'
import { getApplicableNodes, getPropertyNames } from '../../schema/introspection.js'
import type { Schema } from '../../schema/schema.js'
import { parseLiteral } from '../extract-json.js'
import type { FixName } from '../names.js'

const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'input']

/**
 * Returns the arguments in `{"name": toolName, "arguments": ...}` or `{"arguments": ...}`. An open schema accepts the
 * envelope itself, and the tool would run without its arguments. `value` is `text`, parsed.
 */
export function unwrapCallEnvelope(
  { text, value }: { text: string; value: unknown },
  toolName: string,
  schema: Schema,
): [string, FixName] | undefined {
  if (!isJsonObject(value)) return undefined
  const hasName = value.name === toolName
  const key = hasName ? ARGUMENT_KEYS.find((name) => name in value) : 'arguments'
  if (!key || !(key in value) || Object.keys(value).length !== (hasName ? 2 : 1)) return undefined
  const declaredNames = getPropertyNames(schema.root)
  const allowsOtherKeys = getApplicableNodes(schema.root).some((node) => node.patternProperties.length > 0)
  if (declaredNames.has(key) || allowsOtherKeys || asObject(schema.source).additionalProperties) return undefined

  const envelope = parseLiteral(text)
  const member = envelope instanceof Map ? envelope.get(key) : undefined
  const inner = hasName && typeof member === 'string' ? parseLiteral(member) : member
  if (!(inner instanceof Map) || !(hasName || inner.size)) return undefined
  if (![...inner.keys()].every((name) => declaredNames.has(name))) return undefined
  return [serializeLosslessJson(inner), hasName ? 'call_envelope' : 'wrapper_key']
}
