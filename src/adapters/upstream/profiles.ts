// The profile of each known provider.
import {
  type ErrorKind,
  PROFILE_NAMES,
  type Profile,
  type ProfileName,
  type RequestTraits,
} from '../../core/model/profile.js'

const SAMPLING_FIELDS = ['temperature', 'top_p', 'logprobs', 'top_logprobs']
const PENALTY_FIELDS = ['stop', 'frequency_penalty', 'presence_penalty', 'logit_bias']

/** Options of local servers, which hosted providers reject with 400 or 422. */
const LOCAL_OPTIONS = [
  ...['top_k', 'min_p', 'typical_p', 'repeat_penalty', 'repetition_penalty', 'mirostat', 'num_ctx', 'n_predict'],
  ...['options', 'keep_alive', 'think', 'cache_prompt', 'chat_template_kwargs', 'enable_thinking'],
]

const OPENAI_REASONING_MODEL = /^(gpt-[5-9](?!.*-chat)|o\d)/
/** On Chat Completions, these accept tools only with `reasoning_effort: "none"`. */
const OPENAI_TOOLS_EXCLUDE_REASONING = /^gpt-(5\.([4-9]|\d\d)|[6-9])(?!.*-chat)/
/** Models that support no effort below `low`. */
const OPENAI_ALWAYS_REASONS = /^gpt-[6-9][\d.]*-astra/

const hasToolsOnChat = ({ api, hasTools }: RequestTraits) => api === 'chat' && hasTools

function overrideOpenAiEffort(traits: RequestTraits): string | undefined {
  if (OPENAI_ALWAYS_REASONS.test(traits.model)) return /^(none|minimal)$/.test(traits.effort) ? 'low' : undefined
  return hasToolsOnChat(traits) && OPENAI_TOOLS_EXCLUDE_REASONING.test(traits.model) ? 'none' : undefined
}

function getOpenAiRejectedFields({ model, effort }: RequestTraits): string[] {
  if (!OPENAI_REASONING_MODEL.test(model))
    return [...LOCAL_OPTIONS, ...(/^gpt-[34]/.test(model) ? ['reasoning_effort'] : [])]
  const allowsSampling = effort === 'none' && !OPENAI_ALWAYS_REASONS.test(model)
  return [...LOCAL_OPTIONS, ...PENALTY_FIELDS, ...(allowsSampling ? [] : SAMPLING_FIELDS)]
}

/** The first version of each Claude family that has a restriction. */
type ClaudeVersions = Record<string, number> & { default: number }
const CLAUDE_REJECTS_SAMPLING: ClaudeVersions = { opus: 4.7, default: 5 }
const CLAUDE_REJECTS_FORCED_TOOL: ClaudeVersions = { opus: 5.5, sonnet: 5.5, fable: 5.1, default: Infinity }

function isClaudeAtLeast(model: string, versions: ClaudeVersions): boolean {
  // A date after the major version is not a minor version.
  const [, family = '', major, minor = 0] = /claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? []
  return Number(`${major}.${minor}`) >= (versions[family] ?? versions.default)
}

const openAiProfile: Profile = {
  tokenLimitField: 'max_completion_tokens',
  getRejectedFields: getOpenAiRejectedFields,
  overrideEffort: overrideOpenAiEffort,
  needsResponsesApi: (traits) => hasToolsOnChat(traits) && OPENAI_ALWAYS_REASONS.test(traits.model),
  callIdPattern: /^.{1,40}$/,
}
const localProfile: Profile = { lacksDeveloperRole: true, enforcesSchemas: true }

export const PROFILES: Record<ProfileName, Profile> = {
  generic: { mayIgnoreNamedTool: true },
  openai: { ...openAiProfile, host: /^([a-z]{2}\.)?api\.openai\.com$/, hostApis: ['chat', 'responses'] },
  azure: { ...openAiProfile, host: /\.(openai|cognitiveservices|cognitive|ai)\.azure\.(com|us|cn)$/ },
  anthropic: {
    host: /^api\.anthropic\.com$/,
    hostApis: ['messages', 'chat'],
    getRejectedFields: ({ model }) => [
      'n',
      ...(isClaudeAtLeast(model, CLAUDE_REJECTS_SAMPLING) ? ['temperature', 'top_p', 'top_k'] : []),
    ],
    rejectsForcedToolChoice: ({ model }) => isClaudeAtLeast(model, CLAUDE_REJECTS_FORCED_TOOL),
    maxTemperature: 1,
    callIdPattern: /^[\w-]+$/,
  },
  gemini: {
    host: /\.googleapis\.com$/,
    getRejectedFields: () => [...LOCAL_OPTIONS, 'store'],
    requiresCallSignatures: true,
  },
  mistral: {
    host: /\.mistral\.ai$/,
    tokenLimitField: 'max_tokens',
    getRejectedFields: () => [
      ...LOCAL_OPTIONS,
      'stream_options',
      'user',
      'seed',
      'store',
      'logit_bias',
      'service_tier',
    ],
    reasoning: 'refused',
    callIdPattern: /^[A-Za-z0-9]{9}$/,
    lacksDeveloperRole: true,
  },
  deepseek: {
    host: /\.deepseek\.com$/,
    tokenLimitField: 'max_tokens',
    reasoning: 'required',
    rejectsForcedToolChoice: ({ isThinkingDisabled }) => !isThinkingDisabled,
    lacksJsonSchemaFormat: true,
    lacksDeveloperRole: true,
  },
  moonshot: {
    host: /\.moonshot\.(ai|cn)$/,
    tokenLimitField: 'max_tokens',
    getRejectedFields: ({ model }) => (/thinking|k2\.[5-9]|k[3-9]/.test(model) ? ['temperature'] : []),
    maxTemperature: 1,
    reasoning: 'required_with_calls',
    lacksRequiredToolChoice: true,
    lacksDeveloperRole: true,
  },
  groq: {
    host: /\.groq\.com$/,
    getRejectedFields: () => [...LOCAL_OPTIONS, 'logprobs', 'top_logprobs', 'logit_bias', 'n'],
    reasoning: 'refused',
    rejectsMessageName: true,
  },
  openrouter: { host: /^openrouter\.ai$/ },
  ollama: {
    ...localProfile,
    host: /(^ollama\.com|:11434)$/,
    tokenLimitField: 'max_tokens',
    forcesCallsByFormat: true,
    chatOnlyFeatures: ['toolChoice', 'storedItems', 'extendedTools', 'lateSystemMessage'],
  },
  llamacpp: {
    ...localProfile,
    mayIgnoreNamedTool: true,
    forcesCallsByFormat: true,
    readsChatFormat: true,
    chatOnlyFeatures: ['storedItems', 'textFormat', 'extendedTools', 'lateSystemMessage', 'reasoningWithoutContent'],
    rejectsFormatWithTools: true,
    errorPatterns: {
      invalidRequest: [
        /Failed to parse (tool call arguments as JSON|tools:|messages:)/,
        /(image|audio|video) input is not supported/,
        /param requires --jinja flag|Unsupported param: /,
        /Jinja Exception: |Conversation roles must alternate/,
      ],
    },
  },
  vllm: { ...localProfile, chatOnlyFeatures: ['lateSystemMessage'] },
  sglang: localProfile,
  lmstudio: {
    ...localProfile,
    tokenLimitField: 'max_tokens',
    mayIgnoreNamedTool: true,
    errorPatterns: {
      missingEndpoint: [/^Unexpected endpoint or method/],
    },
  },
}

/** Tests the patterns of every profile, because a local server's host name does not identify it. */
export const matchesErrorPattern = (kind: ErrorKind, message: string): boolean =>
  Object.values(PROFILES).some(({ errorPatterns }) => errorPatterns?.[kind]?.some((pattern) => pattern.test(message)))

export const detectProfileName = (host: string): ProfileName =>
  PROFILE_NAMES.find((name) => PROFILES[name].host?.test(host)) ?? 'generic'
