import { type CallFormat, compileSticky, TOOL_NAME_PATTERN } from './parser-state.js'
import { type ArgumentTags, readTaggedOrJsonArguments, stripTemplateNewlines } from './tagged-arguments.js'

const TAGS: Required<ArgumentTags> = {
  open: /<parameter="?([^<>"\n]{1,200})"?>/y,
  openPrefix: '<parameter=',
  close: '</parameter>',
  end: /\s*<\/function>/y,
  parseValue: stripTemplateNewlines,
}

/** `<function=ping>` around Qwen-coder's `<parameter=host>` tags, or around Llama 3's JSON. */
export const FUNCTION_TAG_FORMAT: CallFormat = {
  openers: ['<function='],
  start: compileSticky(String.raw`<function="?(${TOOL_NAME_PATTERN})"?>\s*`),
  readCalls: (state, [, name = '']) => readTaggedOrJsonArguments(state, name, TAGS),
}
