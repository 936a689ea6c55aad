// Markers that start a tool result. In a response, such a result is fabricated by the model.
import { joinPatterns } from './sentences.js'

const MARKER = joinPatterns(
  /<(?:\||｜DSML｜|\w{1,20}:)?(?:(?:tool|function)(?:_call)?[_-]?(?:response|result|output)s?|observation)(?:\|?>| )/,
  /\[TOOL_RESULTS?\]|<｜tool▁outputs?▁begin｜>|<start_function_response>|<\|START_TOOL_RESULT\|>/,
  /<\|start\|>functions\.|<\|start_header_id\|>(?:ipython|tool)|(?:<\|im_end\|>\s?)?<\|im_start\|>(?:user|tool)|<\|im_system\|>/,
  /^[ \t]{0,8}(?:\*\*)?(?:Observation(?: \d{1,3})?|(?:Tool|Function) (?:response|result|output))(?:\*\*)?:/,
  /^```tool_(?:output|result|response)/,
)
const ANY_MARKER = new RegExp(MARKER, 'im')

/** Sticky: matches where a tool result starts. */
export const TOOL_RESULT_START = new RegExp(MARKER, 'imy')

/** The index of the first tool result in `text`, or -1. */
export const findToolResult = (text: string): number => text.search(ANY_MARKER)
