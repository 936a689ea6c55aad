import { asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { getNestedFields } from '../from-chat/request.js'
import {
  type ChatTool,
  cacheTranslation,
  EMPTY_PARAMETERS,
  readTools,
  selectAllowedTools,
  type ToolSettings,
} from '../from-chat/tools.js'
import { omitNull } from '../to-chat/json-strings.js'
import { isWithinLimits, reduceSchema, type StrictSchema } from './schema.js'

const MAX_STRICT_TOOLS = 20
const CUSTOM_TOOL_SCHEMA = { type: 'object', properties: { input: { type: 'string' } }, required: ['input'] }
const ROOT_COMBINATORS = ['anyOf', 'oneOf', 'allOf']

export interface TranslatedTools {
  tools: { name: string; definition: RawJson }[]
  customToolNames: ReadonlySet<string>
  strictSchemas: StrictSchema[]
  hasCacheControl: boolean
}

function translateCustomTool({ fields }: ChatTool): JsonObject {
  const { syntax, definition } = fields.format ? getNestedFields(fields.format) : {}
  const grammar = definition && `\`input\` must match this ${syntax?.value} grammar:\n${definition.value}`
  const description = [asString(fields.description?.value), grammar].filter(Boolean).join('\n\n')
  return { description: description || undefined, input_schema: CUSTOM_TOOL_SCHEMA }
}

/** The root of `input_schema` must have the type "object" and no combinator. */
function buildInputSchema(parameters: RawJson | undefined): unknown {
  if (!parameters?.isObject) return EMPTY_PARAMETERS
  const { fields } = parameters
  const combinators = ROOT_COMBINATORS.filter((keyword) => fields[keyword])
  if (fields.type?.value === 'object' && !combinators.length) return parameters
  const schema: JsonObject = { ...fields, type: 'object' }
  for (const keyword of combinators) {
    schema[keyword] = undefined
    const description = schema.description instanceof RawJson ? schema.description.value : schema.description
    schema.description = `${asString(description)}\n\n${keyword}: ${fields[keyword]?.text}`.trimStart()
  }
  return schema
}

export const translateTools = cacheTranslation((definitions): TranslatedTools => {
  const chatTools = readTools(definitions)
  const strictSchemas: StrictSchema[] = []

  /** A tool that cannot be strict upstream keeps its entire schema, and only emend enforces it. */
  function translateFunction({ fields }: ChatTool): JsonObject {
    const { description, parameters, strict } = fields
    const canBeStrict = strict?.value === true && strictSchemas.length < MAX_STRICT_TOOLS
    const reduced = canBeStrict && parameters?.fields.type?.value === 'object' ? reduceSchema(parameters) : undefined
    if (!reduced || !isWithinLimits([...strictSchemas, reduced]))
      return { description: omitNull(description), input_schema: buildInputSchema(parameters) }
    strictSchemas.push(reduced)
    return { description: omitNull(description), input_schema: reduced.schema, strict: true }
  }

  const tools = chatTools.map((tool) => {
    const fields = tool.type === 'custom' ? translateCustomTool(tool) : translateFunction(tool)
    return { name: tool.name, definition: RawJson.of({ name: tool.name, ...fields, cache_control: tool.cacheControl }) }
  })
  return {
    tools,
    customToolNames: new Set(chatTools.filter(({ type }) => type === 'custom').map(({ name }) => name)),
    strictSchemas,
    hasCacheControl: chatTools.some(({ cacheControl }) => cacheControl),
  }
})

/** Messages has no `allowed_tools`, so the other tools are removed, unless `tool_choice` can name the only one. */
export function buildToolFields({ tools }: TranslatedTools, settings: ToolSettings): JsonObject {
  const { toolChoice, allowedToolNames, allowsParallel } = settings
  const allowedTools = allowedToolNames ? selectAllowedTools(tools, allowedToolNames, settings) : tools
  const definitions = tools.map(({ definition }) => definition)
  if (toolChoice === 'none' || !allowedTools.length) return { tools: definitions, tool_choice: { type: 'none' } }
  const disable_parallel_tool_use = allowsParallel ? undefined : true
  if (toolChoice === 'required' && allowedToolNames?.length === 1)
    return { tools: definitions, tool_choice: { type: 'tool', name: allowedToolNames[0], disable_parallel_tool_use } }
  const type = toolChoice === 'required' ? 'any' : 'auto'
  return {
    tools: allowedTools.map(({ definition }) => definition),
    tool_choice: type === 'auto' && allowsParallel ? undefined : { type, disable_parallel_tool_use },
  }
}
