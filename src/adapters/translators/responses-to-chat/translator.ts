import type { TranslationOptions, Translator } from '../../../core/model/translator.js'
import { type ClientFormat, ToChatTranslator } from '../to-chat/translator.js'
import { buildChatRequest } from './request.js'
import { buildResponse } from './response.js'
import { ResponseEventEncoder } from './stream.js'

const RESPONSES_FORMAT: ClientFormat = {
  fieldNames: new Map([
    ['messages', 'input'],
    ['max_tokens', 'max_output_tokens'],
    ['reasoning_effort', 'reasoning.effort'],
  ]),
  buildChatRequest,
  buildResponse,
  createEncoder: (context, emitEvent) => new ResponseEventEncoder(context, emitEvent),
}

/** For a Responses client and a Chat Completions upstream. Stored items must already be resolved. */
export const createResponsesToChatTranslator = (options: TranslationOptions = {}): Translator =>
  new ToChatTranslator(RESPONSES_FORMAT, options)
