// A step passes if it searches for the result of the first hop, or answers with the result of the second.
const normalizeWords = (text) => ` ${text.toLowerCase().replace(/[^\p{L}\d]+/gu, ' ')} `
const containsPhrase = (text, phrase) => normalizeWords(String(text)).includes(normalizeWords(phrase))

export default function scoreStep({ expected: { search, answer }, text, tool_calls }) {
  const expectedAction = search ? `search about ${search}` : `answer with ${answer}`
  const isCorrect = search
    ? tool_calls.some((call) => call.name === 'search' && containsPhrase(call.arguments?.query, search))
    : !tool_calls.length && containsPhrase(text, answer)
  return isCorrect || { score: 0, reason: `It did not ${expectedAction}.` }
}
