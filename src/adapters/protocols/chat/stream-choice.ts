// The accumulated state of one streamed choice.
import { isJsonObject, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { serializeCall } from './response.js'
import { type StreamedCall, ToolCallAssembler } from './stream-calls.js'

/** Merges `delta` into `current`: concatenates strings and arrays, and merges objects recursively. */
export function mergeDelta(current: unknown, delta: unknown, key = ''): unknown {
  if (typeof current === 'string' && typeof delta === 'string') return /^(id|type)$/.test(key) ? delta : current + delta
  if (Array.isArray(current) && Array.isArray(delta)) {
    for (const item of delta) current.push(item)
    return current
  }
  if (!isJsonObject(delta)) return Array.isArray(delta) ? [...delta] : (delta ?? current)
  const merged: JsonObject = isJsonObject(current) ? current : Object.create(null)
  for (const name in delta) merged[name] = mergeDelta(merged[name], delta[name], name)
  return merged
}

export class StreamedChoice {
  content: string | null = null
  refusal = ''
  hasStarted = false
  finishReason: unknown
  logprobs: unknown
  readonly callAssembler = new ToolCallAssembler()
  readonly extraMessageFields: JsonObject = Object.create(null)
  readonly extraChoiceFields: JsonObject = Object.create(null)

  serializeChoice(index: number, isDone: boolean): JsonObject {
    const serializeStreamedCall = (call: StreamedCall) => {
      const wire = serializeCall(call)
      const hasObjectArguments = call.isUnquoted && parseJson(call.arguments) !== undefined
      return {
        ...call.extraFields,
        ...wire,
        ...(hasObjectArguments && { function: { name: call.name, arguments: RawJson.fromText(call.arguments) } }),
      }
    }
    const legacy = this.callAssembler.calls.find(({ kind }) => kind === 'legacy')
    const calls = this.callAssembler.calls.filter((call) => call !== legacy).map(serializeStreamedCall)
    const message = {
      role: 'assistant',
      content: this.content,
      refusal: this.refusal || undefined,
      ...this.extraMessageFields,
      tool_calls: calls.length ? calls : undefined,
      function_call: legacy && serializeStreamedCall(legacy).function,
    }
    const finish_reason = this.finishReason ?? (isDone ? null : 'abort')
    return { ...this.extraChoiceFields, index, message, logprobs: this.logprobs, finish_reason }
  }
}
