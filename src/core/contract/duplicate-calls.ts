import { parseLiteral } from '../fix/extract-json.js'
import { serializeLosslessJson } from '../json/lossless.js'
import type { ToolCall } from '../model/choice.js'
import { parseStrictJson } from './json.js'

/** Equal for calls that differ only in their id and in JSON whitespace. */
function getCallKey({ kind, namespace, name, arguments: text }: ToolCall): string {
  const value = kind === 'custom' || parseStrictJson(text) === undefined ? undefined : parseLiteral(text)
  return JSON.stringify([kind, namespace, name, value === undefined ? text : serializeLosslessJson(value)])
}

/** Returns the indexes of the calls that repeat an earlier call, and that the model cannot have meant twice. */
export function findDuplicateIndexes(calls: readonly ToolCall[], allowsParallel: boolean): Set<number> {
  const duplicates = new Set<number>()
  const groups = new Map<string, number[]>()
  for (const [index, { id, kind }] of calls.entries()) {
    // The input of a built-in call is not parsed, so it cannot be compared.
    if (kind === 'builtin' || (allowsParallel && !id)) continue
    const groupKey = allowsParallel ? id : ''
    if (!groups.get(groupKey)?.push(index)) groups.set(groupKey, [index])
  }
  for (const indexes of groups.values()) {
    // If different calls share an id, the server does not assign unique ids, and the id is no evidence.
    if (indexes.length < 2 || new Set(indexes.map((index) => getCallKey(calls[index] as ToolCall))).size > 1) continue
    for (const index of indexes.slice(1)) duplicates.add(index)
  }
  return duplicates
}
