// Composes the translator between two APIs. The pivot is Chat Completions.
import type { ApiName } from '../../core/model/profile.js'
import type { TranslationOptions, Translator } from '../../core/model/translator.js'
import { createChatToMessagesTranslator } from './chat-to-messages/translator.js'
import { createChatToResponsesTranslator } from './chat-to-responses/translator.js'
import { composeTranslators } from './compose.js'
import { createMessagesToChatTranslator } from './messages-to-chat/translator.js'
import { createResponsesToChatTranslator } from './responses-to-chat/translator.js'

type TranslatorFactories = Partial<Record<ApiName, (options: TranslationOptions) => Translator>>

const TO_CHAT: TranslatorFactories = {
  messages: createMessagesToChatTranslator,
  responses: createResponsesToChatTranslator,
}
const FROM_CHAT: TranslatorFactories = {
  messages: createChatToMessagesTranslator,
  responses: createChatToResponsesTranslator,
}

/** `pivotTranslators` convert Chat to Chat. One is required if both APIs are Chat. */
export const createTranslator = (
  clientApi: ApiName,
  upstreamApi: ApiName,
  pivotTranslators: readonly (Translator | undefined)[] = [],
  options: TranslationOptions = {},
): Translator =>
  [TO_CHAT[clientApi]?.(options), ...pivotTranslators, FROM_CHAT[upstreamApi]?.(options)]
    .filter((translator) => translator !== undefined)
    .reduce(composeTranslators)
