// Builds the request of one attempt for an upstream: revises, translates, and adapts it to the profile.
import { RawJson } from '../../core/json/raw.js'
import type { GenerationOptions, ModelTarget } from '../../core/model/model-client.js'
import type { ApiName, Profile } from '../../core/model/profile.js'
import type { ModelRequest, RequestRevision } from '../../core/model/protocol.js'
import type { Translator } from '../../core/model/translator.js'
import { editObject } from '../protocols/adapt-request.js'
import { buildConstraintFields } from '../protocols/constraint-fields.js'
import { createTranslator } from '../translators/create-translator.js'
import { createIdentityTranslator } from '../translators/identity.js'
import { LogprobsTranslator } from '../translators/logprobs.js'
import { getResolvedPreviousId } from '../translators/stored-items/stored-items.js'
import { createStoredItemsTranslator } from '../translators/stored-items/translator.js'
import { rewordFeedback } from '../translators/tool-prompt/feedback.js'
import { createToolPromptTranslator } from '../translators/tool-prompt/translator.js'
import { PROFILES } from './profiles.js'
import { needsGeneratedIds } from './select-api.js'
import type { ClientInfo, Upstream } from './upstream.js'

export interface AttemptInput {
  request: ModelRequest
  target: ModelTarget
  options: GenerationOptions
  upstream: Upstream
  /** The route's first upstream. */
  primary: Upstream | undefined
  client: ClientInfo
  /** The target's model, or else the client's. */
  model: string
}

export interface UpstreamAttempt {
  api: ApiName
  translator: Translator
  body: Buffer
  /** The client cannot receive the upstream's own bytes. */
  isTranslated: boolean
  /** The client wrote the request for another API, model or provider. */
  isAdapted: boolean
  isConstrained: boolean
  /** The model may call tools, and only by writing markup. */
  hasPromptedTools?: boolean
  logprobs?: LogprobsTranslator | undefined
  outputTokenLimit: number | undefined
}

export const getClientModel = (request: ModelRequest, client: ClientInfo): string =>
  request.model || (client.deployment ?? '')

function buildRevision({ request, target, options, upstream, client, model }: AttemptInput): RequestRevision {
  const { instruction, isHint, failedTurn } = options
  const isModelInPath = target.model === undefined && upstream.address.usesAzurePaths(client.azureForm)
  const isOtherModel = model !== getClientModel(request, client)
  return {
    model: model === request.model || isModelInPath ? undefined : model,
    profile: upstream.profile,
    retargeted: target.upstream !== client.primaryUpstream ? 'provider' : isOtherModel && 'model',
    failedTurn,
    isSameUpstream: failedTurn?.upstream === target.upstream,
    instruction,
    isHint,
    constraintFields: options.sampling,
  }
}

function buildNativeAttempt(input: AttemptInput): UpstreamAttempt {
  const { request, options, primary, client } = input
  const revision = buildRevision(input)
  const constraintFields =
    options.enforcedContract && buildConstraintFields(request, options.enforcedContract, revision.profile)
  if (constraintFields) revision.constraintFields = { ...options.sampling, ...constraintFields }
  const body = request.serializeRevision(revision)
  const isTranslated = needsGeneratedIds(request, primary, client)
  const translator = isTranslated
    ? createStoredItemsTranslator(getResolvedPreviousId(request))
    : createIdentityTranslator(request.protocol)
  return {
    api: request.protocol.name,
    translator,
    body: isTranslated ? translator.translateRequest(new RawJson(body)).bytes : body,
    isTranslated,
    isAdapted: revision.retargeted !== false,
    isConstrained: constraintFields !== undefined,
    outputTokenLimit: request.outputTokenLimit,
  }
}

const restrictsChatHistory = ({ reasoning, rejectsMessageName, callIdPattern, requiresCallSignatures }: Profile) =>
  Boolean(reasoning || rejectsMessageName || callIdPattern || requiresCallSignatures)

/** A translated history has only what the upstream's API can read. `provider` would remove its signed reasoning. */
const getTranslatedScope = (api: ApiName, profile: Profile) =>
  api === 'chat' && restrictsChatHistory(profile) ? 'provider' : 'model'

/** Only Chat has log probabilities for calls. */
const canRequestLogprobs = (input: AttemptInput, api: ApiName) =>
  input.options.needsLogprobs &&
  api === 'chat' &&
  !input.upstream.capabilities.requestsWithoutLogprobs.has(buildLogprobsKey(input))

/** llama.cpp refuses log probabilities only for a stream with tools. */
export const buildLogprobsKey = ({ request, model }: AttemptInput): string =>
  `${request.isStream}/${request.constraints.tools.length > 0}/${model}`

function buildTranslatedAttempt(input: AttemptInput, api: ApiName, emulatesTools: boolean): UpstreamAttempt {
  const { request, options, upstream, model } = input
  const { profile, capabilities } = upstream
  const clientApi = request.protocol.name
  const revision = buildRevision(input)
  const revised = request.serializeRevision({
    ...revision,
    model: undefined,
    profile: PROFILES.generic,
    retargeted: false,
    instruction: emulatesTools ? rewordFeedback(options.instruction) : options.instruction,
  })
  const toolPrompt = emulatesTools ? createToolPromptTranslator(options.instruction) : undefined
  const logprobs = canRequestLogprobs(input, api) ? new LogprobsTranslator() : undefined
  const omitsEffort = api !== clientApi && capabilities.modelsWithoutEffort.has(model)
  const translator = createTranslator(clientApi, api, [toolPrompt, logprobs], {
    isPromptRevised: options.isPromptRevised,
    omitsEffort,
    previousResponseId: getResolvedPreviousId(request),
  })
  // The client's body has been scanned already.
  const source = revised === request.body.bytes ? request.body : new RawJson(revised)
  let body = translator.translateRequest(model === request.model ? source : source.withField('model', model))
  if (omitsEffort && api === 'chat') body = editObject(body, { reasoning_effort: undefined })

  // A grammar would exclude the markup of an emulated call.
  const contract = emulatesTools ? undefined : options.enforcedContract
  const { outputTokenLimit } = request
  const { tools, toolChoice } = request.constraints
  const hasPromptedTools = emulatesTools && tools.length > 0 && toolChoice !== 'none'
  const attempt = { api, translator, isTranslated: true, isAdapted: true, hasPromptedTools, logprobs, outputTokenLimit }
  if (api === 'chat' && profile === PROFILES.generic && !contract)
    return { ...attempt, body: body.bytes, isConstrained: false }
  const translated = translator.upstreamProtocol.parseRequest(body)
  const constraintFields = contract && buildConstraintFields(translated, contract, profile)
  const retargeted = api === 'chat' && clientApi === 'chat' ? revision.retargeted : getTranslatedScope(api, profile)
  return {
    ...attempt,
    body: translated.serializeRevision({ model: undefined, profile, retargeted, constraintFields }),
    isConstrained: constraintFields !== undefined,
  }
}

/** Throws a GatewayError that names the field if the request cannot be translated to `api`. */
export const buildUpstreamAttempt = (input: AttemptInput, api: ApiName, emulatesTools: boolean): UpstreamAttempt =>
  api === input.request.protocol.name && !emulatesTools && !canRequestLogprobs(input, api)
    ? buildNativeAttempt(input)
    : buildTranslatedAttempt(input, api, emulatesTools)
