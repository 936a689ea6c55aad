// JSON Schema ignores a keyword that it does not define, so a misspelt one silently removes a constraint.
import { closest, distance } from 'fastest-levenshtein'
import { isJsonObject } from '../json/plain.js'
import { KEYWORD_PARSERS } from './keywords.js'
import { listSubschemas } from './parser.js'
import { escapePointerSegment } from './pointer.js'

const splitWords = (text: string) => text.trim().split(/\s+/)

const STANDARD_KEYWORDS = [
  ...KEYWORD_PARSERS.keys(),
  ...splitWords(`
    then else additionalItems nullable $schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $defs
    definitions $comment title description default examples deprecated readOnly writeOnly contentEncoding
    contentMediaType contentSchema`),
]

/** Annotations of OpenAPI, Hyper-Schema, Gemini, editors, form generators, validators and code generators. */
const VENDOR_KEYWORDS = splitWords(`
  discriminator example externalDocs xml components links base media pathStart propertyOrdering property_ordering
  markdownDescription enumDescriptions markdownEnumDescriptions enumItemLabels deprecationMessage defaultSnippets
  markdownDeprecationMessage patternErrorMessage doNotSuggest suggestSortText allowComments allowTrailingCommas
  enumNames enumTitles enum_titles propertyOrder defaultProperties options errorMessage errorMessages $async
  tsType tsEnumNames javaType javaName javaInterfaces javaEnumNames existingJavaType extendsJavaClass
  $metadata metadata meta self messages readonly`)

const KNOWN_KEYWORDS = new Set([...STANDARD_KEYWORDS, ...VENDOR_KEYWORDS])

/** Customary annotations. With an object as its value, one of these is a property written outside `properties`. */
const SCALAR_ANNOTATIONS = new Set(
  splitWords(`
    name strict version $version author license copyright comment comments note notes summary label displayName
    placeholder unit units tags order optional $license longDescription stability alias aliases`),
)

/** `x-owner`, `_note`, `@context`, a `//` comment, or a namespace as in `ui:widget`. */
const EXTENSION_KEYWORD = /^(?:x[-_]|[_@]|\/\/|[a-z]+:[a-z])/i

export interface UnknownKeyword {
  keyword: string
  /** The JSON Pointer fragment of the subschema that has the keyword, such as `#/properties/boats`. */
  pointer: string
  suggestion: string | undefined
}

const normalizeKeyword = (keyword: string) => keyword.toLowerCase().replace(/[^a-z]/g, '')

/** By normalised spelling. Includes synonyms that are too far from their keyword for an edit distance. */
const SUGGESTIONS = new Map([
  ...STANDARD_KEYWORDS.map((keyword) => [normalizeKeyword(keyword), keyword] as const),
  ...Object.entries({ min: 'minimum', max: 'maximum', regex: 'pattern', regexp: 'pattern', choices: 'enum' }),
  ...Object.entries({ props: 'properties', property: 'properties', unique: 'uniqueItems', desc: 'description' }),
  ...Object.entries({ minlen: 'minLength', maxlen: 'maxLength', divisibleby: 'multipleOf', constant: 'const' }),
])

function suggestKeyword(keyword: string): string | undefined {
  const normalized = normalizeKeyword(keyword)
  const nearest = closest(normalized, [...SUGGESTIONS.keys()])
  const maxDistance = normalized.length < 4 ? 1 : Math.max(2, normalized.length / 4)
  return distance(normalized, nearest) <= maxDistance ? SUGGESTIONS.get(nearest) : undefined
}

function isKnownKeyword(keyword: string, value: unknown): boolean {
  if (KNOWN_KEYWORDS.has(keyword) || EXTENSION_KEYWORD.test(keyword)) return true
  return SCALAR_ANNOTATIONS.has(keyword) && !isJsonObject(value)
}

/** Searches the subschemas reachable from the root of `schema`. */
export function findUnknownKeyword(schema: unknown): UnknownKeyword | undefined {
  const subschemas = listSubschemas(schema)
  // A key of any name may contain the targets of references.
  const hasSubschemaAt = (prefix: string) => subschemas.some(({ pointer }) => `${pointer}/`.startsWith(prefix))
  for (const { source, pointer } of subschemas) {
    if (!isJsonObject(source)) continue
    for (const [keyword, value] of Object.entries(source))
      if (!isKnownKeyword(keyword, value) && !hasSubschemaAt(`${pointer}/${escapePointerSegment(keyword)}/`))
        return { keyword, pointer, suggestion: suggestKeyword(keyword) }
  }
  return undefined
}
