// A closer that the parser appends at the end may have been omitted earlier. This module lists those other parses.
import type { LosslessObject, LosslessValue } from '../../json/lossless.js'

type Container = LosslessObject | LosslessValue[]
type Entry = readonly [key: string | number, value: LosslessValue]

interface AppendedClosers {
  count: number
  lastChild: LosslessValue | undefined
}

/** For a container at the end of a parsed value, how many appended closers could have closed one inside it. */
const appendedClosers = new WeakMap<Container, AppendedClosers>()

export const isContainer = (value: LosslessValue | undefined): value is Container =>
  value instanceof Map || Array.isArray(value)
const isSameKind = (container: Container, value: LosslessValue | undefined): value is Container =>
  container instanceof Map ? value instanceof Map : Array.isArray(value)
const getLastChild = (container: Container) => (container instanceof Map ? [...container.values()] : container).at(-1)

/** Records that the closer of `container` was appended. Its last descendants inherit that, as each may become a root. */
export function recordAppendedCloser(container: Container): void {
  let current: LosslessValue | undefined = container
  while (isSameKind(container, current)) {
    const { count, lastChild }: AppendedClosers = appendedClosers.get(current) ?? {
      count: 0,
      lastChild: getLastChild(current),
    }
    appendedClosers.set(current, { count: count + 1, lastChild })
    current = lastChild
  }
}

/** A container of the same kind as `template`. */
function buildContainer(template: Container, entries: readonly Entry[]): Container {
  if (Array.isArray(template)) return entries.map(([, value]) => value)
  return new Map(entries.map(([key, value]) => [String(key), value]))
}

/** Each result of one more closer inside `container`: what it keeps, and the entries that move to its parent. */
function* splitContainer(container: Container, isOutermost: boolean): Generator<[Container, Entry[]]> {
  const entries: Entry[] = [...container.entries()]
  for (const [index, [key, child]] of entries.entries()) {
    if (isOutermost && index < entries.length - 1) continue
    if (!isOutermost && index > 0) yield [buildContainer(container, entries.slice(0, index)), entries.slice(index)]
    if (!isSameKind(container, child)) continue
    for (const [childHead, moved] of splitContainer(child, false)) {
      const head = buildContainer(container, [...entries.slice(0, index), [key, childHead], ...moved])
      yield [head, entries.slice(index + 1)]
    }
  }
}

function* moveClosers(container: Container, closerCount: number): Generator<Container> {
  for (const [alternative] of splitContainer(container, true)) {
    yield alternative
    if (closerCount > 1) yield* moveClosers(alternative, closerCount - 1)
  }
}

/** The values that the text of `value` gives when its appended closers are inserted at earlier positions. */
export function* listCloserAlternatives(value: LosslessValue | undefined): Generator<LosslessValue> {
  if (!isContainer(value)) return
  const closerCount = appendedClosers.get(value)?.count
  if (closerCount) yield* moveClosers(value, closerCount)
  for (const child of listCloserAlternatives(getLastChild(value)))
    yield value instanceof Map
      ? new Map(value).set([...value.keys()].at(-1) ?? '', child)
      : [...value.slice(0, -1), child]
}
