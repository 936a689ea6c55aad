import type { LosslessObject, LosslessValue } from '../../json/lossless.js'
import { getApplicableNodes, getPropertyNames } from '../../schema/introspection.js'
import type { SchemaNode } from '../../schema/schema-node.js'
import { isContainer } from '../syntax/closers.js'
import { type CoercionContext, type CoercionResult, prependFix, type ValuePosition } from './context.js'

type Segment = string | number

const KEY_PATH = /^[^.[\]]+(?:\.[^.[\]]+|\[(?:0|[1-9]\d{0,5})\]){1,16}$/
const SEGMENT = /\[(\d+)\]|[^.[\]]+/g

const isDeclared = (nodes: readonly SchemaNode[], key: string) => nodes.some((node) => getPropertyNames(node).has(key))

/** Splits `key` if the schema declares each of its names. Otherwise a dot may be part of a name. */
function parseKeyPath(parts: readonly SchemaNode[], key: string, context: CoercionContext): Segment[] {
  if (!KEY_PATH.test(key) || isDeclared(parts, key)) return [key]
  const path = Array.from(key.matchAll(SEGMENT), ([name, index]) => (index ? Number(index) : name))
  let nodes = parts
  for (const segment of path) {
    if (typeof segment === 'string' && !isDeclared(nodes, segment)) return [key]
    const applicableNodes = nodes.flatMap(getApplicableNodes)
    nodes =
      typeof segment === 'string'
        ? context.getMemberNodes(applicableNodes, segment)
        : applicableNodes.flatMap((node) => node.prefixItems[segment] ?? node.items ?? [])
  }
  return path
}

/** Returns undefined if an array index is skipped, or if two paths overlap. */
function buildNestedObject(entries: readonly [Segment[], LosslessValue][]): LosslessObject | undefined {
  const root: LosslessObject = new Map()
  const createdContainers = new Set<LosslessValue>()
  for (const [path, value] of entries) {
    let parent: LosslessValue = root
    for (const [depth, segment] of path.entries()) {
      if (!isContainer(parent) || Array.isArray(parent) !== (typeof segment === 'number')) return undefined
      const nextSegment = path[depth + 1]
      let child: LosslessValue | undefined = Array.isArray(parent) ? parent[Number(segment)] : parent.get(`${segment}`)
      if (child === undefined) {
        child = nextSegment === undefined ? value : typeof nextSegment === 'number' ? [] : new Map()
        if (nextSegment !== undefined) createdContainers.add(child)
        if (!Array.isArray(parent)) parent.set(`${segment}`, child)
        else if (parent.push(child) - 1 !== segment) return undefined
      } else if (nextSegment === undefined || !createdContainers.has(child)) return undefined
      parent = child
    }
  }
  return root
}

/** Nests keys such as `tasks[0].title`, if the result is valid. */
export function unflattenKeys(
  parts: readonly SchemaNode[],
  object: LosslessObject,
  position: ValuePosition,
  context: CoercionContext,
): CoercionResult | undefined {
  const entries = Array.from(object, ([key, value]): [Segment[], LosslessValue] => [
    parseKeyPath(parts, key, context),
    value,
  ])
  const nested = entries.some(([path]) => path.length > 1) && buildNestedObject(entries)
  if (!nested) return undefined
  const result = context.coerceValue(parts, nested, position)
  return context.isValid(parts, result.value) ? prependFix('flattened_keys', result) : undefined
}
