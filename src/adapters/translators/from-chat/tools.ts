// Reads `tools` and `tool_choice`, or the legacy `functions` and `function_call`.
import { asString, isJsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { internValue } from '../../../core/json/value-cache.js'
import type { RequestConstraints } from '../../../core/model/choice.js'
import { createFieldError, parseToolChoice } from '../../protocols/request-fields.js'
import { type Fields, requireItems } from '../to-chat/json-strings.js'
import { getNestedFields } from './request.js'

export interface ChatTool {
  type: 'function' | 'custom'
  name: string
  fields: Fields
  cacheControl: RawJson | undefined
}

export interface ToolSettings extends Pick<RequestConstraints, 'toolChoice' | 'allowedToolNames'> {
  definitions: RawJson | undefined
  isLegacy: boolean
  allowsParallel: boolean
}

export const EMPTY_PARAMETERS = { type: 'object', properties: {} }

export function readTools(definitions: RawJson): ChatTool[] {
  return definitions.items.map((tool, index) => {
    const type = tool.fields.type?.value ?? 'function'
    if (type !== 'function' && type !== 'custom')
      throw createFieldError(`tools[${index}].type`, 'must be "function" or "custom" on a translated upstream')
    const fields = getNestedFields(tool)
    return { type, name: asString(fields.name?.value), fields, cacheControl: tool.fields.cache_control }
  })
}

export function readToolSettings(fields: Fields): ToolSettings {
  const hasItems = (name: string) => fields[name] !== undefined && requireItems(fields[name], name).length > 0
  const hasTools = hasItems('tools')
  const isLegacy = !hasTools && hasItems('functions')
  const choice = fields[isLegacy ? 'function_call' : 'tool_choice']?.value
  if (choice !== undefined && !isJsonObject(choice) && !/^(auto|none|required|any)$/.test(asString(choice)))
    throw createFieldError(
      isLegacy ? 'function_call' : 'tool_choice',
      'must be "auto", "none", "required" or an object',
    )
  return {
    ...parseToolChoice(hasTools || isLegacy ? choice : undefined),
    definitions: hasTools ? fields.tools : isLegacy ? fields.functions : undefined,
    isLegacy,
    allowsParallel: !isLegacy && fields.parallel_tool_calls?.value !== false,
  }
}

export function selectAllowedTools<Tool extends { name: string }>(
  tools: readonly Tool[],
  names: readonly string[],
  { isLegacy }: ToolSettings,
): Tool[] {
  const allowedNames = new Set(names)
  const selected = tools.filter(({ name }) => allowedNames.has(name))
  if (selected.length < allowedNames.size)
    throw createFieldError(isLegacy ? 'function_call' : 'tool_choice', 'names a tool that the request does not define')
  return selected
}

/** Caches `translate` by the input bytes. Its result must not hold spans of the input, which retain the request. */
export function cacheTranslation<T extends object>(translate: (raw: RawJson) => T): (raw: RawJson) => T {
  const results = new WeakMap<Buffer, T>()
  return (raw) => {
    const key = internValue(raw.bytes)
    const result = (key && results.get(key)) ?? translate(raw)
    if (key) results.set(key, result)
    return result
  }
}
