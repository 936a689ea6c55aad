// Formats responses and conversations as text for a judge.
import { truncateText } from '../../core/json/quote.js'
import type { Choice } from '../../core/model/choice.js'
import type { Message } from '../../core/model/protocol.js'

/** About 25,000 tokens. A response is never truncated, because a judge must not pass what it has not read. */
const MAX_CONVERSATION_LENGTH = 100_000

function formatTurn(text: string, calls: Message['tool_calls'] = []): string {
  const lines = calls.map(({ name, arguments: argumentsText }) => `[Calls the tool ${name} with ${argumentsText}]`)
  return (text ? [text, ...lines] : lines).join('\n')
}

export const formatChoice = ({ text, calls }: Choice): string => formatTurn(text, [...calls]) || '[An empty reply]'

/** A long conversation keeps its first message and its end. */
export function formatConversation(messages: readonly Message[]): string {
  const turns = messages.map(({ role, content, tool_calls }) => `${role}: ${formatTurn(content, tool_calls)}`)
  const transcript = turns.join('\n\n')
  if (transcript.length <= MAX_CONVERSATION_LENGTH) return transcript
  const firstTurn = truncateText(turns[0] ?? '', MAX_CONVERSATION_LENGTH / 2)
  return `${firstTurn}\n\n[Some of the conversation is left out]\n\n${transcript.slice(firstTurn.length - MAX_CONVERSATION_LENGTH).toWellFormed()}`
}

/** A request that continues a stored response may contain only a tool result, which is then used. */
export const getLastUserText = (messages: readonly Message[]): string =>
  (messages.findLast(({ role }) => role === 'user') ?? messages.at(-1))?.content ?? ''
