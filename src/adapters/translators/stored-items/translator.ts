// Responses to Responses, for a conversation that emend stores. The upstream does not know emend's ids, and the next
// turn may go to another upstream, so ids are removed from the request and replaced in the response.
import { asObject, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { encodeJsonLine, RawJson } from '../../../core/json/raw.js'
import type { SseEvent, Translator } from '../../../core/model/translator.js'
import { editObject } from '../../protocols/adapt-request.js'
import { generateId, generateItemId, isGeneratedId, isHostedToolCall } from '../../protocols/responses/items.js'
import { responsesProtocol } from '../../protocols/responses/protocol.js'

/** Reasoning and hosted tool calls are valid only with their original id. */
function removeGeneratedId(item: RawJson): RawJson[] {
  if (!isGeneratedId(item.fields.id?.value)) return [item]
  const type = item.fields.type?.value
  return type === 'reasoning' || isHostedToolCall({ type }) ? [] : [editObject(item, { id: undefined })]
}

class StoredItemsTranslator implements Translator {
  readonly upstreamProtocol = responsesProtocol
  readonly warnings = []
  readonly #responseId = generateId('resp')
  readonly #itemIds = new Map<unknown, string>()
  #replacesIds = false

  constructor(readonly previousResponseId: string | undefined) {}

  translateRequest(body: RawJson): RawJson {
    const { input, store, previous_response_id, conversation, background } = body.fields
    // Only the upstream has the rest of a conversation that the request refers to.
    const isUpstreamState = previous_response_id?.value || conversation?.value || background?.value
    this.#replacesIds = store?.value !== false && !isUpstreamState
    const hasGeneratedIds = input?.items.some(({ fields }) => isGeneratedId(fields.id?.value))
    return input && hasGeneratedIds ? editObject(body, { input: input.items.flatMap(removeGeneratedId) }) : body
  }

  translateResponse(body: RawJson): RawJson {
    return this.#replacesIds && body.fields.output?.isArray ? RawJson.of(this.#replaceResponseIds(body)) : body
  }

  translateEvent(event: SseEvent): readonly SseEvent[] {
    const { response, item, item_id } = this.#replacesIds ? asObject(parseJson(event.data)) : {}
    if (!response && !item && !item_id) return [event]
    const { fields } = RawJson.fromText(event.data)
    const data = encodeJsonLine({
      ...fields,
      response: fields.response?.isObject ? this.#replaceResponseIds(fields.response) : fields.response,
      item: fields.item && this.#replaceItemId(fields.item),
      item_id: this.#itemIds.get(item_id) ?? item_id,
    })
    return [{ ...event, data }]
  }

  finishStream(): readonly SseEvent[] {
    return []
  }

  #replaceResponseIds({ fields }: RawJson): JsonObject {
    return {
      ...fields,
      id: this.#responseId,
      previous_response_id: this.previousResponseId ?? fields.previous_response_id,
      output: fields.output?.items.map((item) => this.#replaceItemId(item)),
    }
  }

  #replaceItemId(item: RawJson): unknown {
    const upstreamId = item.fields.id?.value
    if (!upstreamId) return item
    const id = this.#itemIds.get(upstreamId) ?? generateItemId(item.fields.type?.value)
    this.#itemIds.set(upstreamId, id)
    return { ...item.fields, id }
  }
}

export const createStoredItemsTranslator = (previousResponseId?: string): Translator =>
  new StoredItemsTranslator(previousResponseId)
