import type { GatewayError } from '../../../core/errors.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { FinalResponse } from '../../../core/repair/final-response.js'
import type { RepairState, ResponseSink } from '../../../core/repair/state.js'

/** Stores the delivered response. The client must not receive its end before this resolves. */
export type SaveResponse = (body: RawJson) => Promise<void>

/** A sink that ends in an HTTP response. Exactly one of its two methods is called. */
export interface ClientSink extends ResponseSink {
  /** With `sumsUsage`, the standard `usage` field sums all attempts. */
  writeResponse(
    finalResponse: FinalResponse,
    state: RepairState,
    sumsUsage: boolean,
    saveResponse?: SaveResponse,
  ): Promise<void> | void
  writeError(error: GatewayError): void
}

/** Proxies must neither cache nor buffer a stream. */
export const STREAM_HEADERS = { 'cache-control': 'no-cache', 'x-accel-buffering': 'no' }
