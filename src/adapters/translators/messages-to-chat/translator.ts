import type { TranslationOptions, Translator } from '../../../core/model/translator.js'
import { type ClientFormat, ToChatTranslator } from '../to-chat/translator.js'
import { buildChatRequest } from './request.js'
import { buildMessage } from './response.js'
import { MessageEventEncoder } from './stream.js'

const MESSAGES_FORMAT: ClientFormat = {
  fieldNames: new Map([
    ['stop', 'stop_sequences'],
    ['reasoning_effort', 'output_config.effort'],
  ]),
  buildChatRequest,
  buildResponse: buildMessage,
  createEncoder: (context, emitEvent) => new MessageEventEncoder(context, emitEvent),
}

/** For a Messages client and a Chat Completions upstream. */
export const createMessagesToChatTranslator = (options: TranslationOptions = {}): Translator =>
  new ToChatTranslator(MESSAGES_FORMAT, options)
