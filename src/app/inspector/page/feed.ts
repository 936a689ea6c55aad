// Polls the request summaries. Every list and count on the page derives from them.
import { useEffect, useState } from 'preact/hooks'
import type { RequestFeed, RequestSummary } from '../shared/api-types.js'
import { ApiError, fetchJson, formatError } from './api.js'

const POLL_INTERVAL_MS = 1000
/** A periodic full reload removes the entries that the gateway has evicted. */
const POLLS_PER_RELOAD = 60

export interface FeedState {
  /** `feed.requests` is sorted newest first. */
  feed?: RequestFeed
  errorMessage?: string
  needsKey?: boolean
}

function mergeRequests(
  previousRequests: readonly RequestSummary[],
  { requests, limits }: RequestFeed,
): RequestSummary[] {
  const byId = new Map([...previousRequests, ...requests].map((summary) => [summary.id, summary]))
  return [...byId.values()]
    .slice(-limits.count)
    .reverse()
    .sort((a, b) => b.time - a.time)
}

/** Polling restarts when `revision` changes. */
export function useFeed(isPaused: boolean, revision: number): FeedState {
  const [state, setState] = useState<FeedState>({})
  useEffect(() => {
    let isStopped = isPaused
    let currentFeed: RequestFeed | undefined
    let pollCount = 0
    const pollFeed = async () => {
      const previousFeed = pollCount++ % POLLS_PER_RELOAD ? currentFeed : undefined
      try {
        const update = await fetchJson<RequestFeed>('requests', previousFeed && { after: previousFeed.cursor })
        if (isStopped || (previousFeed && !update.requests.length)) return
        currentFeed = { ...update, requests: mergeRequests(previousFeed?.requests.toReversed() ?? [], update) }
        setState({ feed: currentFeed })
      } catch (error) {
        if (isStopped) return
        const needsKey = error instanceof ApiError && error.status === 401
        currentFeed = undefined
        isStopped = needsKey
        setState(({ feed }) => ({ feed: needsKey ? undefined : feed, errorMessage: formatError(error), needsKey }))
      }
    }
    const runPollLoop = async () => {
      while (!isStopped) {
        if (!document.hidden || !pollCount) await pollFeed()
        await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS))
      }
    }
    void runPollLoop()
    return () => {
      isStopped = true
    }
  }, [isPaused, revision])
  return state
}
