// Sends requests to one upstream, with the URL, headers and credentials that it may receive.
import type { Readable } from 'node:stream'
import type { Dispatcher } from 'undici'
import type { Headers } from '../../core/errors.js'
import type { GenerationOptions, UpstreamConfig } from '../../core/model/model-client.js'
import type { ApiName, Profile } from '../../core/model/profile.js'
import { encodeBasicCredentials } from '../http/keys.js'
import { type Destination, UpstreamAddress } from './address.js'
import { convertFromMessagesHeaders, convertToMessagesHeaders, removeMessagesQuery } from './api-headers.js'
import type { UpstreamCapabilities } from './capabilities.js'
import type { CircuitBreaker } from './circuit-breaker.js'
import { filterRequestHeaders } from './headers.js'
import { InBandErrorFilter } from './in-band-errors.js'
import { detectProfileName, PROFILES } from './profiles.js'
import { ServerIdentifier } from './server-identifier.js'
import { SECRET_PARAMETER } from './upstream-config.js'
import { getDispatcher, type ResponseHandler, UpstreamRequest } from './upstream-request.js'

/** The client on whose behalf a call is made. */
export interface ClientInfo {
  headers: Headers
  query: string
  azureForm?: Destination['azureForm']
  /** The model that the client named in an Azure path. */
  deployment?: string | undefined
  /** The route's first upstream: the only one that receives the client's headers and query. */
  primaryUpstream: UpstreamConfig | undefined
  /** The client's key is for that upstream, not for emend. */
  hasUpstreamKey: boolean
  /** Sent as `x-emend-chain` by `emend eval`. A client's own value is never forwarded. */
  chain?: string | undefined
}

export interface UpstreamCall {
  method: string
  path: string
  body: Buffer | Readable | null
  /** The API of `body`, and the API that the client used. A relayed path has no `clientApi`. */
  api?: ApiName
  clientApi?: ApiName
  /** Undefined means `clientModel`. */
  model?: string | undefined
  clientModel: string
  kind: GenerationOptions['kind'] | 'relay'
}

const removeSecretParameters = (query: string) =>
  query
    .split('&')
    .filter((pair) => !SECRET_PARAMETER.test(pair.split('=', 1)[0] ?? ''))
    .join('&')

export class Upstream {
  /** The APIs that the host is known to serve. */
  readonly hostApis: readonly ApiName[] | undefined
  readonly address: UpstreamAddress
  readonly #origin: string
  readonly #dispatcher: Dispatcher
  readonly #credential: Headers | undefined
  readonly #messagesCredential: Headers | undefined
  /** Servers such as vLLM read only `authorization`, on their Messages endpoint too. */
  readonly #keepsBearer: boolean

  constructor(
    readonly config: UpstreamConfig,
    readonly circuitBreaker: CircuitBreaker,
    readonly capabilities: UpstreamCapabilities,
  ) {
    const { apiKey, profileName } = config
    const url = new URL(config.url)
    this.hostApis = PROFILES[detectProfileName(url.host)].hostApis
    this.#keepsBearer = profileName !== 'anthropic' && (config.api !== 'messages' || profileName !== 'generic')
    this.address = new UpstreamAddress(url, profileName === 'azure')
    this.#origin = url.origin
    this.#dispatcher = getDispatcher(url)

    const basicCredentials = encodeBasicCredentials(url)
    const isAzure = this.address.isAzure || this.address.deployment
    if (apiKey) this.#credential = isAzure ? { 'api-key': apiKey } : { authorization: `Bearer ${apiKey}` }
    else if (basicCredentials) this.#credential = { authorization: `Basic ${basicCredentials}` }
    this.#messagesCredential = apiKey
      ? { ...(this.#keepsBearer && this.#credential), 'x-api-key': apiKey }
      : this.#credential
  }

  get profile(): Profile {
    const { identifiesServer, profileName } = this.config
    return PROFILES[(identifiesServer && this.capabilities.serverName) || profileName]
  }

  sendRequest(call: UpstreamCall, client: ClientInfo, handler: ResponseHandler): UpstreamRequest {
    const { method, body, model, clientModel, kind } = call
    const { hasKey, timeoutMs } = this.config
    const isPrimary = client.primaryUpstream === this.config
    const forwardsKey = isPrimary && client.hasUpstreamKey && !hasKey
    const headers = this.#buildHeaders(call, client, isPrimary, forwardsKey)
    const query =
      call.clientApi === 'messages' && call.api !== 'messages' ? removeMessagesQuery(client.query) : client.query
    const path = this.address.buildPath({
      path: call.path,
      query: forwardsKey ? query : removeSecretParameters(isPrimary ? query : ''),
      deployment: model ?? client.deployment ?? (this.address.deployment ? '' : clientModel),
      azureForm: isPrimary ? client.azureForm : undefined,
    })
    this.circuitBreaker.recordCall()
    return new UpstreamRequest(
      this.#dispatcher,
      { origin: this.#origin, method, path, headers, body, headersTimeout: timeoutMs, bodyTimeout: timeoutMs },
      this.#addIdentifier(new InBandErrorFilter(handler), call),
      kind === 'first' || kind === 'other' || (kind === 'relay' && method === 'GET'),
    )
  }

  #addIdentifier(handler: ResponseHandler, { api }: UpstreamCall): ResponseHandler {
    const kind = api === 'chat' ? 'chat' : 'other'
    const isInspected = this.config.identifiesServer && this.capabilities.needsInspection(kind)
    return isInspected ? new ServerIdentifier(handler, this.capabilities, kind) : handler
  }

  #buildHeaders(call: UpstreamCall, client: ClientInfo, isPrimary: boolean, forwardsKey: boolean): Headers {
    const { kind, body, clientApi, api = this.hostApis?.[0] ?? this.config.api } = call
    const headers = filterRequestHeaders(client.headers, forwardsKey ? 'all' : isPrimary ? 'noCredentials' : 'public')
    headers['accept-encoding'] = 'identity'
    if (kind !== 'relay') headers['content-type'] = 'application/json'
    else if (body && !Buffer.isBuffer(body))
      for (const name of ['content-length', 'content-encoding']) headers[name] = client.headers[name]
    // The same idempotency key on a different request would return the first response.
    if (kind !== 'first' && kind !== 'relay') headers['idempotency-key'] = undefined
    const needsBearer = forwardsKey && headers['api-key'] && !headers.authorization
    if (needsBearer && !this.address.isAzure && !this.address.usesAzurePaths(client.azureForm))
      headers.authorization = `Bearer ${headers['api-key']}`
    if (client.chain) headers['x-emend-chain'] = client.chain
    if (api === 'messages') {
      convertToMessagesHeaders(headers, client.headers, clientApi, this.#keepsBearer)
      return Object.assign(headers, this.#messagesCredential)
    }
    if (clientApi === 'messages')
      convertFromMessagesHeaders(headers, this.address.isAzure ? 'api-key' : 'authorization')
    return Object.assign(headers, this.#credential)
  }
}
