import { RawJson } from '../../../core/json/raw.js'
import type { Protocol } from '../../../core/model/protocol.js'
import { serializeOpenAiError } from '../openai-error.js'
import { ChatRequest } from './request.js'
import { buildChatResponseFields, buildChatTextResponse, parseChatResponse } from './response.js'
import { buildChatFormatFields } from './revise-request.js'
import { ChatStreamReader } from './stream-reader.js'
import { ChatStreamWriter } from './stream-writer.js'

export const chatProtocol: Protocol = {
  name: 'chat',
  path: '/chat/completions',
  parseRequest: (body) => new ChatRequest(chatProtocol, body),
  buildPromptRequest: (content, model) =>
    chatProtocol.parseRequest(RawJson.of({ model, messages: [{ role: 'user', content }] })),
  buildFormatFields: buildChatFormatFields,
  parseResponse: parseChatResponse,
  buildTextResponse: buildChatTextResponse,
  buildResponseFields: buildChatResponseFields,
  serializeUsage: ({ input, output }) => ({
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
  }),
  serializeError: serializeOpenAiError,
  createStreamReader: (onPart, { choiceCount }) => new ChatStreamReader(onPart, choiceCount),
  createStreamWriter: (send, request) => new ChatStreamWriter(send, request),
}
