// The tools of a Messages request: its `tools` field, and the changes in its conversation.
import { asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { Tool } from '../../../core/model/choice.js'
import { createCachedParser, parseNamedTool, requireObjectArray } from '../request-fields.js'
import { getBlockType } from './blocks.js'

/** The provider executes these. A call to any other dated tool is a `tool_use` block for the client. */
const HOSTED_TOOL_TYPE = /^(web_search|web_fetch|code_execution|tool_search_tool|advisor|mcp_toolset)/
const ANY_OBJECT = { type: 'object' }

function parseTool({ type, name, input_schema, strict }: JsonObject): Tool {
  if (!type || type === 'custom')
    return parseNamedTool('function', { name, parameters: input_schema ?? ANY_OBJECT, strict })
  const isHosted = HOSTED_TOOL_TYPE.test(asString(type))
  if (!isHosted && name) return parseNamedTool('function', { name, parameters: ANY_OBJECT })
  return { kind: 'builtin', name: asString(name ?? type), parameters: ANY_OBJECT, hasDedicatedItemType: isHosted }
}

/** A client-run toolset, whose member tools the request does not name. */
export const isClientToolset = ({ kind, hasDedicatedItemType }: Tool): boolean =>
  kind === 'builtin' && !hasDedicatedItemType

const parseToolList = createCachedParser((value) => requireObjectArray(value, 'tools').map(parseTool))
const parseDefinition = createCachedParser((value) => (value ? parseTool(asObject(value)) : undefined))

/** `messages` is scanned only if its bytes contain the type of a tool change. */
export function parseTools(tools: RawJson | undefined, messages: RawJson): readonly Tool[] {
  const listedTools = parseToolList(tools)
  const { bytes } = messages
  if (!bytes.includes('"tool_addition"') && !bytes.includes('"tool_removal"')) return listedTools

  const toolsByName = new Map(listedTools.map((tool) => [tool.name, tool]))
  const removedNames = new Set<string>()
  for (const block of messages.items.flatMap(({ fields }) => fields.content?.items ?? [])) {
    const type = getBlockType(block)
    if (type !== 'tool_addition' && type !== 'tool_removal') continue
    const target = block.fields.tool?.fields ?? {}
    const definition = parseDefinition(target.definition)
    if (definition) toolsByName.set(definition.name, definition)
    else if (target.type?.value !== 'tool_reference') continue
    const name = definition?.name ?? asString(target.name?.value)
    if (type === 'tool_removal') removedNames.add(name)
    else removedNames.delete(name)
  }
  return [...toolsByName.values()].filter(({ name }) => !removedNames.has(name))
}
