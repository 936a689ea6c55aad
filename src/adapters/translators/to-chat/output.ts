// A Chat response as a sequence of blocks, which is the form of both Messages content and Responses output.
import { generateCallId } from '../../../core/contract/calls.js'
import { asArray, asNumber, asObject, asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import type { Choice, FinishReason, ToolCall } from '../../../core/model/choice.js'
import type { ModelResponse } from '../../../core/model/protocol.js'
import { ProviderError } from '../../protocols/provider-error.js'
import { getContentText } from '../../protocols/request-fields.js'
import type { ReasoningState } from './reasoning-state.js'
import type { TranslationContext } from './request.js'

export interface TextBlock {
  kind: 'text' | 'refusal' | 'reasoning'
  text: string
  state?: ReasoningState | undefined
}

export interface CallBlock {
  kind: 'call'
  /** The id for the client. */
  id: string
  call: ToolCall
}

export type OutputBlock = TextBlock | CallBlock

export interface TokenCounts {
  /** Includes `cached` and `cacheWrite`. */
  input: number
  cached: number
  cacheWrite: number
  output: number
  reasoning: number
}

/** Everything of a Chat response other than its blocks. */
export interface OutputSummary {
  model: string
  finish: FinishReason
  hasCalls: boolean
  /** The stop sequence that matched, which only vLLM and SGLang report. */
  stopSequence: unknown
  tokenCounts: TokenCounts | undefined
}

const getFirstChoice = ({ body }: ModelResponse) => asObject(asArray(asObject(body.value).choices)[0])

export const getChatMessage = (response: ModelResponse): JsonObject => asObject(getFirstChoice(response).message)

function parseTokenCounts({ body, usage }: ModelResponse): TokenCounts | undefined {
  if (!usage) return undefined
  const wire = asObject(asObject(body.value).usage)
  const { cached_tokens, cache_write_tokens } = asObject(wire.prompt_tokens_details)
  const clampCount = (count: unknown, max: number) => Math.max(0, Math.min(asNumber(count) ?? 0, max))
  // DeepSeek and Moonshot have their own names for the cached count.
  const cached = clampCount(cached_tokens ?? wire.prompt_cache_hit_tokens ?? wire.cached_tokens, usage.input)
  const cacheWrite = clampCount(cache_write_tokens, usage.input - cached)
  const reasoning = asNumber(asObject(wire.completion_tokens_details).reasoning_tokens) ?? 0
  return { input: usage.input, output: usage.output, cached, cacheWrite, reasoning }
}

const OPENERS = /\{|<(tool_call|function|invoke|parameter)\b/g
const CLOSERS = /\}|<\/(tool_call|function|invoke|parameter)\b/g

const countMatches = (text: string, pattern: RegExp) => text.match(pattern)?.length ?? 0

/**
 * Neither client API has a value for "no reason reported". A normal stop permits the fixes that close brackets and
 * tags, so output that would need one counts as truncated.
 */
function resolveFinishReason({ finish, text, calls }: Choice): FinishReason {
  if (finish !== 'unknown') return finish
  const output = calls.at(-1)?.arguments ?? text
  if (parseJson(output) !== undefined) return 'stop'
  const isOpenArray = /^\s*\[/.test(output) && countMatches(output, /\[/g) > countMatches(output, /\]/g)
  return isOpenArray || countMatches(output, OPENERS) > countMatches(output, CLOSERS) ? 'length' : 'stop'
}

export function summarizeResponse(response: ModelResponse, { fields, warnings }: TranslationContext): OutputSummary {
  const choice = response.choices[0] as Choice
  if (choice.isMalformed) {
    const message = 'The upstream could not parse the function call that the model wrote.'
    throw new ProviderError(message, { message, code: 'tool_use_failed', failed_generation: '' })
  }
  if (choice.hasOtherOutput) warnings.add('Omitted the audio or images of the response.')
  const { stop_reason, matched_stop } = getFirstChoice(response)
  return {
    model: asString(asObject(response.body.value).model) || asString(fields.model?.value),
    finish: resolveFinishReason(choice),
    hasCalls: choice.calls.length > 0,
    stopSequence: stop_reason ?? matched_stop,
    tokenCounts: parseTokenCounts(response),
  }
}

/**
 * Replaces an id that the history already has: some servers number the calls of every turn from 0, and agents pair
 * results by id. An id that is missing or repeated within the response stays so, for the contract to report.
 */
export function createCallIdMapper({ history }: TranslationContext): (id: string) => string {
  const replacements = new Map<string, string>()
  return (id) => {
    if (!id || !history.hasCallId(id)) return id
    const replacement = replacements.get(id) ?? generateCallId()
    replacements.set(id, replacement)
    return replacement
  }
}

export function buildReasoningState(
  details: readonly unknown[],
  wireCalls: unknown,
  mapCallId: (id: string) => string,
): ReasoningState | undefined {
  const entries = asArray(wireCalls)
    .map(asObject)
    .filter(({ extra_content }) => extra_content)
    .map(({ id, extra_content }) => [mapCallId(asString(id)), extra_content])
  if (!details.length && !entries.length) return undefined
  return {
    details: details.length ? details : undefined,
    callContents: entries.length ? Object.fromEntries(entries) : undefined,
  }
}

/** Mistral sends reasoning as parts of the content. */
const getReasoningText = ({ reasoning_content, reasoning, content }: JsonObject) =>
  asString(reasoning_content) ||
  asString(reasoning) ||
  asArray(content)
    .map((part) => getContentText(asObject(part).thinking))
    .join('')

/** Whitespace between reasoning and calls comes from the chat template, and Messages rejects it as a text block. */
export const isContentText = (text: string, hasCalls: boolean): boolean => (hasCalls ? /\S/.test(text) : text !== '')

export function listOutputBlocks(response: ModelResponse, context: TranslationContext): OutputBlock[] {
  const { text, calls } = response.choices[0] as Choice
  const message = getChatMessage(response)
  const mapCallId = createCallIdMapper(context)
  const reasoning = getReasoningText(message)
  const state = buildReasoningState(asArray(message.reasoning_details), message.tool_calls, mapCallId)
  const refusal = asString(message.refusal)
  const blocks: OutputBlock[] = []
  if (reasoning || state) blocks.push({ kind: 'reasoning', text: reasoning, state })
  if (isContentText(text, calls.length > 0)) blocks.push({ kind: 'text', text })
  if (refusal) blocks.push({ kind: 'refusal', text: refusal })
  for (const call of calls) blocks.push({ kind: 'call', id: mapCallId(call.id), call })
  return blocks
}
