import type { Contract } from '../../../core/contract/contract.js'
import type { GatewayError, Headers } from '../../../core/errors.js'
import { RawJson } from '../../../core/json/raw.js'
import type { StreamSource } from '../../../core/model/model-client.js'
import type { ModelRequest, StreamPart, StreamWriter } from '../../../core/model/protocol.js'
import { buildResponseBody, type FinalResponse } from '../../../core/repair/final-response.js'
import type { Attempt, Candidate, RepairState } from '../../../core/repair/state.js'
import { type BufferMode, StreamBuffer } from '../../../core/repair/stream-buffer.js'
import type { RequestContext } from '../../gateway/request-context.js'
import { type ClientSink, type SaveResponse, STREAM_HEADERS } from './client-sink.js'

/** Keep-alives start after two intervals without output. */
const KEEP_ALIVE_INTERVAL_MS = 5000

/** A validated stream: sends what StreamBuffer releases, and keeps the connection alive while the rest is buffered. */
export class StreamSink implements ClientSink {
  textAttempt: Attempt | undefined
  readonly #writer: StreamWriter
  readonly #keepAliveTimer = setInterval(() => this.#keepAlive(), KEEP_ALIVE_INTERVAL_MS)
  /** The indexes of the choices whose text has begun. */
  readonly #choicesWithText = new Set<number>()
  /** The text sent for each choice. Only with `capture`. */
  readonly #capturedTexts: string[] | undefined
  #idleIntervals = 0
  #pendingFrames = ''
  #isFlushScheduled = false
  #hasSentParts = false
  #isStoredIdSent = false
  #current: { attempt: Attempt; source: StreamSource; buffer: StreamBuffer } | undefined

  constructor(
    readonly context: RequestContext,
    readonly request: ModelRequest,
    readonly contract: Contract,
    readonly bufferMode: BufferMode,
    /** `stream: live`: content is sent at once although a schema or a check applies to it. */
    readonly isLive: boolean,
  ) {
    this.#writer = request.protocol.createStreamWriter((frames) => {
      this.#pendingFrames += frames
    }, request)
    this.#capturedTexts = context.record.route?.settings.capture ? [] : undefined
    context.response.on('drain', () => this.#current?.source.resume())
  }

  get isContentSent(): boolean {
    return this.isLive && this.textAttempt !== undefined && this.contract.hasContentRules
  }

  get commitState(): 'none' | 'text' | 'final' {
    if (!this.textAttempt) return 'none'
    return this.isLive || this.#isStoredIdSent ? 'final' : 'text'
  }

  beginAttempt(attempt: Attempt, source: StreamSource, isBuffered: boolean): void {
    // With `n` above 1, a later attempt's choices fill whichever indexes are free, so none can be sent early.
    const buffersAll = isBuffered || this.textAttempt || (this.request.choiceCount > 1 && this.#current)
    const buffer = new StreamBuffer(this.contract, buffersAll ? 'everything' : this.bufferMode, this.#hasSentParts)
    this.#current = { attempt, source, buffer }
    this.#writer.beginAttempt(attempt.isPromptRevised === true)
  }

  writePart(part: StreamPart): void {
    const current = this.#current
    if (!current) return
    const released = current.buffer.releaseText(part)
    this.#writer.writePart(part, released)
    if (released && part.kind !== 'reasoning') this.#choicesWithText.add(part.choiceIndex)
    const texts = this.#capturedTexts
    if (texts && released && part.kind === 'text') texts[part.choiceIndex] = (texts[part.choiceIndex] ?? '') + released
    if (this.textAttempt || !this.#writer.hasSentText) return
    this.textAttempt = current.attempt
    this.context.record.streamedText = { attempt: current.attempt, texts: texts ?? [] }
    this.#isStoredIdSent = current.source.reader.isStored
  }

  /** One socket read may hold many HTTP chunks. Their frames are written together, in the same tick. */
  flush(): void {
    if (!this.#pendingFrames || this.#isFlushScheduled) return
    this.#hasSentParts = this.#isFlushScheduled = true
    this.#writeHead(this.#current?.source.headers, false)
    process.nextTick(() => {
      this.#isFlushScheduled = false
      this.#writeFrames()
    })
  }

  writeResponse(
    finalResponse: FinalResponse,
    state: RepairState,
    sumsUsage: boolean,
    saveResponse?: SaveResponse,
  ): Promise<void> | void {
    const { context, textAttempt } = this
    const { source } = finalResponse
    const continues = finalResponse.choices.map(
      ({ attempt }) => !textAttempt || (attempt === textAttempt && attempt.isStreamed),
    )
    const choices = finalResponse.choices.map((candidate, index) =>
      continues[index] || !this.#choicesWithText.has(index) ? candidate : appendToSentText(candidate),
    )
    const texts = this.#capturedTexts
    if (texts)
      for (const [index, { choice }] of choices.entries()) {
        const sentText = texts[index] ?? ''
        texts[index] = sentText + choice.text.slice(continues[index] ? sentText.length : 0)
      }
    const reportsWarnings = context.response.headersSent
    const body = buildResponseBody({ ...finalResponse, choices }, state, { sumsUsage, reportsWarnings })
    this.#writer.writeResponse(body, continues, source === this.#current?.attempt && source.isStreamed)
    if (!saveResponse) return this.#end(source.headers)
    // Neither a scheduled flush nor a keep-alive may send the terminal event early.
    const frames = this.#pendingFrames
    this.#pendingFrames = ''
    clearInterval(this.#keepAliveTimer)
    return saveResponse(RawJson.of(this.#writer.deliveredResponse)).then(() => {
      this.#pendingFrames = frames
      this.#end(source.headers)
    })
  }

  writeError(error: GatewayError): void {
    if (this.context.response.headersSent || this.#pendingFrames) {
      this.#writer.writeError(error)
      this.#end(this.#current?.source.headers)
    } else {
      clearInterval(this.#keepAliveTimer)
      this.context.sendError(error)
    }
  }

  #keepAlive(): void {
    if (++this.#idleIntervals < 2 || this.context.response.writableNeedDrain) return
    this.#writer.writeKeepAlive()
    this.#writeHead(this.#current?.source.headers, false)
    this.#writeFrames()
    this.#idleIntervals = 1
  }

  #writeHead(headers: Headers | undefined, hasOutcome: boolean): void {
    if (this.context.response.headersSent) return
    this.context.writeHead(200, { ...headers, 'content-type': 'text/event-stream', ...STREAM_HEADERS }, hasOutcome)
  }

  #writeFrames(): void {
    if (!this.#pendingFrames) return
    if (!this.context.response.write(this.#pendingFrames)) this.#current?.source.pause()
    this.#pendingFrames = ''
    this.#idleIntervals = 0
  }

  #end(headers: Headers | undefined): void {
    clearInterval(this.#keepAliveTimer)
    this.#writeHead(headers, true)
    this.context.response.end(this.#pendingFrames)
    this.#pendingFrames = ''
  }
}

/** A retry's text is omitted beside its calls. If text is its whole answer, it follows the text already sent. */
function appendToSentText(candidate: Candidate): Candidate {
  const { text, calls } = candidate.choice
  return { ...candidate, choice: { ...candidate.choice, text: calls.length || !text ? '' : `\n\n${text}` } }
}
