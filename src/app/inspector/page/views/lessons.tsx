import type { PromptHintSummary } from '../../shared/api-types.js'
import { usePolledApiResponse } from '../api.js'
import { formatCount, formatDuration } from '../formatting.js'
import type { ViewProps } from '../location.js'
import { EmptyState, PagedList } from './components.js'

const LessonRow = ({
  lesson: { route, model, owner, text, count: repairCount, expiresAt },
}: {
  lesson: PromptHintSummary
}) => (
  <div class="lesson">
    <p>{text}</p>
    <p class="muted small">
      <b>{route}</b> · from {formatCount(repairCount, 'repair')} of {model} · for{' '}
      {owner === 'anonymous' ? 'clients without a key' : `client ${owner}`} · expires in{' '}
      {formatDuration(expiresAt - Date.now())}
    </p>
  </div>
)

export function LessonsView({ feed }: ViewProps) {
  const { value, errorMessage } = usePolledApiResponse<{ lessons: PromptHintSummary[] }>('lessons')
  const learningRoutes = feed.routes.filter(({ learn }) => learn).map(({ name }) => name)
  return (
    <div class="page">
      <header class="heading">
        <div>
          <h1>Current lessons</h1>
          <p class="muted">
            Prompt hints that emend adds to later requests. Copy one into your prompt to make it permanent.
          </p>
        </div>
      </header>
      {errorMessage && <p class="callout failed">{errorMessage}</p>}
      {value && (
        <section class="card" aria-label="Lessons">
          <PagedList items={value.lessons} renderRow={(lesson, index) => <LessonRow key={index} lesson={lesson} />} />
          {!value.lessons.length &&
            (learningRoutes.length ? (
              <EmptyState title="Nothing learned yet">
                <p>
                  A lesson appears when a violation is repaired on a route with learning enabled:{' '}
                  {learningRoutes.join(', ')}.
                </p>
              </EmptyState>
            ) : (
              <EmptyState title="No route has learning enabled">
                <p>With learning enabled, a repaired violation becomes a prompt hint for later requests.</p>
                <pre>{`routes:\n  - name: ${feed.routes[0]?.name}\n    learn: true`}</pre>
              </EmptyState>
            ))}
        </section>
      )}
    </div>
  )
}
