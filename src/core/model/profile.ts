// How providers differ in what they accept from a request that was written for another model.

export const PROFILE_NAMES = [
  'generic',
  'openai',
  'azure',
  'anthropic',
  'gemini',
  'mistral',
  'deepseek',
  'moonshot',
  'groq',
  'openrouter',
  'ollama',
  'llamacpp',
  'vllm',
  'sglang',
  'lmstudio',
] as const

export type ProfileName = (typeof PROFILE_NAMES)[number]

/** The request properties that determine which fields a provider rejects. */
export interface RequestTraits {
  api: 'chat' | 'responses' | 'messages'
  model: string
  effort: string
  hasTools: boolean
  isThinkingDisabled: boolean
}

export const API_NAMES = ['chat', 'responses', 'messages'] as const
export type ApiName = (typeof API_NAMES)[number]

/** A part of a Responses or Messages request. `extendedTools` is any tool or item type beyond plain functions. */
export type RequestFeature =
  'extendedTools' | 'lateSystemMessage' | 'reasoningWithoutContent' | 'storedItems' | 'textFormat' | 'toolChoice'

/** `invalidRequest` is sent under HTTP 500, `missingEndpoint` under HTTP 200. */
export type ErrorKind = 'invalidRequest' | 'missingEndpoint'

export interface Profile {
  host?: RegExp
  /** The APIs that `host` serves. A request in any other is translated to the first. */
  hostApis?: readonly ApiName[]
  /** The server's own Responses and Messages endpoints drop or refuse these, so such a request is translated. */
  chatOnlyFeatures?: readonly RequestFeature[]
  /** The only name under which the provider reads a chat token limit. */
  tokenLimitField?: 'max_tokens' | 'max_completion_tokens'
  /** Chat request fields that the provider rejects. */
  getRejectedFields?(traits: RequestTraits): readonly string[]
  /** The reasoning effort to send, if the model does not accept `traits.effort`. */
  overrideEffort?(traits: RequestTraits): string | undefined
  /** The model serves this request only on the Responses API. */
  needsResponsesApi?(traits: RequestTraits): boolean
  maxTemperature?: number
  /** Which earlier assistant turns must carry `reasoning_content`, or that none may carry reasoning. */
  reasoning?: 'required_with_calls' | 'required' | 'refused'
  rejectsMessageName?: boolean
  /** Call ids in the history must match this. */
  callIdPattern?: RegExp
  /** Calls in the history need a thought signature. */
  requiresCallSignatures?: boolean
  lacksRequiredToolChoice?: boolean
  /** The model rejects both a required and a named `tool_choice`. */
  rejectsForcedToolChoice?(traits: RequestTraits): boolean
  /** The only JSON format is `json_object`. */
  lacksJsonSchemaFormat?: boolean
  /** A format is accepted beside `tools` only with `tool_choice: none`. */
  rejectsFormatWithTools?: boolean
  /** The server may treat a named `tool_choice` as `auto`, or reject it. */
  mayIgnoreNamedTool?: boolean
  /** A format constrains output from the first token, whereas `tool_choice: required` allows unbounded text first. */
  forcesCallsByFormat?: boolean
  /** The server reads a format only from `response_format`, even on the Responses API. */
  readsChatFormat?: boolean
  lacksDeveloperRole?: boolean
  /** The server constrains its output to any JSON schema in `response_format`. */
  enforcesSchemas?: boolean
  /** Messages of errors that the server sends under a misleading HTTP status. */
  errorPatterns?: Partial<Record<ErrorKind, readonly RegExp[]>>
}
