// Reads well-formed calls from a response's text. Any other text stays as it is, for the repair loop to judge.
import { generateCallId } from '../../../core/contract/calls.js'
import { findCustomInput, hasPromptedMarkup, isCopiedFromRequest } from '../../../core/contract/text-calls.js'
import { ToolRegistry } from '../../../core/contract/tool-registry.js'
import { extractToolCalls, type TextToolCall } from '../../../core/fix/extract-tool-calls.js'
import { serializeLosslessJson } from '../../../core/json/lossless.js'
import type { JsonObject } from '../../../core/json/plain.js'
import type { ModelRequest } from '../../../core/model/protocol.js'
import { isNormalFinish, serializeCall } from '../../protocols/chat/response.js'

export interface PromptedCalls {
  /** The text around the calls. */
  text: string
  /** `tool_calls` or `function_call`, for a message or a delta. */
  fields: JsonObject
  finishReason: string
}

export class PromptedCallReader {
  readonly toolRegistry: ToolRegistry

  /** `isConfirmation`: the request asks the model to confirm a call, by replying with only that call. */
  constructor(
    readonly request: ModelRequest,
    readonly isConfirmation: boolean,
  ) {
    this.toolRegistry = new ToolRegistry(request.constraints, undefined)
  }

  readCalls(content: string, finishReason: unknown, isDelta: boolean): PromptedCalls | undefined {
    if (!hasPromptedMarkup(content) || !isNormalFinish(finishReason)) return undefined
    const extraction = extractToolCalls(content, this.toolRegistry, { isComplete: true })
    if (extraction.kind !== 'calls') return undefined
    const { calls, fixes, text } = extraction
    // The loop applies and reports fixes, and only it knows which of them the route disables.
    if (fixes.length > 1 || !calls.length || calls.some(({ untypedKeys }) => untypedKeys)) return undefined
    const isConfirmed = this.isConfirmation && !text.trim()
    if (!isConfirmed && isCopiedFromRequest(extraction, this.#getForeignTexts())) return undefined

    const toolCalls = calls.map((call, index) => ({ index: isDelta ? index : undefined, ...this.#serializeCall(call) }))
    if (!this.request.constraints.isLegacy)
      return { text, fields: { tool_calls: toolCalls }, finishReason: 'tool_calls' }
    if (calls.length > 1) return undefined
    return { text, fields: { function_call: (toolCalls[0] as JsonObject).function }, finishReason: 'function_call' }
  }

  /** The model may repeat its own earlier calls, so assistant messages are excluded. */
  #getForeignTexts(): string[] {
    return this.request.getMessages().flatMap(({ role, content }) => (role === 'assistant' ? [] : content))
  }

  #serializeCall(call: TextToolCall): JsonObject {
    const input = findCustomInput(call, this.toolRegistry)
    return serializeCall({
      kind: input === undefined ? 'function' : 'custom',
      id: generateCallId(),
      name: call.name,
      arguments: input ?? serializeLosslessJson(call.arguments),
    })
  }
}
