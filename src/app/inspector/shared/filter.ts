import type { RequestSummary } from './api-types.js'

const FILTER_FIELDS = ['route', 'model', 'outcome', 'chain', 'kind', 'place', 'subject', 'q'] as const

/** `q` is a substring of a request id, chain id or step name. `kind`, `place` and `subject` match one violation. */
export type RequestFilter = Partial<Record<(typeof FILTER_FIELDS)[number], string>>

export function parseFilter(query: URLSearchParams): RequestFilter {
  return Object.fromEntries(FILTER_FIELDS.flatMap((field) => (query.has(field) ? [[field, query.get(field)]] : [])))
}

const matchesField = (expected: string | undefined, value = '') => expected === undefined || expected === value

export function matchesFilter(
  summary: RequestSummary,
  { route, model, outcome, chain, kind, place, subject, q }: RequestFilter,
): boolean {
  const { id, step, faults = [] } = summary
  const searchText = q?.trim().toLowerCase()
  const hasViolationFilter = (kind ?? place ?? subject) !== undefined
  const matchesModel = matchesField(model, summary.model) || model === summary.lastModel
  return (
    matchesField(route, summary.route) &&
    matchesField(outcome, summary.outcome) &&
    matchesField(chain, summary.chain) &&
    (!searchText || [id, summary.chain, step].some((label) => label?.toLowerCase().includes(searchText))) &&
    (hasViolationFilter
      ? faults.some(
          (violation) =>
            matchesField(kind, violation.kind) &&
            matchesField(place, violation.place) &&
            matchesField(subject, violation.subject) &&
            matchesField(model, violation.model),
        )
      : matchesModel)
  )
}
