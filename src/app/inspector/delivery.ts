// What the client received of each attempt. A response can combine one attempt's text with another's tool calls.
import type { Choice } from '../../core/model/choice.js'
import type { RequestRecord } from '../../core/repair/request-record.js'
import type { Attempt, Candidate } from '../../core/repair/state.js'
import type { ChoiceDetail } from './shared/api-types.js'

export type ReceivedChoice = Pick<Choice, 'text' | 'calls'>

/** The earlier attempt whose text the client received before or beside `candidate`. */
function findTextAttempt(
  { attempt, index, choice }: Candidate,
  { streamedText, outcome }: RequestRecord,
): Attempt | undefined {
  if (streamedText) return streamedText.attempt === attempt ? undefined : streamedText.attempt
  const keepsAnnouncement = outcome !== 'failed' && choice.text !== attempt.results[index]?.choice.text
  return keepsAnnouncement ? attempt.plan.failure?.attempt : undefined
}

export function describeDelivery(
  attempt: Attempt,
  index: number,
  record: RequestRecord,
): Pick<ChoiceDetail, 'isDelivered' | 'deliveredPart' | 'isFixUnapplied'> {
  const { finalResponse, streamedText } = record
  const candidates = finalResponse?.choices ?? []
  const hasFixes = Boolean(attempt.results[index]?.fixes.length)
  if (finalResponse?.source === attempt && !candidates.length)
    return { isDelivered: true, isFixUnapplied: hasFixes || undefined }

  const selected = candidates.find((candidate) => candidate.attempt === attempt && candidate.index === index)
  const hasText = Boolean(attempt.response?.choices[index]?.text)
  if (!selected) {
    const isTextSent =
      streamedText?.attempt === attempt || candidates.some((other) => findTextAttempt(other, record) === attempt)
    return { isDelivered: false, deliveredPart: hasText && isTextSent ? 'text' : undefined }
  }
  const isTextOmitted = hasText && selected.choice.calls.length > 0 && findTextAttempt(selected, record)
  return {
    isDelivered: true,
    deliveredPart: isTextOmitted ? 'calls' : undefined,
    isFixUnapplied: (hasFixes && !selected.result.fixes.length) || undefined,
  }
}

/** Whether the client received anything other than the whole response of one attempt per choice. */
export function isPartialDelivery(record: RequestRecord): boolean {
  const { finalResponse, streamedText } = record
  if (!finalResponse) return streamedText !== undefined
  return finalResponse.choices.some((candidate) => findTextAttempt(candidate, record))
}

/** Requires `capture`, without which a stream's text is not recorded. */
export function getReceivedChoices({ finalResponse, streamedText }: RequestRecord): readonly ReceivedChoice[] {
  if (!finalResponse) return Array.from(streamedText?.texts ?? [], (text = '') => ({ text, calls: [] }))
  if (!finalResponse.choices.length) return finalResponse.source.response?.choices ?? []
  return finalResponse.choices.map(({ choice: { text, calls } }, index) => ({
    text: streamedText?.texts[index] ?? text,
    calls,
  }))
}
