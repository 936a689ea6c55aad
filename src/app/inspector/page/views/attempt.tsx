import type { AttemptDetail, ChoiceDetail, ConfidenceDetail, RequestSummary } from '../../shared/api-types.js'
import { areFixesApplied, getAttemptVerdict, getDeliveryLabel } from '../../shared/statements.js'
import { formatDuration, formatIdentifier, formatTokens } from '../formatting.js'
import { describeViolation } from '../violation-text.js'
import { RangeBar, ViolationLabel } from './components.js'
import { ResponseOutput } from './response.js'

const STAGE_LABELS = { first: 'First attempt', reask: 'Re-ask', escalation: 'Escalation', judge: 'Call' }
const INSTRUCTION_LABELS = { feedback: 'Feedback sent', reminder: 'Prompt hint added from lessons' }
const UNCAPTURED_INSTRUCTIONS = {
  feedback: "It listed an earlier attempt's violations. Its text is stored only with capture.",
  reminder: 'Its text is stored only with capture.',
}
const STRATEGY_DESCRIPTIONS: Record<string, string> = {
  feedback: 'The model was shown the violations.',
  resample: "The client's request was sent again. The model was not shown the violations.",
  constrained_feedback: 'The model was shown the violations, and the server was asked to enforce the contract.',
  constrained_resample:
    "The client's request was sent again, and the server was asked to enforce the contract. The model was not shown the violations.",
}
const API_LABELS: Record<string, string> = { chat: 'Chat Completions', responses: 'Responses', messages: 'Messages' }

export const formatApi = (api: string) => API_LABELS[api] ?? api

const ConfidenceScores = ({ of: { score, methods, reason, criteria = [] } }: { of: ConfidenceDetail }) => (
  <div class="scores">
    <p class="tags">
      <b>Confidence {score ?? 'unknown'}</b> <RangeBar start={0} size={score ?? 0} total={10} colorClass="neutral" />{' '}
      <span class="muted small">
        {Object.entries(methods)
          .map(([method, value]) => `${formatIdentifier(method)} ${value ?? 'no score'}`)
          .join(' · ')}
      </span>
    </p>
    {reason && <p class="muted">{reason}</p>}
    {criteria.length > 0 && <p class="muted small">Criteria: {criteria.join(' · ')}</p>}
  </div>
)

function Choice({ choice, isFixApplied }: { choice: ChoiceDetail; isFixApplied: boolean }) {
  const { written, mended, findings, fixes, checks, confidence, warnings = [] } = choice
  const unresolved = findings.filter(({ state }) => state !== 'mended')
  const stateLabels = { broken: 'invalid', unmet: 'soft', mended: isFixApplied ? 'fixed' : 'fixable' }
  return (
    <>
      {written && (
        <ResponseOutput original={written} fixed={mended} isFixApplied={isFixApplied} violations={unresolved} />
      )}
      {findings.length > 0 && (
        <ul class="violation-list">
          {findings.map((violation, index) => (
            <li key={index} class={stateLabels[violation.state]}>
              <span class="number">
                {violation.state === 'mended' ? (isFixApplied ? '✓' : '!') : unresolved.indexOf(violation) + 1}
              </span>
              <div>
                <ViolationLabel {...violation} place={violation.path ?? violation.place} />
                {violation.state !== 'broken' && <span class="muted small"> {stateLabels[violation.state]}</span>}
                <p class="muted">{violation.message ?? describeViolation(violation)}</p>
              </div>
            </li>
          ))}
        </ul>
      )}
      {fixes.length + checks.length > 0 && (
        <p class="tags">
          {fixes.map((fix) => (
            <span key={fix} class={`badge ${stateLabels.mended}`}>
              {isFixApplied ? 'fix' : 'fix not applied'}: {fix}
            </span>
          ))}
          {checks.map(({ name, result }, index) => (
            <span key={index} class={`badge ${result === 'pass' ? 'passed' : 'failed'}`}>
              {name}: {result}
            </span>
          ))}
        </p>
      )}
      {confidence && <ConfidenceScores of={confidence} />}
      {warnings.length > 0 && <p class="callout reasked small">Warnings: {warnings.join(', ')}</p>}
    </>
  )
}

interface AttemptProps {
  attempt: AttemptDetail
  position: number
  summary: RequestSummary
}

export function Attempt({ attempt, position, summary }: AttemptProps) {
  const { stage, model, upstream, strategy, startMs, ms, tokens, note, error, choices, isCancelled, warnings } = attempt
  const verdict = getAttemptVerdict(attempt, summary)
  const deliveryLabel = getDeliveryLabel(attempt, summary)
  const finish = choices.find((choice) => choice.finish === 'length') && 'reached the token limit'
  // A judge's request is emend's own, and not a translation of the client's.
  const apiPrefix = stage === 'judge' ? 'sent as' : `translated from ${formatApi(summary.api)} to`
  const translation = attempt.upstreamApi && `${apiPrefix} ${formatApi(attempt.upstreamApi)}`
  const details = [
    translation,
    formatDuration(ms),
    tokens && formatTokens(tokens),
    isCancelled ? 'stopped early' : finish,
  ]
  return (
    <li class={verdict}>
      <header>
        <h3>
          {STAGE_LABELS[stage]} {stage === 'judge' && position}
        </h3>
        <span class={`badge ${verdict}`}>{verdict === 'soft' ? 'valid, with a soft violation' : verdict}</span>
        {deliveryLabel && <span class="badge neutral">{deliveryLabel}</span>}
        <span class="muted small">
          {model} on {upstream} · {details.filter(Boolean).join(' · ')}
        </span>
        <RangeBar start={startMs} size={ms} total={Math.max(1, summary.ms)} colorClass={verdict} />
      </header>
      {strategy && (
        <p class="strategy muted small">
          Strategy <code>{strategy}</code>: {STRATEGY_DESCRIPTIONS[strategy]}
        </p>
      )}
      {warnings && <p class="callout reasked small">Warnings: {warnings.join(', ')}</p>}
      {note && (
        <div class="instruction">
          <h4>{INSTRUCTION_LABELS[note.kind]}</h4>
          {note.text ? <p>{note.text}</p> : <p class="muted">{UNCAPTURED_INSTRUCTIONS[note.kind]}</p>}
        </div>
      )}
      {error && (
        <p class="callout failed">
          <b>
            {formatIdentifier(error.code)}, {error.status}
          </b>{' '}
          {error.message}
        </p>
      )}
      {choices.map((choice, index) => (
        <div key={index} class="choice">
          {choices.length > 1 && <h4>Choice {index + 1}</h4>}
          <Choice choice={choice} isFixApplied={stage === 'judge' || areFixesApplied(choice, summary)} />
        </div>
      ))}
    </li>
  )
}
