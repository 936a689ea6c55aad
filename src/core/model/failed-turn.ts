// Replays a failed assistant turn in a repair request, in a form that strict servers accept.
import { generateCallId } from '../contract/calls.js'
import { isJsonObject, parseJson } from '../json/plain.js'
import { truncateText } from '../json/quote.js'
import type { RawJson } from '../json/raw.js'
import type { Choice, ToolCall } from './choice.js'
import type { RequestRevision } from './protocol.js'

const MAX_REPLAYED_LENGTH = 6000
const MAX_REPLAYED_CALLS = 12
const NOT_EXECUTED_RESULT = 'Not executed. See the last result, then send this call again with the others.'

interface FailedTurn {
  /** Empty only when there are calls. */
  text: string
  calls: (ToolCall & { result: string })[]
}

/** Servers parse the arguments in a history, and return 400 or 500 if they are not a JSON object. */
export const canReplayArguments = ({ kind, arguments: text }: ToolCall): boolean =>
  text.length <= MAX_REPLAYED_LENGTH && (kind === 'custom' || isJsonObject(parseJson(text)))

/** `feedback` becomes the result of the last call, so that it ends the prompt. */
export function buildFailedTurn(choice: Choice, feedback: string): FailedTurn {
  let remainingLength = 2 * MAX_REPLAYED_LENGTH
  const replayedCalls = choice.calls.filter(({ kind }) => kind !== 'builtin').slice(0, MAX_REPLAYED_CALLS)
  const calls = replayedCalls.map((call, index) => {
    const hasArguments = canReplayArguments(call) && call.arguments.length <= remainingLength
    if (hasArguments) remainingLength -= call.arguments.length
    return {
      ...call,
      id: generateCallId(),
      name: call.name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
      arguments: hasArguments ? call.arguments : '{}',
      result: index === replayedCalls.length - 1 ? feedback : NOT_EXECUTED_RESULT,
    }
  })
  const text = truncateText(choice.text, MAX_REPLAYED_LENGTH).trimEnd()
  return { text: text || (calls.length ? '' : '(no reply)'), calls }
}

/** A longer message may be a cached prompt prefix, which prepended text would invalidate. */
const MAX_SHORT_MESSAGE_BYTES = 1024

/**
 * Adds `revision.instruction` to `content`. Small models follow the last text they read, so feedback is appended, and a
 * hint is prepended to a short user message. `partType` is the text part type for array content.
 */
export function addInstruction(
  content: RawJson | undefined,
  revision: RequestRevision,
  partType: string,
  role: unknown,
): unknown {
  const { instruction, isHint } = revision
  const isPrepended = role === 'user' && isHint && (content?.size ?? 0) <= MAX_SHORT_MESSAGE_BYTES
  const combineParts = (parts: readonly unknown[], added: unknown) =>
    isPrepended ? [added, ...parts] : [...parts, added]
  if (content?.isArray) return combineParts(content.items, { type: partType, text: instruction })
  const text = content?.value
  return typeof text === 'string' && text ? combineParts([text], instruction).join('\n\n') : instruction
}
