// Carries what a Chat upstream needs back through a Messages `signature` or a Responses `encrypted_content`.
import { asArray, asObject, asString, type JsonObject, parseJson } from '../../../core/json/plain.js'
import { WRAPPED_REASONING_PREFIX } from '../../protocols/wrapped-reasoning.js'

/** Clients store this in their histories, so a released field cannot change its meaning. */
export interface ReasoningState {
  /** Reasoning that the client asked not to display. */
  text?: string | undefined
  /** OpenRouter's `reasoning_details`. */
  details?: readonly unknown[] | undefined
  /** `extra_content` by call id, which holds Gemini's thought signatures. */
  callContents?: JsonObject | undefined
}

export const wrapReasoningState = (state: ReasoningState): string =>
  WRAPPED_REASONING_PREFIX + Buffer.from(JSON.stringify(state)).toString('base64')

/** Returns undefined for a value that another provider wrote. */
export function unwrapReasoningState(value: unknown): ReasoningState | undefined {
  if (typeof value !== 'string' || !value.startsWith(WRAPPED_REASONING_PREFIX)) return undefined
  const json = Buffer.from(value.slice(WRAPPED_REASONING_PREFIX.length), 'base64').toString()
  const { text, details, callContents } = asObject(parseJson(json))
  return { text: asString(text), details: asArray(details), callContents: asObject(callContents) }
}

const TEXT_FIELDS = new Map<unknown, string>([
  ['reasoning.text', 'text'],
  ['reasoning.summary', 'summary'],
])

/** Joins the streamed fragments of each entry of `reasoning_details`. A signature ends its entry. */
export function mergeDetailFragments(fragments: readonly unknown[]): JsonObject[] {
  const details: JsonObject[] = []
  for (const fragment of fragments.map(asObject)) {
    const last = details.at(-1)
    const field = TEXT_FIELDS.get(fragment.type)
    if (last && field && last.type === fragment.type && last.index === fragment.index && !last.signature)
      Object.assign(last, fragment, { [field]: asString(last[field]) + asString(fragment[field]) })
    else details.push({ ...fragment })
  }
  return details
}
