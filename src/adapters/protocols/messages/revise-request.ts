// Builds the request of a later attempt. A thinking signature covers the prompt before it, so a re-ask only appends.
import { asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { encodeJson, type RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import { addInstruction, buildFailedTurn } from '../../../core/model/failed-turn.js'
import type { RequestRevision, SelectedChoice } from '../../../core/model/protocol.js'
import { adaptRequest, editObject } from '../adapt-request.js'
import { buildReviewFields, buildSampleFields } from '../auxiliary-requests.js'
import { prependPrefill, splitPrefill } from '../chat/revise-request.js'
import { buildToolUseBlock, getBlockType, INTERRUPTED_SIGNATURE, isSignedThinking, isThinkingType } from './blocks.js'

/** `max_tokens` is required, also in emend's own requests. */
export const AUXILIARY_MAX_TOKENS = 4096

/** Also removes a message that has no other block, because empty content is rejected. */
function removeThinking(messages: readonly RawJson[], isRemoved: (block: RawJson) => boolean): RawJson[] {
  return messages.flatMap((message) => {
    const { role, content } = message.fields
    const blocks = role?.value === 'assistant' ? (content?.items ?? []) : []
    const retained = blocks.filter((block) => !(isThinkingType(getBlockType(block)) && isRemoved(block)))
    if (retained.length === blocks.length) return [message]
    return retained.length ? [editObject(message, { content: retained })] : []
  })
}

/** The failed turn's thinking, if its signatures are valid directly after the client's history. */
function getReplayableThinking({ response }: SelectedChoice, { isSameUpstream }: RequestRevision): RawJson[] {
  if (!isSameUpstream || response.isPromptRevised) return []
  return (response.body.fields.content?.items ?? []).filter(isSignedThinking)
}

function buildFailedTurnMessages(turn: SelectedChoice, prefillText: string, revision: RequestRevision): JsonObject[] {
  const { instruction = '' } = revision
  const choice = { ...turn.choice, text: prependPrefill(prefillText, turn.choice.text) }
  const { text, calls } = buildFailedTurn(choice, instruction)
  const results = calls.map(({ id, result }) => ({ type: 'tool_result', tool_use_id: id, content: result }))
  return [
    {
      role: 'assistant',
      content: calls.length ? [...getReplayableThinking(turn, revision), ...calls.map(buildToolUseBlock)] : text,
    },
    { role: 'user', content: calls.length ? results : instruction },
  ]
}

/** Trailing `system` messages stay last, and `tool_result` blocks stay first in their message. */
function appendInstruction(messages: readonly RawJson[], revision: RequestRevision): unknown[] {
  const index = messages.findLastIndex(({ fields }) => fields.role?.value !== 'system')
  const last = messages[index]?.fields
  if (last?.role?.value !== 'user') return [...messages, { role: 'user', content: revision.instruction }]
  const hasResults = last.content?.items.some((block) => getBlockType(block) === 'tool_result')
  const content = addInstruction(last.content, revision, 'text', hasResults ? 'tool' : 'user')
  return [...messages.slice(0, index), { ...last, content }, ...messages.slice(index + 1)]
}

function reviseMessages(messages: readonly RawJson[], revision: RequestRevision): unknown[] {
  const { retargeted, failedTurn, instruction } = revision
  const history = removeThinking(messages, (block) =>
    retargeted === 'provider' ? !isSignedThinking(block) : block.fields.signature?.value === INTERRUPTED_SIGNATURE,
  )
  if (instruction === undefined) return history
  // The prefill moves to the end, so that the new response continues it as the client expects.
  const { precedingMessages, prefill, prefillText } = splitPrefill(history)
  const repairHistory = failedTurn
    ? [...precedingMessages, ...buildFailedTurnMessages(failedTurn, prefillText, revision)]
    : appendInstruction(precedingMessages, revision)
  return prefill ? [...repairHistory, prefill] : repairHistory
}

/** Converts the string form of `tool_choice`, which the code shared by all protocols produces. */
function convertToolChoice(toolChoice: unknown, { fields }: RawJson): unknown {
  if (typeof toolChoice !== 'string') return toolChoice
  if (toolChoice === 'none') return { type: 'none' }
  const { disable_parallel_tool_use } = fields.tool_choice?.fields ?? {}
  return { type: toolChoice === 'required' ? 'any' : toolChoice, disable_parallel_tool_use }
}

/** Signatures cover `tools`, and a `tool_reference` must name one of them. */
const dependsOnTools = (messages: RawJson | undefined) =>
  ['"signature"', '"redacted_thinking"', '"tool_reference"'].some((text) => messages?.bytes.includes(text))

export function reviseMessagesRequest(
  body: RawJson,
  constraints: RequestConstraints,
  requested: RequestRevision,
): Buffer {
  const { messages, output_config, tools } = body.fields
  const effort = asString(output_config?.fields.effort?.value)
  const { fields, revision } = adaptRequest(body, constraints, requested, { api: 'messages', effort })
  const retainsTools = fields.tools !== tools && dependsOnTools(messages)
  // Without the narrowed `tools`, only the original `tool_choice` names the required tool.
  const toolChoice = retainsTools && fields.tool_choice === 'required' ? body.fields.tool_choice : fields.tool_choice
  return encodeJson({
    ...fields,
    tools: retainsTools ? tools : fields.tools,
    tool_choice: convertToolChoice(toolChoice, body),
    messages: reviseMessages(messages?.items ?? [], revision),
  })
}

export const buildMessagesFormatFields = ({ fields }: RawJson, schema: unknown): JsonObject => ({
  output_format: undefined,
  output_config: { ...fields.output_config?.fields, format: { type: 'json_schema', schema } },
})

/** An auxiliary request has no hosted tools. Removing one invalidates the signatures in the history. */
function getAuxiliaryHistory({ fields }: RawJson, auxiliaryFields: JsonObject): readonly RawJson[] {
  const messages = fields.messages?.items ?? []
  const toolCount = Array.isArray(auxiliaryFields.tools) ? auxiliaryFields.tools.length : 0
  return toolCount < (fields.tools?.items.length ?? 0) ? removeThinking(messages, () => true) : messages
}

export function buildMessagesSampleFields(body: RawJson): JsonObject {
  const fields = buildSampleFields(body)
  return { ...fields, mcp_servers: undefined, messages: getAuxiliaryHistory(body, fields) }
}

/** A prefill is the start of `answer`, so both form one assistant message. */
export function buildMessagesReviewFields(body: RawJson, answer: string, question: string): JsonObject {
  const fields = buildReviewFields(body)
  const { output_config, thinking } = body.fields
  const { precedingMessages, prefillText } = splitPrefill(getAuxiliaryHistory(body, fields))
  return {
    ...fields,
    max_tokens: AUXILIARY_MAX_TOKENS + (asNumber(asObject(thinking?.value).budget_tokens) ?? 0),
    mcp_servers: undefined,
    stop_sequences: undefined,
    output_format: undefined,
    output_config: output_config?.fields.effort && { effort: output_config.fields.effort },
    tool_choice: convertToolChoice(fields.tool_choice, body),
    messages: [
      ...precedingMessages,
      { role: 'assistant', content: prependPrefill(prefillText, answer).trim() || '(no reply)' },
      { role: 'user', content: question },
    ],
  }
}
