import { unescape as unescapePercents } from 'node:querystring'
import { asString, isJsonObject, type JsonObject } from '../json/plain.js'
import { escapePointerSegment, parsePointer } from './pointer.js'

/** A value in the schema document, and its position. */
export interface SchemaLocation {
  source: unknown
  /** The URI against which references in `source` are resolved. */
  baseUri: string
  pointer: string
}

const DOCUMENT_URI = 'schema://document/'
/** Keywords whose values are data, in which `$id` is not an identifier. */
const DATA_KEYWORDS = new Set(['enum', 'const', 'default', 'examples', 'example'])
/** Keywords whose keys are user-defined names, not keywords. */
const MAP_KEYWORDS = new Set([
  'properties',
  'patternProperties',
  'definitions',
  '$defs',
  'dependencies',
  'dependentSchemas',
])

/** Resolves references within one document. It never fetches a remote one. */
export class ReferenceResolver {
  readonly root: SchemaLocation
  /** Up to draft 7, the sibling keywords of `$ref` are ignored. */
  readonly ignoresRefSiblings: boolean
  #identifierIndex?: Map<string, SchemaLocation>
  readonly #dynamicAnchors = new Map<string, SchemaLocation[]>()

  constructor(source: unknown) {
    this.ignoresRefSiblings = isJsonObject(source) && /draft-0[3-7]\b/.test(asString(source.$schema))
    this.root = this.#createLocation(source, DOCUMENT_URI, '#')
  }

  getChildLocation(parent: SchemaLocation, key: string): SchemaLocation {
    return this.#createLocation(
      (parent.source as JsonObject)[key],
      parent.baseUri,
      `${parent.pointer}/${escapePointerSegment(key)}`,
    )
  }

  resolveReference(reference: string, from: SchemaLocation): SchemaLocation | undefined {
    const [uri, fragment] = splitReference(reference, from.baseUri)
    if (uri === undefined) return undefined
    if (fragment && fragment[0] !== '/') return this.#getIdentifierIndex().get(`${uri}#${fragment}`)
    const resource = uri === this.root.baseUri ? this.root : this.#getIdentifierIndex().get(uri)
    // An embedded schema often keeps its `$id` although its pointers refer to the outer document.
    return (
      this.#followPointer(resource, fragment) ??
      (reference[0] === '#' ? this.#followPointer(this.root, fragment) : undefined)
    )
  }

  /** The target of `$dynamicRef` or `$recursiveRef`, or undefined if it depends on the evaluation path. */
  resolveDynamicReference(reference: string, from: SchemaLocation): SchemaLocation | undefined {
    const target = this.resolveReference(reference, from)
    this.#getIdentifierIndex()
    const candidates = this.#dynamicAnchors.get(splitReference(reference, from.baseUri)[1]) ?? []
    if (candidates.length < 2 || !candidates.some((candidate) => candidate.source === target?.source)) return target
    return candidates.find((candidate) => candidate.baseUri === this.root.baseUri)
  }

  #followPointer(start: SchemaLocation | undefined, pointer: string): SchemaLocation | undefined {
    let location = start
    for (const key of parsePointer(pointer)) {
      if (typeof location?.source !== 'object' || !location.source || !Object.hasOwn(location.source, key))
        return undefined
      location = this.getChildLocation(location, key)
    }
    return location
  }

  #createLocation(source: unknown, parentBaseUri: string, pointer: string): SchemaLocation {
    const id = isJsonObject(source) && this.#getSchemaId(source)
    return { source, baseUri: (id && splitReference(id, parentBaseUri)[0]) || parentBaseUri, pointer }
  }

  #getSchemaId(source: JsonObject): string {
    return this.ignoresRefSiblings && source.$ref && this.root ? '' : asString(source.$id ?? source.id)
  }

  /** Indexes subschemas by `$id` and anchor. Built on first use, because most references are JSON Pointers. */
  #getIdentifierIndex(): Map<string, SchemaLocation> {
    if (this.#identifierIndex) return this.#identifierIndex
    const index = new Map<string, SchemaLocation>()
    const visitLocation = (location: SchemaLocation, isSchema: boolean) => {
      if (typeof location.source !== 'object' || location.source === null) return
      if (isSchema && isJsonObject(location.source)) {
        const { $anchor, $dynamicAnchor, $recursiveAnchor } = location.source
        const anchors = [
          splitReference(this.#getSchemaId(location.source), location.baseUri)[1],
          asString($anchor),
          asString($dynamicAnchor),
        ]
        if (!index.has(location.baseUri)) index.set(location.baseUri, location)
        for (const anchor of anchors) if (anchor) index.set(`${location.baseUri}#${anchor}`, location)
        const dynamicAnchor = $recursiveAnchor === true ? '' : $dynamicAnchor
        if (typeof dynamicAnchor === 'string') {
          const candidates = this.#dynamicAnchors.get(dynamicAnchor) ?? []
          this.#dynamicAnchors.set(dynamicAnchor, candidates)
          candidates.push(location)
        }
      }
      for (const key of Object.keys(location.source)) {
        if (!isSchema || !DATA_KEYWORDS.has(key))
          visitLocation(this.getChildLocation(location, key), !(isSchema && MAP_KEYWORDS.has(key)))
      }
    }
    visitLocation(this.root, true)
    this.#identifierIndex = index
    return index
  }
}

function splitReference(reference: string, baseUri: string): [uri: string | undefined, fragment: string] {
  const hashIndex = reference.includes('#') ? reference.indexOf('#') : reference.length
  const address = reference.slice(0, hashIndex)
  const uri = address ? URL.parse(address, baseUri)?.href : baseUri
  return [uri, unescapePercents(reference.slice(hashIndex + 1))]
}
