import type { AttemptDetail, PromptDetail, RequestDetail, RequestSummary } from '../../shared/api-types.js'
import { describeOutcome } from '../../shared/statements.js'
import { useApiResponse } from '../api.js'
import {
  formatCount,
  formatDuration,
  formatIdentifier,
  formatModels,
  formatTime,
  formatTokens,
  formatUsd,
} from '../formatting.js'
import { buildHref, type PageLocation } from '../location.js'
import { Attempt, formatApi } from './attempt.js'
import { BackLink, Badge, DownloadButton, EmptyState } from './components.js'
import { MessageText } from './response.js'

function RequestMetadata({ summary, attempts }: { summary: RequestSummary; attempts: readonly AttemptDetail[] }) {
  const { route, api, isStream, status, ms, tokens, confidence, chain, keyName } = summary
  const cost = summary.cost?.total ?? attempts.reduce((sum, attempt) => sum + (attempt.cost ?? 0), 0)
  const fields = {
    Route: route,
    Key: keyName,
    Model: formatModels(summary),
    'Client API': `${formatApi(api)}${isStream ? ', streamed' : ''}`,
    Status: status,
    Time: formatDuration(ms),
    Tokens: tokens && formatTokens(tokens),
    Cost: cost > 0 && formatUsd(cost),
    Confidence: confidence !== undefined && `${confidence} of 10`,
    Chain: chain && <a href={buildHref({ view: 'chains', id: chain })}>{chain}</a>,
  }
  return (
    <dl class="metadata">
      {Object.entries(fields)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  )
}

const Conversation = ({ prompt: { messages, earlier, tools } }: { prompt: PromptDetail }) => (
  <details class="collapsible prompt">
    <summary>
      <b>Prompt</b> <span class="muted">{formatCount(messages.length + earlier, 'message')}:</span>{' '}
      <span class="muted">{messages.at(-1)?.text.slice(0, 200)}</span>
    </summary>
    {tools.length > 0 && <p class="muted small">Tools: {tools.join(', ')}</p>}
    {earlier > 0 && <p class="muted small">{formatCount(earlier, 'earlier message')} not shown.</p>}
    {messages.map((message, index) => (
      <div key={index}>
        <h4>{message.role}</h4>
        <MessageText message={message} />
      </div>
    ))}
  </details>
)

function Attempts({ summary, attempts }: RequestDetail) {
  const auxiliaryAttempts = attempts.filter(({ stage }) => stage === 'judge')
  return (
    <>
      <ol class="attempts">
        {attempts
          .filter(({ stage }) => stage !== 'judge')
          .map((attempt, index) => (
            <Attempt key={index} attempt={attempt} position={index + 1} summary={summary} />
          ))}
      </ol>
      {auxiliaryAttempts.length > 0 && (
        <details class="collapsible">
          <summary>
            <b>Judges and samples</b> <span class="muted">{formatCount(auxiliaryAttempts.length, 'call')}</span>
          </summary>
          <ol class="attempts">
            {auxiliaryAttempts.map((attempt, index) => (
              <Attempt key={index} attempt={attempt} position={index + 1} summary={summary} />
            ))}
          </ol>
        </details>
      )}
    </>
  )
}

/** A link may be opened before its request ends, so the detail is fetched again when `isListed` changes. */
export function RequestPane({
  id,
  isListed,
  pageLocation,
}: {
  id: string
  isListed: boolean
  pageLocation: PageLocation
}) {
  const { value: detail, errorMessage: loadError } = useApiResponse<RequestDetail>(
    `requests/${encodeURIComponent(id)}`,
    isListed,
  )
  const backLink = <BackLink to={{ ...pageLocation, id: undefined }} />
  if (!detail)
    return (
      <>
        {backLink}
        {loadError && (
          <EmptyState title="This request cannot be shown">
            <p>{loadError}</p>
          </EmptyState>
        )}
      </>
    )
  const { summary, attempts, prompt, errorMessage, received, toolNames, whyNoCase } = detail
  const { outcome, errorCode, isCaptured, route, time } = summary
  return (
    <>
      {backLink}
      <header class="heading">
        <div>
          <h2>
            <Badge of={outcome} /> {describeOutcome(detail)}
          </h2>
          <p class="muted small">
            <code class="id">{id}</code> · {formatTime(time)}
          </p>
        </div>
        {!whyNoCase && <DownloadButton filter={{ q: id }} requests={[summary]} label="Download case" />}
      </header>
      <RequestMetadata summary={summary} attempts={attempts} />
      {errorCode && (
        <p class="callout failed">
          <b>{formatIdentifier(errorCode)}</b> {errorMessage}
        </p>
      )}
      {prompt && <Conversation prompt={prompt} />}
      {toolNames && <p class="tool-names muted small">The request's tools: {toolNames.join(', ')}</p>}
      {received && (
        <div class="received">
          <h3>What the client received{errorCode && ' before the request ended'}</h3>
          {received.map((message, index) => (
            <MessageText key={index} message={message} />
          ))}
        </div>
      )}
      <Attempts {...detail} />
      {outcome === 'failed' && isCaptured && !whyNoCase && (
        <p class="hint">
          No response was valid, so this request's case has <code>TODO</code> as its <code>expected</code>. Replace it
          with the expected response.
        </p>
      )}
      {whyNoCase && <p class="hint">This request cannot become an evaluation case: {whyNoCase}</p>}
      {!isCaptured && route && summary.api !== 'other' && (
        <div class="hint">
          No prompt or response text was stored. To see prompts, responses and feedback for later requests, start emend
          with <code>--capture</code>, or enable capture for this route in the file that you pass as{' '}
          <code>--config</code>:<pre>{`routes:\n  - name: ${route}\n    capture: true`}</pre>
        </div>
      )}
    </>
  )
}
