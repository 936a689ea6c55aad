import { buildTokenPattern } from '../text/reasoning.js'
import { buildTagPair, type Wrapper } from './parser-state.js'
import { CALL_FORMATS } from './registry.js'

/** The tokens around calls: an opener, then any closers. Any wrapper may hold any body. */
const WRAPPERS: readonly Wrapper[] = [
  ...CALL_FORMATS.flatMap(({ wrappers = [] }) => wrappers),
  buildTagPair('toolcall'),
  buildTagPair('longcat_tool_call'),
  ['<|tool_call_start|>', '<|tool_call_end|>'],
  ['<|START_ACTION|>', '<|END_ACTION|>'],
  ['<|action_start|><|plugin|>', '<|action_end|>'],
  ['<|action_start|> <|plugin|>', '<|action_end|>'],
  ['<|function_call|>'],
  ['[TOOL_REQUEST]', '[END_TOOL_REQUEST]'],
  ['<｜tool_calls_begin｜>', '<｜tool_calls_end｜>'],
  ['<｜tool_call_begin｜>', '<｜tool_call_end｜>'],
  buildTagPair('tool_call'),
  buildTagPair('tool_calls'),
  buildTagPair('TOOLCALL'),
  buildTagPair('function_call'),
  buildTagPair('function_calls'),
  buildTagPair('seed:tool_call'),
  ['[TOOL_CALLS]', '</s>'],
  ['functools'],
  ['<|python_tag|>', '<|eom_id|>', '<|eot_id|>'],
  ['<|python_start|>', '<|python_end|>'],
  ['<｜tool▁calls▁begin｜>', '<｜tool▁calls▁end｜>', '<｜end▁of▁sentence｜>'],
  ['<｜tool▁call▁begin｜>', '<｜tool▁call▁end｜>'],
  ['<|tool_calls_section_begin|>', '<|tool_calls_section_end|>'],
  ['<|tool_call_begin|>', '<|tool_call_end|>'],
  ['<|tool_call|>', '<|/tool_call|>'],
]

/** `functools` is also a word, so it counts only with its bracket, which belongs to the body. */
const WRAPPER_OPENERS = WRAPPERS.map(([opener]) => (opener === 'functools' ? 'functools[' : opener))
export const WRAPPER_CLOSERS = [...WRAPPERS.flatMap(([, ...closers]) => closers), '<|im_end|>', '<|call|>', '<|end|>']

/** Tokens that start a call body without a wrapper. */
export const BODY_OPENERS = CALL_FORMATS.flatMap(({ openers = [] }) => openers)

export const OPENERS = [...WRAPPER_OPENERS, ...BODY_OPENERS]
export const WRAPPER_OPENER = new RegExp(
  buildTokenPattern(WRAPPER_OPENERS).replace('functools\\[', 'functools(?=\\[)'),
  'y',
)
export const WRAPPER_CLOSER = new RegExp(buildTokenPattern(WRAPPER_CLOSERS), 'y')

/** Sticky: tokens that terminate a value inside markup. */
export const MARKUP_BOUNDARY = new RegExp(
  `${buildTokenPattern([...OPENERS, ...WRAPPER_CLOSERS, '</function>', '</arguments>'])}|\`{3,16}[ \\t]*(?:[\\r\\n<]|$)`,
  'y',
)

/** Closing tokens that occur only in calls. */
export const CALL_CLOSERS = [
  ...WRAPPER_CLOSERS.filter((closer) => /call|tool|action/i.test(closer)),
  '</function>',
  '</invoke>',
  '</parameter>',
  '</arg_value>',
]
