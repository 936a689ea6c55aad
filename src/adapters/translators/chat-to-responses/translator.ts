import type { TranslationOptions, Translator } from '../../../core/model/translator.js'
import { responsesProtocol } from '../../protocols/responses/protocol.js'
import { FromChatTranslator } from '../from-chat/translator.js'
import { translateRequest } from './request.js'
import { translateResponse } from './response.js'
import { ResponsesEventReader } from './stream.js'

export const createChatToResponsesTranslator = (options: TranslationOptions): Translator =>
  new FromChatTranslator(
    {
      upstreamProtocol: responsesProtocol,
      translateRequest,
      translateResponse,
      createEventReader: (writer) => new ResponsesEventReader(writer),
    },
    options,
  )
