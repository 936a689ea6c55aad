import { hasSymbolCaseChange } from './letter-case.js'

/** Separators between words. One at either end is part of the name: `-1`, `A-`, `_id`, `.env`. */
const SEPARATORS = /(?<=[\p{L}\p{M}\p{N}])[\s_.-]+(?=[\p{L}\p{N}])/gu
const DIGIT = /\p{N}/u

/** Removes the letter case and separator style from `name`. */
function normalizeName(name: string): string {
  return name
    .trim()
    .replace(SEPARATORS, (separator: string, index: number, text: string) => {
      // A dash or dot after a space starts an option or a file name: "ls -a", "cat .env".
      if (!DIGIT.test(text.charAt(index + separator.length))) return /\s[-.]+$/.test(separator) ? separator : ''
      // Between digits, or as the sign or point of a number ("shift -5"), a separator carries meaning.
      return DIGIT.test(text.charAt(index - 1)) || /.[-.]$/.test(separator) ? separator : ''
    })
    .toLowerCase()
}

/** Indexes `allowedNames`, and returns a function that lists those with the same normalized form as `rawName`. */
export function buildNameIndex(allowedNames: Iterable<string>): (rawName: string) => readonly string[] {
  const namesByNormalizedName = new Map<string, string[]>()
  for (const name of new Set(allowedNames)) {
    const key = normalizeName(name)
    const names = namesByNormalizedName.get(key) ?? []
    namesByNormalizedName.set(key, names)
    names.push(name)
  }
  return (rawName) => namesByNormalizedName.get(normalizeName(rawName)) ?? []
}

export function findUniqueName(rawName: string, candidates: readonly string[]): string | undefined {
  const name = candidates.length === 1 ? candidates[0] : candidates.find((name) => name === rawName)
  return name === undefined || hasSymbolCaseChange(rawName, name) ? undefined : name
}

/** The only name in `allowedNames` that differs from `rawName` by letter case or separator style alone. */
export function findMatchingName(rawName: string, allowedNames: Iterable<string>): string | undefined {
  return findUniqueName(rawName, buildNameIndex(allowedNames)(rawName))
}

/** Chat template tokens with their channel or format keywords. Other text after a token could be a second name. */
const LEAKED_TOKENS =
  /(?:<[|｜][\w▁/]{1,40}[|｜]>|<\/?(?:tool_call|function|arg_key|arg_value)>|\[(?:TOOL_CALLS|ARGS)\])(?:(?: ?(?:commentary|analysis|final|json)){1,3}\b)?/g
const NAMESPACE = /^(?:to=)?functions\./i
const CALL_NUMBER = /:\d+$/

/** As `findMatchingName`, for tool and command names, which may include a `functions.` prefix or a template token. */
export function matchToolName(rawName: string, allowedNames: Iterable<string>): string | undefined {
  const findCandidates = buildNameIndex(allowedNames)
  const segments = rawName.split(LEAKED_TOKENS).filter((segment) => segment.trim())
  const name = segments.length === 1 && segments[0] ? segments[0].trim() : rawName
  const unprefixed = name.replace(NAMESPACE, '')
  // Without a prefix or token, a number may be part of the name: `server:8080`.
  const unnumbered = unprefixed === rawName ? unprefixed : unprefixed.replace(CALL_NUMBER, '')
  const matchedForm = [rawName, name, unprefixed, unnumbered].find((form) => findCandidates(form).length > 0)
  return matchedForm === undefined ? undefined : findUniqueName(matchedForm, findCandidates(matchedForm))
}
