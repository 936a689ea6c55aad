// The API's queries on the request log, restricted to one owner.
import { chatProtocol } from '../../adapters/protocols/chat/protocol.js'
import { PROTOCOLS } from '../../adapters/protocols/protocols.js'
import type { RequestLog } from '../../adapters/store/store.js'
import { GatewayError } from '../../core/errors.js'
import { truncateText } from '../../core/json/quote.js'
import { RawJson } from '../../core/json/raw.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { MAX_CAPTURED_BYTES, parseDetail, parseSummary, type StoredEntry } from './entry.js'
import { serializeEvalCase } from './eval-cases.js'
import { NotReplayableError } from './responses-to-chat.js'
import type { PromptDetail, RequestDetail, RequestSummary } from './shared/api-types.js'
import { matchesFilter, type RequestFilter } from './shared/filter.js'

const MAX_PROMPT_MESSAGES = 50
const MAX_MESSAGE_LENGTH = 8000

/** Replaces the store's error, which may contain the Redis address. */
export function throwStoreUnavailable(): never {
  throw new GatewayError('store_unavailable', 'emend cannot reach Redis, which stores the inspector records.')
}

function parseCapturedRequest({ summary, request }: StoredEntry): ModelRequest {
  if (!request.length)
    throw new NotReplayableError(`it is over ${MAX_CAPTURED_BYTES / 2 ** 20} MiB, so its body was not stored.`)
  try {
    return (PROTOCOLS.find(({ name }) => name === summary.api) ?? chatProtocol).parseRequest(new RawJson(request))
  } catch {
    throw new NotReplayableError('its body cannot be parsed after key redaction.')
  }
}

function describePrompt(request: ModelRequest): PromptDetail {
  const allMessages = request.getMessages()
  const truncateField = (text: string) => truncateText(text, MAX_MESSAGE_LENGTH)
  const messages = allMessages.slice(-MAX_PROMPT_MESSAGES).map(({ role, content, tool_calls = [] }) => ({
    role: truncateField(role),
    text: truncateField(content),
    calls: tool_calls.map((call) => ({ name: truncateField(call.name), arguments: truncateField(call.arguments) })),
  }))
  return {
    messages,
    earlier: allMessages.length - messages.length,
    tools: request.constraints.tools.map(({ name }) => name),
  }
}

export class RequestQueries {
  constructor(
    readonly requestLog: RequestLog,
    /** Undefined grants access to all entries. */
    readonly owner: string | undefined,
  ) {}

  /** Oldest first. */
  async listRequests(filter: RequestFilter, after?: string): Promise<{ requests: RequestSummary[]; cursor: string }> {
    const { entries, cursor } = await this.requestLog.listEntries(after).catch(throwStoreUnavailable)
    const summaries = entries.flatMap(({ summary }) => parseSummary(summary, this.owner) ?? [])
    return { requests: summaries.filter((summary) => matchesFilter(summary, filter)), cursor }
  }

  async getRequestDetail(id: string): Promise<RequestDetail> {
    const entry = await this.#findEntry(id)
    if (!entry)
      throw new GatewayError(
        'unknown_record',
        'No stored request has this id. The request may still be running, or its entry was evicted.',
      )
    const { summary, attempts, errorMessage, received, toolNames, expected } = entry
    const detail: RequestDetail = { summary, attempts, errorMessage, received, toolNames }
    if (!summary.isCaptured) return detail
    try {
      const request = parseCapturedRequest(entry)
      detail.prompt = describePrompt(request)
      serializeEvalCase(id, request, expected)
    } catch (error) {
      if (!(error instanceof NotReplayableError)) throw error
      detail.whyNoCase = error.message
    }
    return detail
  }

  /** Yields one case file line per request. Skips requests that cannot be replayed. */
  async *streamEvalCases(requests: readonly RequestSummary[]): AsyncGenerator<string> {
    for (const { id, isCaptured } of requests) {
      const entry = isCaptured && (await this.#findEntry(id))
      try {
        if (entry) yield serializeEvalCase(id, parseCapturedRequest(entry), entry.expected)
      } catch (error) {
        if (!(error instanceof NotReplayableError)) throw error
      }
    }
  }

  async #findEntry(id: string): Promise<StoredEntry | undefined> {
    const detail = await this.requestLog.getDetail(id).catch(throwStoreUnavailable)
    return detail && parseDetail(detail, this.owner)
  }
}
