// The part of the system prompt that replaces `tools`, `tool_choice`, `parallel_tool_calls` and `response_format`.
import { asString } from '../../../core/json/plain.js'
import { encodeJsonLine, type RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import { CALL_TEMPLATE } from './feedback.js'

const CUSTOM_PARAMETERS = { type: 'object', properties: { input: { type: 'string' } }, required: ['input'] }

const CALL_INSTRUCTIONS = `To call a tool, reply with this block and no other text. The arguments are strict JSON:
${CALL_TEMPLATE}
Then stop. Each result arrives in the next message, in a <tool_response> block, in the order of the calls. Never write a result yourself, and write a call only to run it.`

/** Returns undefined for a hosted tool, which only its provider can run. */
function describeTool({ fields }: RawJson): string | undefined {
  const type = asString(fields.type?.value) || 'function'
  if (type !== 'function' && type !== 'custom') return undefined
  const { name, description, parameters, format } = fields[type]?.fields ?? fields
  if (type === 'function') return encodeJsonLine({ name, description, parameters })
  return encodeJsonLine({ name, description, parameters: CUSTOM_PARAMETERS, input_format: format?.fields.grammar })
}

function describeToolChoice({ toolChoice, allowedToolNames, allowsParallel }: RequestConstraints): string {
  if (toolChoice === 'none') return 'Do not call a tool in your next reply.'
  return [
    allowsParallel ? 'For several calls, write one block after another.' : 'Make at most one call in a reply.',
    toolChoice === 'required' ? 'Your next reply must call a tool.' : 'If you need no tool, answer directly.',
    ...(allowedToolNames ? [`Call only: ${allowedToolNames.join(', ')}.`] : []),
  ].join(' ')
}

function describeFormat({ fields }: RawJson): string {
  const schema = fields.json_schema?.fields.schema ?? fields.schema
  const format = schema ? `JSON that matches this JSON schema: ${encodeJsonLine(schema)}` : 'a JSON object.'
  return `A reply without a call must be only ${format}`
}

/** What may change between turns comes last, so that the server's prefix cache keeps the tools. */
export function buildToolPrompt(tools: RawJson, constraints: RequestConstraints, format: RawJson | undefined): string {
  const descriptions = tools.items.flatMap((tool) => describeTool(tool) ?? [])
  return [
    `# Tools\n\nYou can call these tools:\n<tools>\n${descriptions.join('\n')}\n</tools>`,
    CALL_INSTRUCTIONS,
    describeToolChoice(constraints),
    ...(format ? [describeFormat(format)] : []),
  ].join('\n\n')
}
