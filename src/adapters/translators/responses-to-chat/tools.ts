import { asArray, asObject, asString, isJsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { createCachedParser, createFieldError } from '../../protocols/request-fields.js'
import { normalizeNamespace } from '../../protocols/responses/items.js'
import { type Fields, omitNull, requireItems, requireString } from '../to-chat/json-strings.js'
import { createUnsupportedTypeError, type TranslationContext } from '../to-chat/request.js'
import {
  type ChatTool,
  createToolList,
  type ToolChoice,
  type ToolIdentity,
  type ToolSource,
  type ToolTable,
} from '../to-chat/tools.js'

export const TOOL_SEARCH: ToolIdentity = { kind: 'tool_search', name: 'tool_search' }

/** The client executes these, but only OpenAI's models know their schemas. Every other built-in type is hosted. */
const CLIENT_TOOL_TYPE = /^(computer|local_shell$|shell$|apply_patch$)/

const CUSTOM_PARAMETERS = {
  type: 'object',
  properties: { input: { type: 'string', description: "The tool's whole input, as free text." } },
  required: ['input'],
  additionalProperties: false,
}

const joinParagraphs = (...paragraphs: unknown[]) => paragraphs.map(asString).filter(Boolean).join('\n\n') || undefined

function describeCustomInput(format: unknown): string {
  const { syntax, definition } = asObject(format)
  const grammar = definition ? ` It must match this ${asString(syntax)} grammar:\n${asString(definition)}` : ''
  return `Pass the free text as the JSON string argument \`input\`.${grammar}`
}

function translateTool(fields: Fields, param: string): ToolSource | undefined {
  const type = asString(fields.type?.value)
  const description = fields.description?.value ?? undefined
  const parameters = omitNull(fields.parameters)
  if (type === 'tool_search' && fields.execution?.value === 'client') return { ...TOOL_SEARCH, description, parameters }
  if (!type || CLIENT_TOOL_TYPE.test(type)) throw createUnsupportedTypeError(param, fields.type?.value)
  if (type !== 'function' && type !== 'custom') return undefined
  const name = asString(requireString(fields.name, `${param}.name`).value)
  const isDeferred = fields.defer_loading?.value === true
  if (type === 'function')
    return { kind: type, name, isDeferred, description, parameters, isStrict: fields.strict?.value === true }
  const customDescription = joinParagraphs(description, describeCustomInput(fields.format?.value))
  return { kind: type, name, isDeferred, description: customDescription, parameters: CUSTOM_PARAMETERS }
}

function collectTools(raw: RawJson | undefined, listParam: string, hostedTypes: string[]): ToolSource[] {
  return requireItems(raw, listParam).flatMap(({ fields }, index): ToolSource | ToolSource[] => {
    const param = `${listParam}[${index}]`
    if (fields.type?.value !== 'namespace') {
      const source = translateTool(fields, param)
      if (!source) hostedTypes.push(asString(fields.type?.value))
      return source ?? []
    }
    const namespace = normalizeNamespace(fields.name?.value)
    const summary = asString(fields.description?.value)
    const note = summary && namespace ? `About all ${namespace} tools: ${summary}` : summary
    // Only the first member has the namespace's description, which can be long.
    return collectTools(fields.tools, `${param}.tools`, hostedTypes).map((source, memberIndex) => ({
      ...source,
      namespace,
      description: memberIndex ? source.description : joinParagraphs(source.description, note),
    }))
  })
}

/** Translates the `tools` of the request or of an input item. */
export const translateTools = createCachedParser((value, raw) => {
  const hostedTypes: string[] = []
  return createToolList(value ? collectTools(raw, 'tools', hostedTypes) : [], hostedTypes)
})

/** Deferred tools wait for a `tool_search` only if the client executes one. A hosted search is omitted. */
export function addDeclaredTools(raw: RawJson | undefined, toolTable: ToolTable): void {
  const list = translateTools(raw)
  const hasSearch = toolTable.findTool(TOOL_SEARCH) || list.tools.some(({ kind }) => kind === 'tool_search')
  toolTable.addTools(list, !hasSearch)
}

/** `choice` names a tool, a tool of any namespace, or a whole namespace. A hosted tool matches nothing. */
function findChosenTools(choice: unknown, toolTable: ToolTable): ChatTool[] {
  const { type, name, namespace } = asObject(choice)
  const { tools } = toolTable
  if (type === 'tool_search') return tools.filter(({ kind }) => kind === type)
  if (type !== 'function' && type !== 'custom' && type !== 'namespace') return []
  const exactMatch = toolTable.findTool({
    kind: 'function',
    name: asString(name),
    namespace: normalizeNamespace(namespace),
  })
  const namedTools = exactMatch ? [exactMatch] : tools.filter((tool) => tool.name === name && !namespace)
  if (type !== 'namespace' && namedTools.length) return namedTools
  return tools.filter((tool) => (tool.namespace ?? 'functions') === name)
}

export function parseToolChoice({ fields, toolTable }: TranslationContext): ToolChoice {
  const choice = fields.tool_choice?.value ?? undefined
  const parallel = fields.parallel_tool_calls?.value
  // llama.cpp defaults to false, so `true` is sent too.
  const allowsParallel = typeof parallel === 'boolean' ? parallel : undefined
  if (choice === undefined || choice === 'auto' || choice === 'none' || choice === 'required')
    return { mode: choice, allowsParallel }
  if (!isJsonObject(choice)) throw createFieldError('tool_choice', 'must be "auto", "none", "required" or an object')
  const isList = choice.type === 'allowed_tools'
  const chosenTools = (isList ? asArray(choice.tools) : [choice]).flatMap((item) => findChosenTools(item, toolTable))
  const mode = isList && choice.mode !== 'required' ? 'auto' : 'required'
  return { mode, allowedTools: [...new Set(chosenTools)], allowsParallel }
}
