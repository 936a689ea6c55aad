// Converts a captured request to an `emend eval` case, in Chat Completions format.

import { createMessagesToChatTranslator } from '../../adapters/translators/messages-to-chat/translator.js'
import { GatewayError } from '../../core/errors.js'
import { type JsonObject, parseJson } from '../../core/json/plain.js'
import { encodeJsonLine, RawJson } from '../../core/json/raw.js'
import type { ToolCall } from '../../core/model/choice.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import { convertToChatRequest, NotReplayableError } from './responses-to-chat.js'

/** Top-level fields of a case. Other generation parameters go in its `request` field. */
const TOP_LEVEL_FIELDS = ['model', 'messages', 'tools', 'tool_choice', 'parallel_tool_calls', 'response_format']
const OMITTED_FIELDS = ['stream', 'stream_options', 'n', 'store', 'metadata']

const toJsonOrText = (text: string) => (parseJson(text) === undefined ? text : RawJson.fromText(text))

/** Serializes `calls` in the format of a case's `expected` field. */
export const serializeToolCalls = (calls: readonly ToolCall[]): string =>
  encodeJsonLine(calls.map((call) => ({ name: call.name, arguments: toJsonOrText(call.arguments) })))

const PLACEHOLDER_TEXT = 'No response was valid. Write the expected one here.'

/**
 * The final response's tool calls, JSON value or text, as JSON. A failed request gets a placeholder in a format
 * that its scorer accepts. Undefined if there was no complete response.
 */
export function serializeExpectedOutput({ finalResponse, contract, outcome }: RequestRecord): string | undefined {
  if (outcome === 'failed') {
    const expectsToolCalls = contract?.constraints.tools.length && !contract.hasContentRules
    return encodeJsonLine(
      expectsToolCalls ? [{ name: 'TODO', arguments: PLACEHOLDER_TEXT }] : { TODO: PLACEHOLDER_TEXT },
    )
  }
  const result = finalResponse?.choices[0]?.result ?? finalResponse?.source.results[0]
  if (!result || result.violations.length) return undefined
  const { text, calls } = result.choice
  if (calls.length) return serializeToolCalls(calls)
  // The case loader treats these values as a missing `expected`.
  if (/^(null|"\s*")?$/.test(text.trim())) return undefined
  return encodeJsonLine(contract?.hasContentRules ? toJsonOrText(text) : text)
}

function getChatFields(request: ModelRequest): JsonObject {
  if (request.protocol.name === 'chat') return request.body.fields
  if (request.protocol.name === 'responses') return convertToChatRequest(request)
  try {
    const translator = createMessagesToChatTranslator()
    const { fields } = translator.translateRequest(request.body)
    const [warning] = translator.warnings
    if (warning) throw new NotReplayableError(`it has no exact equivalent in Chat Completions: ${warning}.`)
    return { ...fields, emend: request.options }
  } catch (error) {
    throw error instanceof GatewayError ? new NotReplayableError(error.message) : error
  }
}

/** Returns one line of a case file. Throws NotReplayableError if the case would differ from `request`. */
export function serializeEvalCase(id: string, request: ModelRequest, expected: string | undefined): string {
  if (expected === undefined) throw new NotReplayableError('no response was returned, so `expected` has no value.')
  const messages = request.getMessages()
  if (!messages.length || messages.some(({ role }) => !role))
    throw new NotReplayableError('its message list is empty or a message has no role.')
  const fields = Object.entries(getChatFields(request))
  const includedFields = fields.filter(([name, value]) => value !== undefined && !OMITTED_FIELDS.includes(name))
  const otherFields = includedFields.filter(([name]) => !TOP_LEVEL_FIELDS.includes(name))
  const evalCase: JsonObject = {
    id,
    ...Object.fromEntries(includedFields.filter(([name]) => TOP_LEVEL_FIELDS.includes(name))),
    request: otherFields.length ? Object.fromEntries(otherFields) : undefined,
    expected: RawJson.fromText(expected),
  }
  return `${encodeJsonLine(evalCase)}\n`
}
