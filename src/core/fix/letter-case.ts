// Letter case is insignificant in a word, but significant in a symbol: `1M` and `1m`, `MW` and `mW`, `-R` and `-r`.

/** Words of up to three letters that are known not to be symbols. */
const SHORT_WORDS = new Set(
  `add age air all an and any art asc at bad bar big box bug bus buy by car cat day do dog dry end fix for gas get go has hot
  id in is job key low map max men mid new no non not now of off ok old on one or out pay per pop put raw red run sea
  set spa sum tax tea the to top two up use war web wet win yes zip`.split(/\s+/),
)
const WORD = /\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|\p{L}+|\p{N}+/gu
/** Abbreviations such as `Mbps` and `YYYY` have no vowel. */
const VOWEL = /[aeiou]|[^\0-\x7f]/i
/** The case of `m` selects milli or mega (`Mbar`, `MWH`), and each letter after a single dash is an option (`-AN`). */
const CASE_SENSITIVE_SYMBOL =
  /^\s*-\p{L}|(?<!\p{L})m(?:bar|ohms?|mol|bits?|bytes?|watts?|volts?|amps?|gal|rad|rem|torr|pa|wh|ah|hz|ev|va|sv|gy|bq|bps)(?!\p{L})/iu
const SEPARATOR = /[\s_.-]+/

const isWord = (word: string): boolean =>
  SHORT_WORDS.has(word.toLowerCase()) || /^\p{N}+$/u.test(word) || (word.length > 3 && VOWEL.test(word))

/** Matches `usd` with `USD`. Mixed case, as in `Cal` or `MPa`, is significant. */
const isSameAcronym = (first: string, second: string): boolean =>
  first.length > 2 && [first, second].every((word) => word === word.toLowerCase() || word === word.toUpperCase())

/** Whether `rawName` and `enumValue`, equal apart from case and separators, differ only in words and not in symbols. */
export function isWordCaseVariant(rawName: string, enumValue: string): boolean {
  if (CASE_SENSITIVE_SYMBOL.test(rawName)) return false
  const [rawWords, enumWords] = [rawName.match(WORD) ?? [], enumValue.match(WORD) ?? []]
  const isAligned = rawWords.join(' ').toLowerCase() === enumWords.join(' ').toLowerCase()
  if (!isAligned) return [...rawWords, ...enumWords].every(isWord)
  return rawWords.every((word, index) => {
    const other = enumWords[index] ?? ''
    return word === other || isWord(word) || isSameAcronym(word, other)
  })
}

/** Whether `rawName` and `name` differ only in the case of symbols: `T` and `t`, `power_MW` and `power_mW`. */
export function hasSymbolCaseChange(rawName: string, name: string): boolean {
  const [rawParts, nameParts] = [rawName.trim().split(SEPARATOR), name.split(SEPARATOR)]
  if (rawParts.length !== nameParts.length) return false
  const maxSymbolLength = nameParts.length > 1 ? 3 : 2
  const isSymbol = (part: string) => part.length <= maxSymbolLength && !SHORT_WORDS.has(part.toLowerCase())
  const changedParts = rawParts.filter((part, index) => part !== nameParts[index])
  return changedParts.length > 0 && changedParts.every(isSymbol)
}
