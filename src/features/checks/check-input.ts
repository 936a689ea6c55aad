// The values of a choice that expressions, modules and webhooks receive. Each caller supplies its own JSON parser.
import { parseStrictJson } from '../../core/contract/json.js'
import { hasLongNumber } from '../../core/json/lossless.js'
import type { ToolCall } from '../../core/model/choice.js'
import type { CheckContext } from '../../core/repair/state.js'
import { restoreDigits } from '../../core/schema/numbers.js'
import type { CheckedCall, CheckedMessage } from './check.js'

/** Returns undefined for text that is not JSON. */
export type JsonParser = (text: string) => unknown

/** Integers that a double would round become bigints. */
export const parseLosslessly: JsonParser = (text) => {
  const value = parseStrictJson(text)
  return value !== undefined && hasLongNumber(text) ? restoreDigits(value, text) : value
}

const parseToolCall = (
  call: Pick<ToolCall, 'name' | 'arguments'> & Partial<ToolCall>,
  parse: JsonParser,
): CheckedCall => ({
  name: call.name,
  arguments: (call.kind === 'custom' ? undefined : parse(call.arguments)) ?? call.arguments,
})

/** If the response continues a prefill, the value is that of both together. */
export function parseContent({ choice, candidate, state }: CheckContext, parse: JsonParser): unknown {
  const value = parse(choice.text)
  if (value !== undefined || candidate.result.json === undefined) return value ?? null
  return parse((state.request.constraints.getPrefill?.() ?? '') + choice.text) ?? null
}

export const parseToolCalls = ({ choice }: CheckContext, parse: JsonParser): CheckedCall[] =>
  choice.calls.map((call) => parseToolCall(call, parse))

export const parseMessages = (context: CheckContext, parse: JsonParser): CheckedMessage[] =>
  context
    .getMessages()
    .map((message) =>
      message.tool_calls
        ? { ...message, tool_calls: message.tool_calls.map((call) => parseToolCall(call, parse)) }
        : message,
    )
