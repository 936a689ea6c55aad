// Recognises each server's report that a request exceeds the model's context, and reads its token counts.
import { GatewayError } from '../../core/errors.js'
import { asNumber, asObject, parseJson } from '../../core/json/plain.js'
import { encodeJson } from '../../core/json/raw.js'
import { ProviderError } from '../protocols/provider-error.js'

const OVERFLOW_CODE = 'context_length_exceeded'
/** Errors within a stream have the status 502 if they state none. */
const OVERFLOW_STATUSES = new Set([400, 413, 422, 500, 502])
/** Some servers quote the whole request after the cause. */
const MAX_MESSAGE_LENGTH = 1000

const OVERFLOW_MESSAGES = [
  // Anthropic and Bedrock
  /prompt is too long|input is too long for requested model|`max_tokens` exceed context limit/i,
  // OpenAI, vLLM, SGLang, OpenRouter, DeepSeek, Mistral and xAI
  /exceeds the context window|maximum (context|prompt) length|context length is only \d/i,
  /longer than the maximum model length|cannot be greater than max_model_len/,
  // llama.cpp
  /exceeds the available context size|Context size has been exceeded/,
  // Ollama, SGLang and LM Studio
  /(longer than|greater than|exceeds|does not fit in) (the )?(model's )?context length/,
  /Trying to keep the first \d+ tokens|Reached context length of \d/,
  // Groq, Gemini, Moonshot and TGI
  /reduce the length of the messages|exceeds the maximum number of tokens allowed/i,
  /exceeded model token limit|`max_new_tokens` must be <= \d/,
]
const CONTEXT_TOKENS = [
  /(?:context|prompt) (?:length|size) (?:is only |is |of only |of |\()(\d+)/,
  /(?:tokens|\+ \d+) > (\d+)/,
  /(?:tokens allowed \(|must be <= |model length of |max_model_len=(?:max_total_tokens=)?)(\d+)/,
]
const PROMPT_TOKENS = [
  /(\d+) (?:input tokens|tokens from the input|`inputs` tokens|tokens >)/,
  /(?:context limit: |resulted in |input has |keep the first |token count \(|(?:input|request) \()(\d+)/,
]
const TOTAL_AND_OUTPUT_TOKENS = /requested (?:about )?(\d+) tokens \(.*?(\d+) (?:in|for) the (?:completion|output)/

export const isOverflowMessage = (message: string): boolean =>
  OVERFLOW_MESSAGES.some((pattern) => pattern.test(message.slice(0, MAX_MESSAGE_LENGTH)))

export function findNumber(message: string, patterns: readonly RegExp[]): number | undefined {
  const start = message.slice(0, MAX_MESSAGE_LENGTH)
  const digits = patterns.map((pattern) => pattern.exec(start)?.[1]).find(Boolean)
  return digits === undefined ? undefined : Number(digits)
}

function findPromptTokens(message: string): number | undefined {
  const [, total, output] = TOTAL_AND_OUTPUT_TOKENS.exec(message.slice(0, MAX_MESSAGE_LENGTH)) ?? []
  return total ? Number(total) - Number(output) : findNumber(message, PROMPT_TOKENS)
}

/** Gives an overflow the status 400, OpenAI's code and `options.contextOverflow`. Returns any other error unchanged. */
export function markContextOverflow(error: GatewayError): GatewayError {
  const { code, status, message, options } = error
  if (code !== 'upstream_error' || !OVERFLOW_STATUSES.has(status)) return error
  const body = parseJson(options.upstreamBody?.toString() ?? '')
  const detail = ProviderError.fromBody(body)?.detail ?? {}
  const hasCode = detail.code === OVERFLOW_CODE
  if (!hasCode && detail.type !== 'exceed_context_size_error' && !isOverflowMessage(message)) return error

  const isStandard = hasCode && asObject(body).error === detail
  const normalized = { type: 'invalid_request_error', param: null, message, ...detail, code: OVERFLOW_CODE }
  const envelope = asObject(body).error ? asObject(body) : undefined
  return new GatewayError(code, message, {
    status: 400,
    headers: { ...options.headers, 'content-type': 'application/json' },
    upstreamBody: isStandard ? options.upstreamBody : encodeJson({ ...envelope, error: normalized }),
    isRequestError: true,
    contextOverflow: {
      promptTokens: asNumber(detail.n_prompt_tokens) ?? findPromptTokens(message),
      maxTokens: asNumber(detail.n_ctx) ?? findNumber(message, CONTEXT_TOKENS),
    },
  })
}
