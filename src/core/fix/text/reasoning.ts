const TAGS = [
  'think',
  'thinking',
  'thought',
  'reasoning',
  'reflection',
  'scratchpad',
  'analysis',
  'THINK',
  'seed:think',
  'mm:think',
]

/** The opening token of each kind of reasoning block, and the token that closes it. */
export const REASONING_DELIMITERS: ReadonlyMap<string, string> = new Map([
  ...TAGS.map((tag): [string, string] => [`<${tag}>`, `</${tag}>`]),
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|START_THINKING|>', '<|END_THINKING|>'],
  ['<|begin_of_thought|>', '<|end_of_thought|>'],
  ['<|channel>thought', '<channel|>'],
])

/** A regular expression source that matches any of `tokens` literally. */
export const buildTokenPattern = (tokens: Iterable<string>): string =>
  [...tokens].map((token) => token.replace(/[[\]|.]/g, '\\$&')).join('|')

const CLOSER = buildTokenPattern(REASONING_DELIMITERS.values())
const OPENER_OR_CLOSER = new RegExp(
  `(${buildTokenPattern(REASONING_DELIMITERS.keys())})|^(?:${CLOSER})|(?:${CLOSER})$`,
  'gm',
)

/**
 * The index after the first reasoning closer from `startIndex` that starts or ends a line and has no opener before it.
 * If the chat template puts the opener in the prompt, this closer is the only sign that earlier text is reasoning.
 */
export function findImplicitReasoningEnd(text: string, startIndex: number): number | undefined {
  OPENER_OR_CLOSER.lastIndex = startIndex
  const token = OPENER_OR_CLOSER.exec(text)
  return token && token[1] === undefined ? OPENER_OR_CLOSER.lastIndex : undefined
}

const OPENER = new RegExp(buildTokenPattern(REASONING_DELIMITERS.keys()), 'g')

/** `text` with a line break in place of each closed reasoning block. */
export function removeReasoning(text: string): string {
  let answerText = ''
  let index = 0
  for (;;) {
    OPENER.lastIndex = index
    const opener = OPENER.exec(text)
    const closer = REASONING_DELIMITERS.get(opener?.[0] ?? '') ?? ''
    const closerIndex = opener ? text.indexOf(closer, OPENER.lastIndex) : -1
    if (!opener || closerIndex < 0) return answerText + text.slice(index)
    answerText += `${text.slice(index, opener.index)}\n`
    index = closerIndex + closer.length
  }
}
