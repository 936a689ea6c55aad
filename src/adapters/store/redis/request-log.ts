// Summaries are stored in one stream, and each detail under its own key.
import { RingBuffer } from '../ring-buffer.js'
import type { RequestLog, RequestLogEntry, RequestLogPage, StoreLimits } from '../store.js'
import { BatchWriter } from './batch-writer.js'
import { KEY_PREFIX, type RedisConnection } from './connection.js'

const STREAM_KEY = `${KEY_PREFIX}journal`
const DETAIL_KEY_PREFIX = `${KEY_PREFIX}detail:`
const STREAM_ID_PATTERN = /^\d{1,15}-\d{1,15}$/
/** The delay grows with the batch size, which limits writes to about 2,000 entries per second. */
const FLUSH_DELAY_MS = 50
const FLUSH_DELAY_MS_PER_ENTRY = 0.5
/** A script blocks Redis while it runs, so its batch size is limited. */
const MAX_ENTRIES_PER_SCRIPT = 100

/** `from` and `to` are cumulative byte offsets, so the first and last entries give the log's size. */
const APPEND_SCRIPT = `
local stream, maxEntries, maxBytes, ttl = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local last = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
local total = last and tonumber(last[2][8]) or 0
local newest
for index = 4, #ARGV, 3 do
  local id, summary, detail = ARGV[index], ARGV[index + 1], ARGV[index + 2]
  local from = total
  total = total + #summary + #detail
  newest = redis.call('XADD', stream, '*', 'id', id, 'summary', summary, 'from', from, 'to', total)
  redis.call('SET', '${DETAIL_KEY_PREFIX}' .. id, detail, 'PX', ttl)
end
redis.call('PEXPIRE', stream, ttl)
local function getTime(streamId) return tonumber(string.match(streamId, '%d+')) end
for count = redis.call('XLEN', stream), 1, -1 do
  local streamId, fields = unpack(redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1])
  local from = tonumber(fields[6]) or -math.huge
  if count <= maxEntries and total - from <= maxBytes and getTime(newest) - getTime(streamId) < ttl then break end
  redis.call('XDEL', stream, streamId)
  redis.call('DEL', '${DETAIL_KEY_PREFIX}' .. fields[2])
end`

export class RedisRequestLog implements RequestLog {
  readonly writer = new BatchWriter(() => this.#flushEntries())
  readonly #unsentEntries: RingBuffer

  constructor(
    readonly connection: RedisConnection,
    readonly limits: StoreLimits,
  ) {
    this.#unsentEntries = new RingBuffer(limits)
  }

  appendEntry(entry: RequestLogEntry): void {
    this.#unsentEntries.addEntry(entry)
    this.writer.scheduleFlush()
  }

  async listEntries(cursor = ''): Promise<RequestLogPage> {
    const { maxLogEntries, logTtlMs } = this.limits
    const startId = STREAM_ID_PATTERN.test(cursor) ? cursor : '0-0'
    const streamEntries = await this.connection.runCommands((redis) =>
      redis.xrevrange(STREAM_KEY, '+', `(${startId}`, 'COUNT', maxLogEntries),
    )
    const cutoffTime = Date.now() - logTtlMs
    const entries = streamEntries
      .filter(([streamId, fields]) => fields[2] === 'summary' && Number.parseInt(streamId, 10) > cutoffTime)
      .map(([, [, id = '', , summary = '']]) => ({ id, summary }))
    return { entries: entries.reverse(), cursor: streamEntries[0]?.[0] ?? startId }
  }

  async getDetail(id: string): Promise<Buffer | undefined> {
    return (await this.connection.runCommands((redis) => redis.getBuffer(DETAIL_KEY_PREFIX + id))) ?? undefined
  }

  async #flushEntries(): Promise<number> {
    const { maxLogEntries, maxLogBytes, logTtlMs } = this.limits
    const batch = this.#unsentEntries.drainEntries()
    const delayMs = FLUSH_DELAY_MS + FLUSH_DELAY_MS_PER_ENTRY * batch.length
    await this.connection
      .runCommands(async (redis) => {
        while (batch.length) {
          const values = batch
            .splice(0, MAX_ENTRIES_PER_SCRIPT)
            .flatMap(({ id, summary, detail }) => [id, summary, detail])
          await redis.eval(APPEND_SCRIPT, 1, STREAM_KEY, maxLogEntries, maxLogBytes, logTtlMs, ...values)
        }
      })
      .catch(() => {})
    return delayMs
  }
}
