import { chatProtocol } from './chat/protocol.js'
import { messagesProtocol } from './messages/protocol.js'
import { responsesProtocol } from './responses/protocol.js'

/** The APIs whose responses emend validates. */
export const PROTOCOLS = [chatProtocol, responsesProtocol, messagesProtocol]
