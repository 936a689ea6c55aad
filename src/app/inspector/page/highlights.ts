// Finds the ranges of a response to highlight: violations, and the changes made by fixes.
import { diffArrays } from 'diff'
import { applyEdits, format, type Node, parseTree } from 'jsonc-parser'

export interface Highlight {
  start: number
  end: number
  kind: 'violation' | 'removed' | 'added'
  /** The number of the violation in the list below the response. */
  label?: number
}

const TOKEN = /[\p{L}\p{N}_]+|\S/gu
/** An object or array of at most 4 scalars, which is formatted on one line. */
const SMALL_CONTAINER = /[{[]\n(?:.*[^{[\n]\n){1,4}? *[}\]]/g
const MAX_INLINE_LENGTH = 60
const DIFF_TIMEOUT_MS = 200
const MAX_DEPTH = 64

/** A looping model may emit thousands of opening brackets, too many to parse or indent. */
function isTooDeep(text: string): boolean {
  let depth = 0
  for (const [bracket] of text.matchAll(/"(?:[^"\\]|\\.)*"?|[[\]{}]/g)) {
    if ('[{'.includes(bracket)) depth++
    else if (']}'.includes(bracket)) depth = Math.max(0, depth - 1)
    if (depth > MAX_DEPTH) return true
  }
  return false
}

/** Indents strict JSON without changing a token. Returns other text unchanged. */
export function formatJson(text: string): string {
  if (isTooDeep(text)) return text
  try {
    JSON.parse(text)
    const indented = applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2, eol: '\n' }))
    return indented.replace(SMALL_CONTAINER, (lines) => {
      const line = lines.replace(/\n */g, ' ')
      return line.length <= MAX_INLINE_LENGTH ? line : lines
    })
  } catch {
    return text
  }
}

function findChildNode({ type, children = [] }: Node, key: string): Node | undefined {
  if (type === 'array') return children[Number(key)]
  return children.find((property) => property.children?.[0]?.value === key)?.children?.[1]
}

/** The range of the member at `pointer`. If it is absent and `isMissing`, the range of its parent's closing bracket. */
export function findPointerRange(
  text: string,
  pointer: string,
  isMissing: boolean,
): Pick<Highlight, 'start' | 'end'> | undefined {
  const offset = Math.max(0, text.search(/[{[]/))
  let node = pointer && !isTooDeep(text) ? parseTree(text.slice(offset)) : undefined
  if (!node) return undefined
  for (const segment of pointer.split('/').slice(1)) {
    const child: Node | undefined = findChildNode(node, segment.replaceAll('~1', '/').replaceAll('~0', '~'))
    const end = offset + node.offset + node.length
    if (!child) return isMissing && /[}\]]/.test(text.charAt(end - 1)) ? { start: end - 1, end } : undefined
    node = child
  }
  const member = node.parent?.type === 'property' ? node.parent : node
  return { start: offset + member.offset, end: offset + member.offset + member.length }
}

/** The token ranges removed from `before` and added to `after`, ignoring whitespace. */
export function diffTokens(before: string, after: string): Record<'removed' | 'added', Highlight[]> {
  const tokens = { removed: [...before.matchAll(TOKEN)], added: [...after.matchAll(TOKEN)] }
  const highlights: Record<'removed' | 'added', Highlight[]> = { removed: [], added: [] }
  const comparator = (a: RegExpExecArray, b: RegExpExecArray) => a[0] === b[0]
  for (const change of diffArrays(tokens.removed, tokens.added, { comparator, timeout: DIFF_TIMEOUT_MS }) ?? []) {
    const [first, last] = [change.value[0], change.value.at(-1)]
    const kind = change.added ? 'added' : 'removed'
    if (first && last && change[kind])
      highlights[kind].push({ start: first.index, end: last.index + last[0].length, kind })
  }
  return highlights
}
