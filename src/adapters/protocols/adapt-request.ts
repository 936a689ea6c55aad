import { asNumber, asObject, asString, type JsonObject } from '../../core/json/plain.js'
import { RawJson } from '../../core/json/raw.js'
import type { RequestConstraints } from '../../core/model/choice.js'
import type { RequestTraits } from '../../core/model/profile.js'
import type { RequestRevision } from '../../core/model/protocol.js'
import { downgradeFormat, downgradeToolChoice } from './downgrade.js'

/** `effort` is the reasoning effort that applies after the last message. */
type RequestSettings = Pick<RequestTraits, 'api' | 'effort'>

export function buildEffortFields(body: RawJson, api: RequestTraits['api'], effort: string): JsonObject {
  if (api === 'chat') return { reasoning_effort: effort }
  const parentName = api === 'messages' ? 'output_config' : 'reasoning'
  return { [parentName]: { ...body.fields[parentName]?.fields, effort } }
}

function adaptModelSettings(body: RawJson, { profile }: RequestRevision, traits: RequestTraits): JsonObject {
  const effort = profile.overrideEffort?.(traits)
  const fields = effort ? buildEffortFields(body, traits.api, effort) : {}
  const temperature = asNumber(body.fields.temperature?.value)
  if (temperature && profile.maxTemperature) fields.temperature = Math.min(temperature, profile.maxTemperature)
  for (const name of profile.getRejectedFields?.(traits) ?? []) fields[name] = undefined
  return fields
}

/** Adapts the request fields to `revision.profile`. Downgraded constraints are added to `revision.instruction`. */
export function adaptRequest(
  body: RawJson,
  requestConstraints: RequestConstraints,
  revision: RequestRevision,
  settings: RequestSettings,
): { fields: JsonObject; revision: RequestRevision } {
  const { model, retargeted, constraintFields, instruction } = revision
  const bodyFields = body.fields
  const fields: JsonObject = { ...bodyFields, ...constraintFields, emend: undefined, model: model ?? bodyFields.model }
  if (!retargeted && !constraintFields) return { fields, revision }

  const traits: RequestTraits = {
    ...settings,
    model: model ?? asString(bodyFields.model?.value),
    hasTools: requestConstraints.tools.length > 0,
    isThinkingDisabled: asObject(bodyFields.thinking?.value).type === 'disabled',
  }
  if (retargeted) Object.assign(fields, adaptModelSettings(body, revision, traits))
  const downgrades = [
    downgradeToolChoice(fields, requestConstraints, revision, traits),
    downgradeFormat(fields, revision, traits),
  ]
  for (const downgrade of downgrades) Object.assign(fields, downgrade?.fields)
  const paragraphs = [...downgrades.map((downgrade) => downgrade?.instruction), instruction].filter(Boolean)
  return { fields, revision: { ...revision, instruction: paragraphs.length ? paragraphs.join('\n') : instruction } }
}

/**
 * Applies `changes`, where `undefined` removes a member. If nothing changes, returns `object` with its bytes intact.
 */
export function editObject(object: RawJson, changes: JsonObject): RawJson {
  const { fields } = object
  const isUnchanged = Object.keys(changes).every((name) => changes[name] === fields[name])
  return isUnchanged ? object : RawJson.of({ ...fields, ...changes })
}

export const isNoopRevision = (
  body: RawJson,
  { model, retargeted, instruction, constraintFields }: RequestRevision,
): boolean => !retargeted && instruction === undefined && model === undefined && !constraintFields && !body.fields.emend
