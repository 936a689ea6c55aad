import { asArray, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { estimateTokens } from '../../../core/model/usage.js'
import { createEmptyMessage, isObjectText } from '../../protocols/messages/blocks.js'
import { estimateInputTokens } from '../../protocols/messages/estimate-tokens.js'
import type { CallBlock, OutputBlock, OutputSummary, TextBlock, TokenCounts } from '../to-chat/output.js'
import { wrapReasoningState } from '../to-chat/reasoning-state.js'
import type { TranslationContext } from '../to-chat/request.js'

export const omitsThinking = ({ fields }: TranslationContext): boolean =>
  fields.thinking?.fields.display?.value === 'omitted'

/** Omitted thinking travels in the signature, so that the model has it again on the next turn. */
export const buildSignature = ({ text, state }: TextBlock, isOmitted: boolean): string =>
  wrapReasoningState({ ...state, text: isOmitted ? text : undefined })

export const buildToolUse = ({ id, call }: CallBlock, input: unknown, { toolTable }: TranslationContext) => ({
  type: 'tool_use',
  id,
  name: toolTable.findByChatName(call.name)?.name ?? call.name,
  input,
})

function buildContentBlock(block: OutputBlock, context: TranslationContext): JsonObject {
  if (block.kind === 'call') {
    // The Messages protocol reads a string as the arguments' source text.
    const { arguments: text, isUnquoted } = block.call
    return buildToolUse(block, !isUnquoted && isObjectText(text) ? RawJson.fromText(text) : text, context)
  }
  if (block.kind !== 'reasoning') return { type: 'text', text: block.text }
  const isOmitted = omitsThinking(context)
  return { type: 'thinking', thinking: isOmitted ? '' : block.text, signature: buildSignature(block, isOmitted) }
}

export function buildStopFields({ finish, hasCalls, stopSequence }: OutputSummary, { fields }: TranslationContext) {
  const reasons = { length: 'max_tokens', declined: 'refusal', cut: null, unknown: null }
  if (finish !== 'stop') return { stop_reason: reasons[finish], stop_sequence: null }
  if (!hasCalls && asArray(fields.stop_sequences?.value).includes(stopSequence))
    return { stop_reason: 'stop_sequence', stop_sequence: stopSequence }
  return { stop_reason: hasCalls ? 'tool_use' : 'end_turn', stop_sequence: null }
}

export function buildUsage(counts: Partial<TokenCounts>): JsonObject {
  const { input = 0, cached = 0, cacheWrite = 0, output = 0 } = counts
  return {
    input_tokens: input - cached - cacheWrite,
    cache_creation_input_tokens: cacheWrite,
    cache_read_input_tokens: cached,
    output_tokens: output,
  }
}

const getBlockLength = (block: OutputBlock) => (block.kind === 'call' ? block.call.arguments : block.text).length

/** Claude Code compacts its history by these counts, so they are estimated if the upstream reported none. */
export function buildFinalUsage(
  blocks: readonly OutputBlock[],
  { tokenCounts }: OutputSummary,
  { fields }: TranslationContext,
): JsonObject {
  if (tokenCounts?.input) return buildUsage(tokenCounts)
  const outputLength = blocks.reduce((sum, block) => sum + getBlockLength(block), 0)
  const output = tokenCounts?.output || estimateTokens(outputLength)
  return { ...buildUsage({ input: estimateInputTokens(fields), output }), estimated: true }
}

/** The id is new, because Claude Code merges responses that share one. */
export const buildMessage = (
  blocks: readonly OutputBlock[],
  summary: OutputSummary,
  context: TranslationContext,
): JsonObject => ({
  ...createEmptyMessage(summary.model),
  content: blocks.map((block) => buildContentBlock(block, context)),
  ...buildStopFields(summary, context),
  usage: buildFinalUsage(blocks, summary, context),
})
