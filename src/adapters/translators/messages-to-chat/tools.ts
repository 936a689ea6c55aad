import { asObject, asString } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { createCachedParser, createFieldError } from '../../protocols/request-fields.js'
import { type Fields, omitNull, requireItems, requireString } from '../to-chat/json-strings.js'
import { createUnsupportedTypeError, type TranslationContext } from '../to-chat/request.js'
import {
  createToolChoiceError,
  createToolList,
  type ToolChoice,
  type ToolList,
  type ToolSource,
} from '../to-chat/tools.js'

/** The client executes these, but only Claude knows their schemas. Every other dated type is hosted. */
const CLIENT_TOOL_TYPE = /^(bash|text_editor|computer|browser|memory)_/

const buildDescription = ({ description, input_examples }: Fields) =>
  input_examples?.items.length
    ? `${asString(description?.value)}\n\nExample inputs: ${input_examples.text}`.trim()
    : omitNull(description)

export function translateTools(items: readonly RawJson[], getParam: (index: number) => string): ToolList {
  const sources: ToolSource[] = []
  const hostedTypes: string[] = []
  for (const [index, { fields }] of items.entries()) {
    const type = asString(fields.type?.value) || 'custom'
    if (CLIENT_TOOL_TYPE.test(type) || type === 'function') throw createUnsupportedTypeError(getParam(index), type)
    if (type !== 'custom') hostedTypes.push(type)
    else
      sources.push({
        kind: 'function',
        name: asString(requireString(fields.name, `${getParam(index)}.name`).value),
        description: buildDescription(fields),
        parameters: omitNull(fields.input_schema),
        isStrict: fields.strict?.value === true,
        isDeferred: fields.defer_loading?.value === true,
      })
  }
  return createToolList(sources, hostedTypes)
}

const translateCachedTools = createCachedParser((value, raw) =>
  translateTools(value ? requireItems(raw, 'tools') : [], (index) => `tools.${index}`),
)

export function addRequestTools({ fields, toolTable }: TranslationContext): void {
  const list = translateCachedTools(fields.tools)
  // A hosted tool search is omitted, so nothing could load a deferred tool.
  const hasHostedSearch = list.hostedTypes.some((type) => type.startsWith('tool_search_tool'))
  toolTable.addTools(list, hasHostedSearch)
}

export function parseToolChoice({ fields, toolTable }: TranslationContext): ToolChoice {
  const choice = omitNull(fields.tool_choice)
  const { type, name, disable_parallel_tool_use } = asObject(choice?.value)
  const allowsParallel = disable_parallel_tool_use === true ? false : undefined
  if (!choice) return { mode: undefined, allowsParallel }
  if (type === 'auto' || type === 'none') return { mode: type, allowsParallel }
  if (type === 'any') return { mode: 'required', allowsParallel }
  if (type !== 'tool') throw createFieldError('tool_choice.type', 'must be "auto", "any", "tool" or "none"')
  const tool = toolTable.findTool({ kind: 'function', name: asString(name) })
  if (!tool) throw createToolChoiceError()
  return { mode: 'required', allowedTools: [tool], allowsParallel }
}
