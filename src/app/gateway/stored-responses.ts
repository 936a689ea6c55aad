// Connects a request to the responses that emend stores for the client's key.
import { isGeneratedId } from '../../adapters/protocols/responses/items.js'
import { isStoreAllowed, StoredItems } from '../../adapters/translators/stored-items/stored-items.js'
import { GatewayError } from '../../core/errors.js'
import { asObject } from '../../core/json/plain.js'
import { encodeJson } from '../../core/json/raw.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import type { RepairState } from '../../core/repair/state.js'
import { computeOwnerId } from '../../features/learning/owner.js'
import type { SaveResponse } from '../server/sinks/client-sink.js'
import type { Gateway } from './gateway.js'
import type { RequestContext } from './request-context.js'

const openStoredItems = ({ record }: RequestContext, { store }: Gateway) =>
  new StoredItems(store.itemStore, computeOwnerId(record.clientKey))

export const resolveStoredItems = (request: ModelRequest, context: RequestContext, gateway: Gateway) =>
  openStoredItems(context, gateway).resolveRequest(request, (bytes) => {
    const limit = context.config.server.max_body_bytes
    if (request.body.size + bytes > limit)
      throw new GatewayError(
        'request_too_large',
        `With its stored items, the request is larger than ${limit} bytes (server.max_body_bytes).`,
      )
    context.reservation.reserveBytes(bytes)
  })

/** Undefined unless an attempt's response has an id that no upstream knows. */
export function createResponseSaver(
  { request, attempts }: RepairState,
  context: RequestContext,
  gateway: Gateway,
): SaveResponse | undefined {
  if (request.protocol.name !== 'responses' || !isStoreAllowed(request)) return undefined
  if (!attempts.some(({ response }) => isGeneratedId(asObject(response?.body.value).id))) return undefined
  return (body) => openStoredItems(context, gateway).saveResponse(request, body)
}

export async function serveStoredResponse(id: string, context: RequestContext, gateway: Gateway): Promise<void> {
  const { request, url, record } = context
  const isSupported = url.path.endsWith(id) && !/(^|&)stream=true/.test(url.query)
  if (!isSupported || (request.method !== 'GET' && request.method !== 'DELETE'))
    throw new GatewayError(
      'unknown_path',
      'A response that emend stores supports only DELETE, and GET without `stream`.',
    )
  const storedItems = openStoredItems(context, gateway)
  let body = encodeJson({ id, object: 'response', deleted: true })
  if (request.method === 'GET') body = (await storedItems.getResponse(id)).bytes
  else await storedItems.deleteResponse(id)
  record.outcome = 'unchecked'
  context.sendBody(200, { 'content-type': 'application/json' }, body)
}
