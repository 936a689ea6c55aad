import type { TranslationOptions, Translator } from '../../../core/model/translator.js'
import { messagesProtocol } from '../../protocols/messages/protocol.js'
import { FromChatTranslator } from '../from-chat/translator.js'
import { translateRequest } from './request.js'
import { translateResponse } from './response.js'
import { MessagesEventReader } from './stream.js'

export const createChatToMessagesTranslator = (options: TranslationOptions): Translator =>
  new FromChatTranslator(
    {
      upstreamProtocol: messagesProtocol,
      translateRequest,
      translateResponse,
      createEventReader: (writer) => new MessagesEventReader(writer),
    },
    options,
  )
