import { RawJson } from '../../../core/json/raw.js'
import type { Protocol } from '../../../core/model/protocol.js'
import { serializeMessagesError } from './errors.js'
import { MessagesRequest } from './request.js'
import { buildMessagesResponseFields, buildMessagesTextResponse, parseMessagesResponse } from './response.js'
import { AUXILIARY_MAX_TOKENS, buildMessagesFormatFields } from './revise-request.js'
import { MessagesStreamReader } from './stream-reader.js'
import { MessagesStreamWriter } from './stream-writer.js'

export const messagesProtocol: Protocol = {
  name: 'messages',
  path: '/messages',
  parseRequest: (body) => new MessagesRequest(messagesProtocol, body),
  buildPromptRequest: (content, model) =>
    messagesProtocol.parseRequest(
      RawJson.of({ model, max_tokens: AUXILIARY_MAX_TOKENS, messages: [{ role: 'user', content }] }),
    ),
  buildFormatFields: buildMessagesFormatFields,
  parseResponse: parseMessagesResponse,
  buildTextResponse: buildMessagesTextResponse,
  buildResponseFields: buildMessagesResponseFields,
  // `input` includes the cached tokens, so one attempt's cache counts are removed from a total.
  serializeUsage: ({ input, output }) => ({
    input_tokens: input,
    output_tokens: output,
    cache_read_input_tokens: undefined,
    cache_creation_input_tokens: undefined,
    cache_creation: undefined,
  }),
  serializeError: serializeMessagesError,
  createStreamReader: (onPart) => new MessagesStreamReader(onPart),
  createStreamWriter: (send, request) => new MessagesStreamWriter(send, request),
}
