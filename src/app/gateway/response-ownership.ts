// With several keys in `server.api_keys`, an upstream sees one account. emend records which key received each stored id.
import { isGeneratedId } from '../../adapters/protocols/responses/items.js'
import { createNotFoundError, throwUnavailableError } from '../../adapters/translators/stored-items/stored-items.js'
import { asString } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'
import { computeOwnerId } from '../../features/learning/owner.js'
import type { Gateway } from './gateway.js'
import type { RequestContext } from './request-context.js'

/** With `allowsUnknown`, only an id that is known to be another key's is refused. */
type Reference = [id: string, param: Parameters<typeof createNotFoundError>[1], allowsUnknown?: boolean]

/** These follow /responses/ in a path, and are not ids. */
const RESPONSES_SUBPATHS = new Set(['input_tokens', 'compact'])

const getId = ({ fields }: RawJson) => asString(fields.id?.value)
const buildKey = (id: string) => `owner:${id}`
const isUpstreamId = (id: string) => id !== '' && !isGeneratedId(id)

export const tracksOwnership = ({ config }: RequestContext): boolean => config.apiKeys.length > 1

/** The first owner of an id stays its owner. */
function claimIds(ids: readonly string[], { record }: RequestContext, { store }: Gateway): Promise<void> {
  const value = Buffer.from(computeOwnerId(record.clientKey))
  return store.itemStore.saveEntries(ids.filter(isUpstreamId).map((id) => ({ key: buildKey(id), value })))
}

/** Never rejects: the client gets its response although the store is unavailable. */
export async function recordOwnership(context: RequestContext, gateway: Gateway): Promise<void> {
  if (context.record.request?.body.fields.store?.value === false) return
  const bodies = context.record.attempts.flatMap(({ response }) => response?.body ?? [])
  const ids = bodies.flatMap((body) => [body, ...(body.fields.output?.items ?? [])].map(getId))
  await claimIds(ids, context, gateway).catch(() => {})
}

async function authorizeReferences(references: readonly Reference[], { record }: RequestContext, { store }: Gateway) {
  const upstreamReferences = references.filter(([id]) => isUpstreamId(id))
  if (!upstreamReferences.length) return
  const keys = upstreamReferences.map(([id]) => buildKey(id))
  const owners = await store.itemStore.getChains(keys).catch(throwUnavailableError)
  const ownerId = computeOwnerId(record.clientKey)
  const forbidden = upstreamReferences.find(([, , allowsUnknown], index) => {
    const owner = owners[index]?.[0]?.toString()
    return owner === undefined ? !allowsUnknown : owner !== ownerId
  })
  if (forbidden) throw createNotFoundError(forbidden[0], forbidden[1])
}

/** Whether the upstream would load the item's content by its id. */
const isLoadedById = ({ fields: { type, role, encrypted_content, content } }: RawJson) =>
  type?.value === 'item_reference' ||
  (!type?.value && !role?.value) ||
  (type?.value === 'reasoning' && !encrypted_content?.value && !content?.items.length)

/** `body` is a Responses request. A conversation is created outside emend, so it belongs to the first key that uses it. */
export async function authorizeRequestIds({ fields }: RawJson, context: RequestContext, gateway: Gateway) {
  const { previous_response_id, conversation, input } = fields
  const conversationId = conversation ? asString(conversation.value) || getId(conversation) : ''
  if (conversationId) await claimIds([conversationId], context, gateway).catch(throwUnavailableError)
  const items = (input?.items ?? []).filter(isLoadedById)
  const references: Reference[] = [
    [asString(previous_response_id?.value), 'previous_response_id'],
    [conversationId, 'conversation'],
    // A stateless client replays reasoning items whose ids were never stored.
    ...items.map((item): Reference => [getId(item), 'input', item.fields.type?.value === 'reasoning']),
  ]
  await authorizeReferences(references, context, gateway)
}

/** The id in /responses/ID and the paths below it, '' for any other path below /responses, and otherwise undefined. */
export function findPathId({ url }: RequestContext): string | undefined {
  const segment = /^\/responses\/([^/]+)/i.exec(url.path)?.[1]
  return segment && (RESPONSES_SUBPATHS.has(segment) ? '' : decodeURIComponent(segment))
}

export const authorizePathId = (id: string, context: RequestContext, gateway: Gateway): Promise<void> =>
  authorizeReferences([[id, 'response_id']], context, gateway)
