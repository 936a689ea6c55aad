import type { Protocol } from '../../core/model/protocol.js'
import type { Translator } from '../../core/model/translator.js'

/** For an upstream that serves the client's API: the original bytes are relayed. */
export const createIdentityTranslator = (upstreamProtocol: Protocol): Translator => ({
  upstreamProtocol,
  warnings: [],
  translateRequest: (body) => body,
  translateResponse: (body) => body,
  translateEvent: (event) => [event],
  finishStream: () => [],
})
