// Replaces a constraint that a provider rejects with an instruction in the prompt. The contract still enforces it.

import { asObject, type JsonObject } from '../../core/json/plain.js'
import { RawJson } from '../../core/json/raw.js'
import type { RequestConstraints } from '../../core/model/choice.js'
import type { RequestTraits } from '../../core/model/profile.js'
import type { RequestRevision } from '../../core/model/protocol.js'

interface Downgrade {
  /** The request fields to replace; `undefined` removes one. */
  fields: JsonObject
  instruction: string | undefined
}

const getValue = (field: unknown): unknown => (field instanceof RawJson ? field.value : field)

export function downgradeToolChoice(
  fields: JsonObject,
  { toolChoice: requestedChoice, allowedToolNames }: RequestConstraints,
  { profile, instruction, isHint }: RequestRevision,
  traits: RequestTraits,
): Downgrade | undefined {
  const toolChoice = getValue(fields.tool_choice)
  if (requestedChoice !== 'required' || !toolChoice || toolChoice === 'none') return undefined
  const isRejected =
    profile.rejectsForcedToolChoice?.(traits) || (profile.lacksRequiredToolChoice && toolChoice === 'required')
  if (!isRejected) return undefined
  // Feedback already asks for the call.
  const hasFeedback = instruction !== undefined && !isHint
  const target = allowedToolNames ? allowedToolNames.map((name) => JSON.stringify(name)).join(' or ') : 'a tool'
  return { fields: { tool_choice: 'auto' }, instruction: hasFeedback ? undefined : `You must call ${target}.` }
}

/** Checks `rejectsFormatWithTools` only if `retargeted`: the original model has already accepted the combination. */
export function downgradeFormat(
  fields: JsonObject,
  { profile, retargeted, instruction }: RequestRevision,
  traits: RequestTraits,
): Downgrade | undefined {
  const conflictsWithTools =
    profile.rejectsFormatWithTools && retargeted && traits.hasTools && getValue(fields.tool_choice) !== 'none'
  if (!conflictsWithTools && !profile.lacksJsonSchemaFormat) return undefined
  const parentName = traits.api === 'messages' ? 'output_config' : 'text'
  const { response_format, parent } = RawJson.of({
    response_format: fields.response_format,
    parent: fields[parentName],
  }).fields
  const format = traits.api === 'chat' ? response_format : parent?.fields.format
  const type = format?.fields.type?.value
  if (type !== 'json_schema' && !(conflictsWithTools && type === 'json_object')) return undefined

  const schema = (format?.fields.json_schema ?? format)?.fields.schema
  const allowsObject = [asObject(schema?.value).type ?? 'object'].flat().includes('object')
  const replacement =
    allowsObject && !conflictsWithTools && traits.api !== 'messages' ? { type: 'json_object' } : undefined
  const schemaText = schema?.text.replace(/[\r\n]\s*/g, '') ?? '{"type":"object"}'
  const subject = traits.hasTools ? 'A reply that calls no tool' : 'Your reply'
  return {
    fields:
      traits.api === 'chat'
        ? { response_format: replacement }
        : { response_format: undefined, [parentName]: { ...parent?.fields, format: replacement } },
    instruction: instruction?.includes(schemaText)
      ? undefined
      : `${subject} must be only JSON that matches this JSON schema: ${schemaText}`,
  }
}
