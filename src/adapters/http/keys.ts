// API keys in request headers, and credentials in URLs.
import { createHash, timingSafeEqual } from 'node:crypto'
import { unescape as percentDecode } from 'node:querystring'
import { GatewayError, type Headers } from '../../core/errors.js'

/** Reads the key from OpenAI's, Azure's or Anthropic's header. */
export function getClientKey(headers: Headers): string | undefined {
  const key = headers['api-key'] ?? headers['x-api-key'] ?? headers.authorization
  return key ? String(key).replace(/^bearer\s+/i, '') : undefined
}

const hashKey = (key: string) => createHash('sha256').update(key).digest()

export const isSameKey = (actual: string, expected: string): boolean =>
  timingSafeEqual(hashKey(actual), hashKey(expected))

export const createInvalidKeyError = (message: string): GatewayError =>
  new GatewayError('invalid_api_key', message, { headers: { 'www-authenticate': 'Bearer' } })

/** Encodes the URL's credentials for Basic authentication. Returns '' when it has no username. */
export const encodeBasicCredentials = ({ username, password }: URL): string =>
  username && Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')
