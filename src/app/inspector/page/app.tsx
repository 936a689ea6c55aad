import { render } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { hasKey, storeKey } from './api.js'
import { useFeed } from './feed.js'
import { useFocusOnNavigation } from './focus.js'
import { handleKeyDown } from './keyboard.js'
import { buildHref, usePageLocation, VIEWS } from './location.js'
import { ChainsView } from './views/chains.js'
import { LessonsView } from './views/lessons.js'
import { RequestsView } from './views/requests.js'
import { ViolationsView } from './views/violations.js'

const VIEW_COMPONENTS = { requests: RequestsView, faults: ViolationsView, chains: ChainsView, lessons: LessonsView }
const getViewLabel = (view: string) => (view === 'faults' ? 'violations' : view)

function KeyPrompt({ errorMessage, onSubmit }: { errorMessage?: string; onSubmit(): void }) {
  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault()
    storeKey(String(new FormData(event.target as HTMLFormElement).get('key')).trim())
    onSubmit()
  }
  return (
    <form class="card key-form" method="post" onSubmit={handleSubmit}>
      <h1>This inspector requires a key</h1>
      <p class={hasKey() ? 'error-message' : 'muted'} role="alert">
        {errorMessage}
      </p>
      <label for="key">Key</label>
      <input id="key" name="key" type="password" required pattern="[ -~]+" ref={focusInput} />
      <button type="submit" class="primary">
        Open
      </button>
      <p class="muted small">The key is stored in this tab until you close it.</p>
    </form>
  )
}

const focusInput = (input: HTMLInputElement | null) => input?.focus()

function App() {
  const pageLocation = usePageLocation()
  const [isPaused, setPaused] = useState(false)
  const [keyRevision, setKeyRevision] = useState(0)
  const { feed, errorMessage, needsKey } = useFeed(isPaused, keyRevision)
  const View = VIEW_COMPONENTS[pageLocation.view]
  const state = isPaused ? 'Paused' : errorMessage ? 'Offline' : 'Live'
  useFocusOnNavigation(pageLocation)
  useEffect(() => {
    document.title = `emend: ${getViewLabel(pageLocation.view)}`
  }, [pageLocation.view])

  return (
    <>
      <header class="top-bar">
        <a class="brand" href="#/requests" aria-label="emend">
          <img src="inspect/icon.svg" alt="" />
          <span>emend</span>
        </a>
        {feed && (
          <>
            <nav aria-label="Views">
              {VIEWS.map((view) => (
                <a key={view} href={buildHref({ view })} aria-current={view === pageLocation.view ? 'page' : undefined}>
                  {getViewLabel(view)}
                </a>
              ))}
            </nav>
            <button
              type="button"
              class={`polling-toggle ${state.toLowerCase()}`}
              title={isPaused ? 'Resume (p)' : 'Pause (p)'}
              onClick={() => setPaused(!isPaused)}
            >
              <span>{state}</span>
            </button>
          </>
        )}
      </header>
      {errorMessage && !needsKey && (
        <p class="banner" role="alert">
          {errorMessage} {isPaused ? 'Resume to retry.' : 'Retrying.'}
        </p>
      )}
      <main>
        {needsKey && <KeyPrompt errorMessage={errorMessage} onSubmit={() => setKeyRevision(keyRevision + 1)} />}
        {feed && <View feed={feed} pageLocation={pageLocation} />}
      </main>
    </>
  )
}

addEventListener('keydown', handleKeyDown)
render(<App />, document.body)
