import type { JsonObject } from '../json/plain.js'
import { quoteValue, truncateText } from '../json/quote.js'
import { getPropertyNames } from './introspection.js'
import { escapePointerSegment } from './pointer.js'
import type { SchemaNode } from './schema-node.js'

/** A position in the value being validated. */
export interface ValueLocation {
  /** Undefined for a missing property. */
  value: unknown
  path: string
  /** `path` with `*` for each array index and each key that the schema does not declare. */
  pathPattern: string
  /** The outermost node that applies to `value`. It provides the declared property names. */
  node: SchemaNode
  parent?: ValueLocation
  key?: string | number
}

export function getChildLocation(parent: ValueLocation, key: string | number, node: SchemaNode): ValueLocation {
  const container = parent.value as JsonObject
  const segment = escapePointerSegment(String(key))
  const isDeclared = typeof key === 'string' && getPropertyNames(parent.node).has(key)
  return {
    value: Object.hasOwn(container, key) ? container[key] : undefined,
    path: `${parent.path}/${segment}`,
    pathPattern: `${parent.pathPattern}/${isDeclared ? segment : '*'}`,
    node,
    parent,
    key,
  }
}

const MAX_NAME_LENGTH = 80

/** Formats `location` as an accessor such as `lines[2].qty`, which small models follow better than a JSON Pointer. */
export function formatLocation(location: ValueLocation): string {
  if (!location.parent) return 'the JSON value'
  let name = ''
  for (let current: ValueLocation | undefined = location; current?.key !== undefined; current = current.parent) {
    const isIdentifier = typeof current.key === 'string' && /^[\p{L}_$@][\p{L}\p{N}_$ -]*$/u.test(current.key)
    const accessor = isIdentifier
      ? `.${truncateText(String(current.key), 60)}`
      : `[${truncateText(quoteValue(current.key, 50), 60)}]`
    if (name.length + accessor.length > MAX_NAME_LENGTH) return `\`…${name}\``
    name = accessor + name
  }
  return `\`${name.replace(/^\./, '')}\``
}
