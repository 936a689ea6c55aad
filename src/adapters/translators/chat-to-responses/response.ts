import { asArray, asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { getContentText } from '../../protocols/request-fields.js'
import { buildCompletion, buildUsage, type OutputCall, type ResponseOptions } from '../from-chat/completion.js'

export const REASONING_FORMAT = 'openai-responses-v1'
export const SUMMARY_SEPARATOR = '\n\n'

export function translateStatus({ status, incomplete_details }: JsonObject): string {
  if (status === 'incomplete')
    return asObject(incomplete_details).reason === 'content_filter' ? 'content_filter' : 'length'
  return status === undefined || status === 'completed' ? 'stop' : 'error'
}

export function translateUsage(usage: unknown): JsonObject | undefined {
  const { input_tokens, output_tokens, input_tokens_details, output_tokens_details } = asObject(usage)
  const promptTokens = asNumber(input_tokens)
  if (promptTokens === undefined) return undefined
  const cachedTokens = asObject(input_tokens_details).cached_tokens
  return buildUsage(promptTokens, output_tokens, cachedTokens, asObject(output_tokens_details).reasoning_tokens)
}

export const getResponseError = ({ error }: JsonObject): unknown =>
  error ?? { message: 'the response has status "failed" and no `error`' }

const getMessageParts = (item: JsonObject) => (item.type === 'message' ? asArray(item.content).map(asObject) : [])

export const getMessageText = (item: JsonObject): string =>
  item.type === 'message' ? getContentText(item.content) : ''

export const getRefusalText = (item: JsonObject): string =>
  getMessageParts(item)
    .map(({ refusal }) => asString(refusal))
    .join('')

export function getReasoningText({ type, content, summary }: JsonObject): string {
  if (type !== 'reasoning') return ''
  const summaryTexts = asArray(summary).map((part) => asString(asObject(part).text))
  return getContentText(content) || summaryTexts.join(SUMMARY_SEPARATOR)
}

export function buildReasoningDetail(item: JsonObject, index: number): JsonObject | undefined {
  const { type, id, encrypted_content: data } = item
  return type === 'reasoning' && data
    ? { type: 'reasoning.encrypted', data, id, format: REASONING_FORMAT, index }
    : undefined
}

/** `getRawItem` supplies the source text of `arguments` that a server sent as an object. */
export function readCall(item: JsonObject, getRawItem: () => RawJson | undefined): OutputCall | undefined {
  const { type, call_id: id, name } = item
  if (type === 'custom_tool_call') return { id, name, isCustom: true, input: asString(item.input) }
  if (type !== 'function_call') return undefined
  const value = item.arguments ?? ''
  const input = typeof value === 'string' ? value : (getRawItem()?.fields.arguments?.text ?? '')
  return { id, name, isCustom: false, input }
}

/** Returns any other body than a response unchanged, so that the Chat protocol reports it. */
export function translateResponse(body: RawJson, options: ResponseOptions): RawJson {
  const response = asObject(body.value)
  if (response.error || response.status === 'failed') return RawJson.of({ error: getResponseError(response) })
  if (!Array.isArray(response.output)) return body
  const items = response.output.map(asObject)
  const completion = {
    text: items.map(getMessageText).join(''),
    refusal: items.map(getRefusalText).join(''),
    reasoning: items.map(getReasoningText).join(''),
    reasoningDetails: items.map(buildReasoningDetail).filter((detail) => detail !== undefined),
    calls: items.flatMap((item, index) => readCall(item, () => body.fields.output?.items[index]) ?? []),
    logprobs: items.flatMap(getMessageParts).flatMap(({ logprobs }) => asArray(logprobs)),
    finishReason: translateStatus(response),
    usage: translateUsage(response.usage),
  }
  return buildCompletion(completion, response.model, options)
}
