import { APERTUS_FORMAT } from './apertus.js'
import { CALLING_TOOL_FORMAT } from './calling-tool.js'
import { FUNCTION_TAG_FORMAT } from './function-tag.js'
import { GEMMA_FORMAT } from './gemma.js'
import { KEY_VALUE_FORMATS } from './glm.js'
import { HARMONY_FORMAT } from './harmony.js'
import { INVOKE_FORMATS } from './invoke.js'
import { JSON_FORMAT } from './json-calls.js'
import { MINIMAX_M3_FORMAT } from './minimax-m3.js'
import { NAME_TAG_FORMAT } from './name-tag.js'
import { DEEPSEEK_V3_FORMAT, DEEPSEEK_V31_FORMAT, KIMI_FORMAT, MISTRAL_FORMAT } from './named-json.js'
import { NAMED_PAIR_FORMATS } from './named-pairs.js'
import type { CallFormat } from './parser-state.js'
import { PLAIN_XML_FORMAT } from './plain-xml.js'
import { PYTHON_FORMAT } from './python-calls.js'
import { REACT_FORMAT } from './react.js'
import { TOOLS_TAG_FORMAT } from './tools-tag.js'

/** Every call format. The first whose `start` matches reads the body, so specific formats precede general ones. */
export const CALL_FORMATS: readonly CallFormat[] = [
  APERTUS_FORMAT,
  ...NAMED_PAIR_FORMATS,
  GEMMA_FORMAT,
  CALLING_TOOL_FORMAT,
  NAME_TAG_FORMAT,
  REACT_FORMAT,
  TOOLS_TAG_FORMAT,
  JSON_FORMAT,
  PYTHON_FORMAT,
  FUNCTION_TAG_FORMAT,
  MINIMAX_M3_FORMAT,
  ...INVOKE_FORMATS,
  HARMONY_FORMAT,
  PLAIN_XML_FORMAT,
  DEEPSEEK_V3_FORMAT,
  DEEPSEEK_V31_FORMAT,
  KIMI_FORMAT,
  ...KEY_VALUE_FORMATS,
  MISTRAL_FORMAT,
]

export const HEADER_FORMATS = CALL_FORMATS.filter(({ header }) => header)
