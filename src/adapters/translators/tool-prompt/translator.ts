// Tool emulation, Chat to Chat: tools and their history go out as text, and calls come back as native calls.
import { asArray, asString } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { SseEvent, Translator } from '../../../core/model/translator.js'
import { chatProtocol } from '../../protocols/chat/protocol.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { PromptedCallReader } from './call-reader.js'
import { isConfirmationRequest } from './feedback.js'
import { hasToolMessages, rewriteHistory } from './history.js'
import { PromptedCallStream } from './stream.js'
import { buildToolPrompt } from './system-prompt.js'

const TOOL_FIELDS = ['tools', 'tool_choice', 'parallel_tool_calls', 'functions', 'function_call']
const OMITTED_FIELDS = Object.fromEntries(TOOL_FIELDS.map((name) => [name, undefined]))

function translateChoice(choice: RawJson, reader: PromptedCallReader): unknown {
  const { message, finish_reason, logprobs } = choice.fields
  const { content, tool_calls, function_call } = message?.fields ?? {}
  if (asArray(tool_calls?.value).length || function_call?.fields.name?.value || !finish_reason?.value) return choice
  const calls = reader.readCalls(asString(content?.value), finish_reason.value, false)
  if (!calls) return choice
  return {
    ...choice.fields,
    message: { ...message?.fields, content: calls.text || null, ...calls.fields },
    logprobs: logprobs && null,
    finish_reason: calls.finishReason,
  }
}

class ToolPromptTranslator implements Translator {
  readonly upstreamProtocol = chatProtocol
  readonly warnings: string[] = []
  /** Undefined if the request permits no call. */
  #reader: PromptedCallReader | undefined
  #stream: PromptedCallStream | undefined

  constructor(readonly isConfirmation: boolean) {}

  get bufferedBytes(): number {
    return this.#stream?.bufferedBytes ?? 0
  }

  translateRequest(body: RawJson): RawJson {
    const request = chatProtocol.parseRequest(body)
    const { constraints } = request
    const { fields } = body
    const messages = fields.messages?.items ?? []
    if (!TOOL_FIELDS.some((name) => fields[name]) && !hasToolMessages(messages)) return body

    const hostedNames = constraints.tools.flatMap(({ kind, name }) => (kind === 'builtin' ? name : []))
    const hasTools = constraints.tools.length > hostedNames.length
    const isHostedToolForced = constraints.allowedToolNames?.some((name) => hostedNames.includes(name))
    if (hostedNames.length && (!hasTools || isHostedToolForced))
      throw createFieldError('tools', `needs the hosted tool ${hostedNames[0]}, which a prompt cannot provide`)
    if (hostedNames.length)
      this.warnings.push(`Omitted hosted tools that a prompt cannot provide: ${hostedNames.join(', ')}.`)

    const canCall = hasTools && constraints.toolChoice !== 'none'
    if (canCall) this.#reader = new PromptedCallReader(request, this.isConfirmation)
    // A server that enforces the format would leave the model no way to write a call.
    const promptedFormat = canCall && constraints.format ? fields.response_format : undefined
    const tools = hasTools ? fields[constraints.isLegacy ? 'functions' : 'tools'] : undefined
    return RawJson.of({
      ...fields,
      ...OMITTED_FIELDS,
      response_format: promptedFormat ? undefined : fields.response_format,
      messages: rewriteHistory(messages, tools && buildToolPrompt(tools, constraints, promptedFormat)),
    })
  }

  translateResponse(body: RawJson): RawJson {
    const reader = this.#reader
    if (!reader) return body
    const choices = body.fields.choices?.items ?? []
    const translated = choices.map((choice) => translateChoice(choice, reader))
    const isUnchanged = translated.every((choice, index) => choice === choices[index])
    return isUnchanged ? body : RawJson.of({ ...body.fields, choices: translated })
  }

  translateEvent(event: SseEvent): readonly SseEvent[] {
    if (!this.#reader) return [event]
    this.#stream ??= new PromptedCallStream(this.#reader)
    return this.#stream.translateEvent(event)
  }

  finishStream(): readonly SseEvent[] {
    return this.#stream?.finishStream() ?? []
  }
}

/** `instruction` is the attempt's feedback, before `rewordFeedback`. */
export const createToolPromptTranslator = (instruction?: string): Translator =>
  new ToolPromptTranslator(isConfirmationRequest(instruction))
