import { matchAt } from '../syntax/cursor.js'
import { type CallFormat, readJsonArguments, TOOL_NAME_PATTERN } from './parser-state.js'

const RECIPIENT = new RegExp(String.raw`to=(?:functions\.)?(${TOOL_NAME_PATTERN})`)
const MESSAGE_END = /<\|(?:end|return)\|>|$/g

/** One gpt-oss message: a header with a channel and an optional recipient, then `<|message|>`. */
export const HARMONY_FORMAT: CallFormat = {
  openers: ['<|start|>assistant', '<|channel|>commentary', '<|channel|>analysis', 'to=functions.'],
  start: /(?=<\|start\|>assistant|<\|channel\|>|to=functions\.)([^\n{]{1,400}?)<\|message\|>/y,
  readCalls(state, [, header = '']) {
    const { cursor } = state
    const isReasoning = header.includes('<|channel|>analysis')
    const name = RECIPIENT.exec(header)?.[1]
    if (name && !isReasoning) return readJsonArguments(state, name)
    const end = matchAt(MESSAGE_END, cursor.text, cursor.index)
    const messageText = cursor.text.slice(cursor.index, end?.index)
    if (isReasoning) cursor.fixes.add('reasoning_tags')
    else state.textSegments.push(messageText)
    cursor.index += messageText.length + (end?.[0].length ?? 0)
    return true
  },
}
