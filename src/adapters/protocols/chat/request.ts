import { asArray, asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints, Tool } from '../../../core/model/choice.js'
import type { Message, ModelRequest, Protocol, RequestRevision } from '../../../core/model/protocol.js'
import { isNoopRevision } from '../adapt-request.js'
import { buildSampleFields } from '../auxiliary-requests.js'
import { iterateChatCalls } from '../recent-calls.js'
import {
  createCachedParser,
  createFieldError,
  getContentText,
  getTypeDetails,
  parseFormat,
  parseFormatName,
  parseNamedTool,
  parseStreamFlag,
  parseToolChoice,
  requireObjectArray,
} from '../request-fields.js'
import { buildChatReviewFields, reviseChatRequest, splitPrefill } from './revise-request.js'

function parseTool(tool: JsonObject): Tool {
  const details = getTypeDetails(tool)
  const { name, parameters } = details
  const type = asString(tool.type) || 'function'
  if (type !== 'function' && type !== 'custom') return { kind: 'builtin', name: asString(name) || type, parameters }
  return parseNamedTool(type, details)
}

const parseTools = createCachedParser((value) => requireObjectArray(value, 'tools').map(parseTool))
const parseCachedFormat = createCachedParser(parseFormat)

function parseMessage(message: unknown): Message {
  const { role, content, tool_calls, function_call } = asObject(message)
  const calls = function_call
    ? [asObject(function_call)]
    : asArray(tool_calls).map((call) => getTypeDetails(asObject(call)))
  const toolCalls = calls.map((call) => ({
    name: asString(call.name),
    arguments: asString(call.arguments ?? call.input),
  }))
  return { role: asString(role), content: getContentText(content), ...(toolCalls.length && { tool_calls: toolCalls }) }
}

export class ChatRequest implements ModelRequest {
  readonly model: string
  readonly isStream: boolean
  readonly choiceCount: number
  readonly constraints: RequestConstraints
  readonly options: RawJson | undefined
  readonly isUnrepeatable = false
  readonly isBackground = false
  readonly isCompaction = false
  readonly outputTokenLimit: number | undefined

  constructor(
    readonly protocol: Protocol,
    readonly body: RawJson,
    /** True if emend generated an assistant turn of `body`. Every revision must then adapt it to the profile. */
    readonly hasSyntheticTurn = false,
  ) {
    const { fields } = body
    if (!fields.messages?.isArray) throw createFieldError('messages', 'must be an array')
    const tools = parseTools(fields.tools)
    const functions = tools.length ? [] : parseTools(fields.functions)
    const isLegacy = functions.length > 0
    const { toolChoice, allowedToolNames } = parseToolChoice(fields[isLegacy ? 'function_call' : 'tool_choice']?.value)
    this.model = asString(fields.model?.value)
    this.isStream = parseStreamFlag(fields)
    this.choiceCount = asNumber(fields.n?.value) ?? 1
    this.options = fields.emend
    this.outputTokenLimit = asNumber(fields.max_completion_tokens?.value) ?? asNumber(fields.max_tokens?.value)
    this.constraints = {
      tools: isLegacy ? functions : tools,
      // `tool_choice` is ignored if the request has no tools, because no response could satisfy it.
      toolChoice: isLegacy || tools.length ? toolChoice : 'auto',
      allowedToolNames,
      isLegacy,
      allowsParallel: !isLegacy && fields.parallel_tool_calls?.value !== false,
      format: parseCachedFormat(fields.response_format),
      getFormatName: () => parseFormatName(fields.response_format?.value),
      getPrefill: () => splitPrefill(fields.messages?.items ?? []).prefillText,
      iterateRecentCalls: () => iterateChatCalls(fields.messages),
      getMessageTexts: () => this.getMessages().map(({ content }) => content),
    }
  }

  isPinned(): boolean {
    return false
  }

  getMessages(): Message[] {
    return asArray(this.body.fields.messages?.value).map(parseMessage)
  }

  serializeRevision(revision: RequestRevision): Buffer {
    const isUnchanged = !this.hasSyntheticTurn && isNoopRevision(this.body, revision)
    return isUnchanged ? this.body.bytes : reviseChatRequest(this.body, this.constraints, revision)
  }

  buildSampleRequest(): ModelRequest {
    return this.protocol.parseRequest(RawJson.of(buildSampleFields(this.body)))
  }

  buildReviewRequest(answer: string, question: string): ModelRequest {
    return new ChatRequest(this.protocol, RawJson.of(buildChatReviewFields(this.body, answer, question)), true)
  }
}
