// Translates the blocks of user messages, system messages and tool results to Chat content parts.
import { asString } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { ContentPart } from '../to-chat/history.js'
import { concatTexts, type Fields, omitNull, requireItems, requireString, type Text } from '../to-chat/json-strings.js'
import { createUnsupportedTypeError, type TranslationContext } from '../to-chat/request.js'
import { translateTools } from './tools.js'

export const CONTENT_TYPES = 'a string or an array of content blocks'

const buildDataUrl = ({ media_type, data }: Fields, param: string): Text =>
  concatTexts(
    'data:',
    requireString(media_type, `${param}.media_type`),
    ';base64,',
    requireString(data, `${param}.data`),
  )

function translateImage(source: Fields, param: string): ContentPart {
  const type = source.type?.value
  if (type !== 'base64' && type !== 'url') throw createUnsupportedTypeError(param, type)
  const url = type === 'url' ? requireString(source.url, `${param}.url`) : buildDataUrl(source, param)
  return { type: 'image_url', image_url: { url } }
}

function translateDocumentSource(block: Fields, param: string, context: TranslationContext): ContentPart[] {
  const source = block.source?.fields ?? {}
  const type = source.type?.value
  if (type === 'text') return [requireString(source.data, `${param}.data`)]
  if (type === 'content') return translateContent(source.content, `${param}.content`, context)
  if (type !== 'base64') throw createUnsupportedTypeError(param, type)
  return [{ type: 'file', file: { filename: 'document.pdf', file_data: buildDataUrl(source, param) } }]
}

/** Encloses a document or a search result in tags, with the string fields `labelNames` of its block. */
function encloseParts(
  block: Fields,
  labelNames: readonly string[],
  parts: readonly ContentPart[],
  { warnings }: TranslationContext,
): ContentPart[] {
  if (block.citations?.fields.enabled?.value) warnings.add('Omitted `citations`, which this upstream cannot produce.')
  const tag = asString(block.type?.value)
  const labels = labelNames.flatMap((name) => (block[name]?.isString ? concatTexts(`${name}: `, block[name]) : []))
  return [`<${tag}>`, ...labels, ...parts, `</${tag}>`]
}

function translateToolChange({ type, tool }: Fields, param: string, { toolTable }: TranslationContext): string {
  const { name, definition, type: referenceType } = tool?.fields ?? {}
  if (definition)
    toolTable.addTools(
      translateTools([definition], () => `${param}.definition`),
      true,
    )
  else if (referenceType?.value !== 'tool_reference') throw createUnsupportedTypeError(param, referenceType?.value)
  const identity = { kind: 'function', name: asString((definition?.fields.name ?? name)?.value) } as const
  return type?.value === 'tool_addition'
    ? `Tool ${toolTable.loadTool(identity)} is now available.`
    : `Tool ${toolTable.unloadTool(identity)} is no longer available.`
}

export function translateBlock(block: Fields, param: string, context: TranslationContext): ContentPart[] {
  const type = block.type?.value
  switch (type) {
    case 'text':
      return [requireString(block.text, `${param}.text`)]
    case 'image':
      return [translateImage(block.source?.fields ?? {}, `${param}.source`)]
    case 'document':
      return encloseParts(
        block,
        ['title', 'context'],
        translateDocumentSource(block, `${param}.source`, context),
        context,
      )
    case 'search_result':
      return encloseParts(
        block,
        ['title', 'source'],
        translateContent(block.content, `${param}.content`, context),
        context,
      )
    case 'tool_reference': {
      const name = asString(requireString(block.tool_name, `${param}.tool_name`).value)
      return [`Tool ${context.toolTable.loadTool({ kind: 'function', name })} is now available.`]
    }
    case 'tool_addition':
    case 'tool_removal':
      return [translateToolChange(block, `${param}.tool`, context)]
    default:
      throw createUnsupportedTypeError(param, type)
  }
}

export function translateContent(
  content: RawJson | undefined,
  param: string,
  context: TranslationContext,
): ContentPart[] {
  if (!omitNull(content)) return []
  if (content?.isString) return [content]
  return requireItems(content, param, CONTENT_TYPES).flatMap(({ fields }, index) =>
    translateBlock(fields, `${param}.${index}`, context),
  )
}
