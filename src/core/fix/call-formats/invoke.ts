import { parseLiteral } from '../extract-json.js'
import { buildTokenPattern } from '../text/reasoning.js'
import { buildTagPair, type CallFormat, compileSticky, TOOL_NAME_PATTERN } from './parser-state.js'
import { type ArgumentTags, readTaggedArguments, stripTemplateNewlines } from './tagged-arguments.js'

/** `<invoke name="ping"><parameter name="host">`, with `prefix` before each tag's name. */
function createInvokeFormat(prefix: string, wrapperNames: string[], headerPattern = ''): CallFormat {
  const prefixPattern = buildTokenPattern([prefix])
  const tags: ArgumentTags = {
    open: compileSticky(`<${prefixPattern}parameter name=["']?([^<>"'\\n]{1,200}?)["']?(?: string="(true|false)")? ?>`),
    openPrefix: `<${prefix}parameter name=`,
    close: `</${prefix}parameter>`,
    end: compileSticky(`</${prefixPattern}invoke>`),
    parseValue(raw, [, , stringAttribute]) {
      // These templates do not escape values, so a CDATA section may be either XML syntax or the value itself.
      if (stringAttribute === undefined && raw.trimStart().startsWith('<![CDATA[')) return undefined
      if (stringAttribute === undefined) return raw.startsWith('\n') ? stripTemplateNewlines(raw) : raw
      const typed = stringAttribute === 'true' ? raw : parseLiteral(raw)
      return typed === undefined ? raw : { typed }
    },
  }
  return {
    wrappers: wrapperNames.map((name) => buildTagPair(prefix + name)),
    openers: [prefix ? `<${prefix}invoke ` : '<invoke name='],
    start: compileSticky(`${headerPattern}<${prefixPattern}invoke name=["']?(${TOOL_NAME_PATTERN})["']? ?>`),
    readCalls: (state, [, name = '']) => readTaggedArguments(state, name, tags),
  }
}

export const INVOKE_FORMATS: readonly CallFormat[] = [
  createInvokeFormat('', ['minimax:tool_call', 'dots_function_call']),
  // DeepSeek V3.2 and V4, whose `string` attribute marks each value as a string or as JSON. V4.1 adds a space.
  ...['｜DSML｜', '｜｜DSML｜｜', '|DSML|'].flatMap((prefix) => [
    createInvokeFormat(prefix, ['function_calls', 'tool_calls']),
    createInvokeFormat(`${prefix} `, ['calls']),
  ]),
  createInvokeFormat('atem:', ['function_calls']),
  createInvokeFormat('steptml:', [], '(?:function<｜tool_sep｜>)?'),
]
