import { parseLiteral } from '../extract-json.js'
import { type CallFormat, compileSticky, TOOL_NAME_PATTERN } from './parser-state.js'
import { type ArgumentTags, readTaggedOrJsonArguments } from './tagged-arguments.js'

const CDATA = /^\s*<!\[CDATA\[(.*)\]\]>\s*$/s
const ENTITY = /&(?:(amp|lt|gt|quot|apos)|#(\d{1,5})|#x([\da-fA-F]{1,5}));/g
const ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

const TAGS: Required<ArgumentTags> = {
  open: /<arg name=["']([^<>"'\n]{1,200})["'](?: type=["']([^<>"'\n]{0,40})["'])? ?>/y,
  openPrefix: '<arg name=',
  close: '</arg>',
  end: /\s*<\/arguments>/y,
  parseValue(raw, [, , type = '']) {
    const text = CDATA.exec(raw)?.[1] ?? decodeEntities(raw)
    if (text === undefined || text.includes(']]>')) return undefined
    if (/^str(?:ing)?$/i.test(type)) return { typed: text }
    // A value with a list `type` that is not a literal, such as `a, b`, must not become a one-item array.
    return /^(?:array|list|tuple)/i.test(type) && /[,<\n]/.test(text) && parseLiteral(text) === undefined
      ? undefined
      : text
  },
}

/** Decodes XML entities. Undefined if `raw` also has an unescaped `&` or `<`: the entities may then be literal. */
function decodeEntities(raw: string): string | undefined {
  const textWithoutEntities = raw.replace(ENTITY, '')
  if (textWithoutEntities === raw) return raw
  if (/[&<]/.test(textWithoutEntities)) return undefined
  return raw.replace(ENTITY, (_, name?: string, decimal?: string, hex?: string) =>
    name ? (ENTITIES[name] ?? '') : String.fromCodePoint(Number(decimal ?? `0x${hex}`)),
  )
}

/** `<name>ping</name><arguments><arg name="host" type="string">a</arg></arguments>`, or JSON in `<arguments>`. */
export const PLAIN_XML_FORMAT: CallFormat = {
  start: compileSticky(String.raw`<name>\s*(${TOOL_NAME_PATTERN})\s*</name>\s*(?:<arguments ?/>|<arguments>\s*)?`),
  readCalls: (state, [, name = '']) => readTaggedOrJsonArguments(state, name, TAGS),
}
