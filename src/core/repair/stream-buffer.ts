import type { Contract } from '../contract/contract.js'
import { ToolCallFilter } from '../fix/tool-call-filter.js'
import type { StreamPart } from '../model/protocol.js'

/** What is buffered until validation: only calls, also the content, or reasoning as well. */
export type BufferMode = 'calls' | 'content' | 'everything'

/** Decides how much of one attempt's stream may be sent before the attempt is validated. */
export class StreamBuffer {
  readonly #filters: (ToolCallFilter | undefined)[] = []
  readonly #filtersMarkup: boolean

  constructor(
    readonly contract: Contract,
    readonly mode: BufferMode,
    /** An earlier attempt's reasoning has already been sent. */
    readonly buffersReasoning: boolean,
  ) {
    this.#filtersMarkup = contract.toolRegistry.acceptsTextCalls || contract.toolRegistry.forbidsTextCalls
  }

  /** The text that may be sent now that `part` has arrived, or undefined if the part is buffered. */
  releaseText({ kind, text, choiceIndex }: StreamPart): string | undefined {
    if (kind === 'call' || this.mode === 'everything') return undefined
    if (kind === 'reasoning') return this.buffersReasoning ? undefined : text
    if (this.mode === 'content') return undefined
    if (kind === 'commentary' || !this.#filtersMarkup) return text
    this.#filters[choiceIndex] ??= new ToolCallFilter(this.contract.toolRegistry)
    return this.#filters[choiceIndex].push(text)
  }
}
