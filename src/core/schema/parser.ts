import { asString, isJsonObject, type JsonObject } from '../json/plain.js'
import { KEYWORD_PARSERS, type KeywordContext, relaxDependentKeyword } from './keywords.js'
import { ReferenceResolver, type SchemaLocation } from './references.js'
import { collectReachableNodes, getInPlaceNodes, SchemaNode } from './schema-node.js'

const MAX_NODES = 20_000
/** The maximum count of consecutive references and combinators that apply to one value. */
const MAX_CHAIN_LENGTH = 100
const MAX_WARNINGS = 20

/** Parses a schema of any draft. Only subschemas reachable from the root are parsed. */
export function parseSchema(
  source: unknown,
  openMaps: boolean,
): { root: SchemaNode; warnings: string[]; nodeCount: number } {
  const parser = new SchemaParser(source)
  const root = parser.parseDocument()
  if (openMaps) openNestedMaps(root, parser.locations.keys())
  return { root, warnings: parser.warnings, nodeCount: parser.locations.size }
}

/** The root of `source` and every subschema reachable from it. */
export function listSubschemas(source: unknown): SchemaLocation[] {
  const parser = new SchemaParser(source)
  parser.parseDocument()
  return [...parser.locations.values()]
}

class SchemaParser {
  readonly warnings: string[] = []
  /** In insertion order, so it is also the work queue of `parseDocument`. */
  readonly locations = new Map<SchemaNode, SchemaLocation>()
  readonly #nodesBySource = new Map<unknown, SchemaNode>()
  readonly #references: ReferenceResolver
  #overflowNode?: SchemaNode

  constructor(source: unknown) {
    this.#references = new ReferenceResolver(source)
  }

  parseDocument(): SchemaNode {
    const root = this.#getOrCreateNode(this.#references.root)
    for (const [node, location] of this.locations) {
      if (isJsonObject(location.source)) this.#parseNode(node, location, location.source)
      else if (location.source === false) node.types = 0
      else if (location.source !== true) this.#recordSkipped(node, 'the schema', 'it is not an object')
    }
    const heights = new Map<SchemaNode, number>()
    for (const node of this.locations.keys()) this.#breakCycles(node, heights, 0)
    return root
  }

  #getOrCreateNode(location: SchemaLocation): SchemaNode {
    const cached = this.#nodesBySource.get(location.source)
    if (cached) {
      cached.isShared = true
      return cached
    }
    if (this.locations.size >= MAX_NODES) return this.#getOverflowNode()
    const node = new SchemaNode(this.locations.size)
    this.locations.set(node, location)
    if (isJsonObject(location.source)) this.#nodesBySource.set(location.source, node)
    return node
  }

  /** One node replaces every subschema beyond `MAX_NODES`. */
  #getOverflowNode(): SchemaNode {
    if (!this.#overflowNode) {
      this.#overflowNode = Object.assign(new SchemaNode(MAX_NODES), { isPartial: true })
      this.warnings.push(`Skipped the subschemas past the limit of ${MAX_NODES}.`)
    }
    return this.#overflowNode
  }

  #parseNode(node: SchemaNode, location: SchemaLocation, source: JsonObject): void {
    const references = this.#references
    const context: KeywordContext = {
      node,
      source,
      getChildNode: (...keys) =>
        this.#getOrCreateNode(keys.reduce((parent, key) => references.getChildLocation(parent, key), location)),
      resolveReference: (reference, isDynamic) => {
        const target = isDynamic
          ? references.resolveDynamicReference(reference, location)
          : references.resolveReference(reference, location)
        return target && this.#getOrCreateNode(target)
      },
    }
    node.description = asString(source.description)
    node.nullable = source.nullable === true
    const skippedKeywords: string[] = []
    for (const keyword of references.ignoresRefSiblings && source.$ref ? ['$ref'] : Object.keys(source)) {
      // Typed SDKs serialize unset keywords as null.
      if (source[keyword] == null && keyword !== 'const') continue
      const reason = KEYWORD_PARSERS.get(keyword)?.(source[keyword], context, keyword)
      if (!reason) continue
      this.#recordSkipped(node, keyword, reason)
      skippedKeywords.push(keyword)
    }
    for (const keyword of skippedKeywords) relaxDependentKeyword(keyword, node)
  }

  /** Removes reference cycles on a single value, which would recurse forever. Returns the longest remaining chain. */
  #breakCycles(node: SchemaNode, heights: Map<SchemaNode, number>, depth: number): number {
    const cached = heights.get(node)
    if (cached !== undefined) return cached
    if (depth > MAX_CHAIN_LENGTH) return Number.POSITIVE_INFINITY
    heights.set(node, Number.POSITIVE_INFINITY)
    let height = 0
    for (const successor of getInPlaceNodes(node))
      height = Math.max(height, 1 + this.#breakCycles(successor, heights, depth + 1))
    if (height > MAX_CHAIN_LENGTH) {
      Object.assign(node, { allOf: [], unions: [], dependentSchemas: [], not: undefined, condition: undefined })
      this.#recordSkipped(node, 'the references', `they form a cycle or a chain of more than ${MAX_CHAIN_LENGTH}`)
      height = 0
    }
    heights.set(node, height)
    return height
  }

  #recordSkipped(node: SchemaNode, subject: string, reason: string): void {
    node.isPartial = true
    if (this.warnings.length >= MAX_WARNINGS) return
    // Warnings are sent in an HTTP header, so they must be printable ASCII.
    const pointer = (this.locations.get(node)?.pointer ?? '').replace(/[^ -~]/g, '?')
    const truncatedPointer = pointer.length > 100 ? `...${pointer.slice(-97)}` : pointer
    this.warnings.push(`Skipped ${subject} at ${truncatedPointer}: ${reason}.`)
  }
}

/** Some SDKs set `additionalProperties: false` on maps too, which would make `{}` a map's only valid value. */
function openNestedMaps(root: SchemaNode, nodes: Iterable<SchemaNode>): void {
  const rootNodes = new Set(collectReachableNodes([root], getInPlaceNodes))
  for (const node of nodes) {
    const hasNoProperties = node.properties.size === 0 && node.patternProperties.length === 0
    if (hasNoProperties && node.additionalProperties?.types === 0 && !rootNodes.has(node)) {
      node.additionalProperties = new SchemaNode(node.additionalProperties.id)
    }
  }
}
