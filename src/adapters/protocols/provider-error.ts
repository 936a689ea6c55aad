import { asArray, asObject, asString, isJsonObject, type JsonObject, parseJson } from '../../core/json/plain.js'

const UNPARSEABLE_GENERATION =
  /tool_use_failed|json_validate_failed|output_parse_failed|error parsing tool call|failed to parse input at pos|model produced output that does not match/i
const OLLAMA_GENERATION = /raw='(.*)', err=/s
const RETRY_DELAY = /try again in (?:(\d{1,3})m)?(\d{1,4}(?:\.\d+)?) ?s/i
/** OpenAI's errors in a stream have no HTTP status, only one of these as `code` or `type`. */
const STATUS_BY_NAME = new Map<unknown, number>([
  ['invalid_request_error', 400],
  ['context_length_exceeded', 400],
  ['invalid_prompt', 400],
  ['rate_limit_error', 429],
  ['rate_limit_exceeded', 429],
  ['insufficient_quota', 429],
  ['overloaded_error', 529],
])

/** An error or invalid body that an upstream sent instead of a response, under any HTTP status or in a stream. */
export class ProviderError extends Error {
  constructor(
    message: string,
    /** The provider's error object. Undefined if the body is neither a response nor an error. */
    readonly detail?: JsonObject | undefined,
  ) {
    super(message)
  }

  /** Extracts the error from a parsed body or event, in any of the common formats. */
  static fromBody(body: unknown): ProviderError | undefined {
    const fields = asObject(asArray(body)[0] ?? body)
    const error = fields.error ?? (fields.object === 'error' || fields.type === 'error' ? fields : undefined)
    if (!error) return undefined
    const detail = isJsonObject(error) ? error : { message: String(error) }
    return new ProviderError(asString(detail.message) || 'no message', detail)
  }

  /** Parses `text`, which is known to report an error, in any format. */
  static fromText(text: string): ProviderError {
    const body = parseJson(text)
    const detail = isJsonObject(body) ? body : { message: text }
    return ProviderError.fromBody(body) ?? new ProviderError(asString(detail.message) || 'no message', detail)
  }

  /** The HTTP status equivalent to an error that was sent under status 200. */
  get status(): number | undefined {
    const { code, status_code, type } = asObject(this.detail)
    const status = [code, status_code].find((value) => typeof value !== 'object' && /^[45]\d\d$/.test(String(value)))
    return status ? Number(status) : (STATUS_BY_NAME.get(code) ?? STATUS_BY_NAME.get(type))
  }

  /** The `Retry-After` seconds for a rate limit under status 200. Codex retries a 429 only if it has that header. */
  get retryAfter(): string | undefined {
    if (this.status !== 429 || [this.detail?.code, this.detail?.type].includes('insufficient_quota')) return undefined
    const [, minutes = 0, seconds = 0] = RETRY_DELAY.exec(this.message) ?? []
    return String(Math.max(Math.ceil(Number(minutes) * 60 + Number(seconds)), 1))
  }

  /** The model's output, possibly empty, if the error means that the provider could not parse that output. */
  get failedGeneration(): string | undefined {
    if (!UNPARSEABLE_GENERATION.test(`${this.detail?.code} ${this.message}`)) return undefined
    return asString(this.detail?.failed_generation) || (OLLAMA_GENERATION.exec(this.message)?.[1] ?? '')
  }
}
