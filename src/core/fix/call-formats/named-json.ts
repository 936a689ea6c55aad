import { type CallFormat, compileSticky, readJsonArguments, TOOL_NAME_PATTERN } from './parser-state.js'

/** The format of a tool name (group 1 of `header`) followed by JSON arguments. */
const createNamedJsonFormat = (header: string): CallFormat => ({
  start: compileSticky(header),
  readCalls: (state, [, name = '']) => readJsonArguments(state, name),
})

export const MISTRAL_FORMAT = createNamedJsonFormat(
  String.raw`(${TOOL_NAME_PATTERN})(?:(?:\[CALL_ID\]\w{1,64})?\[ARGS\]|(?=\s{0,8}\{))`,
)
export const DEEPSEEK_V3_FORMAT = createNamedJsonFormat(`function<｜tool▁sep｜>(${TOOL_NAME_PATTERN})`)
export const DEEPSEEK_V31_FORMAT = createNamedJsonFormat(`(${TOOL_NAME_PATTERN})<｜tool▁sep｜>`)
export const KIMI_FORMAT = createNamedJsonFormat(
  String.raw`(?:functions\.)?(${TOOL_NAME_PATTERN}?)(?::\d+)?\s*<\|tool_call_argument_begin\|>`,
)
