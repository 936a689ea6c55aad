// The headers and query parameters that belong to one API.
import type { Headers } from '../../core/errors.js'
import type { ApiName } from '../../core/model/profile.js'

const ANTHROPIC_VERSION = '2023-06-01'
const BEARER = /^bearer\s+(.+)$/i

/** Claude Code and Anthropic's SDKs add `beta=true`. */
export const removeMessagesQuery = (query: string): string =>
  query
    .split('&')
    .filter((pair) => pair !== 'beta=true')
    .join('&')

function removeHeaders(headers: Headers, prefix: string): void {
  for (const name in headers) if (name.startsWith(prefix)) headers[name] = undefined
}

/** Converts the headers of a Messages client for a Chat or Responses upstream. */
export function convertFromMessagesHeaders(headers: Headers, keyHeader: 'authorization' | 'api-key'): void {
  removeHeaders(headers, 'anthropic-')
  const key = headers['x-api-key']
  if (!key || headers[keyHeader]) return
  headers[keyHeader] = keyHeader === 'authorization' ? `Bearer ${key}` : key
  headers['x-api-key'] = undefined
}

/** Completes `headers` for a Messages upstream. With `keepsBearer`, a moved key also stays in `authorization`. */
export function convertToMessagesHeaders(
  headers: Headers,
  clientHeaders: Headers,
  clientApi: ApiName | undefined,
  keepsBearer: boolean,
): void {
  const isTranslated = clientApi === 'chat' || clientApi === 'responses'
  headers['anthropic-version'] = (!isTranslated && clientHeaders['anthropic-version']) || ANTHROPIC_VERSION
  if (!isTranslated) {
    // The betas enable fields of the body, so every Messages upstream needs them.
    headers['anthropic-beta'] = clientHeaders['anthropic-beta']
    return
  }
  removeHeaders(headers, 'openai-')
  const key = BEARER.exec(String(headers.authorization))?.[1]
  if (!key || headers['x-api-key']) return
  headers['x-api-key'] = key
  if (!keepsBearer) headers.authorization = undefined
}
