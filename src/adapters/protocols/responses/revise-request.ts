// Builds the request of a later attempt from the client's original bytes.

import { asString, type JsonObject } from '../../../core/json/plain.js'
import { encodeJson, RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import { addInstruction, buildFailedTurn } from '../../../core/model/failed-turn.js'
import type { RequestRevision, SelectedChoice } from '../../../core/model/protocol.js'
import { adaptRequest, buildEffortFields, editObject } from '../adapt-request.js'
import { buildReviewFields } from '../auxiliary-requests.js'
import { serializeCallItem } from './response.js'

/** llama.cpp rejects an assistant message without `type`. */
const buildAssistantMessage = (content: string): JsonObject => ({ type: 'message', role: 'assistant', content })

/** Omits item ids, because a server would require the reasoning items associated with them. */
function buildFailedTurnItems({ choice }: SelectedChoice, instruction: string): JsonObject[] {
  const { text, calls } = buildFailedTurn(choice, instruction)
  if (!calls.length) return [buildAssistantMessage(text), { role: 'user', content: instruction }]
  const outputs = calls.map(({ kind, id, result }) => ({
    type: kind === 'custom' ? 'custom_tool_call_output' : 'function_call_output',
    call_id: id,
    output: result,
  }))
  return [...calls.map(serializeCallItem), ...outputs]
}

function appendInstruction(items: readonly RawJson[], revision: RequestRevision): unknown[] {
  const last = items.at(-1)?.fields ?? {}
  const isResult = /^(function|custom_tool)_call_output$/.test(asString(last.type?.value))
  const field = isResult ? 'output' : last.role?.value === 'user' && 'content'
  if (!field) return [...items, { role: 'user', content: revision.instruction }]
  const content = addInstruction(last[field], revision, 'input_text', last.role?.value)
  return [...items.slice(0, -1), { ...last, [field]: content }]
}

const isConfigurationUpdate = ({ fields }: RawJson) => fields.type?.value === 'configuration_update'

const getEffort = ({ fields }: RawJson) => asString(fields.reasoning?.fields.effort?.value)

/** Removes reasoning items, configuration updates and item ids, which are valid only at the original provider. */
const toPortableItems = (items: readonly RawJson[]) =>
  items
    .filter((item) => item.fields.type?.value !== 'reasoning' && !isConfigurationUpdate(item))
    .map((item) => editObject(item, { id: undefined }))

export const getInputItems = (input: RawJson | undefined) =>
  input?.isArray ? input.items : input?.value ? [RawJson.of({ role: 'user', content: input })] : []

function reviseInput(input: RawJson | undefined, revision: RequestRevision): unknown {
  const { retargeted, failedTurn, instruction } = revision
  if (instruction === undefined && !(retargeted === 'provider' && input?.isArray)) return input
  const inputItems = getInputItems(input)
  const items = retargeted === 'provider' ? toPortableItems(inputItems) : inputItems
  if (instruction === undefined) return items
  return failedTurn ? [...items, ...buildFailedTurnItems(failedTurn, instruction)] : appendInstruction(items, revision)
}

export function reviseResponsesRequest(
  body: RawJson,
  constraints: RequestConstraints,
  requested: RequestRevision,
): Buffer {
  const { input } = body.fields
  const updates = requested.retargeted && input?.isArray ? input.items.filter(isConfigurationUpdate) : []
  const updatedEffort = updates.map(getEffort).findLast(Boolean)
  // Update items are removed for another provider, so `reasoning.effort` must have the current effort.
  const source =
    updatedEffort && requested.retargeted === 'provider'
      ? editObject(body, buildEffortFields(body, 'responses', updatedEffort))
      : body
  const effort = updatedEffort ?? getEffort(body)
  const { fields, revision } = adaptRequest(source, constraints, requested, { api: 'responses', effort })
  return encodeJson({ ...fields, input: reviseInput(input, revision) })
}

/** `strict` accepts only a subset of JSON Schema, so it is true only if the client set it. */
export function buildResponsesFormatFields({ fields }: RawJson, schema: unknown): JsonObject {
  const text = fields.text?.fields
  const original = text?.format?.fields.type?.value === 'json_schema' ? text.format.fields : { strict: false }
  return { text: { ...text, format: { type: 'json_schema', name: 'reply', ...original, schema } } }
}

export function buildResponsesReviewFields(body: RawJson, answer: string, question: string): JsonObject {
  const turns = [buildAssistantMessage(answer), { role: 'user', content: question }]
  return { ...buildReviewFields(body), store: false, input: [...getInputItems(body.fields.input), ...turns] }
}
