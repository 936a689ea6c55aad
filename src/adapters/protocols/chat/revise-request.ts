// Builds the request of a later attempt from the client's original bytes.
import { createHash } from 'node:crypto'
import { asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { encodeJson, type RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import { addInstruction, buildFailedTurn } from '../../../core/model/failed-turn.js'
import type { Profile } from '../../../core/model/profile.js'
import type { RequestRevision, SelectedChoice } from '../../../core/model/protocol.js'
import { adaptRequest, editObject } from '../adapt-request.js'
import { buildReviewFields } from '../auxiliary-requests.js'
import { getContentText } from '../request-fields.js'
import { getRawChoice, serializeCall } from './response.js'

const PLACEHOLDER_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } }
const PLACEHOLDER_REASONING = ' '
const OMITTED_REASONING_FIELDS = { reasoning_content: undefined, reasoning: undefined, reasoning_details: undefined }

const resolveSignature = (signature: RawJson | undefined, { requiresCallSignatures }: Profile) =>
  signature ?? (requiresCallSignatures ? PLACEHOLDER_SIGNATURE : undefined)

/** Separates the prefill, a trailing assistant message for the model to continue, from the preceding messages. */
export function splitPrefill(messages: readonly RawJson[]) {
  const last = messages.at(-1)
  const prefill = last?.fields.role?.value === 'assistant' ? last : undefined
  const prefillText = getContentText(prefill?.fields.content?.value)
  return { precedingMessages: prefill ? messages.slice(0, -1) : messages, prefill, prefillText }
}

export const prependPrefill = (prefillText: string, text: string) =>
  text.startsWith(prefillText) ? text : prefillText + text

/** Hashes an id that `callIdPattern` rejects, so that calls and results stay paired and the prompt cache still hits. */
function adaptCallId(id: RawJson | undefined, { callIdPattern }: Profile): unknown {
  if (!id || !callIdPattern || callIdPattern.test(asString(id.value))) return id
  return createHash('sha256').update(id.bytes).digest('hex').slice(0, 9)
}

/** Adapts a message from another provider's conversation to `profile`. */
function adaptMessage(message: RawJson, profile: Profile): RawJson {
  const { role, tool_calls, tool_call_id } = message.fields
  const originalCalls = tool_calls?.items ?? []
  const calls = originalCalls.map((call) =>
    editObject(call, {
      id: adaptCallId(call.fields.id, profile),
      extra_content: profile.reasoning === 'refused' ? undefined : resolveSignature(call.fields.extra_content, profile),
    }),
  )
  const adapted = calls.every((call, index) => call === originalCalls[index]) ? tool_calls : calls
  return editObject(message, {
    ...(profile.reasoning === 'refused' && OMITTED_REASONING_FIELDS),
    ...(profile.rejectsMessageName && role?.value !== 'function' && { name: undefined }),
    role: profile.lacksDeveloperRole && role?.value === 'developer' ? 'system' : role,
    tool_calls: calls.length ? adapted : undefined,
    tool_call_id: adaptCallId(tool_call_id, profile),
  })
}

const requiresReasoning = ({ reasoning }: Profile, hasCalls: boolean) =>
  reasoning === 'required' || (reasoning === 'required_with_calls' && hasCalls)

function addRequiredReasoning(message: RawJson, profile: Profile): RawJson {
  const { role, tool_calls, reasoning_content } = message.fields
  if (role?.value !== 'assistant' || !requiresReasoning(profile, Boolean(tool_calls?.items.length))) return message
  return reasoning_content?.value ? message : editObject(message, { reasoning_content: PLACEHOLDER_REASONING })
}

/** The failed turn's reasoning, under the field names that the server used. */
function buildReasoningFields(original: RawJson['fields'], profile: Profile, hasCalls: boolean): JsonObject {
  if (profile.reasoning === 'refused') return {}
  const fieldNames = Object.keys(OMITTED_REASONING_FIELDS).filter((name) => original[name]?.value)
  return {
    ...(requiresReasoning(profile, hasCalls) && { reasoning_content: PLACEHOLDER_REASONING }),
    ...Object.fromEntries(fieldNames.map((name) => [name, original[name]])),
  }
}

function buildFailedTurnMessages(
  turn: SelectedChoice,
  instruction: string,
  prefillText: string,
  { profile, isSameUpstream }: RequestRevision,
): JsonObject[] {
  const choice = { ...turn.choice, text: prependPrefill(prefillText, turn.choice.text) }
  const { text, calls } = buildFailedTurn(choice, instruction)
  const [firstCall] = calls
  // Reasoning and signatures are replayed only to the upstream that generated them.
  const original = isSameUpstream ? (getRawChoice(turn)?.fields.message?.fields ?? {}) : {}
  // Reasoning that ran to the token limit would fill the context again, so a truncated text turn omits it.
  const isReplayed = firstCall !== undefined || choice.finish !== 'length'
  const reasoning = buildReasoningFields(isReplayed ? original : {}, profile, firstCall !== undefined)
  if (!firstCall)
    return [
      { role: 'assistant', content: text, ...reasoning },
      { role: 'user', content: instruction },
    ]
  if (firstCall.kind === 'legacy')
    return [
      {
        role: 'assistant',
        content: text || null,
        ...reasoning,
        function_call: { name: firstCall.name, arguments: firstCall.arguments },
      },
      { role: 'function', name: firstCall.name, content: instruction },
    ]

  const originalCalls = original.tool_calls?.items ?? []
  const getSignature = (index = -1) => resolveSignature(originalCalls[index]?.fields.extra_content, profile)
  const assistant = {
    role: 'assistant',
    // Older Mistral tokenizers reject content together with calls, and the feedback refers to the calls.
    content: null,
    ...reasoning,
    tool_calls: calls.map((call) => ({ ...serializeCall(call), extra_content: getSignature(call.itemIndex) })),
  }
  return [assistant, ...calls.map(({ id, result }) => ({ role: 'tool', tool_call_id: id, content: result }))]
}

/** Strict chat templates reject a late system message, and a user message after a user or tool message. */
function appendInstruction(messages: readonly RawJson[], revision: RequestRevision): unknown[] {
  const last = messages.at(-1)?.fields
  if (!last || !['user', 'tool', 'function'].includes(asString(last.role?.value)))
    return [...messages, { role: 'user', content: revision.instruction }]
  const content = addInstruction(last.content, revision, 'text', last.role?.value)
  return [...messages.slice(0, -1), { ...last, content }]
}

function reviseMessages(messages: RawJson, revision: RequestRevision): unknown {
  const { retargeted, profile, failedTurn, instruction } = revision
  const needsReasoning = requiresReasoning(profile, true)
  if (retargeted !== 'provider' && instruction === undefined && !needsReasoning) return messages
  const adapted =
    retargeted === 'provider' ? messages.items.map((message) => adaptMessage(message, profile)) : messages.items
  const history = needsReasoning ? adapted.map((message) => addRequiredReasoning(message, profile)) : adapted
  if (instruction === undefined) return history

  // The prefill moves to the end, so that the new response continues it as the client expects.
  const { precedingMessages, prefill, prefillText } = splitPrefill(history)
  const repairHistory = failedTurn
    ? [...precedingMessages, ...buildFailedTurnMessages(failedTurn, instruction, prefillText, revision)]
    : appendInstruction(precedingMessages, revision)
  return prefill ? [...repairHistory, prefill] : repairHistory
}

export function reviseChatRequest(body: RawJson, constraints: RequestConstraints, requested: RequestRevision): Buffer {
  const { messages, max_tokens, max_completion_tokens, reasoning_effort, reasoning } = body.fields
  const effort = asString(reasoning_effort?.value ?? asObject(reasoning?.value).effort)
  const { fields, revision } = adaptRequest(body, constraints, requested, { api: 'chat', effort })
  const { tokenLimitField } = revision.profile
  if (revision.retargeted && tokenLimitField) {
    Object.assign(fields, { max_tokens: undefined, max_completion_tokens: undefined })
    fields[tokenLimitField] = max_completion_tokens?.value ?? max_tokens
  }
  return encodeJson({ ...fields, messages: messages && reviseMessages(messages, revision) })
}

export function buildChatFormatFields({ fields }: RawJson, schema: unknown): JsonObject {
  const original = fields.response_format?.fields.json_schema?.fields
  return { response_format: { type: 'json_schema', json_schema: { name: 'reply', ...original, schema } } }
}

/** A prefill is the start of `answer`, so both form one assistant message. */
export function buildChatReviewFields(body: RawJson, answer: string, question: string): JsonObject {
  const { precedingMessages, prefillText } = splitPrefill(body.fields.messages?.items ?? [])
  const messages = [
    ...precedingMessages,
    { role: 'assistant', content: prependPrefill(prefillText, answer) },
    { role: 'user', content: question },
  ]
  return { ...buildReviewFields(body), messages }
}
