// Decides whether a JSON value with surrounding text is the answer, or part of a sentence.
const MAX_CONTEXT_LENGTH = 400
const ANSWER_TAG = String.raw`<\/?(?:answer|final|final_answer|json|output|response|result)>`
const TEMPLATE_TOKEN = String.raw`(?:<\|start\|>assistant|<\|channel\|>final|<\|constrain\|> ?json|<\|\w+\|>|<\/s>)`
const DECORATION = new RegExp(`${ANSWER_TAG}|${TEMPLATE_TOKEN}|[\ufeff*]`, 'gi')
const FENCE = /`{3,}[\w+#-]*/g
/** The end of a sentence or lead-in, or a heading or label on its own line. */
const COMPLETE_LINE = /[:：\p{Sentence_Terminal}]["'”’)]?$|^(?:#{1,6} .*|\[[\w ]+\]|json|[-=]{3,})$/iu
const LABEL = /^(?:\[[\w ]+\]|[-=]{3,})$/
const SENTENCE_BREAK = /[.!?]\s+|[。！？]/
/** Words that present what follows as the answer. */
const INTRODUCTION =
  /\b(?:here|below|follows?|following|answer|results?|verdict|output|response|json|sure|certainly|hier|ergebnis|antwort|voici|résultat|réponse|resultado|respuesta|resposta|ecco|risultato)\b|aquí|вот|результат|ответ|以下|如下|结果|結果|결과/i
/** Words that make an introduction hypothetical or negative: "the answer would be", "an example response". */
const HEDGE =
  /\b(?:would|could|might|if|unless|had|not|never|cannot|instead|example|sample|template|wrong|incorrect|invalid|previous|earlier|hypothetical\w*|beispiel|wäre|hätte|exemple|serait|ejemplo|sería|exemplo|esempio)\b|n['’]t\b|'d\b|пример|例|如果/i
/** A lead-in that presents the input, a format or another party's text instead of the answer. */
const ATTRIBUTION =
  /\b(?:(?:sent|wrote|said|says|requires|expects)(?: (?:me|this|that|the following))*(?: json)?|(?:is|was|['’]s) (?:the|your) (?:input|request|schema|format)|^the input (?:is|was)(?: the following| as follows)?|(?:placeholder|dummy|old|outdated) \w+):$/i
/** Evidence that a sentence is English, for which `HEDGE` is meaningful. */
const ENGLISH_WORD = /\b(?:the|this|that|you|your|and|with|from|it is|i am|i'll|i've|let me)\b/i
/** A lower-case letter or a comma continues the sentence on the next line. A contrast withdraws the value. */
const CONTINUATION = /^(?:[\p{Ll},;，、；]|(?:But|However|Instead|Actually|Wait|Correction|Sorry|Oops)\b|No[,.!])/u
/** Words in the next sentence that reject the value. */
const REJECTION =
  /\b(?:wrong|incorrect|invalid|example|hypothetical\w*|would (?:be|have)|not (?:my|the) answer|mistake|I meant|(?:ignore|disregard|scratch) (?:that|this|it|the above))\b/i
/** English words that show that `REJECTION` can read the text after the value. */
const ENGLISH_CLOSING_WORD =
  /\b(?:done|more|again|anything|thanks|note|hope|explanation|reasoning|are|is|it|for|of|to)\b/i
/** On the line of the value: a new sentence, a tag, or a repetition of the value. */
const SAME_LINE_SUFFIX = /^(?:$|\.$|\.? ?\p{Lu}\p{Ll}|[<{[])/u

/** Offsets of a value in a text. `textStart` is the end of the preceding value or reasoning block. */
export interface ValueSpan {
  textStart: number
  start: number
  end: number
}

const stripMarkup = (text: string): string => text.replace(DECORATION, '').replace(FENCE, '\n').replaceAll('`', '')

/** Whether the value at `span` is outside every sentence, and nothing but an introduction shares its line. */
export function isStandaloneValue(text: string, { textStart, start, end }: ValueSpan): boolean {
  const before = stripMarkup(text.slice(Math.max(textStart, start - MAX_CONTEXT_LENGTH), start))
  const after = stripMarkup(text.slice(end, end + MAX_CONTEXT_LENGTH))
  const suffix = after.split('\n', 1)[0]?.trim() ?? ''
  const followingText = after.trim()
  if (!SAME_LINE_SUFFIX.test(suffix) || CONTINUATION.test(followingText)) return false
  if (REJECTION.test(followingText.split(SENTENCE_BREAK, 1)[0] ?? '')) return false

  const precedingText = before.trimEnd()
  const line = precedingText.slice(precedingText.lastIndexOf('\n') + 1).trim()
  // Without an introduction, a sentence in an unknown language after the value may reject it.
  const isUnknownLanguage =
    /^\p{L}/u.test(followingText) && !ENGLISH_WORD.test(followingText) && !ENGLISH_CLOSING_WORD.test(followingText)
  if (line === '') return !isUnknownLanguage
  const sentence = line.split(SENTENCE_BREAK).findLast((part) => part !== '') ?? ''
  if (!COMPLETE_LINE.test(line) || HEDGE.test(sentence) || ATTRIBUTION.test(sentence)) return false
  const startsLine = before.includes('\n', precedingText.length)
  if (!startsLine) return /[:：]$/.test(line) && INTRODUCTION.test(sentence)
  if (!INTRODUCTION.test(sentence) && !ENGLISH_WORD.test(sentence) && !LABEL.test(line)) return false
  // After a colon the value completes the sentence, and the following text may reject it.
  return followingText === '' || !/[:：]$/.test(line) || INTRODUCTION.test(sentence)
}
