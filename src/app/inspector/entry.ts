// Format of a request log entry. `summary` is one line of JSON. `detail` is that line, an optional line of attempts,
// and the optional request body, which is decoded only when the API reads it.

import { createRequestRedactor, type Redactor } from '../../adapters/http/redact.js'
import type { RequestLogEntry } from '../../adapters/store/store.js'
import { truncateText } from '../../core/json/quote.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { Config } from '../config/config.js'
import {
  canDeriveAttempts,
  createTextSanitizer,
  deriveAttempts,
  describeAttempts,
  describeReceived,
} from './attempts.js'
import { serializeExpectedOutput } from './eval-cases.js'
import type { RequestDetail, RequestSummary } from './shared/api-types.js'
import { MAX_NAME_LENGTH, summarizeRequest } from './summarize.js'

/** Increment when a format change makes entries unreadable to older releases. */
const FORMAT_VERSION = 1
export const MAX_CAPTURED_BYTES = 4 * 2 ** 20
const MAX_TOOL_NAMES = 50
const NEWLINE = 0x0a

/** Hash of the key in `server.api_keys` that may read an entry. The admin key reads all entries. */
type Owner = string | undefined

interface EntryBody extends Pick<RequestDetail, 'attempts' | 'errorMessage' | 'received' | 'toolNames'> {
  /** The `expected` field of the evaluation case, as JSON. */
  expected?: string
}

export interface StoredEntry extends EntryBody {
  summary: RequestSummary
  /** The request body. Empty without `capture`, or above MAX_CAPTURED_BYTES. */
  request: Buffer
}

/** Latin-1 maps bytes to characters one to one, so only the redacted keys change. */
function redactBytes(bytes: Buffer, redact: Redactor): Buffer {
  const text = bytes.toString('latin1')
  const redacted = redact(text)
  return redacted === text ? bytes : Buffer.from(redacted, 'latin1')
}

function serializeCapturedDetail(record: RequestRecord, summaryLine: string, redact: Redactor): Buffer {
  const sanitizeText = createTextSanitizer(redact)
  const bytes = record.request?.body.bytes
  const expected = serializeExpectedOutput(record)
  const isWithinLimit = bytes && bytes.length + (expected?.length ?? 0) <= MAX_CAPTURED_BYTES
  const body: EntryBody = {
    attempts: describeAttempts(record, sanitizeText),
    received: describeReceived(record, sanitizeText),
    errorMessage: record.error && sanitizeText(record.error.message),
    expected: isWithinLimit && expected ? redact(expected) : undefined,
  }
  const head = Buffer.from(`${summaryLine}\n${JSON.stringify(body)}\n`)
  return isWithinLimit ? Buffer.concat([head, redactBytes(bytes, redact)]) : head
}

/** An invented name is response text and is not stored. The offered names show what the model could have called. */
function listToolNames({ request }: RequestRecord, { faults }: RequestSummary): string[] | undefined {
  const tools = faults?.some(({ kind }) => kind === 'unknown_tool') ? request?.constraints.tools : undefined
  if (!tools?.length || tools.length > MAX_TOOL_NAMES) return undefined
  return tools.map(({ name }) => truncateText(name, MAX_NAME_LENGTH))
}

/** The entry is a copy and retains no buffer of `record`. */
export function serializeEntry(
  record: RequestRecord,
  config: Config,
  owner: Owner,
  previousStepId?: string,
): RequestLogEntry {
  const { id, route, request, clientKey } = record
  const redact = route?.settings.capture && request ? createRequestRedactor(config, clientKey) : undefined
  const summary = summarizeRequest(record, redact, previousStepId)
  const summaryLine = JSON.stringify([FORMAT_VERSION, owner, summary])
  if (redact) return { id, summary: summaryLine, detail: serializeCapturedDetail(record, summaryLine, redact) }
  if (canDeriveAttempts(record, summary)) return { id, summary: summaryLine, detail: summaryLine }
  const body: EntryBody = { attempts: describeAttempts(record, undefined), toolNames: listToolNames(record, summary) }
  return { id, summary: summaryLine, detail: `${summaryLine}\n${JSON.stringify(body)}\n` }
}

/** Undefined if the entry has another owner or format version. An undefined `clientOwner` matches every owner. */
export function parseSummary(summaryLine: string, clientOwner: Owner): RequestSummary | undefined {
  const [version, owner, summary] = JSON.parse(summaryLine) as [number, Owner | null, RequestSummary]
  return version === FORMAT_VERSION && (clientOwner === undefined || clientOwner === owner) ? summary : undefined
}

export function parseDetail(detail: Buffer, clientOwner: Owner): StoredEntry | undefined {
  const summaryEnd = detail.indexOf(NEWLINE)
  const summary = parseSummary(detail.toString('utf8', 0, summaryEnd < 0 ? undefined : summaryEnd), clientOwner)
  if (!summary) return undefined
  if (summaryEnd < 0) return { summary, attempts: deriveAttempts(summary), request: Buffer.alloc(0) }
  const bodyEnd = detail.indexOf(NEWLINE, summaryEnd + 1)
  const body: EntryBody = JSON.parse(detail.toString('utf8', summaryEnd + 1, bodyEnd))
  return { summary, ...body, request: detail.subarray(bodyEnd + 1) }
}
