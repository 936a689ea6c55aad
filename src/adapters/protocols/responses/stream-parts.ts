// The streamed text parts of an output item, and their event types.
import type { JsonObject } from '../../../core/json/plain.js'

const CONTENT = { list: 'content', indexField: 'content_index', partEvents: 'response.content_part' } as const
const SUMMARY = { list: 'summary', indexField: 'summary_index', partEvents: 'response.reasoning_summary_part' } as const

const PART_KINDS = [
  { ...CONTENT, type: 'output_text', field: 'text', textEvents: 'response.output_text' },
  { ...CONTENT, type: 'refusal', field: 'refusal', textEvents: 'response.refusal' },
  { ...CONTENT, type: 'reasoning_text', field: 'text', textEvents: 'response.reasoning_text' },
  { ...SUMMARY, type: 'summary_text', field: 'text', textEvents: 'response.reasoning_summary_text' },
] as const

export type PartKind = (typeof PART_KINDS)[number]
export type PartStep = 'added' | 'delta' | 'annotation' | 'textDone' | 'done'

export const ANNOTATION_ADDED = 'response.output_text.annotation.added'

const PART_EVENTS = new Map<unknown, { step: PartStep; kind: PartKind }>([
  [ANNOTATION_ADDED, { step: 'annotation', kind: PART_KINDS[0] }],
])
// Reversed, so that an event type shared by several kinds maps to the most common kind.
for (const kind of PART_KINDS.toReversed()) {
  PART_EVENTS.set(`${kind.partEvents}.added`, { step: 'added', kind })
  PART_EVENTS.set(`${kind.textEvents}.delta`, { step: 'delta', kind })
  PART_EVENTS.set(`${kind.textEvents}.done`, { step: 'textDone', kind })
  PART_EVENTS.set(`${kind.partEvents}.done`, { step: 'done', kind })
}

export const findPartKind = ({ type }: JsonObject): PartKind | undefined =>
  PART_KINDS.find((kind) => kind.type === type)

/** The step and part kind of an event, or undefined if it is not a part event. */
export const findPartEvent = ({ type }: JsonObject) => PART_EVENTS.get(type)

/** The state of one part as sent to the client. */
export interface EmittedPart {
  kind: PartKind
  index: number
  /** The part of the `added` event, later replaced by that of the `done` event. */
  part: JsonObject
  text: string
  annotationCount: number
  logprobCount: number
  isTextDone: boolean
  isDone: boolean
}

export function createEmptyPart(kind: PartKind, part: JsonObject): JsonObject {
  const lists = kind.type === 'output_text' && { annotations: [], logprobs: part.logprobs && [] }
  return { type: kind.type, ...part, [kind.field]: '', ...lists }
}

export const snapshotPart = ({ kind, part, text, isDone }: EmittedPart): JsonObject =>
  isDone ? part : { ...part, [kind.field]: text }
