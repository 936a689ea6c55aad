// What an upstream's responses have shown about it. Every finding expires, so that an upgraded server is noticed.
import { LRUCache } from 'lru-cache'
import type { ProfileName } from '../../core/model/profile.js'
import type { Destination } from './address.js'

export const CAPABILITY_TTL_MS = 600_000
const MAX_ENTRIES = 256
/** Model names and queries come from clients. */
const MAX_KEY_CHARACTERS = 65_536
/** After this many responses without a signature, inspection pauses for CAPABILITY_TTL_MS. */
const MAX_INSPECTIONS = 3

/** Only a Chat response has a `system_fingerprint`. Any other can be identified only by its headers. */
export type ResponseKind = 'chat' | 'other'

class ExpiringSet {
  readonly #expiryTimes = new LRUCache<string, number>({
    max: MAX_ENTRIES,
    maxSize: MAX_KEY_CHARACTERS,
    sizeCalculation: (_expiryTime, key) => key.length + 1,
  })

  add(key: string): void {
    this.#expiryTimes.set(key, Date.now() + CAPABILITY_TTL_MS)
  }

  has(key: string): boolean {
    const expiryTime = this.#expiryTimes.get(key)
    return expiryTime !== undefined && Date.now() < expiryTime
  }
}

/** The client's query and path form are part of the key, because either can cause a 404 for that client alone. */
export const buildEndpointKey = (
  path: string,
  { query, azureForm = undefined }: Pick<Destination, 'query'> & Partial<Pick<Destination, 'azureForm'>>,
): string => (query || azureForm ? `${azureForm ?? ''}${path}?${query}` : path)

export class UpstreamCapabilities {
  /** The server that the responses identified. */
  serverName: ProfileName | undefined
  /** Keyed by `buildEndpointKey`. */
  readonly missingEndpoints = new ExpiringSet()
  readonly modelsWithoutTools = new ExpiringSet()
  readonly modelsWithoutEffort = new ExpiringSet()
  /** Keyed by `buildLogprobsKey`. */
  readonly requestsWithoutLogprobs = new ExpiringSet()
  readonly #inspections = { chat: { count: 0, resumeTime: 0 }, other: { count: 0, resumeTime: 0 } }

  needsInspection(kind: ResponseKind): boolean {
    return Date.now() >= this.#inspections[kind].resumeTime
  }

  recordServer(serverName: ProfileName): void {
    this.serverName = serverName
    this.#pauseInspection('chat')
    this.#pauseInspection('other')
  }

  /** A successful response had no signature. */
  recordUnidentifiedResponse(kind: ResponseKind): void {
    if (!this.needsInspection(kind) || ++this.#inspections[kind].count < MAX_INSPECTIONS) return
    this.#pauseInspection(kind)
    // Another server has replaced the identified one. llama.cpp would have sent its header on any path.
    if (kind === 'chat' || this.serverName === 'llamacpp') this.serverName = undefined
  }

  #pauseInspection(kind: ResponseKind): void {
    this.#inspections[kind] = { count: 0, resumeTime: Date.now() + CAPABILITY_TTL_MS }
  }
}
