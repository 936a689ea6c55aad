// API client. The key is sent in a header and stored in sessionStorage, which is private to the tab.
import { useEffect, useState } from 'preact/hooks'
import type { RequestFilter } from '../shared/filter.js'

const STORAGE_KEY = 'emend-key'
const TIMEOUT_MS = 15_000
const RETRY_DELAY_MS = 1000
const REFRESH_INTERVAL_MS = 5000

type ApiQuery = RequestFilter & { after?: string }

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export const hasKey = () => sessionStorage.getItem(STORAGE_KEY) !== null
export const storeKey = (key: string) => sessionStorage.setItem(STORAGE_KEY, key)

export async function fetchApi(path: string, query: ApiQuery = {}, signal?: AbortSignal): Promise<Response> {
  const headers = hasKey() ? { authorization: `Bearer ${sessionStorage.getItem(STORAGE_KEY)}` } : undefined
  const response = await fetch(`inspect/api/${path}?${new URLSearchParams(query)}`, { headers, signal })
  if (response.ok) return response
  const body: { error?: { message?: string } } = await response.json().catch(() => ({}))
  throw new ApiError(response.status, body.error?.message ?? `The gateway returned status ${response.status}.`)
}

export const formatError = (error: unknown): string =>
  error instanceof ApiError ? error.message : 'The gateway is unreachable.'

/** The timeout ends a request on a connection that was cut without a reset. */
export const fetchJson = async <T>(path: string, query?: ApiQuery): Promise<T> =>
  (await fetchApi(path, query, AbortSignal.timeout(TIMEOUT_MS))).json()

const isTransientError = (error: unknown) => !(error instanceof ApiError) || error.status >= 500

/** Fetches `path`, and again whenever `revision` changes. Retries after a network error or a 5xx status. */
export function useApiResponse<T>(path: string, revision?: unknown): { value?: T; errorMessage?: string } {
  const [state, setState] = useState<{ path: string; value?: T; errorMessage?: string }>()
  useEffect(() => {
    let isCurrent = true
    const loadValue = async () => {
      if (!isCurrent) return
      try {
        const value = await fetchJson<T>(path)
        if (isCurrent) setState({ path, value })
      } catch (error) {
        const willRetry = isTransientError(error)
        if (isCurrent) setState({ path, errorMessage: `${formatError(error)}${willRetry ? ' Retrying.' : ''}` })
        if (willRetry) setTimeout(loadValue, RETRY_DELAY_MS)
      }
    }
    void loadValue()
    return () => {
      isCurrent = false
    }
  }, [path, revision])
  return state?.path === path ? state : {}
}

/** Like `useApiResponse`, and fetches again periodically while the tab is visible. */
export function usePolledApiResponse<T>(path: string) {
  const [revision, setRevision] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setRevision(Date.now()), REFRESH_INTERVAL_MS)
    return () => clearInterval(timer)
  }, [])
  return useApiResponse<T>(path, revision)
}
