// Protocol-independent types for a response's choices and a request's constraints.
import type { Schema } from '../schema/schema.js'

export interface ToolCall {
  /** `custom` takes free text; `builtin` is a provider-defined tool that the client executes; `legacy` has no id. */
  kind: 'function' | 'legacy' | 'custom' | 'builtin'
  id: string
  name: string
  namespace?: string
  arguments: string
  /** Whether `arguments` arrived as a JSON value instead of a string. */
  isUnquoted?: boolean
  /** The call's index in the response body. Undefined for a call extracted from text. */
  itemIndex?: number
}

/**
 * `declined`: refusal or content filter. `cut`: interrupted or cancelled response. `unknown`: no reason reported.
 * The inspector stores these values, so their spelling is fixed.
 */
export type FinishReason = 'stop' | 'length' | 'declined' | 'cut' | 'unknown'

/** The log probabilities of a choice's tokens. */
export interface LogprobSum {
  total: number
  tokenCount: number
}

export interface Choice {
  text: string
  calls: readonly ToolCall[]
  finish: FinishReason
  /** The reasoning text. Needed only if the choice has no text and no calls. */
  reasoning?: string | undefined
  /** Whether the provider executed a hosted tool for this response. */
  ranHostedTool?: boolean
  /** Whether the choice has output other than text, calls and reasoning, such as audio. */
  hasOtherOutput?: boolean
  /** Whether the provider reported that it could not parse the model's output. */
  isMalformed?: boolean
  /** Whether the finish reason says that the model called a tool. */
  reportsCalls?: boolean
  /** Whether the only output is a compacted history, to which no rule applies. */
  isCompaction?: boolean
  /** Whether a hosted tool continues the turn in the next response, so that this one is not the answer yet. */
  isPaused?: boolean
  /** Whether the tools were described in the prompt, so that text is the model's only way to call one. */
  hasPromptedTools?: boolean
  /** Set if the call had `needsLogprobs` and the server returned them. */
  logprobSum?: LogprobSum | undefined
}

export interface InputGrammar {
  syntax: string
  definition: string
}

export interface Tool {
  kind: 'function' | 'custom' | 'builtin'
  name: string
  namespace?: string
  /** Whether calls to this built-in tool use their own output item type instead of a function call. */
  hasDedicatedItemType?: boolean
  /** Whether this is a `tool_search` that the client executes, so that the tools it finds are in the history. */
  isClientSearch?: boolean
  /** Whether the request sets `strict: true`, which makes the schema binding. */
  isStrict?: boolean
  /** The JSON schema from the request, unmodified. */
  parameters: unknown
  /** The source text of `parameters`, if it contains numbers that lose precision in `JSON.parse`. */
  losslessText?: string | undefined
  /** The grammar of a custom tool's input. */
  grammar?: InputGrammar | undefined
  /** Compiled when the tool is first called. */
  schema?: Schema
}

/** A call in the request's history. Its arguments and result are decoded on demand. */
export interface PastCall {
  name: string
  getArguments(): string
  /** Returns a form of the result that can be compared, or undefined if the history has none. */
  getResult(): string | undefined
}

/** The part of a contract that the request defines. */
export interface RequestConstraints {
  tools: readonly Tool[]
  /** Whether the upstream may know tools that are not listed in `tools`. */
  hasHiddenTools?: boolean
  toolChoice: 'none' | 'auto' | 'required'
  /** The tools to which `tool_choice` restricts the response. */
  allowedToolNames?: readonly string[]
  allowsParallel: boolean
  isLegacy?: boolean
  format?: Schema
  /** Returns the name of the request's response format. */
  getFormatName?(): string
  /** Returns the response prefix that the client supplied, if any. */
  getPrefill?(): string
  /** Returns the text of each request message. Decodes the entire conversation. */
  getMessageTexts?(): readonly string[]
  /** Yields the calls since the last user message, latest first. Reads the history only as far as it is consumed. */
  iterateRecentCalls?(): Iterator<PastCall, undefined>
}
