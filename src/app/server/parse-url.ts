// Normalises a request's URL, so that no spelling of a path bypasses a route.
import { chatProtocol } from '../../adapters/protocols/chat/protocol.js'
import { messagesProtocol } from '../../adapters/protocols/messages/protocol.js'
import { PROTOCOLS } from '../../adapters/protocols/protocols.js'
import type { ClientInfo } from '../../adapters/upstream/upstream.js'
import { GatewayError } from '../../core/errors.js'
import { quoteValue } from '../../core/json/quote.js'
import type { Protocol } from '../../core/model/protocol.js'

export interface ParsedUrl extends Pick<ClientInfo, 'query' | 'azureForm' | 'deployment'> {
  routeName?: string | undefined
  /** Relative to a base URL, such as /chat/completions. */
  path: string
  /** The API of a POST to this path, if emend validates it. */
  protocol: Protocol | undefined
}

const INFERENCE_PATH =
  /^\/(chat\/completions$|(completions|responses|embeddings|moderations|rerank|messages|models|images|audio\/(speech|transcriptions|translations))(\/|$))/i
const NON_GENERATING_PATH =
  /^\/((embeddings|moderations|rerank|tokenize|detokenize|files|uploads|vector_stores|conversations|containers)(\/|$)|responses\/(input_tokens|[^/]+\/cancel)$|messages\/count_tokens$)/i

export const isInferencePath = ({ path }: ParsedUrl): boolean => INFERENCE_PATH.test(path)
export const canGenerate = ({ path }: ParsedUrl, method: string): boolean =>
  !/^(GET|HEAD|OPTIONS|DELETE)$/.test(method) && !NON_GENERATING_PATH.test(path)

const MESSAGES_URL = /^(\/routes\/[^/]+)?(\/+v1)*\/+messages([/?]|$)/i

/** The protocol in whose shape an error is sent, for a URL that is relayed, invalid or not yet parsed. */
export const getErrorProtocol = (url = ''): Protocol => (MESSAGES_URL.test(url) ? messagesProtocol : chatProtocol)

const createUnknownPathError = (path: string) =>
  new GatewayError(
    'unknown_path',
    `There is no endpoint at ${quoteValue(path)}. The client's base URL should end in /v1.`,
  )

function splitPath(path: string): string[] {
  const segments = decodeURIComponent(path).split(/[/\\]/)
  if (segments.some((segment) => /^\.\.?(;|$)/.test(segment))) throw createUnknownPathError(path)
  return segments.filter(Boolean)
}

const COMMON_URLS = new Map(
  PROTOCOLS.map((protocol) => [`/v1${protocol.path}`, { path: protocol.path, query: '', protocol }]),
)

export function parseUrl(url: string): ParsedUrl {
  const common = COMMON_URLS.get(url)
  if (common) return common

  const [rawPath = '', ...query] = url.split('?')
  const segments = splitPath(rawPath)
  const consumeSegment = (name: string) => segments[0]?.toLowerCase() === name && Boolean(segments.shift())
  const routeName = consumeSegment('routes') ? segments.shift() : undefined
  const isAzure = consumeSegment('openai')
  const isVersioned = consumeSegment('v1')
  const deployment = isAzure && segments.length > 2 && consumeSegment('deployments') ? segments.shift() : undefined
  const lowerCasePath = `/${segments.join('/').toLowerCase()}`
  const protocol = PROTOCOLS.find(({ path }) => path === lowerCasePath)
  // Model names contain colons, which some servers do not decode.
  const encodeSegment = (segment: string) => encodeURIComponent(segment).replaceAll('%3A', ':')
  const path = protocol?.path ?? `/${segments.map(encodeSegment).join('/')}`
  const azureForm = isAzure ? (isVersioned ? 'v1' : 'classic') : undefined
  const parsed = { routeName, path, query: query.join('?'), protocol, deployment, azureForm } as const
  if (!segments.length || !(isVersioned || isAzure || isInferencePath(parsed))) throw createUnknownPathError(rawPath)
  return parsed
}
