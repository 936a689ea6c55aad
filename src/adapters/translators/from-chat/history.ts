// Reads Chat messages into one form: content as parts, and legacy calls as calls with ids.
import { createHash } from 'node:crypto'
import { asArray, asObject, asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { type Fields, omitNull, requireItems, requireString } from '../to-chat/json-strings.js'
import { createUnsupportedError, formatOmission, getNestedFields } from './request.js'

export type ContentPart = { param: string; cacheControl?: RawJson | undefined } & (
  | { type: 'text'; text: RawJson }
  | { type: 'image'; url: RawJson; detail: RawJson | undefined }
  | { type: 'file'; data: RawJson; filename: RawJson | undefined }
)

export interface HistoryCall {
  id: string
  name: RawJson
  isCustom: boolean
  /** The arguments or the custom tool's input, normally a string literal. */
  input: RawJson | undefined
}

export type HistoryMessage = { parts: ContentPart[] } & (
  | { role: 'system' | 'developer' | 'user' }
  | { role: 'assistant'; calls: HistoryCall[]; reasoningDetails: JsonObject[] }
  | { role: 'tool'; call: HistoryCall }
)

export interface HistoryOptions {
  apiName: string
  /** The `format` of the `reasoning_details` that the upstream can verify. */
  reasoningFormat: string
  warnings: Set<string>
}

const PORTABLE_CALL_ID = /^[\w-]{1,64}$/

function readPart(part: RawJson, param: string, apiName: string): ContentPart {
  const { type, text, refusal, image_url, file, cache_control: cacheControl } = part.fields
  switch (type?.value) {
    case 'text':
      return { type: 'text', text: requireString(text, `${param}.text`), param, cacheControl }
    case 'refusal':
      return { type: 'text', text: requireString(refusal, `${param}.refusal`), param }
    case 'image_url': {
      const url = requireString(image_url?.isObject ? image_url.fields.url : image_url, `${param}.image_url.url`)
      return { type: 'image', url, detail: omitNull(image_url?.fields.detail), param, cacheControl }
    }
    case 'file': {
      const { file_id, file_data, filename } = file?.fields ?? {}
      if (omitNull(file_id)) throw createUnsupportedError(`${param}.file.file_id`, apiName)
      const data = requireString(file_data, `${param}.file.file_data`)
      return { type: 'file', data, filename: omitNull(filename), param, cacheControl }
    }
    default:
      throw createUnsupportedError(`${param}.${asString(type?.value) || 'type'}`, apiName)
  }
}

function readContent(content: RawJson | undefined, param: string, apiName: string): ContentPart[] {
  if (!content || !omitNull(content)) return []
  if (content.isString) return [{ type: 'text', text: content, param }]
  return requireItems(content, param, 'a string or an array').map((part, index) =>
    readPart(part, `${param}[${index}]`, apiName),
  )
}

class HistoryReader {
  readonly #usedIds = new Set<string>()
  /** The calls without a result, by the client's id. A legacy call has the id ''. */
  readonly #openCalls = new Map<string, HistoryCall[]>()

  constructor(readonly options: HistoryOptions) {}

  readMessage({ fields }: RawJson, param: string): HistoryMessage {
    const { apiName, warnings } = this.options
    const role = fields.role?.value
    const parts = readContent(fields.content, `${param}.content`, apiName)
    if (role === 'tool' || role === 'function') {
      const call = this.#openCalls.get(asString(fields.tool_call_id?.value))?.shift()
      if (!call) throw createFieldError(`${param}.tool_call_id`, 'matches no preceding tool call')
      return { role: 'tool', parts, call }
    }
    if (omitNull(fields.name)) warnings.add(formatOmission('messages[].name', apiName))
    if (role === 'user') return { role, parts }
    if (role !== 'system' && role !== 'developer' && role !== 'assistant')
      throw createUnsupportedError(`${param}.role`, apiName)
    const mediaPart = parts.find(({ type }) => type !== 'text')
    if (mediaPart) throw createFieldError(mediaPart.param, `must be text in a message with role "${role}"`)
    return role === 'assistant' ? this.#readAssistantMessage(fields, parts, param) : { role, parts }
  }

  #readAssistantMessage(fields: Fields, parts: ContentPart[], param: string): HistoryMessage {
    const { apiName, reasoningFormat, warnings } = this.options
    if (omitNull(fields.audio)) throw createUnsupportedError(`${param}.audio`, apiName)
    const toolCalls = omitNull(fields.tool_calls) ? requireItems(fields.tool_calls, `${param}.tool_calls`) : []
    const calls = toolCalls.map((call, index) => this.#readCall(call, `${param}.tool_calls[${index}]`))
    if (!calls.length && fields.function_call?.fields.name)
      calls.push(this.#readCall(fields.function_call, `${param}.function_call`))
    const details = asArray(fields.reasoning_details?.value).map(asObject)
    const reasoningDetails = details.filter(({ format }) => format === reasoningFormat)
    if (reasoningDetails.length < details.length) warnings.add(formatOmission('messages[].reasoning_details', apiName))
    const refusal = readContent(fields.refusal, `${param}.refusal`, apiName)
    return { role: 'assistant', parts: [...parts, ...refusal], calls, reasoningDetails }
  }

  #readCall(raw: RawJson, param: string): HistoryCall {
    const fields = getNestedFields(raw)
    const clientId = asString(raw.fields.id?.value)
    const isCustom = raw.fields.type?.value === 'custom'
    const call = {
      id: this.#allocateId(clientId, param),
      name: requireString(fields.name, `${param}.name`),
      isCustom,
      input: omitNull(isCustom ? fields.input : fields.arguments),
    }
    const openCalls = this.#openCalls.get(clientId)
    if (openCalls) openCalls.push(call)
    else this.#openCalls.set(clientId, [call])
    return call
  }

  /** Local models repeat ids across turns. A replacement depends only on earlier messages, so it is stable. */
  #allocateId(clientId: string, param: string): string {
    let id = clientId
    while (!PORTABLE_CALL_ID.test(id) || this.#usedIds.has(id))
      id = `call_${createHash('sha256').update(`${param} ${id}`).digest('hex').slice(0, 24)}`
    this.#usedIds.add(id)
    return id
  }
}

export function readHistory(messages: RawJson | undefined, options: HistoryOptions): HistoryMessage[] {
  const reader = new HistoryReader(options)
  return requireItems(messages, 'messages').map((message, index) => reader.readMessage(message, `messages[${index}]`))
}

/** The arguments of a function call as a JSON object, with their numbers intact. */
export function getArgumentsObject({ input }: HistoryCall): RawJson {
  if (input?.isObject) return input
  const text = input?.isString ? asString(input.value) : (input?.text ?? '')
  if (!text.trim()) return RawJson.fromText('{}')
  const raw = RawJson.fromText(text)
  return raw.isObject && parseJson(text) ? raw : RawJson.of({ INVALID_JSON: text })
}
