import { createMessagesToChatTranslator } from '../../../../src/adapters/translators/messages-to-chat/translator.js'
import { createResponsesToChatTranslator } from '../../../../src/adapters/translators/responses-to-chat/translator.js'
import { RawJson } from '../../../../src/core/json/raw.js'
import { startRoute } from '../../../support/gateway.js'
import { startModel } from '../../../support/mock-model.js'

export const TRANSLATOR_FACTORIES = {
  messages: createMessagesToChatTranslator,
  responses: createResponsesToChatTranslator,
}

export const CITY_SCHEMA = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] }

/** `body` is an object, or JSON text that is used verbatim. */
export function translateRequest(api, body) {
  const translator = TRANSLATOR_FACTORIES[api]()
  const { text } = translator.translateRequest(typeof body === 'string' ? RawJson.fromText(body) : RawJson.of(body))
  return { translator, text, chat: JSON.parse(text), warnings: translator.warnings }
}

/** Starts a gateway in front of a mock model that it reaches only through Chat Completions. */
export async function startChatOnlyRoute(t, script, settings = {}) {
  const model: any = await startModel(t, script)
  const { url } = await startRoute(t, { local: { url: model.url, settings: { api: 'chat' } } }, {}, settings)
  return { model, url }
}
