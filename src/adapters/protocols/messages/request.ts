import { asArray, asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import type { Message, ModelRequest, Protocol, RequestRevision } from '../../../core/model/protocol.js'
import { isNoopRevision } from '../adapt-request.js'
import { splitPrefill } from '../chat/revise-request.js'
import { iterateMessagesCalls } from '../recent-calls.js'
import {
  createCachedParser,
  createFieldError,
  getContentText,
  parseFormat,
  parseStreamFlag,
  parseToolChoice,
} from '../request-fields.js'
import { getBlockType, INTERRUPTED_SIGNATURE } from './blocks.js'
import { buildMessagesReviewFields, buildMessagesSampleFields, reviseMessagesRequest } from './revise-request.js'
import { isClientToolset, parseTools } from './tools.js'

const parseCachedFormat = createCachedParser(parseFormat)

/** Each `tool_result` block becomes a message with role `tool`, as in the other APIs. */
function parseMessage({ fields: { role, content } }: RawJson): Message[] {
  const selectBlocks = (type: string) => (content?.items ?? []).filter((block) => getBlockType(block) === type)
  const results = selectBlocks('tool_result').map(({ fields }) => ({
    role: 'tool',
    content: getContentText(fields.content?.value),
  }))
  const calls = selectBlocks('tool_use').map(({ fields }) => ({
    name: asString(fields.name?.value),
    arguments: fields.input?.text ?? '',
  }))
  const text = content?.isArray
    ? selectBlocks('text')
        .map(({ fields }) => asString(fields.text?.value))
        .join('')
    : asString(content?.value)
  if (results.length && !text) return results
  return [...results, { role: asString(role?.value), content: text, ...(calls.length > 0 && { tool_calls: calls }) }]
}

const referencesFile = ({ source, file_id, content }: JsonObject): boolean =>
  Boolean(file_id || asObject(source).file_id) || asArray(content).map(asObject).some(referencesFile)

export class MessagesRequest implements ModelRequest {
  readonly model: string
  readonly isStream: boolean
  readonly choiceCount = 1
  readonly constraints: RequestConstraints
  readonly options: RawJson | undefined
  readonly isUnrepeatable: boolean
  readonly isBackground = false
  readonly isCompaction: boolean
  readonly outputTokenLimit: number | undefined
  readonly #messages: RawJson

  constructor(
    readonly protocol: Protocol,
    readonly body: RawJson,
  ) {
    const { fields } = body
    const { messages } = fields
    if (!messages?.isArray) throw createFieldError('messages', 'must be an array')
    const tools = parseTools(fields.tools, messages)
    const requestedChoice = fields.tool_choice?.value
    const { toolChoice, allowedToolNames } = parseToolChoice(requestedChoice)
    const format = fields.output_config?.fields.format ?? fields.output_format
    this.#messages = messages
    this.model = asString(fields.model?.value)
    this.isStream = parseStreamFlag(fields)
    this.options = fields.emend
    this.outputTokenLimit = asNumber(fields.max_tokens?.value)
    // `max_tokens: 0` only fills the prompt cache, so it also has no answer to validate.
    this.isCompaction = this.outputTokenLimit === 0
    this.isUnrepeatable = this.isCompaction
    this.constraints = {
      tools,
      hasHiddenTools: tools.some(isClientToolset),
      toolChoice: tools.length ? toolChoice : 'auto',
      allowedToolNames,
      allowsParallel: asObject(requestedChoice).disable_parallel_tool_use !== true,
      format: parseCachedFormat(format),
      // A Messages format has no name, so the model knows the schema only by its title.
      getFormatName: () => asString(format?.fields.schema?.fields.title?.value),
      getPrefill: () => splitPrefill(messages.items).prefillText,
      iterateRecentCalls: () => iterateMessagesCalls(messages),
      getMessageTexts: () => this.getMessages().map(({ content }) => content),
    }
  }

  isPinned(): boolean {
    if (this.body.fields.container?.value) return true
    return this.#messages.bytes.includes('"file_id"') && referencesFile({ content: this.#messages.value })
  }

  getMessages(): Message[] {
    const system = getContentText(this.body.fields.system?.value)
    return [...(system ? [{ role: 'system', content: system }] : []), ...this.#messages.items.flatMap(parseMessage)]
  }

  serializeRevision(revision: RequestRevision): Buffer {
    const isUnchanged =
      isNoopRevision(this.body, revision) && !this.#messages.bytes.includes(`"${INTERRUPTED_SIGNATURE}"`)
    return isUnchanged ? this.body.bytes : reviseMessagesRequest(this.body, this.constraints, revision)
  }

  buildSampleRequest(): ModelRequest {
    return this.protocol.parseRequest(RawJson.of(buildMessagesSampleFields(this.body)))
  }

  buildReviewRequest(answer: string, question: string): ModelRequest {
    return this.protocol.parseRequest(RawJson.of(buildMessagesReviewFields(this.body, answer, question)))
  }
}
