import { RawJson } from '../../../core/json/raw.js'
import type { Protocol } from '../../../core/model/protocol.js'
import { serializeOpenAiError } from '../openai-error.js'
import { ResponsesRequest } from './request.js'
import { buildResponsesResponseFields, buildResponsesTextResponse, parseResponsesResponse } from './response.js'
import { buildResponsesFormatFields } from './revise-request.js'
import { ResponsesStreamReader } from './stream-reader.js'
import { ResponsesStreamWriter } from './stream-writer.js'

export const responsesProtocol: Protocol = {
  name: 'responses',
  path: '/responses',
  parseRequest: (body) => new ResponsesRequest(responsesProtocol, body),
  buildPromptRequest: (content, model) =>
    responsesProtocol.parseRequest(RawJson.of({ model, input: [{ role: 'user', content }], store: false })),
  buildFormatFields: buildResponsesFormatFields,
  parseResponse: parseResponsesResponse,
  buildTextResponse: buildResponsesTextResponse,
  buildResponseFields: buildResponsesResponseFields,
  serializeUsage: ({ input, output }) => ({ input_tokens: input, output_tokens: output, total_tokens: input + output }),
  serializeError: serializeOpenAiError,
  createStreamReader: (onPart) => new ResponsesStreamReader(onPart),
  createStreamWriter: (send, request) => new ResponsesStreamWriter(send, request),
}
