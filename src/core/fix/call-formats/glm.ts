import { type CallFormat, compileSticky, TOOL_NAME_PATTERN } from './parser-state.js'
import { type ArgumentTags, readTaggedArguments } from './tagged-arguments.js'

/** `ping<arg_key>host</arg_key><arg_value>a</arg_value>`, or the name alone, with `prefix` before each tag's name. */
function createKeyValueFormat(prefix: string): CallFormat {
  const tags: ArgumentTags = {
    open: compileSticky(String.raw`<${prefix}arg_key>([^<>]{1,200})</${prefix}arg_key>\s*<${prefix}arg_value>`),
    openPrefix: `<${prefix}arg_key>`,
    close: `</${prefix}arg_value>`,
    parseValue: (raw) => raw,
  }
  return {
    // Hunyuan writes `<tool_sep>` after the name.
    start: compileSticky(
      String.raw`(${TOOL_NAME_PATTERN})(?:<tool_sep>)?(?=\s*(?:<${prefix}arg_key>|</${prefix}tool_call>))`,
    ),
    readCalls: (state, [, name = '']) => readTaggedArguments(state, name, tags),
  }
}

export const KEY_VALUE_FORMATS = ['', 'longcat_'].map(createKeyValueFormat)
