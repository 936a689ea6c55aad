// A check for long-form.yaml: every one or two sentences cite a passage, and every cited passage exists.
const PASSAGE = /^[ \t]*\[(\d+)\]/gm
const CITATION = /\[\d+(?:, ?\d+)*\]/g
const SENTENCES = new Intl.Segmenter('en', { granularity: 'sentence' })

/** Moves a citation that follows a full stop into the preceding sentence, then splits `text`. */
const splitSentences = (text) =>
  Array.from(SENTENCES.segment(text.replace(/([.!?]) ?(\[[\d, \][]*\])/g, ' $2$1')), ({ segment }) => segment.trim())

/** @type {import('emend').CheckModule} */
export default ({ text, messages }) => {
  const inputMessages = messages.filter(({ role }) => role !== 'assistant')
  const passages = new Set(inputMessages.flatMap(({ content }) => Array.from(content.matchAll(PASSAGE), ([, n]) => n)))
  const cited = (text.match(CITATION) ?? []).flatMap((citation) => citation.match(/\d+/g))
  if (!cited.length) return { pass: false, feedback: 'The answer cites no passage.' }

  const unknownPassage = cited.find((number) => !passages.has(number))
  if (unknownPassage)
    return { pass: false, feedback: `There is no passage [${unknownPassage}]. There are ${[...passages].join(', ')}.` }

  const sentences = splitSentences(text).filter(Boolean)
  const isUncited = (sentence) => sentence !== undefined && !sentence.match(CITATION)
  const uncitedSentence = sentences.find((sentence, index) => isUncited(sentence) && isUncited(sentences[index + 1]))
  return uncitedSentence
    ? { pass: false, feedback: `Neither ${JSON.stringify(uncitedSentence)} nor the next sentence cites a passage.` }
    : { pass: true }
}
