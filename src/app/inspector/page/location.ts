// The page's URL fragment: #/VIEW/ID?FILTER.
import { useEffect, useState } from 'preact/hooks'
import type { RequestFeed } from '../shared/api-types.js'
import { parseFilter, type RequestFilter } from '../shared/filter.js'

export const VIEWS = ['requests', 'faults', 'chains', 'lessons'] as const

export interface PageLocation {
  view: (typeof VIEWS)[number]
  id?: string
  filter?: RequestFilter
}

export interface ViewProps {
  feed: RequestFeed
  pageLocation: PageLocation
}

/** A pasted id may contain an unescaped `%`. */
function decodeId(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

function parseLocation(): PageLocation {
  const [, name, id, query] = /^#\/(\w+)\/?([^?]*)\??(.*)/.exec(location.hash) ?? []
  const view = VIEWS.find((candidate) => candidate === name) ?? 'requests'
  return { view, id: id ? decodeId(id) : undefined, filter: parseFilter(new URLSearchParams(query)) }
}

export function buildHref({ view, id, filter = {} }: PageLocation): string {
  const query = String(new URLSearchParams(Object.entries(filter).filter(([, value]) => value !== undefined)))
  return `#/${view}${id ? `/${encodeURIComponent(id)}` : ''}${query && `?${query}`}`
}

/** Navigates without a history entry, for changes such as typing in a filter. */
export function replaceLocation(pageLocation: PageLocation): void {
  history.replaceState(null, '', buildHref(pageLocation))
  dispatchEvent(new Event('hashchange'))
}

export function usePageLocation(): PageLocation {
  const [pageLocation, setPageLocation] = useState(parseLocation)
  useEffect(() => {
    const updateLocation = () => setPageLocation(parseLocation())
    addEventListener('hashchange', updateLocation)
    updateLocation()
    return () => removeEventListener('hashchange', updateLocation)
  }, [])
  return pageLocation
}
