// Lowers a request's output token limit to what the server's error says that it can serve.
import type { GatewayError } from '../../core/errors.js'
import { asNumber, type JsonObject } from '../../core/json/plain.js'
import { encodeJson, RawJson } from '../../core/json/raw.js'
import type { ApiName } from '../../core/model/profile.js'
import { findNumber } from './context-overflow.js'
import type { UpstreamAttempt } from './upstream-attempt.js'

const LIMIT_FIELDS = ['max_completion_tokens', 'max_tokens', 'max_output_tokens']
/** The minimum of OpenAI's Responses API. */
const MIN_OUTPUT_TOKENS = 16
const MIN_THINKING_TOKENS = 1024
/** Low, so that an estimate of the prompt is an upper bound for most text. */
const MIN_BYTES_PER_TOKEN = 3

/** The model's maximum output, as OpenAI, Anthropic, DeepSeek and Groq state it. */
const MODEL_OUTPUT_TOKENS = [
  /supports at most (\d+) completion tokens/,
  /max_tokens: \d+ > (\d+), which is the maximum/,
  /valid range of max_tokens is \[1, (\d+)\]/,
  /max_(?:completion_)?tokens` must be less than or equal to `(\d+)/,
]
/** vLLM stops counting at the first token that does not fit, or refuses the limit before it counts. */
const UNCOUNTED_PROMPT = /prompt contains (at least|\d+ characters)|cannot be greater than max_model_len/

/** Infinity means that the request omits its limit, so that the server uses the rest of the context. */
function computeRemainingTokens(error: GatewayError, limit: number, api: ApiName, bodyBytes: number): number {
  const { promptTokens, maxTokens } = error.options.contextOverflow ?? {}
  if (maxTokens === undefined || (promptTokens ?? 0) >= maxTokens) return 0
  const isUncounted =
    UNCOUNTED_PROMPT.test(error.message) && (promptTokens === undefined || promptTokens + limit === maxTokens + 1)
  if (!isUncounted) return maxTokens - (promptTokens ?? maxTokens)
  if (api !== 'messages') return Number.POSITIVE_INFINITY
  return maxTokens - Math.max(promptTokens ?? 0, Math.ceil(bodyBytes / MIN_BYTES_PER_TOKEN))
}

/** Returns undefined unless a lower limit resolves `error`. */
export function lowerOutputLimit(attempt: UpstreamAttempt, error: GatewayError): UpstreamAttempt | undefined {
  const { fields } = new RawJson(attempt.body)
  const fieldNames = LIMIT_FIELDS.filter((name) => asNumber(fields[name]?.value))
  const limit = asNumber(fields[fieldNames[0] ?? '']?.value)
  if (!limit) return undefined
  // A client that names the model has chosen the limit for it, and gets the model's error.
  const lowered = error.options.contextOverflow
    ? computeRemainingTokens(error, limit, attempt.api, attempt.body.length)
    : ((attempt.isAdapted ? findNumber(error.message, MODEL_OUTPUT_TOKENS) : undefined) ?? 0)
  const outputTokenLimit = Number.isFinite(lowered) ? lowered : undefined
  if (lowered < MIN_OUTPUT_TOKENS || (outputTokenLimit ?? 0) >= limit) return undefined

  const changes: JsonObject = Object.fromEntries(fieldNames.map((name) => [name, outputTokenLimit]))
  const thinking = fields.thinking?.fields
  if ((asNumber(thinking?.budget_tokens?.value) ?? 0) >= lowered) {
    if (lowered <= MIN_THINKING_TOKENS) return undefined
    changes.thinking = { ...thinking, budget_tokens: Math.max(Math.floor(lowered / 2), MIN_THINKING_TOKENS) }
  }
  return { ...attempt, body: encodeJson({ ...fields, ...changes }), outputTokenLimit }
}
