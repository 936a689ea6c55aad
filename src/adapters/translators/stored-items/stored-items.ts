// Serves `previous_response_id` and `item_reference` for the ids that emend generated. docs/redis.md has the format.
import { createHash } from 'node:crypto'
import { GatewayError, getErrorMessage } from '../../../core/errors.js'
import { asString } from '../../../core/json/plain.js'
import { quoteValue } from '../../../core/json/quote.js'
import { encodeJson, RawJson } from '../../../core/json/raw.js'
import type { ModelRequest } from '../../../core/model/protocol.js'
import { GENERATED_ID_MARKER, isGeneratedId } from '../../protocols/responses/items.js'
import { ResponsesRequest } from '../../protocols/responses/request.js'
import { getInputItems } from '../../protocols/responses/revise-request.js'
import type { ItemEntry, ItemStore } from '../../store/store.js'

/** Clients that resend their history share all its complete segments, so a turn adds less than this of old input. */
const MIN_SEGMENT_BYTES = 8192

/** A request whose `input` is the whole conversation, so that any upstream can answer it. */
export class ResolvedRequest extends ResponsesRequest {
  constructor(
    original: ModelRequest,
    history: readonly RawJson[],
    /** The client's own input, with its references resolved. */
    readonly newItems: readonly RawJson[],
    readonly previousId: string | undefined,
  ) {
    const { fields } = original.body
    const previous_response_id = previousId ? undefined : fields.previous_response_id
    super(original.protocol, RawJson.of({ ...fields, previous_response_id, input: [...history, ...newItems] }))
  }
}

export const getResolvedPreviousId = (request: ModelRequest): string | undefined =>
  request instanceof ResolvedRequest ? request.previousId : undefined

/** A reference may omit its `type`. */
function getReferencedId({ fields: { type, id, role } }: RawJson): string | undefined {
  const isReference = type?.value === 'item_reference' || (!type?.value && !role?.value)
  return isReference && isGeneratedId(id?.value) ? asString(id?.value) : undefined
}

/** `input` is scanned only if its bytes contain the marker. */
export function hasStoredIds({ body: { fields } }: ModelRequest): boolean {
  if (isGeneratedId(fields.previous_response_id?.value)) return true
  return Boolean(fields.input?.bytes.includes(GENERATED_ID_MARKER) && fields.input.items.some(getReferencedId))
}

export const isStoreAllowed = ({ body }: ModelRequest): boolean => body.fields.store?.value !== false

/** The status, type and code are those of OpenAI. */
export function createNotFoundError(
  id: string,
  param: 'previous_response_id' | 'input' | 'response_id' | 'conversation',
): GatewayError {
  const isPrevious = param === 'previous_response_id'
  const cause = 'It has expired or was deleted, belongs to another key, or was created with `store: false`.'
  return new GatewayError('invalid_request', `\`${param}\`: the id ${quoteValue(id, 100)} was not found. ${cause}`, {
    status: isPrevious ? 400 : 404,
    details: { type: 'invalid_request_error', code: isPrevious ? 'previous_response_not_found' : 'not_found', param },
  })
}

export function throwUnavailableError(error: unknown): never {
  throw new GatewayError('store_unavailable', `Stored responses are unavailable. ${getErrorMessage(error)}.`, {
    headers: { 'retry-after': '1' },
  })
}

const getOutputItems = ({ fields }: RawJson) => fields.output?.items ?? []
const getId = ({ fields }: RawJson) => asString(fields.id?.value)

/** The stored responses of one client key. */
export class StoredItems {
  constructor(
    readonly store: ItemStore,
    readonly ownerId: string,
  ) {}

  /** Reads everything in one call. `reserveBytes` throws if the resolved request would be too large. */
  async resolveRequest(request: ModelRequest, reserveBytes: (bytes: number) => void): Promise<ResolvedRequest> {
    const { previous_response_id, input } = request.body.fields
    const previousId = isGeneratedId(previous_response_id?.value) ? asString(previous_response_id?.value) : undefined
    const items = getInputItems(input)
    const itemIds = [...new Set(items.flatMap((item) => getReferencedId(item) ?? []))]
    const keys = itemIds.map((id) => this.#buildKey('item', id))
    if (previousId) keys.push(this.#buildKey('turn', previousId))
    const chains = await this.store.getChains(keys).catch(throwUnavailableError)

    const segments = previousId ? chains.pop() : []
    if (!segments) throw createNotFoundError(previousId ?? '', 'previous_response_id')
    let addedBytes = segments.reduce((sum, { length }) => sum + length, 0)
    const storedItems = new Map(itemIds.map((id, index) => [id, chains[index]?.[0]]))
    const newItems = items.map((item) => {
      const id = getReferencedId(item)
      if (!id) return item
      const bytes = storedItems.get(id)
      if (!bytes) throw createNotFoundError(id, 'input')
      addedBytes += bytes.length
      return new RawJson(bytes)
    })
    reserveBytes(addedBytes)
    const history = segments.flatMap((segment) => new RawJson(segment).items)
    return new ResolvedRequest(request, history, newItems, previousId)
  }

  /** Never rejects: the client gets its response although the store is unavailable. */
  async saveResponse(request: ModelRequest, response: RawJson): Promise<void> {
    const id = getId(response)
    if (!isGeneratedId(id)) return
    const resolved = request instanceof ResolvedRequest ? request : undefined
    const entries: ItemEntry[] = []
    let parentKey = resolved?.previousId && this.#buildKey('turn', resolved.previousId)
    let segment: RawJson[] = []
    let segmentBytes = 0
    for (const item of resolved?.newItems ?? getInputItems(request.body.fields.input)) {
      segment.push(item)
      segmentBytes += item.size
      if (segmentBytes < MIN_SEGMENT_BYTES) continue
      const value = encodeJson(segment)
      const hash = createHash('sha256')
        .update(`${parentKey ?? ''}\n`)
        .update(value)
        .digest('hex')
      const key = this.#buildKey('input', hash.slice(0, 32))
      entries.push({ key, parentKey, value })
      parentKey = key
      segment = []
      segmentBytes = 0
    }
    const output = getOutputItems(response)
    entries.push(
      { key: this.#buildKey('turn', id), parentKey, value: encodeJson([...segment, ...output]) },
      { key: this.#buildKey('response', id), value: response.bytes },
    )
    for (const item of output)
      if (isGeneratedId(getId(item))) entries.push({ key: this.#buildKey('item', getId(item)), value: item.bytes })
    await this.store.saveEntries(entries).catch(() => {})
  }

  async getResponse(id: string): Promise<RawJson> {
    const [chain] = await this.store.getChains([this.#buildKey('response', id)]).catch(throwUnavailableError)
    if (!chain?.[0]) throw createNotFoundError(id, 'response_id')
    return new RawJson(chain[0])
  }

  async deleteResponse(id: string): Promise<void> {
    const itemKeys = getOutputItems(await this.getResponse(id)).map((item) => this.#buildKey('item', getId(item)))
    const keys = [this.#buildKey('response', id), this.#buildKey('turn', id), ...itemKeys]
    await this.store.deleteEntries(keys).catch(throwUnavailableError)
  }

  #buildKey(kind: 'input' | 'turn' | 'response' | 'item', id: string): string {
    return `${this.ownerId}:${kind}:${id}`
  }
}
