// Determines a request's origin from host names and browser headers.
import type { Headers } from '../../core/errors.js'

/** Whether `host` is a loopback name or address, with or without brackets. */
export const isLoopback = (host: string): boolean => /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host)

/** Detects DNS rebinding: a page's own host name can resolve to 127.0.0.1, but remains in the Host header. */
export const hasLoopbackHostHeader = ({ host }: Headers): boolean =>
  isLoopback(URL.parse(`http://${host}`)?.hostname ?? '')

/** Whether a browser made the request for a page that emend did not serve. */
export function isCrossOrigin({ origin, host, 'sec-fetch-site': site }: Headers): boolean {
  if (origin !== undefined) return URL.parse(String(origin))?.host !== host
  return site === 'cross-site' || site === 'same-site'
}

export const formatUrlHost = (host: string): string => (host.includes(':') ? `[${host}]` : host)
