import { JSON_FORMAT } from './json-calls.js'
import { type CallFormat, TOOL_NAME } from './parser-state.js'

/** A JSON call in `<tools>`. The header excludes tool definitions, which Qwen's prompt puts in the same tag. */
export const TOOLS_TAG_FORMAT: CallFormat = {
  header: ['<tools>', '{', '"name"', ':', '"', TOOL_NAME, '"', ',', '"arguments"'],
  requiresHeader: true,
  start: /<tools>\s*/y,
  readCalls: (state, start) =>
    JSON_FORMAT.readCalls(state, start) &&
    (state.cursor.consumePattern(/\s*<\/tools>/y) ? true : state.cursor.failExpected('</tools>')),
}
