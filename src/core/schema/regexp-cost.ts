/** The tokens of a valid Unicode-mode expression: escape, class, group opener, quantifier or character. */
const TOKEN =
  /\\(?:[pPu]\{[^}]*\}|.)|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]*>|[\w-]*:))?|(?:[*+?]|\{[^}]*\})\??|./gsu

export const tokenizeRegExp = (source: string): string[] => source.match(TOKEN) ?? []

const CANDIDATE_LENGTHS = [65_536, 4096, 256, 64, 40, 24, 16, 8]

/** A text length up to which `regExp` takes at most `maxSteps`, or -1 if there is none. */
export function computeMaxSafeLength(regExp: RegExp, maxSteps: number): number {
  const tokens = tokenizeRegExp(regExp.source)
  const isStartAnchored = isAnchored(regExp, tokens)
  const countSearchSteps = (length: number) => countSteps(tokens, length) * (isStartAnchored ? 1 : length)
  return CANDIDATE_LENGTHS.find((length) => countSearchSteps(length) <= maxSteps) ?? -1
}

/** The count of paths on which a term can match, and the steps needed to try all of them. */
interface MatchCost {
  pathCount: number
  stepCount: number
}

/** An upper bound on the steps of a match from one position, in a text of `length` characters. */
function countSteps(tokens: readonly string[], length: number): number {
  let tokenIndex = 0
  const parseAlternatives = (): MatchCost => {
    const total = { pathCount: 0, stepCount: 0 }
    do {
      let pathCount = 1
      while (tokenIndex < tokens.length && tokens[tokenIndex] !== '|' && tokens[tokenIndex] !== ')') {
        const term = parseQuantifier(parseAtom())
        total.stepCount += pathCount * term.stepCount
        pathCount *= term.pathCount
      }
      total.pathCount += pathCount
    } while (tokens[tokenIndex++] === '|')
    return total
  }
  const parseAtom = (): MatchCost => {
    const token = tokens[tokenIndex++] ?? ''
    if (token[0] !== '(') return { pathCount: 1, stepCount: /^\\[1-9k]/.test(token) ? length : 1 }
    const inner = parseAlternatives()
    return { pathCount: /[=!]$/.test(token) ? 1 : inner.pathCount, stepCount: inner.stepCount + 1 }
  }
  const parseQuantifier = (term: MatchCost): MatchCost => {
    const range = parseQuantifierRange(tokens[tokenIndex])
    if (!range) return term
    tokenIndex++
    const maxRepetitions = Math.max(range.min, Math.min(range.max, length))
    const repeatedPathCount = term.pathCount ** maxRepetitions
    return {
      pathCount: (maxRepetitions - range.min + 1) * repeatedPathCount,
      stepCount: maxRepetitions * repeatedPathCount * term.stepCount,
    }
  }
  return parseAlternatives().stepCount
}

function parseQuantifierRange(token = ''): { min: number; max: number } | undefined {
  if (token[0] === '?') return { min: 0, max: 1 }
  if (token[0] === '*' || token[0] === '+') return { min: 0, max: Number.POSITIVE_INFINITY }
  const [, min, comma, max] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? []
  return min ? { min: Number(min), max: Number(comma ? max || Number.POSITIVE_INFINITY : min) } : undefined
}

/** Whether every match starts at the start of the text. */
export function isAnchored(regExp: RegExp, tokens: readonly string[]): boolean {
  let depth = 0
  for (const token of tokens) {
    depth += getDepthChange(token)
    if (token === '|' && depth === 0) return false
  }
  return tokens[0] === '^' && !regExp.multiline
}

export const getDepthChange = (token: string): number => (token[0] === '(' ? 1 : token === ')' ? -1 : 0)
