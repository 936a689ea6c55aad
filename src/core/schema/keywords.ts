import { asString, isJsonObject, type JsonObject } from '../json/plain.js'
import { FORMATS } from './formats.js'
import { isNumeric, type Numeric, recoverBoundDigits } from './numbers.js'
import { Pattern } from './pattern.js'
import { ANY_TYPE, type SchemaNode, TYPE } from './schema-node.js'
import { ValueSet } from './values.js'

/** The schema object that contains the keyword being parsed. */
export interface KeywordContext {
  node: SchemaNode
  source: JsonObject
  /** The node of the subschema at the path `keys` in `source`. */
  getChildNode(...keys: string[]): SchemaNode
  /** The node that `reference` points to, or undefined if it is not in this document. */
  resolveReference(reference: string, isDynamic: boolean): SchemaNode | undefined
}

/** Stores one keyword in `context.node`. Returns a reason if some or all of the keyword was skipped. */
type KeywordParser = (value: unknown, context: KeywordContext, keyword: string) => string | undefined

const INVALID_VALUE = 'its value is not valid for this keyword'
const INVALID_PATTERN = 'it is not a valid regular expression'

/** Creates a parser that skips the keyword unless its value passes `isValid`. */
const createParser =
  <T>(
    isValid: (value: unknown) => value is T,
    parseValue: (value: T, context: KeywordContext, keyword: string) => void,
  ): KeywordParser =>
  (value, context, keyword) =>
    isValid(value) ? void parseValue(value, context, keyword) : INVALID_VALUE

const isCount = (value: unknown): value is Numeric => isNumeric(value) && value >= 0 && Number(value) % 1 === 0
const isDivisor = (value: unknown): value is Numeric => isNumeric(value) && value > 0 && Number.isFinite(Number(value))
const isBoolean = (value: unknown) => typeof value === 'boolean'
const isStringArray = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === 'string')
const isNonEmptyArray = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0
const getChildNodes = (list: unknown[], context: KeywordContext, keyword: string) =>
  list.map((_, index) => context.getChildNode(keyword, String(index)))

/** JSON Schema's names, and the Python names that hand-written tools use for them. */
const TYPE_MASKS = new Map<string, number>([
  ...Object.entries(TYPE),
  ...Object.entries({ str: TYPE.string, int: TYPE.integer, float: TYPE.number, bool: TYPE.boolean }),
  ...Object.entries({ dict: TYPE.object, list: TYPE.array, tuple: TYPE.array, any: ANY_TYPE }),
])

const parseType: KeywordParser = (value, { node }) => {
  const masks = [value].flat().map((name) => TYPE_MASKS.get(name === null ? 'null' : asString(name).toLowerCase()) ?? 0)
  if (masks.length === 0 || masks.includes(0)) return 'its value is not a JSON type name'
  node.types = masks.reduce((combined, mask) => combined | mask)
  return undefined
}

function parseEnum(values: unknown[], { node }: KeywordContext): undefined {
  node.enumValues = new ValueSet(values.filter((value) => node.enumValues?.has(value) ?? true))
}

/** In draft 4, `exclusive` is a boolean that modifies the `inclusive` bound. */
function createBoundParsers(inclusive: 'minimum' | 'maximum', exclusive: 'exclusiveMinimum' | 'exclusiveMaximum') {
  return {
    [inclusive]: createParser(isNumeric, (value, { node, source }) => {
      if (source[exclusive] === true) node[exclusive] = recoverBoundDigits(value, false)
      else node[inclusive] = recoverBoundDigits(value, true)
    }),
    [exclusive]: createParser(
      (value) => isNumeric(value) || isBoolean(value),
      (value, { node }) => {
        if (isNumeric(value)) node[exclusive] = recoverBoundDigits(value, false)
      },
    ),
  }
}

type CountKeyword = `${'min' | 'max'}${'Length' | 'Items' | 'Properties' | 'Contains'}`
const parseCount = createParser(isCount, (value, { node }, keyword) => {
  node[keyword as CountKeyword] = Number(value)
})

type SubschemaKeyword =
  'additionalProperties' | 'unevaluatedProperties' | 'unevaluatedItems' | 'propertyNames' | 'contains' | 'not'
const parseSubschema: KeywordParser = (_, context, keyword) => {
  context.node[keyword as SubschemaKeyword] = context.getChildNode(keyword)
  return undefined
}

const parseTuple = createParser(Array.isArray, (value, context, keyword) => {
  context.node.prefixItems = getChildNodes(value, context, keyword)
})

const parseItems: KeywordParser = (value, context, keyword) => {
  const itemsKeyword = Array.isArray(value) ? 'additionalItems' : keyword
  if (context.source[itemsKeyword] != null) context.node.items = context.getChildNode(itemsKeyword)
  return Array.isArray(value) ? parseTuple(value, context, keyword) : undefined
}

/** PHP serializes an empty map as `[]`. */
const isMap = (value: unknown): value is JsonObject =>
  isJsonObject(value) || (Array.isArray(value) && value.length === 0)

const parseProperties = createParser(isMap, (value, context, keyword) => {
  const names = Object.keys(value)
  context.node.properties = new Map(names.map((name) => [name, context.getChildNode(keyword, name)]))
  // Draft 3, and many hand-written tools, mark a required property on the property itself.
  const requiredNames = names.filter((name) => isJsonObject(value[name]) && value[name].required === true)
  if (requiredNames.length > 0) addRequired(requiredNames, context)
})

function addRequired(names: string[], { node }: KeywordContext): void {
  node.required = [...new Set([...node.required, ...names])]
}

const parsePatternProperties: KeywordParser = (value, context, keyword) => {
  if (!isMap(value)) return INVALID_VALUE
  const sources = Object.keys(value)
  context.node.patternProperties = sources.flatMap((source) => {
    const pattern = Pattern.compile(source)
    return pattern ? [[pattern, context.getChildNode(keyword, source)] as const] : []
  })
  return context.node.patternProperties.length < sources.length ? INVALID_PATTERN : undefined
}

const parseDependencies = createParser(isMap, (value, context, keyword) => {
  const entries = Object.entries(value).map(
    ([name, dependency]) => [name, typeof dependency === 'string' ? [dependency] : dependency] as const,
  )
  const { node } = context
  node.dependentRequired = node.dependentRequired.concat(
    entries.flatMap(([name, dependency]) => (isStringArray(dependency) ? [[name, dependency] as const] : [])),
  )
  node.dependentSchemas = node.dependentSchemas.concat(
    entries.flatMap(([name, dependency]) =>
      isStringArray(dependency) ? [] : [[name, context.getChildNode(keyword, name)] as const],
    ),
  )
})

const parseUnion = createParser(isNonEmptyArray, (value, context, keyword) => {
  const branches = getChildNodes(value, context, keyword)
  context.node.unions = [...context.node.unions, { keyword: keyword as 'anyOf' | 'oneOf', branches }]
})

const parseReference: KeywordParser = (value, context, keyword) => {
  if (typeof value !== 'string') return INVALID_VALUE
  const target = context.resolveReference(value, keyword !== '$ref')
  if (!target) return 'its target is not in this schema, and remote references are not fetched'
  target.isShared = true
  context.node.allOf = [...context.node.allOf, target]
  return undefined
}

/** The keywords of every draft, whichever one a schema declares. All others are annotations. */
export const KEYWORD_PARSERS: ReadonlyMap<string, KeywordParser> = new Map(
  Object.entries<KeywordParser>({
    type: parseType,
    enum: createParser(Array.isArray, parseEnum),
    const: (value, context) => parseEnum([value], context),

    ...createBoundParsers('minimum', 'exclusiveMinimum'),
    ...createBoundParsers('maximum', 'exclusiveMaximum'),
    multipleOf: createParser(isDivisor, (value, { node }) => {
      node.multipleOf = value
    }),

    minLength: parseCount,
    maxLength: parseCount,
    pattern: (value, { node }) => {
      if (typeof value === 'string') node.pattern = Pattern.compile(value)
      return node.pattern ? undefined : INVALID_PATTERN
    },
    format: (value, { node }) => {
      node.format = FORMATS.get(asString(value))
      return undefined
    },

    items: parseItems,
    prefixItems: parseTuple,
    unevaluatedItems: parseSubschema,
    contains: parseSubschema,
    minContains: parseCount,
    maxContains: parseCount,
    minItems: parseCount,
    maxItems: parseCount,
    uniqueItems: createParser(isBoolean, (value, { node }) => {
      node.uniqueItems = value
    }),

    properties: parseProperties,
    patternProperties: parsePatternProperties,
    additionalProperties: parseSubschema,
    unevaluatedProperties: parseSubschema,
    propertyNames: parseSubschema,
    required: (value, context, keyword) =>
      isBoolean(value) ? undefined : createParser(isStringArray, addRequired)(value, context, keyword),
    dependencies: parseDependencies,
    dependentRequired: parseDependencies,
    dependentSchemas: parseDependencies,
    minProperties: parseCount,
    maxProperties: parseCount,

    $ref: parseReference,
    $dynamicRef: parseReference,
    $recursiveRef: parseReference,
    allOf: createParser(Array.isArray, (value, context, keyword) => {
      context.node.allOf = [...context.node.allOf, ...getChildNodes(value, context, keyword)]
    }),
    anyOf: parseUnion,
    oneOf: parseUnion,
    not: parseSubschema,
    if: (_, context, keyword) => {
      const [thenNode, elseNode] = ['then', 'else'].map((key) =>
        context.source[key] == null ? undefined : context.getChildNode(key),
      )
      context.node.condition = { ifNode: context.getChildNode(keyword), thenNode, elseNode }
      return undefined
    },
  }),
)

/** Removes the constraint that depends on the skipped `keyword` and would be too strict without it. */
export function relaxDependentKeyword(keyword: string, node: SchemaNode): void {
  if (keyword === 'properties' || keyword === 'patternProperties') node.additionalProperties = undefined
  if (keyword === 'prefixItems') node.items = undefined
  if (keyword === 'minContains') node.minContains = 0
}
