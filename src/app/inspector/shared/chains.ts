import type { RequestSummary } from './api-types.js'

export interface ChainFailure {
  /** One-based. */
  position: number
  requestId: string
  step?: string
  /** Predicate that completes the sentence "The step ...". */
  reason: string
  /** The step's response was repaired, so the chain continued with a valid one. */
  isRepaired: boolean
}

export interface Chain {
  id: string
  time: number
  ms: number
  /** Sorted by start time. */
  steps: RequestSummary[]
  /** A step refers to a previous step that is not in `steps`. Positions then count only `steps`. */
  isIncomplete: boolean
  firstWrong?: ChainFailure
}

function describeUnrepairedFailure(summary: RequestSummary): string | undefined {
  const { outcome, errorCode, isUnsure, isFlawed, confidence } = summary
  if (isUnsure) return confidence === undefined ? 'got no confidence score' : `scored only ${confidence} in confidence`
  if (outcome === 'failed')
    return errorCode ? 'got no reply that met its contract' : 'was returned invalid, as a fallback'
  if (outcome === 'error') return `ended in an error${errorCode ? ` (${errorCode})` : ''}`
  if (outcome === 'cancelled') return 'was cancelled by the client'
  return isFlawed ? 'was returned with a violation' : undefined
}

const RETRY_REASONS: Partial<Record<RequestSummary['outcome'], string>> = {
  reasked: 'had to be asked again',
  escalated: 'had to be escalated',
}

/** In priority order: an unrepaired failure affects later steps, so it precedes a repaired one. */
const FAILURE_DESCRIBERS = [
  describeUnrepairedFailure,
  ({ outcome }: RequestSummary) => RETRY_REASONS[outcome],
  ({ outcome }: RequestSummary) => (outcome === 'fixed' ? 'needed a local fix' : undefined),
]

function findFirstFailure(steps: readonly RequestSummary[]): ChainFailure | undefined {
  for (const describeFailure of FAILURE_DESCRIBERS)
    for (const [index, summary] of steps.entries()) {
      const reason = describeFailure(summary)
      const { id: requestId, step } = summary
      const isRepaired = describeFailure !== describeUnrepairedFailure
      if (reason) return { position: index + 1, requestId, step, reason, isRepaired }
    }
  return undefined
}

/** Groups `requests` by chain id, most recently active chain first. */
export function groupChains(requests: readonly RequestSummary[]): Chain[] {
  const stepsByChain = new Map<string, RequestSummary[]>()
  for (const summary of requests.toSorted((a, b) => a.time - b.time)) {
    if (summary.chain === undefined) continue
    if (!stepsByChain.has(summary.chain)) stepsByChain.set(summary.chain, [])
    stepsByChain.get(summary.chain)?.push(summary)
  }
  return Array.from(stepsByChain, ([id, steps]) => {
    const time = steps[0]?.time ?? 0
    const ms = Math.max(...steps.map((step) => step.time + step.ms)) - time
    const stepIds = new Set(steps.map((step) => step.id))
    const isIncomplete = steps.some(({ previousStepId }) => previousStepId && !stepIds.has(previousStepId))
    return { id, time, ms, steps, isIncomplete, firstWrong: findFirstFailure(steps) }
  }).sort((a, b) => b.time + b.ms - a.time - a.ms)
}
